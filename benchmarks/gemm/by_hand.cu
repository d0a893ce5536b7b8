// The algorithm of examples/modern/gemm.py as one would write it in CUDA: pointers, shared
// addresses and row tests are worked out before the loop.
#include <cuda_bf16.h>

constexpr int TILE = 128, DEPTH = 32, PITCH = DEPTH + 8, STAGE_BYTES = TILE * PITCH * 2;

__device__ __forceinline__ void copy_async(unsigned to, const void* from, bool inside) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(inside ? 16 : 0));
}

__device__ __forceinline__ void load_matrix(unsigned (&m)[4], unsigned from) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(m[0]), "=r"(m[1]), "=r"(m[2]), "=r"(m[3]) : "r"(from));
}

__device__ __forceinline__ void mma(float (&c)[4], const unsigned (&a)[4], const unsigned* b) {
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
               "{%8, %9}, {%0, %1, %2, %3};"
               : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

extern "C" __global__ void __launch_bounds__(256)
gemm(const __nv_bfloat16* __restrict__ a, const __nv_bfloat16* __restrict__ b, __nv_bfloat16* c, int m, int n, int depth) {
  __shared__ __align__(16) __nv_bfloat16 a_stages[2 * TILE * PITCH], b_stages[2 * TILE * PITCH];
  const int thread = threadIdx.x, lane = thread % 32, warp = thread / 32;
  const int top = blockIdx.y * TILE, left = blockIdx.x * TILE, down = warp / 4 * 64, across = warp % 4 * 32;
  const int row = thread / 4, column = thread % 4 * 8;
  const unsigned a_base = __cvta_generic_to_shared(a_stages), b_base = __cvta_generic_to_shared(b_stages);
  const unsigned to = (row * PITCH + column) * 2;
  const unsigned a_from = a_base + ((down + lane % 16) * PITCH + lane / 16 * 8) * 2;
  const unsigned b_from = b_base + ((across + lane / 16 * 8 + lane % 8) * PITCH + lane / 8 % 2 * 8) * 2;
  a += (top + row) * depth + column;
  b += (left + row) * depth + column;

  auto fetch = [&](unsigned stage, int k) {
    const bool more = k + column < depth;
#pragma unroll
    for (int part = 0; part < TILE; part += 64) {
      copy_async(a_base + stage + to + part * PITCH * 2, a + part * depth + k, more && top + row + part < m);
      copy_async(b_base + stage + to + part * PITCH * 2, b + part * depth + k, more && left + row + part < n);
    }
  };

  float sums[4][4][4] = {};
  unsigned stage = 0;
  fetch(stage, 0);
#pragma unroll 1
  for (int k = 0; k < depth; k += DEPTH, stage ^= STAGE_BYTES) {
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncthreads();
    fetch(stage ^ STAGE_BYTES, k + DEPTH);
#pragma unroll
    for (int step = 0; step < DEPTH; step += 16) {
      unsigned a_part[4], b_parts[2][4];
#pragma unroll
      for (int j = 0; j < 2; j++) load_matrix(b_parts[j], b_from + stage + (16 * j * PITCH + step) * 2);
#pragma unroll
      for (int i = 0; i < 4; i++) {
        load_matrix(a_part, a_from + stage + (16 * i * PITCH + step) * 2);
#pragma unroll
        for (int j = 0; j < 4; j++) mma(sums[i][j], a_part, b_parts[j / 2] + j % 2 * 2);
      }
    }
  }
  asm volatile("cp.async.wait_all;" ::: "memory");

#pragma unroll
  for (int i = 0; i < 4; i++)
#pragma unroll
    for (int j = 0; j < 4; j++)
#pragma unroll
      for (int item = 0; item < 4; item++) {
        const int y = top + down + 16 * i + item / 2 * 8 + lane / 4, x = left + across + 8 * j + lane % 4 * 2 + item % 2;
        if (y < m && x < n) c[y * n + x] = __float2bfloat16(sums[i][j][item]);
      }
}
