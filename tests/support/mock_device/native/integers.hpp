// Integer, logic and move instructions.
#pragma once
#include "machine.hpp"

#define INTEGER(name, result)                                                    \
  INSTRUCTION(name) {                                                            \
    const Type type = in.type;                                                   \
    [[maybe_unused]] const u64 a = type.extend(SLOT(1)), b = type.extend(SLOT(2)); \
    SLOT(0) = type.extend(result);                                               \
  }

INLINE bool less(Type type, u64 a, u64 b) { return type.is_signed ? s64(a) < s64(b) : a < b; }
inline u32 at_most(u32 limit, u32 x) { return x < limit ? x : limit; }

inline u64 clamp(Type type, s128 x) {
  const s128 high = type.mask() >> type.is_signed, low = type.is_signed ? ~high : 0;
  return x < low ? low : x > high ? high : x;
}

INSTRUCTION(mov) { SLOT(0) = SLOT(1); }
INSTRUCTION(selp) { SLOT(0) = SLOT(3) & 1 ? SLOT(1) : SLOT(2); }

INSTRUCTION(pack) {
  const Type part{u8(in.type.bits / in.count), 0, 0, 1};
  u64 whole = 0;
  for (int k = 0; k < in.count; k++) whole |= part.extend(SLOT(1 + k)) << k * part.bits;
  SLOT(0) = whole;
}

INSTRUCTION(unpack) {
  const Type part{u8(in.type.bits / in.count), 0, 0, 1};
  const u64 whole = SLOT(in.count);
  for (int k = 0; k < in.count; k++) SLOT(k) = part.extend(whole >> k * part.bits);
}

INTEGER(add, a + b)
INTEGER(sub, a - b)
INTEGER(add_saturated, clamp(type, type.value(a) + type.value(b)))
INTEGER(sub_saturated, clamp(type, type.value(a) - type.value(b)))
INTEGER(neg, -a)
INTEGER(abs, s64(a) < 0 ? -a : a)
INTEGER(min, less(type, a, b) ? a : b)
INTEGER(max, less(type, a, b) ? b : a)
INTEGER(sad, (less(type, a, b) ? b - a : a - b) + SLOT(3))
INTEGER(and, a & b)
INTEGER(or, a | b)
INTEGER(xor, a ^ b)
INTEGER(not, ~a)
INTEGER(cnot, !a)
// Division by zero gives an unspecified value, and no fault.
INTEGER(div, b ? u64(type.value(a) / type.value(b)) : ~0ull)
INTEGER(rem, b ? u64(type.value(a) % type.value(b)) : ~0ull)
// Shift counts are clamped, not wrapped.
INTEGER(shl, u32(SLOT(2)) >= type.bits ? 0 : a << u32(SLOT(2)))
INTEGER(shr, type.value(a) >> at_most(type.bits, SLOT(2)))

INLINE u64 product(Thread& t, const Instruction& in) {
  if (in.has(M_hi)) return u128(in.type.value(SLOT(1))) * u128(in.type.value(SLOT(2))) >> in.type.bits;
  return in.type.extend(SLOT(1)) * in.type.extend(SLOT(2));
}

INSTRUCTION(mul) { SLOT(0) = product(t, in); }
INSTRUCTION(mad) { SLOT(0) = product(t, in) + SLOT(3); }

INSTRUCTION(mul24) {
  const Type narrow{24, in.type.is_signed, 0, 1};
  SLOT(0) = narrow.extend(SLOT(1)) * narrow.extend(SLOT(2)) >> (in.has(M_hi) ? 16 : 0);
}

inline void finish_with_carry(Thread& t, const Instruction& in, u128 total) {
  if (in.has(M_cc)) t.carry = total >> in.type.bits & 1;
  SLOT(0) = total;
}

#define UNSIGNED(x) u128((x) & in.type.mask())
INSTRUCTION(add_cc) { finish_with_carry(t, in, UNSIGNED(SLOT(1)) + UNSIGNED(SLOT(2))); }
INSTRUCTION(sub_cc) { finish_with_carry(t, in, UNSIGNED(SLOT(1)) - UNSIGNED(SLOT(2))); }
INSTRUCTION(mad_cc) { finish_with_carry(t, in, UNSIGNED(product(t, in)) + UNSIGNED(SLOT(3))); }
INSTRUCTION(addc) { finish_with_carry(t, in, UNSIGNED(SLOT(1)) + UNSIGNED(SLOT(2)) + t.carry); }
INSTRUCTION(subc) { finish_with_carry(t, in, UNSIGNED(SLOT(1)) - UNSIGNED(SLOT(2)) - t.carry); }
INSTRUCTION(madc) { finish_with_carry(t, in, UNSIGNED(product(t, in)) + UNSIGNED(SLOT(3)) + t.carry); }

INSTRUCTION(dp4a) {
  const Type left{8, in.type.is_signed, 0, 1}, right{8, in.source.is_signed, 0, 1};
  u64 sum = SLOT(3);
  for (int k = 0; k < 32; k += 8) sum += left.extend(SLOT(1) >> k) * right.extend(SLOT(2) >> k);
  SLOT(0) = sum;
}

inline int highest_bit(u64 x) { return x ? 63 - __builtin_clzll(x) : -1; }

INTEGER(popc, __builtin_popcountll(a))
INTEGER(clz, type.bits - 1 - highest_bit(a))

INSTRUCTION(bfind) {
  const u64 a = in.type.extend(SLOT(1));
  const int position = highest_bit(in.type.is_signed && s64(a) < 0 ? ~a : a);
  SLOT(0) = position >= 0 && in.has(M_shiftamt) ? in.type.bits - 1 - position : position;
}

INSTRUCTION(brev) {
  u64 reversed = 0;
  for (int k = 0; k < in.type.bits; k++) reversed = reversed << 1 | (SLOT(1) >> k & 1);
  SLOT(0) = reversed;
}

INSTRUCTION(bfe) {
  const u32 start = u8(SLOT(2)), length = u8(SLOT(3)), bits = in.type.bits;
  const u64 a = SLOT(1);
  const u64 fill = in.type.is_signed && length && a >> at_most(bits - 1, start + length - 1) & 1;
  u64 field = 0;
  for (u32 k = 0; k < bits; k++) field |= (k < length && start + k < bits ? a >> (start + k) & 1 : fill) << k;
  SLOT(0) = field;
}

INSTRUCTION(bfi) {
  const u32 start = u8(SLOT(3)), length = u8(SLOT(4));
  u64 whole = SLOT(2);
  for (u32 k = 0; k < length && start + k < in.type.bits; k++)
    whole = (whole & ~(1ull << (start + k))) | (SLOT(1) >> k & 1) << (start + k);
  SLOT(0) = whole;
}

INSTRUCTION(prmt) {
  const u64 bytes = SLOT(2) << 32 | u32(SLOT(1));
  u32 result = 0;
  for (int k = 0; k < 4; k++) {
    const u32 selector = SLOT(3) >> 4 * k & 15;
    const u8 byte = bytes >> 8 * (selector & 7);
    result |= u32(selector & 8 ? (byte & 128 ? 255 : 0) : byte) << 8 * k;
  }
  SLOT(0) = result;
}

INSTRUCTION(lop3) {
  const u64 a = SLOT(1), b = SLOT(2), c = SLOT(3);
  u32 result = 0;
  for (int row = 0; row < 8; row++)
    if (SLOT(4) >> row & 1) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  SLOT(0) = result;
}

INSTRUCTION(shf) {
  const u32 count = in.has(M_wrap) ? SLOT(3) & 31 : at_most(32, SLOT(3));
  const u64 both = SLOT(2) << 32 | u32(SLOT(1));
  SLOT(0) = in.has(M_l) ? both << count >> 32 : both >> count;
}

// The operation of an atomic or of a warp reduction.
inline u64 combine(const Instruction& in, u64 a, u64 b) {
  a = in.type.extend(a), b = in.type.extend(b);
  if (in.has(M_add)) return a + b;
  if (in.has(M_min)) return less(in.type, a, b) ? a : b;
  if (in.has(M_max)) return less(in.type, a, b) ? b : a;
  if (in.has(M_and)) return a & b;
  if (in.has(M_or)) return a | b;
  if (in.has(M_xor)) return a ^ b;
  if (in.has(M_inc)) return a >= b ? 0 : a + 1;
  if (in.has(M_dec)) return a == 0 || a > b ? b : a - 1;
  return b;  // exch
}
