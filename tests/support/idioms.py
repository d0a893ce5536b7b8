"""The kernels whose instructions are counted against hand-written CUDA's."""

from typing import NamedTuple

import warptypes as wt


@wt.kernel
def copy_rows(warp, x, out):
    at = warp.block.index, 4 * warp.block.thread
    out.store_vector(at, x.load_vector(at, 4))


@wt.kernel
def eight_fma(warp, a, b, c, out):
    i = 8 * warp.grid.thread
    columns = zip(a.load_vector(i, 8), b.load_vector(i, 8), c.load_vector(i, 8), strict=True)
    out.store_vector(i, [wt.fma(*column) for column in columns])


@wt.kernel
def eight_roundings(warp, x, out):
    i = 8 * warp.grid.thread
    out.store_vector(i, [value.astype(out.dtype) for value in x.load_vector(i, 8)])


@wt.kernel
def fast_function(warp, x, out, name: str):
    i = warp.grid.thread
    out[i] = getattr(wt, name)(x[i], fast=True)


def _like(*dtypes, shape=2048):
    return [wt.like(dtype, shape) for dtype in dtypes]


class Idiom(NamedTuple):
    kernel: wt.Kernel
    arguments: list
    most: int  # instructions at sm_90: the target

    def cubin(self, arch="sm_90"):
        return self.kernel[1, 256].compile(*self.arguments, arch=arch)


# benchmarks/instructions.py has the hand-written CUDA for each, under the same name.
IDIOMS = {
    "copy_rows": Idiom(copy_rows, _like(wt.f32, wt.f32, shape=(8, 1024)), 24),
    "eight_f16_fma": Idiom(eight_fma, _like(*[wt.f16] * 4), 30),
    "eight_bf16_roundings": Idiom(eight_roundings, _like(wt.f32, wt.bf16), 20),
    "fast_exp2": Idiom(fast_function, [*_like(wt.f32, wt.f32), "exp2"], 16),
    "fast_rsqrt": Idiom(fast_function, [*_like(wt.f32, wt.f32), "rsqrt"], 16),
}
