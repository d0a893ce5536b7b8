// Bits to numbers and back, for every float format: f64, f32, f16, bf16, e4m3 and e5m2.
#pragma once
#include <cmath>

#include "integers.hpp"

enum Rounding { NEAREST, TOWARD_ZERO, DOWNWARD, UPWARD };

INLINE Rounding rounding_of(const Instruction& in) {
  return in.has(M_rz) ? TOWARD_ZERO : in.has(M_rm) ? DOWNWARD : in.has(M_rp) ? UPWARD : NEAREST;
}

template <class To, class From> INLINE To bit_cast(From x) {
  To y;
  memcpy(&y, &x, sizeof y);
  return y;
}

constexpr Type F32{32, 0, 8, 1}, F64{64, 0, 11, 1};

INLINE int fraction_bits(Type type) { return type.bits - 1 - type.exponent_bits; }
INLINE int least_exponent(Type type) { return 2 - (1 << (type.exponent_bits - 1)); }
INLINE u64 exponent_mask(Type type) { return type.sign() - (1ull << fraction_bits(type)); }
INLINE u64 canonical_nan(Type type) { return type.sign() - 1; }
// e4m3 has no infinities: its top exponent holds numbers, but for one NaN.
INLINE bool is_e4m3(Type type) { return type.exponent_bits == 4; }
INLINE u64 largest_finite(Type type) { return is_e4m3(type) ? 0x7E : exponent_mask(type) - 1; }
INLINE u64 flushed(Type type, u64 x) { return x & exponent_mask(type) ? x : x & type.sign(); }

// A finite number is significand * 2 ** (exponent - fraction_bits).
struct Fields {
  bool negative;
  int exponent;
  u64 significand;
};

INLINE Fields fields_of(Type type, u64 x) {
  const int fraction = fraction_bits(type), biased = (x & exponent_mask(type)) >> fraction;
  const u64 one = 1ull << fraction;
  return {bool(x & type.sign()), least_exponent(type) + (biased ? biased - 1 : 0),
          (x & (one - 1)) | (biased ? one : 0)};
}

inline double decode_narrow(Type type, u64 x) {
  const Fields f = fields_of(type, x);
  const u64 magnitude = x & (type.sign() - 1);
  double value = f.significand * bit_cast<double>(u64(1023 + f.exponent - fraction_bits(type)) << 52);
  if (magnitude > largest_finite(type)) value = magnitude == exponent_mask(type) ? INFINITY : NAN;
  return f.negative ? -value : value;
}

// Every format's numbers are exact in a double.
INLINE double decode(Type type, u64 x) {
  return type.bits == 32 ? bit_cast<float>(u32(x)) : type.bits == 64 ? bit_cast<double>(x) : decode_narrow(type, x);
}

// Rounds magnitude * 2 ** scale, once.
inline u64 round_to(Type type, Rounding rounding, bool negative, u64 magnitude, int scale) {
  const u64 sign = negative ? type.sign() : 0;
  if (!magnitude) return sign;
  const int fraction = fraction_bits(type), least = least_exponent(type);
  const int top = highest_bit(magnitude) + scale, exponent = top < least ? least : top;
  const int dropped = exponent - fraction - scale;
  const bool away = rounding == (negative ? DOWNWARD : UPWARD);
  u64 kept;
  if (dropped <= 0) {
    kept = magnitude << -dropped;
  } else {
    const u128 unit = u128(1) << at_most(100, dropped), rest = magnitude & (unit - 1);
    kept = u128(magnitude) >> at_most(100, dropped);
    kept += rounding == NEAREST ? 2 * rest > unit || (2 * rest == unit && kept & 1) : away && rest;
  }
  const u64 bits = (u64(exponent - least) << fraction) + kept;
  if (bits <= largest_finite(type)) return sign | bits;
  return sign | (largest_finite(type) + (rounding == NEAREST || away));
}

inline u64 encode_slowly(Type type, Rounding rounding, double x) {
  if (std::isinf(x)) return (x < 0 ? type.sign() : 0) | (largest_finite(type) + 1);
  const Fields f = fields_of(F64, bit_cast<u64>(x));
  return round_to(type, rounding, f.negative, f.significand, f.exponent - 52);
}

INLINE u64 encode(Type type, Rounding rounding, double x) {
  if (type.bits == 64) return bit_cast<u64>(x);
  if (x != x) return canonical_nan(type);
  if (type.bits == 32 && rounding == NEAREST) return bit_cast<u32>(float(x));
  return encode_slowly(type, rounding, x);
}
