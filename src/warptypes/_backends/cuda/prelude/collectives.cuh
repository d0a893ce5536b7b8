// Collectives act on aligned runs of Size lanes. `mask` names the lanes that call together.

//: lane warp
WT_FN i32 lane() { return threadIdx.x % WIDTH; }
WT_FN i32 warp() { return threadIdx.x / WIDTH; }

//: Move shuffle shuffle_up shuffle_down shuffle_xor
enum Move { FROM, UP, DOWN, XOR };
template <Move How, int Size, class T> WT_FN T moved(T x, i32 n, u32 mask) {
  if constexpr (sizeof(T) == 8) {
    const u64 bits = view<u64>(x);
    const u64 low = move_word<How, Size>(u32(bits), n, mask);
    return view<T>(low | u64(move_word<How, Size>(u32(bits >> 32), n, mask)) << 32);
  } else if constexpr (is_float<T>) {
    return view<T>(Bits<T>(move_word<How, Size>(view<Bits<T>>(x), n, mask)));
  } else {
    return T(move_word<How, Size>(u32(x), n, mask));
  }
}
template <int Size, class T> WT_FN T shuffle(T x, i32 n, u32 mask = ~0u) { return moved<FROM, Size>(x, n, mask); }
template <int Size, class T> WT_FN T shuffle_up(T x, i32 n, u32 mask = ~0u) { return moved<UP, Size>(x, n, mask); }
template <int Size, class T> WT_FN T shuffle_down(T x, i32 n, u32 mask = ~0u) { return moved<DOWN, Size>(x, n, mask); }
template <int Size, class T> WT_FN T shuffle_xor(T x, i32 n, u32 mask = ~0u) { return moved<XOR, Size>(x, n, mask); }

//: Reduction reduce
enum Reduction { SUM, MIN, MAX, BIT_AND, BIT_OR, BIT_XOR };
template <Reduction How, class T> WT_FN T combine(T a, T b) {
  if constexpr (How == SUM) return add(a, b);
  else if constexpr (How == MIN) return minimum(a, b);
  else if constexpr (How == MAX) return maximum(a, b);
  else return T(How == BIT_AND ? a & b : How == BIT_OR ? a | b : a ^ b);
}
template <Reduction How, int Size, class T> WT_FN T reduce(T x, u32 mask = ~0u) {
#if __CUDA_ARCH__ >= 800
  if constexpr (Size == 32 && !is_float<T> && sizeof(T) <= 4) {
    if constexpr (How == SUM) return T(__reduce_add_sync(mask, u32(x)));
    else if constexpr (How == MIN) return T(__reduce_min_sync(mask, +x));
    else if constexpr (How == MAX) return T(__reduce_max_sync(mask, +x));
    else if constexpr (How == BIT_AND) return T(__reduce_and_sync(mask, u32(x)));
    else if constexpr (How == BIT_OR) return T(__reduce_or_sync(mask, u32(x)));
    else return T(__reduce_xor_sync(mask, u32(x)));
  }
#endif
#pragma unroll
  for (int d = Size / 2; d; d /= 2) x = combine<How>(x, shuffle_xor<Size>(x, d, mask));
  return x;
}

//: inclusive_sum
template <int Size, class T> WT_FN T inclusive_sum(T x, u32 mask = ~0u) {
#pragma unroll
  for (int d = 1; d < Size; d *= 2) {
#ifdef __CUDA_ARCH__
    // The shuffle itself tells whether its source was in range.
    T sum;
    if constexpr (sizeof(T) == 4 && is_float<T>) {
      asm volatile("{.reg .f32 o, s; .reg .pred p; mov.f32 s, %1; shfl.sync.up.b32 o|p, s, %2, %3, %4; "
                   "@p add.rn.f32 s, s, o; mov.f32 %0, s;}"
                   : "=f"(sum) : "f"(x), "r"(d), "n"((32 - Size) << 8), "r"(mask));
    } else if constexpr (sizeof(T) == 4) {
      asm volatile("{.reg .s32 o, s; .reg .pred p; mov.s32 s, %1; shfl.sync.up.b32 o|p, s, %2, %3, %4; "
                   "@p add.s32 s, s, o; mov.s32 %0, s;}"
                   : "=r"(sum) : "r"(x), "r"(d), "n"((32 - Size) << 8), "r"(mask));
    }
    if constexpr (sizeof(T) == 4) {
      x = sum;
      continue;
    }
#endif
    const T other = shuffle_up<Size>(x, d, mask);
    if (lane() % Size >= d) x = combine<Reduction::SUM>(x, other);
  }
  return x;
}

//: from_warp
WT_FN u64* warp_slots() {
  __shared__ u64 slots[32];
  return slots;
}
template <class T> WT_FN T from_warp(T x, i32 source_lane, i32 source_warp) {
  if (lane() == source_lane) warp_slots()[warp()] = view<Bits<T>>(x);
  __syncthreads();
  const T found = view<T>(Bits<T>(warp_slots()[source_warp]));
  __syncthreads();
  return found;
}
