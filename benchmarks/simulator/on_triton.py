"""The jobs on Triton's interpreter, which runs one program a block."""

import os

import jobs

os.environ["TRITON_INTERPRET"] = "1"

import triton
import triton.language as tl
from host_tensor import HostTensor


# Offsets are added to the pointer one by one: adding two integers first costs an overflow check.
@triton.jit
def block_sum(x, out, WIDE: tl.constexpr):
    program = tl.program_id(0)
    v = tl.load(x + program * WIDE + tl.arange(0, WIDE))
    tl.store(out + program, tl.sum(v))


@triton.jit
def histogram(x, bins, WIDE: tl.constexpr):
    v = tl.load(x + tl.program_id(0) * WIDE + tl.arange(0, WIDE))
    tl.atomic_add(bins + v.to(tl.int32), 1)


@triton.jit
def compaction(x, out, count, WIDE: tl.constexpr):
    v = tl.load(x + tl.program_id(0) * WIDE + tl.arange(0, WIDE))
    positive = v > 0
    kept = positive.to(tl.int32)
    first = tl.atomic_add(count, tl.sum(kept))
    tl.store(out + first + tl.cumsum(kept) - 1, v, mask=positive)


def launcher(kernel):
    return lambda blocks, *arrays: kernel[(blocks,)](*map(HostTensor, arrays), WIDE=jobs.BLOCK)


jobs.report(triton.__version__, map(launcher, (block_sum, histogram, compaction)))
