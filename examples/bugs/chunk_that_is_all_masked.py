"""A running softmax meets a chunk in which every value is masked.

FlashInfer's softmax works through a row in chunks, and subtracts each chunk's maximum. Where a mask
had set a whole chunk to -inf, that was -inf minus -inf, and the row came out as NaN.

https://github.com/flashinfer-ai/flashinfer/pull/1178
"""

import numpy as np
from gallery import show

import warptypes as wt
from warptypes import Buffer, Warp, f32


@wt.kernel
def broken(warp: Warp, logits: Buffer[f32], peaks: Buffer[f32], sums: Buffer[f32]) -> None:
    block, logit = warp.block, logits[warp.grid.thread]
    peaks[block.index] = peak = block.max(logit)
    shifted = logit - peak  # the bug
    sums[block.index] = block.sum(wt.exp(shifted))


@wt.kernel
def fixed(warp: Warp, logits: Buffer[f32], peaks: Buffer[f32], sums: Buffer[f32]) -> None:
    block, logit = warp.block, logits[warp.grid.thread]
    peaks[block.index] = peak = block.max(logit)
    shifted = wt.where(peak == -np.inf, logit, logit - peak)
    sums[block.index] = block.sum(wt.exp(shifted))


def check(kernel: wt.Kernel[...]) -> None:
    logits, peaks, sums = np.linspace(-2, 2, 256, dtype=f32), np.zeros(4, f32), np.zeros(4, f32)
    logits[:100] = -np.inf
    kernel.using(traps=True)[4, 64](logits, peaks, sums)
    np.testing.assert_allclose(sums @ np.exp(peaks), np.exp(logits).sum(), rtol=1e-5)


if __name__ == "__main__":
    show(check, broken, fixed)
