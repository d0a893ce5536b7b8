// Runs a decoded kernel. A few blocks are resident and take turns; they start in index order.
#include <ctime>

#include "control.hpp"
#include "tensor_cores.hpp"

constexpr u32 RESIDENT_BLOCKS = 4;
constexpr u64 MOST_IDLE_POLLS = 1 << 22;

static Block resident[RESIDENT_BLOCKS];
static Thread* running;
static std::vector<Allocation> footprint;

static void start(Block& block, u64 index) {
  const Launch& l = *current;
  const u32 count = l.block[0] * l.block[1] * l.block[2], frame_words = (l.frame_bytes + 15) / 16;
  block.threads.resize(count);
  block.slots.resize(u64(count) * l.slot_count);
  block.frames.resize(u64(count) * frame_words);
  block.shared.resize(SHARED_WINDOW / 16);
  if (frame_words) memset(block.frames.data(), POISON, block.frames.size() * 16);
  memset(block.shared.data(), POISON, shared_size());
  memset(block.alive, 0, sizeof block.alive);
  memset(block.waiting, 0, sizeof block.waiting);
  memset(block.barriers, 0, sizeof block.barriers);
  // Neighbouring blocks run their threads in opposite orders, to show a missing barrier either way.
  block.live_threads = count, block.backwards = (index + l.backwards) % 2;
  const u64 ctaid[] = {index % l.grid[0], index / l.grid[0] % l.grid[1], index / l.grid[0] / l.grid[1]};
  for (u32 id = 0; id < count; id++) {
    Thread& t = block.threads[id];
    u64* s = t.slots = &block.slots[u64(id) * l.slot_count];
    t.frame = (u8*)(block.frames.data() + u64(id) * frame_words);
    t.block = &block, t.next = l.code, t.state = YIELDED, t.id = id, t.committed_groups = 0;
    t.copies.clear();
    memcpy(s, l.initial_slots, 8 * l.slot_count);
    s[TID] = id % l.block[0], s[TID + 1] = id / l.block[0] % l.block[1], s[TID + 2] = id / l.block[0] / l.block[1];
    for (int k = 0; k < 3; k++) s[NTID + k] = l.block[k], s[CTAID + k] = ctaid[k], s[NCTAID + k] = l.grid[k];
    const u32 own = 1u << id % 32, below = own - 1;
    s[LANEID] = id % 32, s[WARPID] = id / 32, s[DYNAMIC_SMEM_SIZE] = l.dynamic_shared;
    s[LANEMASK_EQ] = own, s[LANEMASK_LT] = below, s[LANEMASK_LE] = below | own;
    s[LANEMASK_GT] = ~(below | own), s[LANEMASK_GE] = ~below;
    block.alive[id / 32] |= own;
  }
}

static void run_until_it_waits(Thread& t) {
  running = &t, t.state = RUNNING;
  do {
    Instruction& in = *t.next++;
    if ((t.slots[in.guard] & 1) == in.skip_if) continue;
    in.executed = 1;
    in.run(t, in);
  } while (t.state == RUNNING);
}

[[noreturn]] static void report_deadlock(Block& block) {
  for (Thread& t : block.threads)
    if (t.state == AT_COLLECTIVE) {
      running = &t;
      fail(ILLEGAL_INSTRUCTION, "not all lanes of the mask %#x reach this collective with that mask", t.mask);
    }
  for (Thread& t : block.threads)
    if (t.state == AT_BARRIER) running = &t;
  fail(ILLEGAL_INSTRUCTION, "not all threads reach this barrier");
}

static void take_turn(Block& block) {
  const u32 count = block.threads.size();
  bool ran = false;
  for (u32 n = 0; n < count; n++) {
    Thread& t = block.threads[block.backwards ? count - 1 - n : n];
    if (t.state == YIELDED) run_until_it_waits(t), ran = true;
  }
  if (!ran) report_deadlock(block);
}

static void run_grid() {
  const u64 blocks = u64(current->grid[0]) * current->grid[1] * current->grid[2];
  const clock_t deadline = clock() + clock_t(current->seconds) * CLOCKS_PER_SEC;
  for (Block& block : resident) block.live_threads = 0;
  u64 started = 0, turns = 0;
  for (bool busy = true; busy;) {
    busy = false;
    for (Block& block : resident) {
      if (!block.live_threads && started < blocks) start(block, started++);
      if (block.live_threads) take_turn(block), busy = true;
    }
    if (idle_polls > MOST_IDLE_POLLS) fail(TIMEOUT, "the kernel waits for a store that never comes");
    if (++turns % 64 == 0 && clock() > deadline) fail(TIMEOUT, "the kernel ran for over %u s", current->seconds);
  }
}

// Gives a CUDA error code. `touched_allocations` then tells what the kernel read and wrote.
EXPORT int launch(Launch* given) {
  std::lock_guard guard(allocations_lock);
  current = given, idle_polls = 0, recent[0] = recent[1] = nullptr;
  int code = 0;
  try {
    run_grid();
  } catch (const Fault& fault) {
    const u64* s = running->slots;
    code = fault.code, given->failed_at = running->next - 1 - given->code;
    snprintf(given->failure, sizeof given->failure, "%s (thread %u of block %u, %u, %u)", fault.text,
             running->id, u32(s[CTAID]), u32(s[CTAID + 1]), u32(s[CTAID + 2]));
  }
  footprint.clear();
  for (Allocation* allocation : touched) allocation->touched = false, footprint.push_back(*allocation);
  touched.clear();
  return code;
}

EXPORT const Allocation* touched_allocations(u32* count) { return *count = footprint.size(), footprint.data(); }
