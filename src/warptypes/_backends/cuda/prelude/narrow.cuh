// The floats that are narrower than f32. Each is a struct that holds its bits.

//: Pair pack low_half high_half
// Two values in one word, as packed instructions take them. The first is in the low bits.
template <class T> using Pair = Bits<T[2]>;
template <class T> WT_FN Pair<T> pack(T low, T high) {
  return Pair<T>(view<Bits<T>>(low) | u32(view<Bits<T>>(high)) << 8 * sizeof(T));
}
template <class T> WT_FN T low_half(Pair<T> word) { return view<T>(Bits<T>(word)); }
template <class T> WT_FN T high_half(Pair<T> word) { return view<T>(Bits<T>(word >> 8 * sizeof(T))); }

//: Packed
// N values as whole words. Given an array of small ones, the compiler takes each word apart.
template <class T, int N, bool Small = (sizeof(T) < 4 && N > 1)> struct Packed {
  T item[N];
  WT_FN T get(int k) const { return item[k]; }
  WT_FN void set(const T* items) {
#pragma unroll
    for (int k = 0; k < N; k++) item[k] = items[k];
  }
};
template <class T, int N> struct Packed<T, N, true> {
  Packed<Pair<T>, N / 2> pairs;
  WT_FN T get(int k) const { return k % 2 ? high_half<T>(pairs.get(k / 2)) : low_half<T>(pairs.get(k / 2)); }
  WT_FN void set(const T* items) {
    Pair<T> made[N / 2];
#pragma unroll
    for (int k = 0; k < N / 2; k++) made[k] = pack(items[2 * k], items[2 * k + 1]);
    pairs.set(made);
  }
};

//: to_odd
// Any value as an f32 that a narrower float can be rounded from, as if from the value itself. An
// inexact one goes to the neighbour whose last bit is set, which is never a tie.
template <class T> WT_FN f32 to_odd(T x) {
  if constexpr (is_narrow<T>) {
    return Narrow<T>::to_f32(x);
  } else if constexpr (is_float<T> && sizeof(T) == 8) {
    const f32 nearest = f32(x);
    return view<f32>((view<u32>(nearest) - (::fabs(f64(nearest)) > ::fabs(x))) | (f64(nearest) != x));
  } else if constexpr (is_float<T> || sizeof(T) < 4) {
    return f32(x);
  } else {
    constexpr int exact = sizeof(T) == 8 ? 53 : 24, cut = 8 * sizeof(T) - exact;
    constexpr T rest = (T(1) << cut) - 1;
    if ((x > T(0) ? x : ~x) >> exact) x = (x | ((x & rest) + rest)) & ~rest;
    if constexpr (sizeof(T) == 8) return to_odd(f64(x));
    else return f32(x);
  }
}

//: widen
template <class T> WT_FN f32 widen(T x) { return Narrow<T>::to_f32(x); }

//: narrow
template <class T, class From> WT_FN T narrow(From x) { return Narrow<T>::from_f32(to_odd(x)); }

//: narrow_two
template <class T, class From> WT_FN Pair<T> narrow_two(From low, From high) {
  return Narrow<T>::from_f32(to_odd(low), to_odd(high));
}

//: is_f16 f16_support bf16_support
template <class T> constexpr bool is_f16 = false;
template <> constexpr bool is_f16<f16> = true;
#define WT_HALF_AS(name, operands, r) asm(name " %0, " operands ";" : "=" r(d) : r(x), r(y), r(z))
#define WT_HALF(name, operands)                                               \
  if constexpr (sizeof(V) == 2 && is_f16<T>) WT_HALF_AS(name ".f16", operands, "h"); \
  else if constexpr (sizeof(V) == 2) WT_HALF_AS(name ".bf16", operands, "h");        \
  else if constexpr (is_f16<T>) WT_HALF_AS(name ".f16x2", operands, "r");            \
  else WT_HALF_AS(name ".bf16x2", operands, "r")

// Arithmetic takes a T, or two in a u32.
template <class T> struct Narrow<T, 2> {
  static WT_FN f32 to_f32(T x) {
    if constexpr (!is_f16<T>) return view<f32>(u32(x.bits) << 16);
#ifdef __CUDA_ARCH__
    f32 y;
    asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x.bits));
    return y;
#else
    return f32(view<_Float16>(x.bits));
#endif
  }

  static WT_FN T from_f32(f32 x) {
    T y;
    if constexpr (is_f16<T>) {
#ifdef __CUDA_ARCH__
      asm("cvt.rn.f16.f32 %0, %1;" : "=h"(y.bits) : "f"(x));
#else
      y.bits = view<u16>(_Float16(x));
#endif
    } else {
#if __CUDA_ARCH__ >= 800
      asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(y.bits) : "f"(x));
#else
      const u32 bits = view<u32>(x);
      y.bits = x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
    }
    return y;
  }

  static WT_FN u32 from_f32(f32 low, f32 high) {
#if __CUDA_ARCH__ >= 800
    u32 y;
    if constexpr (is_f16<T>) asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(y) : "f"(high), "f"(low));
    else asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(y) : "f"(high), "f"(low));
    return y;
#else
    return pack(from_f32(low), from_f32(high));
#endif
  }

  enum How { PLUS, MINUS, TIMES, FUSED, LEAST, GREATEST };
  template <How how, class V> static WT_FN V compute(V a, V b, V c) {
#ifdef __CUDA_ARCH__
    constexpr int needs = how > FUSED ? 800 : is_f16<T> ? 530 : how == FUSED ? 800 : 900;
    if constexpr (__CUDA_ARCH__ >= needs) {
      Bits<V> d, x = view<Bits<V>>(a), y = view<Bits<V>>(b), z = view<Bits<V>>(c);
      if constexpr (how == PLUS) { WT_HALF("add.rn", "%1, %2"); }
      else if constexpr (how == MINUS) { WT_HALF("sub.rn", "%1, %2"); }
      else if constexpr (how == TIMES) { WT_HALF("mul.rn", "%1, %2"); }
      else if constexpr (how == FUSED) { WT_HALF("fma.rn", "%1, %2, %3"); }
      else if constexpr (how == LEAST) { WT_HALF("min.NaN", "%1, %2"); }
      else { WT_HALF("max.NaN", "%1, %2"); }
      return view<V>(d);
    } else if constexpr (__CUDA_ARCH__ >= 800) {  // bf16 has fma alone. The constants: -0, 1 and -1
      if constexpr (how == TIMES) return fma(a, b, view<V>(Bits<V>(0x80008000)));
      else return fma(b, view<V>(Bits<V>(how == PLUS ? 0x3f803f80 : 0xbf80bf80)), a);
    } else
#endif
    if constexpr (sizeof(V) == 4) {
      return pack(compute<how>(low_half<T>(a), low_half<T>(b), low_half<T>(c)),
                  compute<how>(high_half<T>(a), high_half<T>(b), high_half<T>(c)));
    } else if constexpr (how == FUSED) {  // the product is exact, and the sum is rounded to odd
      const f64 product = f64(to_f32(a)) * to_f32(b), addend = to_f32(c), sum = product + addend;
      const f64 part = sum - product, lost = (product - (sum - part)) + (addend - part);
      const u64 bits = view<u64>(sum) - ((lost < 0) != (sum < 0));
      return from_f32(to_odd(lost < 0 || lost > 0 ? view<f64>(bits | 1) : sum));
    } else {  // f32 has over twice the bits, so rounding twice is harmless
      const f32 x = to_f32(a), y = to_f32(b);
      if constexpr (how > FUSED) return from_f32(extreme<how == GREATEST>(x, y));
      else return from_f32(how == PLUS ? x + y : how == MINUS ? x - y : x * y);
    }
  }
  template <class V> static WT_FN V add(V a, V b) { return compute<PLUS>(a, b, b); }
  template <class V> static WT_FN V subtract(V a, V b) { return compute<MINUS>(a, b, b); }
  template <class V> static WT_FN V multiply(V a, V b) { return compute<TIMES>(a, b, b); }
  template <class V> static WT_FN V fma(V a, V b, V c) { return compute<FUSED>(a, b, c); }
  template <class V> static WT_FN V minimum(V a, V b) { return compute<LEAST>(a, b, b); }
  template <class V> static WT_FN V maximum(V a, V b) { return compute<GREATEST>(a, b, b); }
  template <class V> static WT_FN V negative(V a) { return view<V>(Bits<V>(view<Bits<V>>(a) ^ 0x80008000)); }
  template <class V> static WT_FN V magnitude(V a) { return view<V>(Bits<V>(view<Bits<V>>(a) & 0x7fff7fff)); }
  template <class V> static WT_FN V copysign(V a, V b) {
    return view<V>(Bits<V>(view<Bits<V>>(magnitude(a)) | (view<Bits<V>>(b) & 0x80008000)));
  }
};

//: f8e4m3_support f8e5m2_support
static_assert(is_f16<f16>, "these convert by way of f16");
template <class T> constexpr bool is_e4m3 = false;
template <> constexpr bool is_e4m3<f8e4m3> = true;
template <class T> struct Narrow<T, 1> {
  static constexpr u32 fraction = is_e4m3<T> ? 3 : 2, bias = is_e4m3<T> ? 7 : 15;
  static constexpr u32 largest = is_e4m3<T> ? 0x7e : 0x7b, dropped = 23 - fraction;
  static constexpr u32 rebias = (127 - bias) << 23;
  // The f32 whose last bit is worth the least subnormal. Adding it rounds to a multiple of that.
  static constexpr u32 unit = (151 - bias - fraction) << 23;

  // Two at a time. f16 holds every value, and e5m2 is its high byte.
  static WT_FN u32 to_f16(u16 two) {
#if __CUDA_ARCH__ >= 890
    u32 y;
    if constexpr (is_e4m3<T>) asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(y) : "h"(two));
    else asm("cvt.rn.f16x2.e5m2x2 %0, %1;" : "=r"(y) : "h"(two));
    return y;
#else
    const u32 bytes = (two & 0xffu) << 8 | (two & 0xff00u) << 16;
    if constexpr (!is_e4m3<T>) return bytes;
    // With its exponent moved into place, a value is 256 times too small. 0x7f is NaN.
    const u32 size = bytes >> 1 & 0x3f803f80, is_nan = (size + 0x00800080) & 0x40004000;
    return Narrow<f16>::multiply(size | is_nan | (bytes & 0x80008000), 0x5c005c00u);
#endif
  }

  static WT_FN f32 to_f32(T x) { return Narrow<f16>::to_f32(low_half<f16>(to_f16(x.bits))); }

  static WT_FN T from_f32(f32 x) {
#if __CUDA_ARCH__ >= 890
    return low_half<T>(from_f32(x, 0.0f));
#else
    const u32 bits = view<u32>(x), size = bits & 0x7fffffff;
    if (x != x) return T{0x7f};
    u32 y = (size - rebias + (1 << (dropped - 1)) - 1 + (size >> dropped & 1)) >> dropped;
    if (size < rebias + (1 << 23)) y = view<u32>(view<f32>(size) + view<f32>(unit)) - unit;
    return T{u8((y < largest ? y : largest) | (bits >> 24 & 0x80))};
#endif
  }

  static WT_FN u16 from_f32(f32 low, f32 high) {
#if __CUDA_ARCH__ >= 890
    u16 y;
    if constexpr (is_e4m3<T>) asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(y) : "f"(high), "f"(low));
    else asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(y) : "f"(high), "f"(low));
    return y;
#else
    return pack(from_f32(low), from_f32(high));
#endif
  }
};
