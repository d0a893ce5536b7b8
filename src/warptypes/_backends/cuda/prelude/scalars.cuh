// Each `//: names` line starts a section, which is emitted only if one of its names is used.
// Inline PTX always has a twin in C++, which HIP and the tests on the host use.

//: is_float is_narrow Narrow Bits Word
template <class T> constexpr bool is_narrow = __is_class(T);  // f16, bf16 and fp8
template <class T, int Bytes = sizeof(T)> struct Narrow;
template <class T> constexpr bool is_float = is_narrow<T>;
template <> constexpr bool is_float<f32> = true;
template <> constexpr bool is_float<f64> = true;
template <int Bytes> struct Sized { using bits = u8; using word = u32; };
template <> struct Sized<2> { using bits = u16; using word = u32; };
template <> struct Sized<4> { using bits = u32; using word = u32; };
template <> struct Sized<8> { using bits = u64; using word = u64; };
template <class T> using Bits = typename Sized<sizeof(T)>::bits;
template <class T> using Word = typename Sized<sizeof(T)>::word;

//: view
template <class To, class From> WT_FN To view(From x) {
  union { From from; To to; } both = {x};
  return both.to;
}

//: saturate
template <class To, class From> WT_FN To saturate(From x) {
  constexpr bool is_signed = To(-1) < To(0);
  constexpr To high = To(~0ull >> (64 - 8 * sizeof(To) + is_signed));
  constexpr To low = To(~high);
  return x != x ? To(0) : x <= From(low) ? low : x >= From(high) ? high : To(x);
}

//: add subtract multiply
// Integers wrap, which C++ promises only for unsigned types.
template <class T> WT_FN T add(T a, T b) {
  if constexpr (is_narrow<T>) return Narrow<T>::add(a, b);
  else if constexpr (is_float<T>) return a + b;
  else return T(Word<T>(a) + Word<T>(b));
}
template <class T> WT_FN T subtract(T a, T b) { return T(Word<T>(a) - Word<T>(b)); }
template <class T> WT_FN T multiply(T a, T b) { return T(Word<T>(a) * Word<T>(b)); }

//: negative magnitude
template <class T> WT_FN T negative(T x) { return subtract(T(0), x); }
template <class T> WT_FN T magnitude(T x) { return x < T(0) ? negative(x) : x; }

//: left_shift right_shift
template <class T, class N> WT_FN T left_shift(T x, N n) { return T(Word<T>(x) << n); }
template <class T, class N> WT_FN T right_shift(T x, N n) { return T(x >> n); }

//: remainder floor_divide
// Both round down, as in Python. For floats, the quotient is worked out from the exact remainder.
template <class T> WT_FN T remainder(T a, T b) {
  if constexpr (is_float<T>) {
    const T rest = T(fmod(f64(a), f64(b)));
    if (rest == 0) return T(copysign(0.0, f64(b)));
    return (b < 0) != (rest < 0) ? rest + b : rest;
  } else {
    if (T(-1) < T(0) && b == T(-1)) return T(0);
    const T rest = T(a % b);
    return rest != 0 && (rest < T(0)) != (b < T(0)) ? T(rest + b) : rest;
  }
}
template <class T> WT_FN T floor_divide(T a, T b) {
  if constexpr (is_float<T>) {
    if (b == 0) return a / b;
    const T rest = T(fmod(f64(a), f64(b)));
    const T near = (a - rest) / b - T(rest != 0 && (b < 0) != (rest < 0));
    if (near == 0) return T(copysign(0.0, f64(a / b)));
    const T whole = T(floor(f64(near)));
    return near - whole > T(0.5) ? whole + 1 : whole;
  } else {
    if (T(-1) < T(0) && b == T(-1)) return negative(a);
    const T rest = T(a % b);
    return T(a / b - (rest != 0 && (rest < T(0)) != (b < T(0))));
  }
}

//: ceil_div
template <class T> WT_FN T ceil_div(T a, T b) {
  return add(floor_divide(a, b), T(remainder(a, b) != 0));
}

//: extreme minimum maximum
// NaN wins, and -0.0 is below 0.0.
template <bool Greatest, class T> WT_FN T extreme(T a, T b) {
  if constexpr (is_float<T>) {
#if __CUDA_ARCH__ >= 800
    if constexpr (sizeof(T) == 4) {
      f32 y;  // NVRTC can lose the first operand if it is tied to the result
      if constexpr (Greatest) asm("max.NaN.f32 %0, %1, %2;" : "=f"(y) : "f"(a), "f"(b));
      else asm("min.NaN.f32 %0, %1, %2;" : "=f"(y) : "f"(a), "f"(b));
      return y;
    }
#endif
    const Bits<T> x = view<Bits<T>>(a), y = view<Bits<T>>(b);
    if (a == b) return view<T>(Greatest ? x & y : x | y);
    if (a != a) return a;
  }
  return (Greatest ? a > b : a < b) ? a : b;
}
template <class T> WT_FN T minimum(T a, T b) {
  if constexpr (is_narrow<T>) return Narrow<T>::minimum(a, b);
  else return extreme<false>(a, b);
}
template <class T> WT_FN T maximum(T a, T b) {
  if constexpr (is_narrow<T>) return Narrow<T>::maximum(a, b);
  else return extreme<true>(a, b);
}

//: is_infinite is_finite
template <class T> WT_FN bool is_infinite(T x) { return ::fabs(x) == T(view<f32>(0x7f800000)); }
template <class T> WT_FN bool is_finite(T x) { return ::fabs(x) < T(view<f32>(0x7f800000)); }

//: WT_APPROXIMATE
// The hardware's approximation where there is one. It counts a subnormal as zero.
#ifdef __CUDA_ARCH__
#define WT_APPROXIMATE(instruction, exact) \
  f32 y;                                   \
  asm(instruction ".approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x)); \
  return y
#else
WT_FN f32 flushed(f32 x) { return ::fabsf(x) < 0x1p-126f ? x * 0 : x; }
#define WT_APPROXIMATE(instruction, exact) return flushed(exact(flushed(x)))
#endif

//: fast_rsqrt
WT_FN f32 fast_rsqrt(f32 x) { WT_APPROXIMATE("rsqrt", 1 / ::sqrtf); }

//: fast_exp2
WT_FN f32 fast_exp2(f32 x) { WT_APPROXIMATE("ex2", ::exp2f); }

//: fast_log2
WT_FN f32 fast_log2(f32 x) { WT_APPROXIMATE("lg2", ::log2f); }

//: fast_sin fast_cos
WT_FN f32 fast_sin(f32 x) { WT_APPROXIMATE("sin", ::sinf); }
WT_FN f32 fast_cos(f32 x) { WT_APPROXIMATE("cos", ::cosf); }

//: fast_tanh
WT_FN f32 fast_tanh(f32 x) {
#if __CUDA_ARCH__ >= 750
  f32 y;
  asm("tanh.approx.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
#else
  return ::tanhf(x);
#endif
}

//: popcount first_set last_set
template <class T> WT_FN i32 popcount(T x) {
  return sizeof(T) == 8 ? __popcll(u64(x)) : __popc(u32(Bits<T>(x)));
}
template <class T> WT_FN i32 first_set(T x) {
  return i32(sizeof(T) == 8 ? __ffsll(i64(x)) : __ffs(i32(x))) - 1;
}
template <class T> WT_FN i32 last_set(T x) {
  return sizeof(T) == 8 ? 63 - __clzll(i64(x)) : 31 - __clz(i32(Bits<T>(x)));
}

//: nth_set
WT_FN i32 nth_set(u64 mask, i32 n) {
  i32 position = 0;
#pragma unroll
  for (int size = 32; size; size /= 2) {
    const i32 below = popcount(mask >> position & ((1ull << size) - 1));
    if (n >= below) position += size, n -= below;
  }
  return position;
}

//: gather_bits
WT_FN u64 gather_bits(u64 bits, u64 mask) {
  u64 packed = 0;
  for (bits &= mask; bits; bits &= bits - 1) packed |= 1ull << popcount(mask & (bits - 1) & ~bits);
  return packed;
}
