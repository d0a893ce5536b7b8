// Float arithmetic, comparisons and conversions. `.approx` instructions are rounded to nearest.
#pragma once
#include <cfenv>

#include "formats.hpp"

// `.ftz` on a conversion concerns only its f32 side.
INLINE bool flushes(const Instruction& in, Type type) {
  return in.has(M_ftz) && (type.bits == 32 || in.type.bits == in.source.bits);
}

INLINE double input(const Instruction& in, u64 bits) {
  return decode(in.source, flushes(in, in.source) ? flushed(in.source, bits) : bits);
}

// Applies the modifiers that act on a rounded result.
inline u64 finish(const Instruction& in, u64 bits) {
  const Type type = in.type;
  if (flushes(in, type)) bits = flushed(type, bits);
  const double x = decode(type, bits);
  if (in.has(M_sat)) return x >= 1 ? encode(type, NEAREST, 1) : x > 0 ? bits : 0;
  if (in.has(M_relu) && x == x && std::signbit(x)) return 0;
  return bits;
}

using Function = double (*)(double, double, double);

// Computes in f64 so that rounding the result to `type` is the only rounding that counts. For a
// narrower type it rounds to odd: toward zero, with the last bit set if anything was lost.
__attribute__((noinline)) inline double exactly(Type type, Rounding rounding, Function f, double a, double b, double c) {
  static const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  const volatile Function opaque = f;  // so that the work stays between the changes of mode
  auto rounded = [&](int mode) {
    fesetround(mode);
    const double x = opaque(a, b, c);
    fesetround(FE_TONEAREST);
    return x;
  };
  if (type.bits == 64 || rounding != NEAREST) return rounded(modes[rounding]);
  const double below = rounded(FE_DOWNWARD), above = rounded(FE_UPWARD);
  return bit_cast<u64>(below) & 1 ? below : above;
}

// Rounding to f64 and then to nearest in a format of 24 bits or fewer gives the same as rounding
// once, for a single operation. It does not for a fused one.
INLINE u64 calculate(const Instruction& in, Function f, bool fused, u64 x, u64 y, u64 z) {
  const double a = input(in, x), b = input(in, y), c = input(in, z);
  const Rounding rounding = rounding_of(in);
  double result;
  if (rounding == NEAREST && (!fused || in.type.bits == 64)) result = f(a, b, c);
  else if (rounding == NEAREST && in.type.bits == 32) result = fmaf(a, b, c);
  else result = exactly(in.type, rounding, f, a, b, c);
  const u64 bits = encode(in.type, rounding, result);
  return in.has(M_ftz) || in.has(M_sat) || in.has(M_relu) ? finish(in, bits) : bits;
}

inline u64 each_element(const Instruction& in, Function f, bool fused, u64 x, u64 y, u64 z) {
  const u64 low = calculate(in, f, fused, x, y, z);
  return in.type.packed == 1 ? low : low | calculate(in, f, fused, x >> 16, y >> 16, z >> 16) << 16;
}

#define FLOAT(name, fused, result)                                                      \
  INSTRUCTION(float_##name) {                                                           \
    const Function f = [](double a, double b, double c) -> double { return result; };   \
    SLOT(0) = each_element(in, f, fused, SLOT(1), SLOT(2), SLOT(3));                    \
  }

FLOAT(add, false, a + b)
FLOAT(sub, false, a - b)
FLOAT(mul, false, a * b)
FLOAT(div, false, a / b)
FLOAT(fma, true, fma(a, b, c))
FLOAT(rcp, false, 1 / a)
FLOAT(sqrt, false, sqrt(a))
FLOAT(rsqrt, false, 1 / sqrt(a))
FLOAT(ex2, false, exp2(a))
FLOAT(lg2, false, log2(a))
FLOAT(sin, false, sin(a))
FLOAT(cos, false, cos(a))
FLOAT(tanh, false, tanh(a))
FLOAT(neg, false, -a)
FLOAT(abs, false, fabs(a))

// div.approx multiplies by a reciprocal, which is zero for a divisor above 2 ** 126.
FLOAT(div_approx, false, fabs(b) > 0x1p126 ? a * copysign(0, b) : a / b)

// These f64 approximations read and write only the upper 32 bits.
inline double upper_half(double x) { return bit_cast<double>(bit_cast<u64>(x) >> 32 << 32); }
FLOAT(rcp_upper, false, upper_half(1 / upper_half(a)))
FLOAT(rsqrt_upper, false, upper_half(1 / sqrt(upper_half(a))))

// -0.0 is below 0.0.
inline double smaller(double a, double b) { return a < b || b != b || (a == b && std::signbit(a)) ? a : b; }
inline double larger(double a, double b) { return a > b || b != b || (a == b && !std::signbit(a)) ? a : b; }
FLOAT(min, false, smaller(a, b))
FLOAT(max, false, larger(a, b))
FLOAT(min_nan, false, a != a || b != b ? NAN : smaller(a, b))
FLOAT(max_nan, false, a != a || b != b ? NAN : larger(a, b))

INSTRUCTION(copysign) { SLOT(0) = (SLOT(1) & in.type.sign()) | (SLOT(2) & (in.type.sign() - 1)); }

INSTRUCTION(testp) {
  const double x = decode(in.type, SLOT(1));
  const bool subnormal = x != 0 && !(SLOT(1) & exponent_mask(in.type));
  SLOT(0) = in.has(M_finite)       ? std::isfinite(x)
            : in.has(M_infinite)   ? std::isinf(x)
            : in.has(M_number)     ? x == x
            : in.has(M_notanumber) ? x != x
            : in.has(M_subnormal)  ? subnormal
                                   : std::isfinite(x) && !subnormal;  // PTX counts zero as normal
}

INLINE bool holds(const Instruction& in, u64 x, u64 y) {
  const Type type = in.source;
  if (!type.exponent_bits) {
    x = type.extend(x), y = type.extend(y);
    return in.relation & (x == y ? 2 : less(type, x, y) ? 1 : 4);
  }
  const double a = input(in, x), b = input(in, y);
  return in.relation & (a < b ? 1 : a == b ? 2 : a > b ? 4 : 8);
}

INLINE bool joined(const Instruction& in, bool p, u64 q) {
  return in.has(M_and) ? p & q : in.has(M_or) ? p | (q & 1) : in.has(M_xor) ? p ^ (q & 1) : p;
}

// The second result is the opposite of the first; or, for a packed type, that of the upper halves.
INSTRUCTION(setp) {
  const bool first = holds(in, SLOT(2), SLOT(3));
  const bool second = in.source.packed == 2 ? holds(in, SLOT(2) >> 16, SLOT(3) >> 16) : !first;
  const u64 other = SLOT(4);
  SLOT(1) = joined(in, second, other);
  SLOT(0) = joined(in, first, other);
}

INSTRUCTION(set) {
  const u64 all_ones = in.source.packed == 2 ? 0xFFFF : in.type.mask();
  const u64 yes = in.type.exponent_bits ? encode(in.type, NEAREST, 1) : all_ones;
  u64 result = 0;
  for (int shift = 0; shift < 16 * in.source.packed; shift += 16)
    if (joined(in, holds(in, SLOT(1) >> shift, SLOT(2) >> shift), SLOT(3))) result |= yes << shift;
  SLOT(0) = result;
}

INSTRUCTION(integer_to_integer) {
  SLOT(0) = in.type.extend(in.has(M_sat) ? clamp(in.type, in.source.value(SLOT(1))) : in.source.extend(SLOT(1)));
}

INSTRUCTION(integer_to_float) {
  const s128 x = in.source.value(SLOT(1));
  SLOT(0) = finish(in, round_to(in.type, rounding_of(in), x < 0, x < 0 ? -x : x, 0));
}

inline double whole_if_asked(const Instruction& in, double x) {
  return in.has(M_rni) ? nearbyint(x) : in.has(M_rzi) ? trunc(x) : in.has(M_rmi) ? floor(x) : in.has(M_rpi) ? ceil(x) : x;
}

INSTRUCTION(float_to_integer) {
  const double x = whole_if_asked(in, input(in, SLOT(1)));
  const u64 for_nan = in.source.bits == 64 || in.type.bits == 64 ? in.type.sign() : 0;
  SLOT(0) = in.type.extend(x != x ? for_nan : clamp(in.type, s128(fmin(fmax(x, -0x1p70), 0x1p70))));
}

inline u64 converted(const Instruction& in, u64 bits) {
  double x = whole_if_asked(in, input(in, bits));
  if (in.has(M_satfinite) && x == x) x = copysign(fmin(fabs(x), decode(in.type, largest_finite(in.type))), x);
  return finish(in, encode(in.type, rounding_of(in), x));
}

INSTRUCTION(float_to_float) {
  const u64 low = converted(in, SLOT(1));
  SLOT(0) = in.source.packed == 1 ? low : low | converted(in, SLOT(1) >> in.source.bits) << in.type.bits;
}

// The first source goes to the upper half.
INSTRUCTION(floats_to_pair) { SLOT(0) = converted(in, SLOT(1)) << in.type.bits | converted(in, SLOT(2)); }
