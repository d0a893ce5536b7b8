"""Every piece of inline PTX in the prelude runs on the mock device, and agrees with the simulator.

The host oracle compiles the other side of `__CUDA_ARCH__`, so nothing else executes these. The list
comes from the prelude itself: a new `asm` fails this test until a kernel here reaches it.
"""

import re
import subprocess
from pathlib import Path

import numpy as np
from support.agreement import agree

import warptypes as wt
from warptypes import PerLane, bf16, f8e4m3, f8e5m2, f16, f32, i32, i64, u8
from warptypes._backends.cuda import library

PRELUDE = Path(library.__file__).with_name("prelude")
STRINGS = r'((?:"[^"]*"\s*)+)'
RANDOM = np.random.default_rng(0)


def opcodes(statements):
    found = [re.match(r"[\s{}]*(?:@!?\w+\s+)?([\w.:]*)", text)[1] for text in statements]
    return tuple(opcode for opcode in found if opcode and opcode != ".reg")


def inline_ptx_of_the_prelude():
    """The opcodes of each `asm`, with macros expanded, for every architecture."""
    text = "\n".join(path.read_text() for path in sorted(PRELUDE.glob("*.cuh")))
    found = set()
    for arch in {"500", *re.findall(r"__CUDA_ARCH__ *[<>]=? *(\d+)", text)}:
        command = ["g++", "-E", "-P", "-w", "-xc++", f"-D__CUDA_ARCH__={arch}", "-"]
        code = subprocess.check_output(command, input=text, text=True)
        templates = re.findall(rf"\basm\s*(?:volatile\s*)?\(\s*{STRINGS}", code)
        assert len(templates) == len(re.findall(r"\b(?:__)?asm(?:__)?\b", code))
        found |= {opcodes("".join(re.findall('"(.*?)"', t)).split(";")) for t in templates}
    return found


@wt.kernel
def halves(warp, x, out, totals):
    """Each operation alone, and on a pair that is stored side by side."""
    i = warp.lane
    a, b, c = ([x[row, i, k].astype(out.dtype) for k in range(2)] for row in range(3))

    def results(a, b, c):
        return a + b, a - b, a * b, wt.fma(a, b, c), wt.minimum(a, b), wt.maximum(a, b)

    low, high = results(a[0], b[0], c[0]), results(a[1], b[1], c[1])
    for n, pair in enumerate(zip(low, high, strict=True)):
        out.store_vector((n, i, 0), pair)
    a, b, c = (x[row, 31 - i, 0].astype(out.dtype) for row in range(3))
    for n, value in enumerate(results(a, b, c)):
        out[6 + n, i, 0] = value
    totals.atomic_add(i // 2, (a.astype(f32) > 0).astype(out.dtype))


@wt.kernel
def eight_bits(warp, x, bits, back):
    i = warp.lane
    for n, dtype in enumerate((f8e4m3, f8e5m2)):
        pair = [x[0, i, k].astype(dtype) for k in range(2)]
        bits.store_vector((n, i, 0), [value.view(u8) for value in pair])
        back[n, i] = x[1, i, 0].astype(dtype).astype(f32)


@wt.kernel
def words(warp, x, sums, flags):
    i = warp.lane
    a, b = x[0, i, 0], x[0, i, 1]
    sums[i] = warp.inclusive_sum(wt.maximum(a, b)) + wt.minimum(a, b)
    for flag in flags:
        shared = warp.block.shared(flag.dtype, 32)
        shared.atomic_store(i, warp.inclusive_sum(i + 1).astype(flag.dtype) * -3, "release")
        flag.atomic_store(i, shared.atomic_load(i, "acquire") * 5, "release")
        flag.atomic_store(i, flag.atomic_load(i, "acquire") - 1)


APPROXIMATE = wt.rsqrt, wt.exp2, wt.log2, wt.sin, wt.cos, wt.tanh


@wt.kernel
def approximations(warp, x, out):
    for n, function in enumerate(APPROXIMATE):
        out[n, warp.lane] = function(x[warp.lane], fast=True)


@wt.kernel
def matrices(warp, x, fragments, products):
    shared, i = warp.block.shared(x.dtype, (32, 16)), warp.lane
    shared.copy_async((i, 0), x, (i, 0), 8)
    warp.commit_copies()
    shared.copy_async((i, 8), x, (i, 8), 4, where=i % 3 > 0)
    shared.copy_async((i, 12), x, (i, 12), 4)
    warp.commit_copies()
    warp.wait_copies(pending=1)
    warp.sync()
    loaded = [warp.load_matrix(shared, (i, 0), n, transpose=False) for n in (1, 2, 4)]
    warp.wait_copies(pending=0)
    warp.sync()
    loaded = [*loaded, *[warp.load_matrix(shared, (i, 8), n, transpose=True) for n in (1, 2, 4)]]
    for row, values in enumerate(loaded):
        fragments.store_vector((row, i, 0), values)
    products.store_vector((i, 0), warp.mma(loaded[2], loaded[4], [PerLane(0.5)] * 4))


def run_everything(cupy, mock):
    x = RANDOM.standard_normal((3, 32, 2), f32) * 4
    for dtype in f16, bf16:
        agree(halves[1, 32], x, np.zeros((12, 32, 2), dtype), np.zeros(16, dtype))
        matrix = RANDOM.standard_normal((32, 16)).astype(dtype)
        agree(matrices[1, 32], matrix, np.zeros((6, 32, 8), dtype), np.zeros((32, 4), f32))
    with mock.device("sm_80"):  # where a bf16 atomic is a loop
        agree(halves[1, 32], x, np.zeros((12, 32, 2), bf16), np.zeros(16, bf16))
    agree(eight_bits[1, 32], x * 100, np.zeros((2, 32, 2), u8), np.zeros((2, 32), f32))
    agree(words[1, 32], x, np.zeros(32, f32), (np.zeros(32, i32), np.zeros(32, i64)))

    positive, want = np.abs(x[0, :, 0]), np.zeros((len(APPROXIMATE), 32), f32)
    got = cupy.asarray(want)
    approximations[1, 32](positive, want)
    approximations[1, 32](cupy.asarray(positive), got)
    np.testing.assert_allclose(got.get(), want, rtol=1e-6, atol=1e-6)


def test_each_asm_of_the_prelude_is_executed(cupy, mock):
    with mock.recording() as recorded:
        run_everything(cupy, mock)
    blocks = [block for work in recorded.launches for block in work.function.executed_inline_asm()]
    listed = inline_ptx_of_the_prelude()
    assert len(listed) > 50
    assert listed - set(map(opcodes, blocks)) == set()
