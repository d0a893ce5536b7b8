// The state of a running kernel. Every operand is a slot of 64 bits in the thread's own array:
// a register, a special register or a literal. An instruction reads the bits that its type names.
#pragma once
#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <vector>

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using s64 = int64_t;
using u128 = unsigned __int128;
using s128 = __int128;

#define EXPORT extern "C" __attribute__((visibility("default")))
#define INLINE inline __attribute__((always_inline))
// forms.py refers to an instruction's function by this name.
#define INSTRUCTION(name) EXPORT void run_##name(Thread& t, const Instruction& in)

// The modifiers that change what an instruction does here. The decoder reads this list.
#define MODIFIERS(X)                                                                              \
  X(rz) X(rm) X(rp) X(rni) X(rzi) X(rmi) X(rpi) X(ftz) X(sat) X(satfinite) X(relu) X(approx)      \
  X(NaN) X(hi) X(wide) X(cc) X(and) X(or) X(xor) X(add) X(min) X(max) X(exch) X(cas) X(inc)       \
  X(dec) X(popc) X(up) X(down) X(bfly) X(all) X(any) X(uni) X(shared) X(local) X(global) X(const) \
  X(param) X(to) X(trans) X(wrap) X(l) X(shiftamt) X(relaxed) X(acquire) X(volatile) X(aligned)   \
  X(finite) X(infinite) X(number) X(notanumber) X(normal) X(subnormal)
#define AS_ENUMERATOR(name) M_##name,
#define AS_TEXT(name) #name " "
enum Modifier { MODIFIERS(AS_ENUMERATOR) };
EXPORT const char* modifier_names() { return MODIFIERS(AS_TEXT); }

// CUDA's own error codes.
enum Code {
  ILLEGAL_ADDRESS = 700, TIMEOUT = 702, ASSERTION = 710, ILLEGAL_INSTRUCTION = 715,
  MISALIGNED = 716, LAUNCH_FAILED = 719,
};

struct Fault {
  Code code;
  char text[256];
};

[[noreturn]] __attribute__((cold, format(printf, 2, 3))) inline void fail(Code code, const char* format, ...) {
  Fault fault{code, {}};
  va_list values;
  va_start(values, format);
  vsnprintf(fault.text, sizeof fault.text, format, values);
  va_end(values);
  throw fault;
}

struct Type {
  u8 bits;           // of one element; a predicate has 1
  u8 is_signed;      // for integers
  u8 exponent_bits;  // 0 for integers
  u8 packed;         // 2 for f16x2 and its like, else 1

  INLINE u64 mask() const { return ~0ull >> (64 - bits); }
  INLINE u64 sign() const { return 1ull << (bits - 1); }
  INLINE u32 bytes() const { return bits * packed / 8; }
  INLINE u64 extend(u64 x) const {
    x <<= 64 - bits;
    return is_signed ? u64(s64(x) >> (64 - bits)) : x >> (64 - bits);
  }
  INLINE s128 value(u64 x) const { return is_signed ? s128(s64(extend(x))) : s128(extend(x)); }
};

struct Thread;
struct Instruction {
  void (*run)(Thread&, const Instruction&);
  u64 modifiers;
  s64 offset;  // added to an address; or the target of a jump
  u32 guard;   // the slot of the guarding predicate
  u8 skip_if;  // the value of that predicate for which the instruction does not run
  u8 relation; // of a comparison: bits for less, equal, greater and unordered
  u8 count;    // elements of a vector, or matrices
  u8 executed;
  Type type, source;  // the first and last types in the opcode
  u32 slots[14];      // the operands, with vectors flattened

  INLINE bool has(Modifier m) const { return modifiers >> m & 1; }
};

// The first slots, in the order of `SPECIAL` in decode.py.
enum Special { TID = 0, NTID = 3, CTAID = 6, NCTAID = 9, LANEID = 12, WARPID, LANEMASK_EQ,
               LANEMASK_LT, LANEMASK_LE, LANEMASK_GT, LANEMASK_GE, DYNAMIC_SMEM_SIZE };

enum State { RUNNING, YIELDED, AT_COLLECTIVE, AT_BARRIER, EXITED };

struct AsyncCopy {
  u8* to;
  const u8* from;
  u32 size, source_size, group;
};

struct Block;
struct Thread {
  u64* slots;
  u8* frame;  // local memory, and the parameters of calls
  Block* block;
  Instruction *next, *waiting_at;
  State state;
  u32 id, mask, barrier, committed_groups;
  bool carry;
  std::vector<AsyncCopy> copies;

  INLINE u32 lane() const { return id % 32; }
  INLINE u64& operand(const Instruction& in, int n) { return slots[in.slots[n]]; }
};

struct Barrier {
  u32 arrived, expected, votes;  // `expected` is 0 for the whole block
};

struct Block {
  std::vector<Thread> threads;
  std::vector<u64> slots;
  std::vector<u128> frames, shared;  // of u128, for their alignment
  u32 alive[32], waiting[32];        // lane masks, by warp
  Barrier barriers[16];
  u32 live_threads;
  bool backwards;
};

// What Python passes to `launch`, and gets back.
struct Launch {
  Instruction* code;
  const u64* initial_slots;
  const u8* parameters;
  u32 slot_count, parameter_bytes, frame_bytes, static_shared, dynamic_shared;
  u32 grid[3], block[3];
  u32 arch, backwards, seconds;
  u32 failed_at;  // the index of an instruction
  char failure[400];
};

static Launch* current;
static u64 idle_polls;  // polling accesses since memory last changed or a thread last exited
constexpr u8 POISON = 0xCD;

#define SLOT(n) t.operand(in, n)
