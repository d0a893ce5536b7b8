// The whole warp runs every collective together, so none needs a mask.

//: move_word
template <int How, int Size> WT_FN u32 move_word(u32 x, i32 n, u32) {
  if constexpr (How == 0) return __shfl(x, n, Size);
  else if constexpr (How == 1) return __shfl_up(x, n, Size);
  else if constexpr (How == 2) return __shfl_down(x, n, Size);
  else return __shfl_xor(x, n, Size);
}

//: ballot
template <int Size> WT_FN u64 ballot(bool p) {
  return u64(__ballot(p)) >> (__lane_id() & -Size) & ~0ull >> (64 - Size);
}

//: match_any
template <int Size, class T> WT_FN u64 match_any(T x) {
  u64 peers = 0;
  for (int source = 0; source < Size; source++) peers |= u64(shuffle<Size>(x, source) == x) << source;
  return peers;
}

//: sync
template <int Size> WT_FN void sync() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}
