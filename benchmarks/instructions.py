"""Our machine code beside CUB's and hand-written CUDA's, compiled in the same run. It needs no GPU.

    python benchmarks/instructions.py [ARCH]

Their side needs nvcc. Both need cuobjdump and nvdisasm, which the `interop` extra installs.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.counted import CASES, our_cubin
from support.idioms import IDIOMS
from support.routine_kernels import CALLS, cubin_of, footprint
from support.sass import functions, instructions

COLLECTIVE_HEADERS = """
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>
#include <cuda/functional>
"""
COLLECTIVE = """
extern "C" __global__ void {name}(const {ctype}* x, {ctype}* out) {{
  using Algorithm = cub::{algorithm}<{ctype}>;
  __shared__ Algorithm::TempStorage scratch[32];
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  {ctype} v = x[i];
  Algorithm warp(scratch[threadIdx.x / 32]);
  {call};
  out[i] = v;
}}
"""
WARP_ALGORITHMS = {
    "sum": ("WarpReduce", "v = warp.Sum(v)"),
    "max": ("WarpReduce", "v = warp.Reduce(v, cuda::maximum<>{})"),
    "inclusive_sum": ("WarpScan", "warp.InclusiveSum(v, v)"),
}

# Like ours, these know the block's size and that their arrays are aligned and distinct.
BY_HAND = """
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#define KERNEL extern "C" __global__ void __launch_bounds__(256)
#define THREAD (blockIdx.x * 256 + threadIdx.x)

KERNEL copy_rows(const float* __restrict__ x, int x_pitch, float* out, int out_pitch) {
  const int row = blockIdx.x, column = 4 * threadIdx.x;
  *(float4*)(out + (row * out_pitch + column)) = *(const float4*)(x + (row * x_pitch + column));
}

KERNEL eight_f16_fma(const uint4* __restrict__ a, const uint4* __restrict__ b,
                     const uint4* __restrict__ c, uint4* out) {
  uint4 x = a[THREAD], y = b[THREAD], z = c[THREAD];
  __half2 *p = (__half2*)&x, *q = (__half2*)&y, *r = (__half2*)&z;
  for (int k = 0; k < 4; k++) p[k] = __hfma2(p[k], q[k], r[k]);
  out[THREAD] = x;
}

KERNEL eight_bf16_roundings(const float4* __restrict__ x, uint4* out) {
  const float4* from = x + 2 * size_t(THREAD);
  const float4 a = from[0], b = from[1];
  uint4 packed;
  __nv_bfloat162* p = (__nv_bfloat162*)&packed;
  p[0] = __floats2bfloat162_rn(a.x, a.y), p[1] = __floats2bfloat162_rn(a.z, a.w);
  p[2] = __floats2bfloat162_rn(b.x, b.y), p[3] = __floats2bfloat162_rn(b.z, b.w);
  out[THREAD] = packed;
}

KERNEL fast_exp2(const float* __restrict__ x, float* out) { out[THREAD] = exp2f(x[THREAD]); }
KERNEL fast_rsqrt(const float* __restrict__ x, float* out) { out[THREAD] = rsqrtf(x[THREAD]); }
"""

DEVICE_ALGORITHMS = """
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>
struct Positive { __host__ __device__ bool operator()(float x) const { return x > 0; } };
void instantiate(void* work, size_t size, const float* x, const unsigned char* bytes, float* out,
                 int* count, unsigned* bins, int n) {
  cub::DeviceReduce::Sum(work, size, x, out, n);
  cub::DeviceScan::InclusiveSum(work, size, x, out, n);
  cub::DeviceSelect::If(work, size, x, out, count, n, Positive());
  cub::DeviceSelect::Flagged(work, size, x, bytes, out, count, n);
  cub::DeviceHistogram::HistogramEven(work, size, bytes, bins, 257, 0, 256, n);
}
"""
# A pattern for the mangled name of CUB's main kernel for each routine.
CUB_KERNELS = {
    "reduce": "DeviceReduceKernel",
    "scan": "DeviceScanKernel",
    "select": "DeviceSelectSweepKernel.*Positive",
    "compact": "DeviceSelectSweepKernel(?!.*Positive)",
    "histogram": "DeviceHistogramSweepKernel",
}


def nvcc(text, arch, *flags):
    with tempfile.TemporaryDirectory() as folder:
        source, cubin = Path(folder, "theirs.cu"), Path(folder, "theirs.cubin")
        source.write_text(text)
        command = ["nvcc", "-std=c++17", f"-arch={arch}", *flags, "-cubin", "-o", cubin, source]
        subprocess.run(command, check=True)
        return cubin.read_bytes()


def row(name, *cells):
    print(f"{name:<24}" + "".join(f"{cell:>14}" for cell in cells))


def collectives(arch):
    text = COLLECTIVE_HEADERS
    for collective, dtype in CASES:
        (algorithm, call), ctype = WARP_ALGORITHMS[collective], {"f4": "float", "i4": "int"}[dtype]
        name = f"{collective}_{dtype}"
        text += COLLECTIVE.format(name=name, ctype=ctype, algorithm=algorithm, call=call)
    theirs = functions(nvcc(text, arch))
    row(f"Instructions, {arch}", "warptypes", "CUB")
    for collective, dtype in CASES:
        ours = instructions(our_cubin(collective, dtype, arch))
        row(f"{collective} {dtype[0]}32", len(ours), len(theirs[f"{collective}_{dtype}"].lines))


def idioms(arch):
    theirs = functions(nvcc(BY_HAND, arch, "--use_fast_math"))
    print()
    row(f"Instructions, {arch}", "warptypes", "by hand", "sm_90 target")
    for name, idiom in IDIOMS.items():
        row(name, len(instructions(idiom.cubin(arch))), len(theirs[name].lines), idiom.most)


def routines(arch):
    theirs, sm = nvcc(DEVICE_ALGORITHMS, arch), int(arch[3:])
    print()
    row(f"An SM of {arch}", "registers", "spilled bytes", "threads", "KiB in flight")
    for name, pattern in CUB_KERNELS.items():
        found = {
            f"{name}, width {width}": footprint(cubin_of(partial(CALLS[name], width), arch), sm=sm)
            for width in (32, 64)
        }
        found[f"{name}, CUB"] = footprint(theirs, pattern, sm)
        for label, (*counts, in_flight) in found.items():
            row(label, *counts, f"{in_flight / 1024:g}")


def main(arch="sm_90"):
    collectives(arch)
    idioms(arch)
    routines(arch)


if __name__ == "__main__":
    main(*sys.argv[1:])
