//: Vector
template <class T, int N> struct Vector {
  // The widest piece, up to 16 bytes, that the whole is made of.
  static constexpr int bytes = (sizeof(T) * N | 16) & -(sizeof(T) * N | 16);
  static constexpr int items = bytes / sizeof(T);
  struct alignas(bytes) Piece { T item[items]; };
  T item[N];

  // With an aligned base the test needs only the index, so the compiler can often settle it.
  template <bool AlignedBase, class I> static WT_FN bool aligned(const T* base, I i) {
    return AlignedBase ? (i & (items - 1)) == 0 : (u64(base + i) & (bytes - 1)) == 0;
  }
};

//: load_vector
template <int N, bool AlignedBase, class T, class I>
WT_FN Vector<T, N> load_vector(const T* base, I i) {
  using V = Vector<T, N>;
  V v;
  if (V::template aligned<AlignedBase>(base, i)) {
#pragma unroll
    for (int p = 0; p < N / V::items; p++) {
      const typename V::Piece piece = reinterpret_cast<const typename V::Piece*>(base + i)[p];
#pragma unroll
      for (int k = 0; k < V::items; k++) v.item[p * V::items + k] = piece.item[k];
    }
  } else {
#pragma unroll
    for (int k = 0; k < N; k++) v.item[k] = (base + i)[k];
  }
  return v;
}

//: store_vector
template <int N, bool AlignedBase, class T, class I>
WT_FN void store_vector(T* base, I i, const Vector<T, N> v) {
  using V = Vector<T, N>;
  if (V::template aligned<AlignedBase>(base, i)) {
#pragma unroll
    for (int p = 0; p < N / V::items; p++) {
      typename V::Piece piece;
#pragma unroll
      for (int k = 0; k < V::items; k++) piece.item[k] = v.item[p * V::items + k];
      reinterpret_cast<typename V::Piece*>(base + i)[p] = piece;
    }
  } else {
#pragma unroll
    for (int k = 0; k < N; k++) (base + i)[k] = v.item[k];
  }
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
template <bool Greatest, class T> WT_FN T atomic_extreme(T* p, T x) {
  if constexpr (!is_float<T>) return Greatest ? atomicMax(p, x) : atomicMin(p, x);
  else for (T old = atomic_load(p);;) {
    const T seen = atomic_cas(p, old, Greatest ? maximum(old, x) : minimum(old, x));
    if (view<Bits<T>>(seen) == view<Bits<T>>(old)) return old;
    old = seen;
  }
}
template <class T> WT_FN T atomic_min(T* p, T x) { return atomic_extreme<false>(p, x); }
template <class T> WT_FN T atomic_max(T* p, T x) { return atomic_extreme<true>(p, x); }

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
