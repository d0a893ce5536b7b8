// Warp collectives and block barriers. Each thread runs alone until it must wait; the last one to
// arrive does the work for all. Threads that have exited, or never existed, are not waited for.
#pragma once
#include "memory.hpp"

#define EACH_LANE(lane, mask) for (u32 rest_ = (mask), lane; rest_ && (lane = __builtin_ctz(rest_), true); rest_ &= rest_ - 1)

// The lanes that have met, each at its own instruction.
struct Meeting {
  Thread* warp;
  u32 lanes;
  const Instruction& in;

  u64& operand(u32 lane, int n) const { return warp[lane].operand(*warp[lane].waiting_at, n); }
};

using Collective = void (*)(const Meeting&);
static std::map<void (*)(Thread&, const Instruction&), Collective> collectives;

inline bool same_operation(const Instruction& a, const Instruction& b) {
  if (a.has(M_aligned)) return &a == &b;
  return a.run == b.run && a.modifiers == b.modifiers && !memcmp(&a.type, &b.type, sizeof a.type);
}

inline void meet_if_ready(Thread& t) {
  Block& block = *t.block;
  const u32 lanes = t.mask & block.alive[t.id / 32];
  if (lanes & ~block.waiting[t.id / 32]) return;
  Thread* warp = &t - t.lane();
  EACH_LANE(lane, lanes)
    if (warp[lane].mask != t.mask || !same_operation(*t.waiting_at, *warp[lane].waiting_at)) return;
  collectives[t.waiting_at->run]({warp, lanes, *t.waiting_at});
  block.waiting[t.id / 32] &= ~lanes;
  EACH_LANE(lane, lanes) warp[lane].state = YIELDED;
}

inline void arrive(Thread& t, u32 mask) {
  if (!(mask >> t.lane() & 1)) fail(ILLEGAL_INSTRUCTION, "lane %u is not in its own mask %#x", t.lane(), mask);
  t.state = AT_COLLECTIVE, t.mask = mask, t.waiting_at = t.next - 1;
  t.block->waiting[t.id / 32] |= 1u << t.lane();
  meet_if_ready(t);
}

#define COLLECTIVE(name, mask)                                                                  \
  static void meet_##name(const Meeting& m);                                                    \
  INSTRUCTION(name) { arrive(t, mask); }                                                        \
  static const bool registered_##name = collectives.emplace(run_##name, meet_##name).second;    \
  static void meet_##name(const Meeting& m)

COLLECTIVE(warp_barrier, SLOT(0)) {}

COLLECTIVE(shfl, SLOT(5)) {
  u32 values[32];
  EACH_LANE(lane, m.lanes) values[lane] = m.operand(lane, 2);
  EACH_LANE(own, m.lanes) {
    const int lane = own, b = m.operand(lane, 3) & 31, c = m.operand(lane, 4), segment = c >> 8 & 31;
    const int first = lane & segment, limit = first | (c & 31 & ~segment);
    int source = m.in.has(M_up) ? lane - b : m.in.has(M_down) ? lane + b : m.in.has(M_bfly) ? lane ^ b : first | (b & ~segment);
    const bool in_range = m.in.has(M_up) ? source >= limit : source <= limit;
    if (!in_range) source = lane;
    const bool takes_part = m.lanes >> source & 1;
    if (!takes_part && m.warp->block->alive[m.warp->id / 32] >> source & 1)
      fail(ILLEGAL_INSTRUCTION, "lane %d shuffles from lane %d, which is outside the mask", lane, source);
    m.operand(lane, 1) = in_range;
    m.operand(lane, 0) = takes_part ? values[source] : POISON * 0x01010101u;  // an exited lane's is undefined
  }
}

COLLECTIVE(vote, SLOT(2)) {
  u32 ballot = 0;
  EACH_LANE(lane, m.lanes) ballot |= (m.operand(lane, 1) & 1) << lane;
  const bool all = ballot == m.lanes;
  const u32 result = m.in.has(M_all) ? all : m.in.has(M_any) ? ballot != 0 : m.in.has(M_uni) ? all || !ballot : ballot;
  EACH_LANE(lane, m.lanes) m.operand(lane, 0) = result;
}

COLLECTIVE(match, SLOT(3)) {
  u64 values[32];
  EACH_LANE(lane, m.lanes) values[lane] = m.in.type.extend(m.operand(lane, 2));
  EACH_LANE(lane, m.lanes) {
    u32 same = 0;
    EACH_LANE(other, m.lanes) same |= u32(values[other] == values[lane]) << other;
    m.operand(lane, 1) = same == m.lanes;
    m.operand(lane, 0) = m.in.has(M_any) || same == m.lanes ? same : 0;
  }
}

COLLECTIVE(redux, SLOT(2)) {
  u64 total = m.operand(__builtin_ctz(m.lanes), 1);
  EACH_LANE(lane, m.lanes & (m.lanes - 1)) total = combine(m.in, total, m.operand(lane, 1));
  EACH_LANE(lane, m.lanes) m.operand(lane, 0) = total;
}

// Each thread runs alone, which is one of the answers that the hardware may give.
INSTRUCTION(activemask) { SLOT(0) = 1u << t.lane(); }

inline void release_if_ready(Block& block, u32 number) {
  Barrier& barrier = block.barriers[number];
  if (!barrier.arrived || barrier.arrived < (barrier.expected ? barrier.expected : block.live_threads)) return;
  const Thread* previous = nullptr;
  for (Thread& t : block.threads) {
    if (t.state != AT_BARRIER || t.barrier != number) continue;
    const Instruction& in = *t.waiting_at;
    if (in.has(M_aligned) && previous && previous->id / 32 == t.id / 32 && previous->waiting_at != &in)
      fail(ILLEGAL_INSTRUCTION, "threads %u and %u of one warp wait at different aligned barriers", previous->id, t.id);
    if (in.has(M_popc)) SLOT(0) = barrier.votes;
    if (in.has(M_and)) SLOT(0) = barrier.votes == barrier.arrived;
    if (in.has(M_or)) SLOT(0) = barrier.votes != 0;
    t.state = YIELDED, previous = &t;
  }
  barrier = {};
}

inline void reach_barrier(Thread& t, u32 number, u32 expected, bool vote, State state) {
  if (number > 15 || expected % 32) fail(ILLEGAL_INSTRUCTION, "there is no barrier %u for %u threads", number, expected);
  Barrier& barrier = t.block->barriers[number];
  // A count is of whole warps, so a warp's first live lane also stands for the absent ones.
  const u32 alive = t.block->alive[t.id / 32];
  if (expected && t.lane() == u32(__builtin_ctz(alive))) barrier.arrived += __builtin_popcount(~alive);
  barrier.arrived++, barrier.expected = expected, barrier.votes += vote;
  t.state = state, t.barrier = number, t.waiting_at = t.next - 1;
  release_if_ready(*t.block, number);
}

INSTRUCTION(barrier) { reach_barrier(t, SLOT(0), SLOT(1), false, AT_BARRIER); }
INSTRUCTION(barrier_arrive) { reach_barrier(t, SLOT(0), SLOT(1), false, YIELDED); }
INSTRUCTION(barrier_reduce) { reach_barrier(t, SLOT(1), 0, SLOT(2) & 1, AT_BARRIER); }

INSTRUCTION(exit) {
  Block& block = *t.block;
  t.state = EXITED, idle_polls = 0;
  block.alive[t.id / 32] &= ~(1u << t.lane()), block.live_threads--;
  EACH_LANE(lane, block.waiting[t.id / 32]) {
    Thread& other = (&t - t.lane())[lane];
    if (other.state == AT_COLLECTIVE) meet_if_ready(other);
  }
  for (u32 number = 0; number < 16; number++)
    if (block.barriers[number].arrived) release_if_ready(block, number);
}
