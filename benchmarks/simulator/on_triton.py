"""The jobs on Triton's interpreter, which runs one program a block."""

import os

import jobs

os.environ["TRITON_INTERPRET"] = "1"

import triton
import triton.language as tl

WIDE = tl.constexpr(jobs.BLOCK)


class HostTensor:
    """What the interpreter asks of a tensor, without torch. Its copies to and fro are no-ops."""

    def __init__(self, array):
        self.dtype, self.data_ptr = array.dtype, lambda: array.ctypes.data

    def __getattr__(self, name):
        if name in (
            "untyped_storage",
            "cpu",
            "new_empty",
            "set_",
            "copy_",
            "storage_offset",
            "size",
            "stride",
        ):
            return lambda *args, **kwargs: self
        raise AttributeError(name)


@triton.jit
def block_sum(x, out):
    mine = tl.program_id(0) * WIDE + tl.arange(0, WIDE)
    tl.store(out + tl.program_id(0), tl.sum(tl.load(x + mine)))


@triton.jit
def histogram(x, bins):
    mine = tl.program_id(0) * WIDE + tl.arange(0, WIDE)
    tl.atomic_add(bins + tl.load(x + mine).to(tl.int32), 1)


@triton.jit
def compaction(x, out, count):
    v = tl.load(x + tl.program_id(0) * WIDE + tl.arange(0, WIDE))
    kept = (v > 0).to(tl.int32)
    first = tl.atomic_add(count, tl.sum(kept))
    tl.store(out + first + tl.cumsum(kept) - 1, v, mask=v > 0)


def launcher(kernel):
    return lambda blocks, *arrays: kernel[(blocks,)](*map(HostTensor, arrays))


jobs.report(triton.__version__, map(launcher, (block_sum, histogram, compaction)))
