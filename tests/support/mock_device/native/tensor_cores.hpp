// mma.sync and ldmatrix, with the fragment layouts of the PTX manual.
#pragma once
#include "collectives.hpp"

inline void require_whole_warp(const Meeting& m) {
  if (m.lanes != ~0u) fail(ILLEGAL_INSTRUCTION, "a matrix instruction needs 32 lanes, and has only %#x", m.lanes);
}

// Lane 8 * j + r gives the address of row r of matrix j. Lane n gets columns 2 * (n % 4) and the
// next of row n / 4, of the matrix or of its transpose.
COLLECTIVE(ldmatrix, ~0u) {
  require_whole_warp(m);
  const u16* rows[32];
  for (int lane = 0; lane < 8 * m.in.count; lane++) {
    rows[lane] = (const u16*)locate(m.warp[lane], m.in, m.operand(lane, m.in.count) + m.in.offset, 16, false);
    if (u64(rows[lane]) - shared_base(*m.warp) >= SHARED_WINDOW) fail(ILLEGAL_ADDRESS, "ldmatrix reads outside shared memory");
  }
  for (int j = 0; j < m.in.count; j++) {
    auto element = [&](int r, int c) -> u32 { return m.in.has(M_trans) ? rows[8 * j + c][r] : rows[8 * j + r][c]; };
    for (int lane = 0; lane < 32; lane++)
      m.operand(lane, j) = element(lane / 4, lane % 4 * 2) | element(lane / 4, lane % 4 * 2 + 1) << 16;
  }
}

// One step of a tensor core: the exact products and `c` are aligned to the largest exponent among
// them, cut toward zero at `kept` fraction bits and added, and the sum is rounded toward zero.
inline u32 accumulate(Type type, const u16* a, const u16* b, int length, int kept, u32 c) {
  Fields terms[17];
  double special = decode(F32, c);  // tells whether the answer is infinite or NaN
  for (int k = 0; k < length; k++) {
    const Fields x = fields_of(type, a[k]), y = fields_of(type, b[k]);
    terms[k] = {x.negative != y.negative, x.exponent + y.exponent,
                x.significand * y.significand << (kept - 2 * fraction_bits(type))};
    if ((a[k] & 0x7FFF) > largest_finite(type) || (b[k] & 0x7FFF) > largest_finite(type))
      special += decode(type, a[k]) * decode(type, b[k]);
  }
  if (!std::isfinite(special)) return encode(F32, NEAREST, special);
  terms[length] = fields_of(F32, c);
  terms[length].significand <<= kept - 23;
  int top = -1000;
  for (int k = 0; k <= length; k++)
    if (terms[k].significand && terms[k].exponent > top) top = terms[k].exponent;
  s64 sum = 0;
  for (int k = 0; k <= length; k++) {
    const s64 cut = terms[k].significand >> at_most(63, top - terms[k].exponent);
    sum += terms[k].negative ? -cut : cut;
  }
  const u64 magnitude = sum < 0 ? -sum : sum;
  const bool overflows = highest_bit(magnitude) + top - kept > 127;
  return round_to(F32, overflows ? NEAREST : TOWARD_ZERO, sum < 0, magnitude, top - kept);
}

// m16n8k16. The operands are d (4 slots), a (4), b (2) and c (4).
COLLECTIVE(mma, ~0u) {
  require_whole_warp(m);
  u16 a[16][16], b[8][16];  // b is held by columns
  for (int lane = 0; lane < 32; lane++) {
    const int group = lane / 4, pair = lane % 4 * 2;
    for (int i = 0; i < 8; i++)
      a[group + (i & 2) * 4][pair + (i & 1) + (i & 4) * 2] = m.operand(lane, 4 + i / 2) >> i % 2 * 16;
    for (int i = 0; i < 4; i++)
      b[group][pair + (i & 1) + (i & 2) * 4] = m.operand(lane, 8 + i / 2) >> i % 2 * 16;
  }
  const int length = current->arch >= 90 ? 16 : 8, kept = current->arch >= 90 ? 25 : 24;
  for (int lane = 0; lane < 32; lane++) {
    u32 d[4];
    for (int i = 0; i < 4; i++) {
      const u16 *row = a[lane / 4 + (i & 2) * 4], *column = b[lane % 4 * 2 + (i & 1)];
      d[i] = m.operand(lane, 10 + i);
      for (int k = 0; k < 16; k += length) d[i] = accumulate(m.in.source, row + k, column + k, length, kept, d[i]);
    }
    for (int i = 0; i < 4; i++) m.operand(lane, i) = d[i];
  }
}
