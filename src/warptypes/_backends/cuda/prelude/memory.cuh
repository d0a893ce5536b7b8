//: Vector
template <class T, int N> struct Vector {
  // The widest piece, up to 16 bytes, that the whole is made of.
  static constexpr int bytes = (sizeof(T) * N | 16) & -(sizeof(T) * N | 16);
  static constexpr int items = bytes / sizeof(T);
  struct __attribute__((aligned(bytes), may_alias)) Piece { Packed<T, items> packed; };
  T item[N];
};

//: load_vector
template <int N, class T> WT_FN Vector<T, N> load_vector(const T* first, bool aligned) {
  using V = Vector<T, N>;
  V v;
  if (aligned) {
#pragma unroll
    for (int p = 0; p < N / V::items; p++) {
      const typename V::Piece piece = reinterpret_cast<const typename V::Piece*>(first)[p];
#pragma unroll
      for (int k = 0; k < V::items; k++) v.item[p * V::items + k] = piece.packed.get(k);
    }
  } else {
#pragma unroll
    for (int k = 0; k < N; k++) v.item[k] = first[k];
  }
  return v;
}

//: store_vector
template <int N, class T> WT_FN void store_vector(T* first, bool aligned, const Vector<T, N> v) {
  using V = Vector<T, N>;
  if (aligned) {
#pragma unroll
    for (int p = 0; p < N / V::items; p++) {
      typename V::Piece piece;
      piece.packed.set(v.item + p * V::items);
      reinterpret_cast<typename V::Piece*>(first)[p] = piece;
    }
  } else {
#pragma unroll
    for (int k = 0; k < N; k++) first[k] = v.item[k];
  }
}

//: shared_address
#ifdef __CUDA_ARCH__
WT_FN u32 shared_address(const void* p) { return u32(__cvta_generic_to_shared(p)); }
#endif

//: block_fence
WT_FN void block_fence() {
#ifdef __CUDA_ARCH__
  asm volatile("fence.acq_rel.cta;" ::: "memory");
#else
  __threadfence_block();
#endif
}

//: shared_atomic_load
template <class T> WT_FN T shared_atomic_load(const T* p) {
  Bits<T> x;
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 8) asm volatile("ld.relaxed.cta.shared.b64 %0, [%1];" : "=l"(x) : "r"(shared_address(p)) : "memory");
  else asm volatile("ld.relaxed.cta.shared.b32 %0, [%1];" : "=r"(x) : "r"(shared_address(p)) : "memory");
#else
  x = __atomic_load_n((const Bits<T>*)p, __ATOMIC_RELAXED);
#endif
  return view<T>(x);
}

//: shared_atomic_store
template <class T> WT_FN void shared_atomic_store(T* p, T value) {
  const Bits<T> x = view<Bits<T>>(value);
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 8) asm volatile("st.relaxed.cta.shared.b64 [%0], %1;" ::"r"(shared_address(p)), "l"(x) : "memory");
  else asm volatile("st.relaxed.cta.shared.b32 [%0], %1;" ::"r"(shared_address(p)), "r"(x) : "memory");
#else
  __atomic_store_n((Bits<T>*)p, x, __ATOMIC_RELAXED);
#endif
}

//: fence
// An acquiring atomic is a relaxed one with this after it; a releasing one has it before.
WT_FN void fence() {
#ifdef __CUDA_ARCH__
  asm volatile("fence.acq_rel.gpu;" ::: "memory");
#else
  __threadfence();
#endif
}

//: atomic_load
template <class T> WT_FN T atomic_load(const T* p) {
  Bits<T> x;
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 8) asm volatile("ld.relaxed.gpu.b64 %0, [%1];" : "=l"(x) : "l"(p) : "memory");
  else asm volatile("ld.relaxed.gpu.b32 %0, [%1];" : "=r"(x) : "l"(p) : "memory");
#else
  x = __atomic_load_n((const Bits<T>*)p, __ATOMIC_RELAXED);
#endif
  return view<T>(x);
}

//: atomic_store
template <class T> WT_FN void atomic_store(T* p, T value) {
  const Bits<T> x = view<Bits<T>>(value);
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 8) asm volatile("st.relaxed.gpu.b64 [%0], %1;" ::"l"(p), "l"(x) : "memory");
  else asm volatile("st.relaxed.gpu.b32 [%0], %1;" ::"l"(p), "r"(x) : "memory");
#else
  __atomic_store_n((Bits<T>*)p, x, __ATOMIC_RELAXED);
#endif
}

//: atomic_add
template <class T> WT_FN T atomic_add(T* p, T x) {
  if constexpr (is_float<T>) return atomicAdd(p, x);
  else return T(atomicAdd((Bits<T>*)p, Bits<T>(x)));
}

//: half_atomic_add
template <class T> WT_FN T half_atomic_add(T* p, T x) {
  u16 old;
#if __CUDA_ARCH__ >= 900
  if constexpr (!is_f16<T>) {
    asm volatile("atom.add.noftz.bf16 %0, [%1], %2;" : "=h"(old) : "l"(p), "h"(x.bits) : "memory");
    return T{old};
  }
#endif
#ifdef __CUDA_ARCH__
  if constexpr (is_f16<T>) {
    asm volatile("atom.add.noftz.f16 %0, [%1], %2;" : "=h"(old) : "l"(p), "h"(x.bits) : "memory");
    return T{old};
  }
#endif
  for (old = *(volatile u16*)p;;) {
    const u16 sum = add(T{old}, x).bits;
    u16 seen = old;
#ifdef __CUDA_ARCH__
    asm volatile("atom.cas.b16 %0, [%1], %2, %3;" : "=h"(seen) : "l"(p), "h"(old), "h"(sum) : "memory");
#else
    __atomic_compare_exchange_n((u16*)p, &seen, sum, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
#endif
    if (seen == old) return T{old};
    old = seen;
  }
}

//: atomic_and atomic_or atomic_xor
template <class T> WT_FN T atomic_and(T* p, T x) { return T(atomicAnd((Bits<T>*)p, Bits<T>(x))); }
template <class T> WT_FN T atomic_or(T* p, T x) { return T(atomicOr((Bits<T>*)p, Bits<T>(x))); }
template <class T> WT_FN T atomic_xor(T* p, T x) { return T(atomicXor((Bits<T>*)p, Bits<T>(x))); }

//: atomic_exchange
template <class T> WT_FN T atomic_exchange(T* p, T x) {
  return view<T>(atomicExch((Bits<T>*)p, view<Bits<T>>(x)));
}

//: atomic_cas
template <class T> WT_FN T atomic_cas(T* p, T expected, T x) {
  return view<T>(atomicCAS((Bits<T>*)p, view<Bits<T>>(expected), view<Bits<T>>(x)));
}

//: atomic_min atomic_max
// A float that would change nothing is not stored, so that few threads contend. A release must store.
template <bool Greatest, class T> WT_FN T atomic_extreme(T* p, T x, bool releases) {
  if constexpr (!is_float<T>) return Greatest ? atomicMax(p, x) : atomicMin(p, x);
  else for (T old = *(volatile T*)p;;) {
    const T best = Greatest ? maximum(old, x) : minimum(old, x);
    if (!releases && view<Bits<T>>(best) == view<Bits<T>>(old)) return old;
    const T seen = atomic_cas(p, old, best);
    if (view<Bits<T>>(seen) == view<Bits<T>>(old)) return old;
    old = seen;
  }
}
template <class T> WT_FN T atomic_min(T* p, T x, bool releases = false) { return atomic_extreme<false>(p, x, releases); }
template <class T> WT_FN T atomic_max(T* p, T x, bool releases = false) { return atomic_extreme<true>(p, x, releases); }

//: shared_pool
// Shared memory past 48 KiB has to be asked for at the launch.
WT_FN u8* shared_pool() {
#if defined(__CUDA_ARCH__) || defined(__HIP__)
  extern __shared__ __attribute__((aligned(16))) u8 pool[];
#else
  alignas(16) static u8 pool[256 * 1024];
#endif
  return pool;
}
