// Enough of CUDA and HIP to run emitted kernels on the host, one fiber a thread.
// A collective waits for all the lanes of its mask; any misuse ends the launch with a message.
#pragma once
#include <ucontext.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

#define __device__
#define __global__
#define __shared__ static
#define __launch_bounds__(n)

struct Dim { unsigned x, y, z; };
static Dim threadIdx, blockIdx, gridDim;

namespace host {
using u64 = unsigned long long;
enum Kind { SHUFFLE, BALLOT, MATCH, SYNC };
enum State { RUNNING, IN_COLLECTIVE, AT_BARRIER, DONE };
struct Thread {
  ucontext_t context;
  State state;
  Kind kind;
  u64 mask, value, seen[64];
};
constexpr int STACK = 1 << 16;
static Thread threads[1024];
static char* stacks;
static ucontext_t scheduler;
static const char* failure;
static int width;
static int awaited;  // the threads from this one on are padding, and exit at once
static void (*body)(void**);
static void** arguments;

inline void yield() { swapcontext(&threads[threadIdx.x].context, &scheduler); }
inline void fail(const char* why) { failure = why, yield(); }
inline int lane() { return threadIdx.x % width; }
inline u64 whole() { return ~0ull >> (64 - width); }

// Gives what every lane of the mask brought.
inline const u64* meet(Kind kind, u64 mask, u64 value) {
  Thread *me = &threads[threadIdx.x], *warp = me - lane();
  if (threadIdx.x >= awaited) fail("a padding thread calls a collective");
  if (!(mask >> lane() & 1)) fail("a lane calls a collective from outside its mask");
  if (const int rest = awaited - (warp - threads); rest < width) mask &= (1ull << rest) - 1;
  me->state = IN_COLLECTIVE, me->kind = kind, me->mask = mask, me->value = value;
  for (int n = width - 1; n >= 0; n--)
    if (mask >> n & 1 && (warp[n].state != IN_COLLECTIVE || warp[n].mask != mask)) {
      yield();
      return me->seen;
    }
  for (int n = 0; n < width; n++) me->seen[n] = mask >> n & 1 ? warp[n].value : 0;
  for (int n = 0; n < width; n++)
    if (mask >> n & 1) {
      if (warp[n].kind != kind) fail("lanes meet in different collectives");
      if (&warp[n] != me) memcpy(warp[n].seen, me->seen, 8 * width);
      warp[n].state = RUNNING;
    }
  return me->seen;
}

inline unsigned shuffle(u64 mask, unsigned x, int source, int size) {
  if (source / size != lane() / size || source < 0) source = lane();
  if (!(mask >> source & 1)) fail("a shuffle reads a lane outside its mask");
  return meet(SHUFFLE, mask, x)[source];
}

inline u64 equal_to(const u64* values, u64 mask, u64 wanted) {
  u64 found = 0;
  for (int n = 0; n < width; n++) found |= u64(values[n] == wanted) << n;
  return found & mask;
}

inline void start() {
  body(arguments);
  threads[threadIdx.x].state = DONE;
}

inline void run_block(int count, bool backwards) {
  for (int t = 0; t < count; t++) {
    ucontext_t* context = &threads[t].context;
    getcontext(context);
    context->uc_stack = {stacks + t * STACK, 0, STACK};
    context->uc_link = &scheduler;
    makecontext(context, start, 0);
    threads[t].state = RUNNING;
  }
  for (long turns = 0; !failure; turns++) {
    int in_state[4] = {};
    for (int n = 0; n < count && !failure; n++) {
      threadIdx.x = backwards ? count - 1 - n : n;
      if (threads[threadIdx.x].state == RUNNING) swapcontext(&scheduler, &threads[threadIdx.x].context);
    }
    for (int t = 0; t < count; t++) in_state[threads[t].state]++;
    if (in_state[DONE] == count) return;
    if (in_state[AT_BARRIER] == awaited) for (int t = 0; t < awaited; t++) threads[t].state = RUNNING;
    else if (!failure && !in_state[RUNNING]) failure = "lanes are missing from a collective or barrier";
    else if (turns > 2000000) failure = "the kernel does not end";
  }
}

template <class... Params, size_t... N>
void call(void (*kernel)(Params...), void** values, std::index_sequence<N...>) {
  kernel(*(Params*)values[N]...);
}

// `shape` is the grid, the threads, the width, whether to run threads backwards, the threads that
// exit at once, and the count and sizes of the arguments. Those come as in CUDA: a pointer to each.
template <auto kernel, class... Params>
const char* launch(void (*)(Params...), const int* shape, void** values) {
  const int sizes[] = {sizeof...(Params), sizeof(Params)...};
  if (memcmp(sizes, shape + 7, sizeof sizes)) return "the arguments do not fit the parameters";
  if (!stacks) stacks = (char*)malloc(1024 * STACK);
  body = [](void** values) { call(kernel, values, std::index_sequence_for<Params...>()); };
  gridDim = {unsigned(shape[0]), unsigned(shape[1]), unsigned(shape[2])};
  width = shape[4], awaited = shape[3] - shape[6], arguments = values, failure = nullptr;
  for (blockIdx.z = 0; blockIdx.z < gridDim.z; blockIdx.z++)
    for (blockIdx.y = 0; blockIdx.y < gridDim.y; blockIdx.y++)
      for (blockIdx.x = 0; blockIdx.x < gridDim.x && !failure; blockIdx.x++) run_block(shape[3], shape[5]);
  fflush(stdout);
  return failure;
}

// Another thread may be what this one waits for, so every atomic lets the others run.
template <class T, class F> T update(T* p, F next) {
  yield();
  const T old = *p;
  *p = next(old);
  return old;
}
}  // namespace host

inline unsigned __shfl_sync(host::u64 m, unsigned x, int n, int size) { return host::shuffle(m, x, (host::lane() & -size) + (n & (size - 1)), size); }
inline unsigned __shfl_up_sync(host::u64 m, unsigned x, int n, int size) { return host::shuffle(m, x, host::lane() - (n & (host::width - 1)), size); }
inline unsigned __shfl_down_sync(host::u64 m, unsigned x, int n, int size) { return host::shuffle(m, x, host::lane() + (n & (host::width - 1)), size); }
inline unsigned __shfl_xor_sync(host::u64 m, unsigned x, int n, int size) { return host::shuffle(m, x, host::lane() ^ (n & (host::width - 1)), size); }
inline host::u64 __ballot_sync(host::u64 m, bool p) { return host::equal_to(host::meet(host::BALLOT, m, p), m, 1); }
inline host::u64 __match_any_sync(host::u64 m, host::u64 x) { return host::equal_to(host::meet(host::MATCH, m, x), m, x); }
inline void __syncwarp(host::u64 m) { host::meet(host::SYNC, m, 0); }
inline void __syncthreads() { host::threads[threadIdx.x].state = host::AT_BARRIER, host::yield(); }
inline void __threadfence() {}
inline void __threadfence_block() {}

#define __shfl(...) __shfl_sync(host::whole(), __VA_ARGS__)
#define __shfl_up(...) __shfl_up_sync(host::whole(), __VA_ARGS__)
#define __shfl_down(...) __shfl_down_sync(host::whole(), __VA_ARGS__)
#define __shfl_xor(...) __shfl_xor_sync(host::whole(), __VA_ARGS__)
#define __ballot(p) __ballot_sync(host::whole(), p)
#define __lane_id host::lane
#define __builtin_amdgcn_wave_barrier() __syncwarp(host::whole())
#define __builtin_amdgcn_fence(...)

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(host::u64 x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }

#define __atomic_load_n(p, order) (host::yield(), *(p))
template <class T> T atomicAdd(T* p, T x) { return host::update(p, [=](T old) { return old + x; }); }
template <class T> T atomicMin(T* p, T x) { return host::update(p, [=](T old) { return x < old ? x : old; }); }
template <class T> T atomicMax(T* p, T x) { return host::update(p, [=](T old) { return x > old ? x : old; }); }
template <class T> T atomicAnd(T* p, T x) { return host::update(p, [=](T old) { return old & x; }); }
template <class T> T atomicOr(T* p, T x) { return host::update(p, [=](T old) { return old | x; }); }
template <class T> T atomicXor(T* p, T x) { return host::update(p, [=](T old) { return old ^ x; }); }
template <class T> T atomicExch(T* p, T x) { return host::update(p, [=](T) { return x; }); }
template <class T> T atomicCAS(T* p, T expected, T x) { return host::update(p, [=](T old) { return old == expected ? x : old; }); }
