"""Outputs, local arrays, tables, asynchronous copies, and arrays too large to keep records of."""

import tracemalloc

import numpy as np
import pytest
from support.texts import arguments, kernel_from, marked_lines

import warptypes as wt
from warptypes._backends.sim import tables


def fault_of(case, *args, launch=(2, 128)):
    with pytest.raises(wt.KernelFault) as caught:
        kernel_from(case)[launch](*(args or arguments()))
    assert caught.value.lineno == marked_lines(case)[-1], str(caught.value)
    return caught.value


@pytest.mark.parametrize(
    ("case", "code", "words"),
    [
        ("if i % 100 != 7:\n    out[i] = 1  # !", "unwritten", "3 of the 256 elements"),
        ("if i % 100 != 7:\n    out[i] = 1  # !", "unwritten", "the first is out[7]"),
        ("out[i] += 1  # !", "uninitialized", "without `wt.output`"),
        ("out.atomic_add(i, 1)  # !", "uninitialized", "a value to start from"),
        (
            "out.atomic_store(i, 0)\nv = out.atomic_load(i ^ 128)  # !",
            "uninitialized",
            "first sets",
        ),
    ],
)
def test_an_output(case, code, words):
    x, out = arguments()
    error = fault_of(case, x, wt.output(out[::-1]))
    assert error.code == code and words in str(error)
    assert not out.any()


def test_an_output_of_an_empty_grid_or_an_idle_kernel():
    x, out = arguments()
    for launch in (kernel_from("out[i] = 1")[0, 32], kernel_from("x[i] = 1")[1, 32]):
        with pytest.raises(wt.KernelFault, match="256 of the 256"):
            launch(x, wt.output(out))


LOCAL = "mine = warp.local(i32, 3)\nmine[i % 2] = i\n"


@pytest.mark.parametrize(
    ("case", "code"),
    [
        (LOCAL + "v = mine[1]  # !", "uninitialized"),
        (LOCAL + "mine[i % 4] = 1  # !", "out-of-bounds"),
        ("v = wt.table([1, 2, 3], i32)[i % 4]  # !", "out-of-bounds"),
    ],
)
def test_faults_in_local_arrays_and_tables(case, code):
    assert fault_of(case).code == code


@pytest.mark.parametrize("seed", [None, 0])
def test_each_lane_has_its_own_local_array(seed):
    x, out = arguments()
    case = LOCAL + "x.atomic_add(0, 1)\nout[i] = mine[i % 2] + wt.table([0, 1000], i32)[i % 2]"
    kernel_from(case).using(schedule=seed)[2, 128](x, out)
    assert out.tolist() == [i + i % 2 * 1000 for i in range(256)]


@pytest.mark.parametrize(("dtype", "most"), [(wt.f16, 2048), (wt.bf16, 256)])
@pytest.mark.parametrize("uses_old", [False, True])
def test_a_narrow_atomic_rounds_each_sum(dtype, most, uses_old):
    @wt.kernel
    def k(warp, total, seen, uses_old: bool):
        old = total.atomic_add(0, 1.0)
        if uses_old:
            seen[warp.grid.thread] = old

    total, seen = np.zeros(1, dtype), np.zeros(3072, dtype)
    k[3, 1024](total, seen, uses_old)
    assert float(total[0]) == most
    assert not uses_old or (seen.astype(float) == np.minimum(np.arange(3072), most)).all()


def test_an_atomic_through_a_view():
    x, out = np.zeros(1, ">i4"), np.zeros(64, np.int32)
    kernel_from("out[i] = x.view(f32).atomic_add(0, 0.5).astype(i32)")[1, 64](x, out)
    assert x.view(">f4")[0] == 32 and out.tolist() == [i // 2 for i in range(64)]


COPY = "t, s = warp.block.thread, warp.block.shared(i32, 256)\ns.copy_async(t, x, i, 1)\n"
SECOND = "warp.commit_copies()\ns.copy_async(t + 128, x, i, 1)\n"
WAIT = "warp.wait_copies(pending=0)\n"
RACY_COPIES = {
    "its own read": "v = s[t]  # !",
    "its own store of equal bits": "s[t] = x[i]  # !",
    "an atomic": "s.atomic_add(t, 1)  # !",
    "a second copy": "s.copy_async(t, x, i, 1)  # !",
    "two threads' copies": "s.copy_async(200, x, 0, 1)  # !",
    "a store to the source": "x[i] = 0  # !",
    "a sync is no wait": "warp.block.sync()\nv = s[t ^ 1]  # !",
    "a sync before the wait": f"warp.block.sync()\n{WAIT}v = s[t ^ 1]  # !",
    "another's store to the source": f"warp.block.sync()\n{WAIT}x[i ^ 1] = 0  # !",
    "another thread's wait": f"if t > 0:\n    {WAIT}warp.block.sync()\nv = s[0]  # !",
    "an open batch": "warp.wait_copies(pending=1)\nv = s[t]  # !",
    "the newest batch": f"{SECOND}warp.commit_copies()\nwarp.wait_copies(pending=1)\n"
    "v = s[t + 128]  # !",
    "one closed batch": f"{SECOND}warp.wait_copies(pending=1)\nv = s[t]  # !",
    "a buffer in use": f"{WAIT}warp.sync()\nv = s[t ^ 1]\ns.copy_async(t, x, i, 1)  # !",
}
CLEAN_COPIES = {
    "its own read": f"{WAIT}out[i] = s[t]",
    "a read of the source": f"v = x[i]\n{WAIT}x[i] = v\nout[i] = s[t]",
    "a wait and a sync": f"{WAIT}warp.block.sync()\nout[i ^ 64] = s[t ^ 64]",
    "the older batch": f"{SECOND}warp.commit_copies()\nwarp.wait_copies(pending=1)\nout[i] = s[t]",
    "an empty batch": "warp.commit_copies()\nwarp.commit_copies()\nwarp.wait_copies(pending=1)\n"
    "out[i] = s[t]",
}


@pytest.mark.parametrize("name", RACY_COPIES)
def test_a_copy_that_races(name):
    assert fault_of(COPY + RACY_COPIES[name]).code == "race"


@pytest.mark.parametrize("seed", [None, 0])
@pytest.mark.parametrize("name", CLEAN_COPIES)
def test_a_copy_that_is_waited_for(name, seed):
    x, out = arguments()
    kernel_from(COPY + CLEAN_COPIES[name]).using(schedule=seed)[2, 128](x, out)
    assert (out == x).all()


def test_a_paged_table_acts_as_an_array():
    rng, size = np.random.default_rng(0), 2**21 + 5
    paged, dense = tables.table(size, np.int32, 7), np.full(size, 7, np.int32)
    for count in (1, 50, 900, 5000, 10):  # the fourth makes it dense
        elements = np.append(rng.integers(0, size, count), [0, 1, size - 1])
        paged[elements] = dense[elements] = rng.integers(8, 99, count + 3)
        probes = np.append(elements, rng.integers(0, size, 100))
        assert (paged.astype(np.int64).take(probes) == dense[probes]).all()
        assert tables.untouched(paged, 7) == tables.untouched(dense, 7)


@wt.kernel
def scatter(warp, x, mistake: str):
    at = warp.grid.thread.astype(wt.i64) * (x.size64 // 256)
    x[at] += 1
    if mistake == "race":
        x[x.size64 - 1] = x[at - at % 512]


def test_memory_follows_what_is_touched(tmp_path):
    x = np.memmap(tmp_path / "sparse", np.uint8, "w+", shape=2**31 + 2**20 + 256)
    places = np.arange(256) * (x.size // 256)
    scatter[2, 128](x, "")
    with pytest.raises(wt.KernelFault, match="race"):
        scatter[2, 128](x, "race")
    tracemalloc.start()
    scatter[2, 128](x, "")
    with pytest.raises(wt.KernelFault, match="race"):
        scatter[2, 128](x, "race")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (x[places] == 2).all() and x[-1] == 0
    assert peak < 2**25


def test_a_backup_that_outgrows_its_pages():
    x, out = arguments(8)[0], np.arange(2**21 + 2, dtype=np.int32)[::-2]
    case = "for k in wt.range(i, 2**17, 4096):\n    out[k] = -1\nv = x[i]  # !"
    assert fault_of(case, x, out, launch=(4, 1024)).code == "out-of-bounds"
    assert (out == np.arange(2**21 + 2)[::-2]).all()
