"""The emitted text, and what the real compilers make of it. None of this needs a GPU."""

import random
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from corpus.arithmetic import arguments as awkward_arguments
from corpus.arithmetic import everything
from corpus.memory import reverse_runs
from support import sass
from support.counted import CASES, our_cubin
from support.random_kernels import accepted_kernel
from support.samples import DTYPES
from support.texts import arguments, kernel_from

import warptypes as wt
from warptypes._backends.cuda import toolchain


def needs(language):
    try:
        toolchain.compiler_for(language)
    except wt.LaunchError as error:
        pytest.skip(str(error))


@pytest.fixture
def nvrtc():
    needs("cuda")


COMPACT = """
    value = x.load(i, where=i < x.size, other=0)  # guarded */ ??/
    votes = warp.ballot(value > 0)
    if value > 0:
        out[warp.rank_in(votes)] = warp.tile(1).sum(value)
    """


def test_source_keeps_names_and_cites_lines():
    source = kernel_from(COMPACT)[1, 32].source(*arguments())
    assert "// line 5: votes = warp.ballot(value > 0)\n" in source
    assert "const u64 votes = wt::ballot<32>(value > 0);" in source
    assert "const i32* __restrict__ x,\n    i32 x_size,\n    i32* out)" in source
    assert "__ballot_sync" in source and "atomic" not in source and "??/\n" not in source


def test_checks_cost_the_gpu_nothing():
    checked = kernel_from("assert x[i] < 5\nout[i] = x[i].assume_uniform()")[1, 32].source(
        *arguments()
    )
    assert "__shfl" not in checked and "< 5" not in checked.partition("__global__")[2]


def test_an_assertion_on_constants_holds_on_the_gpu_too():
    with pytest.raises(wt.KernelFault, match="needs 64"):
        kernel_from("assert warp.width == 64, 'needs 64'")[1, 32].source(*arguments())


@pytest.mark.parametrize(
    "arch", ["sm_75", "sm_80", "sm_90", "sm_100", "sm_120", "gfx90a", "gfx1100"]
)
def test_random_kernels_compile(arch, width):
    needs(toolchain.target_of(arch).language)
    _, launch, args, _ = accepted_kernel(random.Random(f"{arch} {width}"), width)
    assert launch.compile(*args, arch=arch).startswith(b"\x7fELF")


@wt.kernel
def every_helper(warp, x, out, slots):
    """Uses all of the prelude that `everything` does not."""
    i, staged = warp.grid.thread, warp.block.shared(wt.f64, 10_000 // (1 + 9 * (warp.width == 64)))
    staged[i] = warp.block.inclusive_sum(x[i].astype(wt.f16)).astype(wt.f64)
    with warp.partition(x[i]) as g:
        g.sync()
        out.store_vector(4 * i, [g.shuffle(v, 1) for v in x.load_vector(4 * i, 4)])
        print(g.ballot(x[i] > 0), staged[i], warp.tile(8).inclusive_sum(x[i]), x[i] > 0)
    for name in ("add", "min", "max", "exchange"):
        getattr(slots, f"atomic_{name}")(i, slots.atomic_load(0, order="acquire"), order="acq_rel")
    slots.atomic_store(0, slots.atomic_cas(0, 1, 2))
    v = x[i].astype(wt.f32)
    out[i] = (wt.exp(v) + wt.log(v) + wt.sin(v) + wt.cos(v) + wt.tanh(v) + v**v).astype(x.dtype)


@pytest.mark.parametrize("arch", ["sm_75", "sm_90", "gfx90a"])
def test_the_whole_prelude_compiles(arch):
    needs(toolchain.target_of(arch).language)
    for code in ("i8", "f4", "u4"):
        assert every_helper[1, 64].compile(*np.zeros((3, 256), code), arch=arch)
    for dtype in DTYPES[1], DTYPES[9], DTYPES[11]:
        assert everything[8, 256].compile(*awkward_arguments(dtype), arch=arch)


@pytest.mark.parametrize(("collective", "dtype"), CASES)
def test_no_more_instructions_than_cub(collective, dtype, nvrtc):
    assert len(sass.instructions(our_cubin(collective, dtype))) <= CASES[collective, dtype]


def test_broadcasting_a_reduction_is_free(nvrtc):
    for dtype in ("f4", "i4"):
        assert sass.instructions(our_cubin("reduce_sum", dtype)) == sass.instructions(
            our_cubin("sum", dtype)
        )


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "f8"])
def test_vectors_are_16_byte_accesses(dtype, nvrtc):
    x, out = np.zeros((2, 1024), dtype)
    code = sass.instructions(reverse_runs[1, 32].compile(x, out, 16 // x.itemsize))
    accesses = [
        opcode.removesuffix(".CONSTANT") for opcode in code if opcode.startswith(("LDG", "STG"))
    ]
    assert accesses == ["LDG.E.128", "STG.E.128"]


def test_nothing_is_fused_or_flushed_unless_asked(nvrtc):
    kernel = kernel_from("v = x[i].view(f32)\nout[i] = (v * v + v).view(i32)")

    def arithmetic(kernel):
        return [op for op in sass.instructions(kernel[1, 32].compile(*arguments())) if op[0] == "F"]

    assert arithmetic(kernel) == ["FMUL", "FADD"]
    assert arithmetic(kernel.using(fast_math=True)) == ["FFMA.FTZ"]


def test_the_cache_survives_damage_and_races(tmp_path, monkeypatch, nvrtc):
    monkeypatch.setenv("WARPTYPES_CACHE_DIR", str(tmp_path / "new"))
    launch = kernel_from(COMPACT)[1, 32]
    with ThreadPoolExecutor(4) as pool:
        (cubin,) = set(pool.map(lambda _: launch.compile(*arguments()), range(4)))
    files = sorted((tmp_path / "new").iterdir(), key=lambda path: path.suffix)
    assert [path.suffix for path in files] == [".cubin", ".ref"]
    for path in files:
        for damaged in (path.read_bytes()[:40], b"", b"\xff\0"):
            path.write_bytes(damaged)
            assert launch.compile(*arguments()) == cubin
    monkeypatch.setattr(toolchain.Compiler, "compile", None)
    assert launch.compile(*arguments()) == cubin


def test_a_cache_that_cannot_be_written(tmp_path, monkeypatch, nvrtc):
    (tmp_path / "file").touch()
    monkeypatch.setenv("WARPTYPES_CACHE_DIR", str(tmp_path / "file"))
    with pytest.raises(wt.LaunchError, match="set WARPTYPES_CACHE_DIR"):
        kernel_from(COMPACT)[1, 32].compile(*arguments())


def test_an_unknown_architecture(nvrtc):
    with pytest.raises(wt.LaunchError, match="knows the architecture"):
        kernel_from(COMPACT)[1, 32].compile(*arguments(), arch="sm_11")


def test_missing_packages_say_what_to_install(monkeypatch):
    class OnAGpu:
        def __dlpack_device__(self):
            return 2, 0

    monkeypatch.setitem(sys.modules, "cupy", None)
    monkeypatch.setitem(sys.modules, "cuda.pathfinder", None)
    toolchain.compiler_for.cache_clear()
    launch = kernel_from(COMPACT)[1, 32]
    with pytest.raises(wt.LaunchError, match=r"NVRTC(.|\n)*warptypes\[cuda12\]"):
        launch.compile(*arguments())
    with pytest.raises(wt.LaunchError, match=r"CuPy(.|\n)*warptypes\[cuda12\]"):
        launch(OnAGpu(), OnAGpu())
