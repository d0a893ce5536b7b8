// Loads, stores, atomics and asynchronous copies. Memory is sequentially consistent.
#pragma once
#include "allocations.hpp"
#include "floats.hpp"

static std::vector<Allocation*> touched;
static Allocation* recent[2];  // a cache for reads, and one for writes

INLINE u64 shared_base(Thread& t) { return u64(t.block->shared.data()); }
INLINE u32 shared_size() { return current->static_shared + current->dynamic_shared; }
constexpr u64 SHARED_WINDOW = 1 << 18;  // each block's vector reserves this much

inline void check_alignment(u64 address, u32 size) {
  if (address & (size - 1)) fail(MISALIGNED, "an access of %u bytes at %#llx is misaligned", size, (long long)address);
}

inline u8* within(const char* space, u64 base, u64 limit, u64 offset, u32 size) {
  if (offset > limit || offset + size > limit)
    fail(ILLEGAL_ADDRESS, "an access of %u bytes at offset %lld is outside the %lld bytes of %s memory",
         size, (long long)offset, (long long)limit, space);
  return (u8*)(base + offset);
}

inline u8* in_shared(Thread& t, u32 offset, u32 size) {
  return within("shared", shared_base(t), shared_size(), offset, size);
}

inline u8* in_global(u64 address, u32 size, bool writes) {
  Allocation*& found = recent[writes];
  if (!found || address - found->start >= found->size) {
    if (!(found = allocation_at(address)))
      fail(ILLEGAL_ADDRESS, "an access of %u bytes at %#llx is outside every allocation", size, (long long)address);
    if (found->type == DEVICE && found->device != current_device)
      fail(ILLEGAL_ADDRESS, "a kernel on device %d uses memory of device %d", current_device, found->device);
    if (!found->touched) {
      found->touched = true, found->low[0] = found->low[1] = ~0ull, found->high[0] = found->high[1] = 0;
      touched.push_back(found);
    }
  }
  if (address < found->low[writes]) found->low[writes] = address;
  if (address + size > found->high[writes]) found->high[writes] = address + size;
  return within("an allocation of global", found->start, found->size, address - found->start, size);
}

// An address in no named space is generic: its value tells which space it is in.
inline u8* locate(Thread& t, const Instruction& in, u64 address, u32 size, bool writes) {
  check_alignment(address, size);
  if (in.has(M_shared)) return in_shared(t, address, size);
  if (in.has(M_param)) return within("parameter", u64(current->parameters), current->parameter_bytes, address, size);
  if (in.has(M_local)) return within("local", u64(t.frame), current->frame_bytes, u32(address), size);
  if (!in.has(M_global) && !in.has(M_const)) {
    if (address - shared_base(t) < SHARED_WINDOW) return in_shared(t, address - shared_base(t), size);
    if (address - u64(t.frame) < current->frame_bytes)
      return within("local", u64(t.frame), current->frame_bytes, address - u64(t.frame), size);
  }
  return in_global(address, size, writes);
}

INLINE u64 read(const u8* p, u32 size) {
  return size == 4 ? *(const u32*)p : size == 8 ? *(const u64*)p : size == 2 ? *(const u16*)p : *p;
}

INLINE void write(u8* p, u32 size, u64 x) {
  if (size == 4) *(u32*)p = x;
  else if (size == 8) *(u64*)p = x;
  else if (size == 2) *(u16*)p = x;
  else *p = x;
}

// Another thread may be waiting for this access, or this thread for another's, so let others run.
INLINE void yield_if_strong(Thread& t, const Instruction& in) {
  if (in.has(M_relaxed) || in.has(M_acquire) || in.has(M_volatile)) t.state = YIELDED, idle_polls++;
}

INSTRUCTION(ld) {
  const u32 size = in.type.bytes();
  const u8* p = locate(t, in, SLOT(in.count) + in.offset, size * in.count, false);
  for (int k = 0; k < in.count; k++) SLOT(k) = in.type.extend(read(p + k * size, size));
  yield_if_strong(t, in);
}

INSTRUCTION(st) {
  const u32 size = in.type.bytes();
  u8* p = locate(t, in, SLOT(0) + in.offset, size * in.count, true);
  for (int k = 0; k < in.count; k++) write(p + k * size, size, SLOT(1 + k));
  idle_polls = 0;
  yield_if_strong(t, in);
}

inline u64 float_sum(Thread& t, const Instruction& in, const u8* p, u64 a, u64 b) {
  // f32 atomics flush subnormals in global memory, and keep them in shared memory.
  const bool flush = in.type.bits == 32 && u64(p) - shared_base(t) >= SHARED_WINDOW;
  Instruction add = in;
  add.modifiers = u64(flush) << M_ftz;
  return each_element(add, [](double x, double y, double) { return x + y; }, false, a, b, 0);
}

INSTRUCTION(atom) {
  const u32 size = in.type.bytes();
  u8* p = locate(t, in, SLOT(1) + in.offset, size, true);
  if (u64(p) - u64(t.frame) < current->frame_bytes) fail(ILLEGAL_ADDRESS, "an atomic is on local memory");
  const u64 old = read(p, size);
  if (in.has(M_cas)) write(p, size, old == in.type.extend(SLOT(2)) ? SLOT(3) : old);
  else if (in.type.exponent_bits) write(p, size, float_sum(t, in, p, old, SLOT(2)));
  else write(p, size, combine(in, old, SLOT(2)));
  SLOT(0) = old;
  idle_polls = read(p, size) == old ? idle_polls + 1 : 0;
  t.state = YIELDED;
}

INSTRUCTION(cvta) {
  const u64 base = in.has(M_shared) ? shared_base(t) : in.has(M_local) ? u64(t.frame) : 0;
  SLOT(0) = in.has(M_to) ? SLOT(1) - base : (base ? u32(SLOT(1)) : SLOT(1)) + base;
}

INSTRUCTION(isspacep) {
  const bool shared = SLOT(1) - shared_base(t) < SHARED_WINDOW;
  const bool local = SLOT(1) - u64(t.frame) < current->frame_bytes;
  SLOT(0) = in.has(M_shared) ? shared : in.has(M_local) ? local : !shared && !local;
}

// The hardware may write at any time between the copy and its wait. So the destination is poisoned
// at once and filled at the wait, and a read that is too early or too late sees the poison.
INSTRUCTION(cp_async) {
  const u32 size = SLOT(2), source_size = SLOT(3);
  if (source_size > size) fail(ILLEGAL_INSTRUCTION, "cp.async reads %u bytes for a copy of %u", source_size, size);
  check_alignment(SLOT(0), size);
  if (source_size) check_alignment(SLOT(1), size);
  u8* to = in_shared(t, SLOT(0), size);
  const u8* from = source_size ? in_global(SLOT(1), source_size, false) : to;
  memset(to, POISON, size);
  t.copies.push_back({to, from, size, source_size, t.committed_groups});
}

INSTRUCTION(cp_async_commit) { t.committed_groups++; }

inline void finish_copies(Thread& t, u32 pending_groups) {
  auto copy = t.copies.begin();
  for (; copy != t.copies.end() && copy->group + pending_groups < t.committed_groups; ++copy) {
    memset(copy->to, 0, copy->size);
    memmove(copy->to, copy->from, copy->source_size);
  }
  t.copies.erase(t.copies.begin(), copy);
}

INSTRUCTION(cp_async_wait) { finish_copies(t, SLOT(0)); }
INSTRUCTION(cp_async_wait_all) { t.committed_groups++, finish_copies(t, 0); }
