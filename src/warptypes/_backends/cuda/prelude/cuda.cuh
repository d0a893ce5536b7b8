//: tile_mask
template <int Size> WT_FN u32 tile_mask() { return ~0u >> (32 - Size) << (lane() & -Size); }

//: move_word
template <int How, int Size> WT_FN u32 move_word(u32 x, i32 n, u32 mask) {
  if constexpr (How == 0) return __shfl_sync(mask, x, n, Size);
  else if constexpr (How == 1) return __shfl_up_sync(mask, x, n, Size);
  else if constexpr (How == 2) return __shfl_down_sync(mask, x, n, Size);
  else return __shfl_xor_sync(mask, x, n, Size);
}

//: own_bits
template <int Size> WT_FN u64 own_bits(u32 bits) { return bits >> (lane() & -Size) & ~0u >> (32 - Size); }

//: ballot
template <int Size> WT_FN u64 ballot(bool p, u32 mask = ~0u) { return own_bits<Size>(__ballot_sync(mask, p)); }

//: match_any
template <int Size, class T> WT_FN u64 match_any(T x, u32 mask = ~0u) {
  return own_bits<Size>(__match_any_sync(mask, Word<T>(x)));
}

//: sync
template <int Size> WT_FN void sync(u32 mask = ~0u) { __syncwarp(mask); }
