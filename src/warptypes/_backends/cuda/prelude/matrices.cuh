// Tensor cores and asynchronous copies, which NVIDIA has from sm_80 on.

//: mma
// Each word of a and b holds two values. Words 0 to 3 are a, and 4 and 5 are b.
template <class T>
WT_FN Vector<f32, 4> mma(u32 a0, u32 a1, u32 a2, u32 a3, u32 b0, u32 b1, f32 c0, f32 c1, f32 c2, f32 c3) {
  Vector<f32, 4> d;
#define WT_MMA(type)                                                                         \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 {%0, %1, %2, %3}, " \
               "{%4, %5, %6, %7}, {%8, %9}, {%10, %11, %12, %13};"                           \
               : "=f"(d.item[0]), "=f"(d.item[1]), "=f"(d.item[2]), "=f"(d.item[3])          \
               : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1), "f"(c0), "f"(c1), "f"(c2), "f"(c3))
  if constexpr (is_f16<T>) WT_MMA("f16");
  else WT_MMA("bf16");
  return d;
}

//: load_matrix
template <int N, bool Transpose> WT_FN Vector<u32, N> load_matrix(const void* row) {
  Vector<u32, N> m;
  const u32 address = shared_address(row);
#define WT_LOAD_MATRIX(trans)                                                                        \
  if constexpr (N == 1)                                                                              \
    asm volatile("ldmatrix.sync.aligned.m8n8.x1" trans ".shared.b16 {%0}, [%1];"                     \
                 : "=r"(m.item[0]) : "r"(address) : "memory");                                       \
  else if constexpr (N == 2)                                                                         \
    asm volatile("ldmatrix.sync.aligned.m8n8.x2" trans ".shared.b16 {%0, %1}, [%2];"                 \
                 : "=r"(m.item[0]), "=r"(m.item[1]) : "r"(address) : "memory");                      \
  else                                                                                               \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" trans ".shared.b16 {%0, %1, %2, %3}, [%4];"         \
                 : "=r"(m.item[0]), "=r"(m.item[1]), "=r"(m.item[2]), "=r"(m.item[3]) : "r"(address) : "memory")
  if constexpr (Transpose) {
    WT_LOAD_MATRIX(".trans");
  } else {
    WT_LOAD_MATRIX("");
  }
  return m;
}

//: copy_async commit_copies wait_copies
// If `reads` is false it stores zeros. Without the instruction, a copy is done at once.
template <int Bytes> WT_FN void copy_async(void* to, const void* from, bool reads) {
#if __CUDA_ARCH__ >= 800
  const u32 address = shared_address(to), size = reads ? Bytes : 0;
  const u64 source = __cvta_generic_to_global(from);
  // Only a copy of 16 bytes can go around the L1 cache.
  if constexpr (Bytes == 16) asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(source), "r"(size) : "memory");
  else asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(address), "l"(source), "n"(Bytes), "r"(size) : "memory");
#else
  using Piece = typename Vector<u32, Bytes / 4>::Piece;
  *(Piece*)to = reads ? *(const Piece*)from : Piece{};
#endif
}
WT_FN void commit_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}
template <int Pending> WT_FN void wait_copies() {
#if __CUDA_ARCH__ >= 800
  if constexpr (Pending == 0) asm volatile("cp.async.wait_all;" ::: "memory");
  else asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
#endif
}
