"""`wt.prove`: its verdicts, its text, and its limits."""

import _thread
import signal
import subprocess
import sys
import threading
import time
from functools import partial

import numpy as np
import pytest
from corpus.provable import CASES
from support import index_kernels, launches
from support.texts import kernel_of, module_from

import warptypes as wt
from warptypes import Buffer, Uniform, Warp, f32, i32
from warptypes._prove import execution
from warptypes._prove.solver import Solver

pytest.importorskip("z3")

B = Buffer[i32]
SLOW = "flat_volume", "blelloch_scan", "bitonic_step", "swizzled_transpose"
REFUTED = "tree_reduction", "csr_rows", "partial_warp", "promised_row", "pipelined_copies"
PATIENCE = 600  # seconds, so that a loaded machine changes no verdict


def zeros(*shape):
    return np.zeros(shape, i32)


@pytest.mark.parametrize("name", [name for name in CASES if name not in SLOW])
def test_textbook_kernels_are_proved_and_their_mistakes_are_not(name):
    launch, args, _, options = CASES[name]
    proof = wt.prove(launch, *args, False, **options, timeout=PATIENCE)
    assert proof.verdict == "proved", proof
    if name != "bitonic_sort":
        zeroed = options.get("zeroed", ())
        assert index_kernels.leaves_a_check_open(launch, (*args, True), zeroed, thorough=False)


@pytest.mark.parametrize("name", REFUTED)
def test_a_refutation_is_a_run(name):
    launch, args, fault, options = CASES[name]
    proof = wt.prove(launch, *args, True, **options, timeout=PATIENCE)
    assert proof.verdict == "refuted" and not proof
    assert proof.faults[0].code == fault
    for _ in range(2):
        with pytest.raises(wt.KernelFault, match=fault):
            proof.replay()
    launch, arguments = proof.counterexample
    assert fault in [found.code for found in wt.simulate(launch, **arguments).faults]


def test_the_routines_are_proved_from_their_own_requirements():
    recorded = {one.launch._kernel.__name__: one for one in launches.launches_of_routines(100)}
    # Where `select_tiles` writes depends on counts that other blocks publish.
    for name in ("reduce_spans", "scan_tiles", "compare_tiles", "histogram"):
        proof = wt.prove(recorded[name].launch, **recorded[name].arguments, timeout=PATIENCE)
        assert proof, proof


@pytest.mark.parametrize("seed", (1, 2))
def test_random_proved_kernels_survive_hostile_inputs(seed):
    proved = index_kernels.proved_kernel(seed)
    assert proved and not index_kernels.attack(proved, proved.launch, seed, runs=4)


FIRST_TRY = """
@wt.kernel
def k(w: Warp, x: Buffer[i32], out: Buffer[i32], bins: Buffer[i32], by: Uniform[i32]) -> None:
    {}
    i = w.grid.thread
    if i < x.size:
        out[i] = x[i] // by
        bins.atomic_add(x[i] & 15, 1)
"""


def test_a_first_try_gives_the_counterexample_and_lines_that_finish_the_proof():
    args = zeros(64) + 5, zeros(64), zeros(100), 3
    proof = wt.prove(module_from(FIRST_TRY.format(""))["k"][1, 64], *args, timeout=PATIENCE)
    wanted = "by >= 1", "out.size >= x.size", "bins.size >= 16"
    assert proof.suggestions == [f"wt.require({condition})" for condition in wanted]
    assert "with 1 block, x.size = 1" in " ".join(str(proof).split())
    assert all(line in str(proof) for line in proof.suggestions)
    assert (args[0] == 5).all() and not args[1].any()
    fixed = module_from(FIRST_TRY.format("; ".join(proof.suggestions)))["k"]
    assert wt.prove(fixed[1, 64], *args, timeout=PATIENCE)


def test_a_first_try_says_which_counter_must_start_at_zero():
    body = "i = warp.grid.thread\nif i < x.size: out[count.atomic_add(0, 1)] = i"
    launch = kernel_of(body, "x, out, count")[2, 64]
    proof = wt.prove(launch, zeros(99), zeros(99), zeros(1), timeout=PATIENCE)
    assert proof.verdict == "refuted" and not proof.suggestions
    assert 'zeroed="count"' in str(proof) and "wt.require(out.size >= x.size)" in str(proof)


@wt.kernel
def gather(warp: Warp, x: B, where: B, out: B, n: Uniform[i32], scale: Uniform[f32]) -> None:
    wt.require(out.size >= where.size and n < 5 and scale > 0)
    i = warp.grid.thread
    if i < where.size:
        j = where[i]
        wt.assume(0 <= j < x.size)
        out[i] = x[j]


def test_the_text_lists_what_was_covered_and_assumed():
    proof = wt.prove(gather[1, 64], *(wt.like(i32, 9) for _ in range(3)), n=4, scale=1.0)
    for part in ("out.size >= where.size", "wt.assume(0 <= j < x.size)", "not covered", "1-D grid"):
        assert part in str(proof)
    assert "0 &lt;= j &lt; x.size" in proof._repr_html_()
    assert proof.faults == proof.suggestions == proof.open_lines == []
    with pytest.raises(wt.LaunchError, match="no counterexample"):
        proof.replay()


def test_arguments_that_are_one_array_stay_one():
    launch = kernel_of("if 0 < warp.lane < 8: out[warp.lane] = x[warp.lane - 1]", "x, out")[1, 32]
    x = zeros(8)
    assert wt.prove(launch, x, zeros(8), sizes="given")
    assert wt.prove(launch, x, x, sizes="given").faults[0].code == "race"


def test_the_rank_of_the_grid_is_kept():
    kernel = kernel_of("b = warp.block.index_xyz[0]\nif b < x.size: x[b] = warp.block.index", "x")
    assert wt.prove(kernel[2, 32], zeros(8))
    assert wt.prove(kernel[(2, 1), 32], zeros(8)).verdict == "refuted"


def test_a_counterexample_that_is_too_large_to_run_is_shown():
    body = "i = warp.grid.thread\nwhile i < x.size:\n    x[i] = i\n    i += warp.grid.threads"
    proof = wt.prove(kernel_of(body, "x")[2, 64], zeros(300), timeout=PATIENCE)
    assert proof.verdict == "unknown" and "too large to run" in " ".join(str(proof).split())
    assert "wt.require(x.size <= 2**30)" in proof.suggestions


def test_a_size_in_a_requirement_must_fit_its_i32():
    with pytest.raises(wt.LaunchError, match="size64"):
        wt.prove(kernel_of("wt.require(x.size > 0)", "x")[1, 32], wt.like(i32, 2**31))


@pytest.mark.parametrize(
    ("grid", "options", "text"),
    [
        (1, {"n": 5}, "n = 5"),
        (1, {"sizes": "all"}, "sizes='all'"),
        (1, {"timeout": 0}, "timeout=0"),
        (1, {"zeroed": "n"}, "'x', 'where', 'out'"),
        (0, {"sizes": "given"}, "no blocks"),
    ],
)
def test_a_bad_call_is_an_error(grid, options, text):
    with pytest.raises(wt.LaunchError, match=text):
        wt.prove(gather[grid, 64], zeros(1), zeros(1), zeros(1), **{"n": 0, "scale": 1.0} | options)


def test_requirements_that_no_launch_meets_give_no_proof():
    with pytest.raises(wt.LaunchError, match="contradict"):
        wt.prove(kernel_of("wt.require(warp.grid.blocks < 1)\nx[0] = 1", "x")[0, 32], zeros(0))


def test_what_is_not_modelled_is_unknown(monkeypatch):
    monkeypatch.setattr(execution, "_NO_EFFECT", ())
    proof = wt.prove(kernel_of("print(warp.lane)", "x")[1, 32], zeros(1))
    assert proof.verdict == "unknown" and "`print`" in str(proof)


def test_without_z3_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "z3", None)
    with pytest.raises(wt.LaunchError, match=r"warptypes\[prove\]"):
        wt.prove(gather[1, 64], zeros(1), zeros(1), zeros(1), 0, 1.0)


@pytest.fixture
def stuck_solvers(monkeypatch):
    """The processes that a proof starts, each of which never answers."""
    started, popen = [], subprocess.Popen

    def start(_, **options):
        started.append(
            popen([sys.executable, "-S", "-c", "import time; time.sleep(60)"], **options)
        )
        return started[-1]

    monkeypatch.setattr(subprocess, "Popen", start)
    return started


def test_the_timeout_is_hard_and_no_child_outlives_it(stuck_solvers):
    start = time.monotonic()
    proof = wt.prove(gather[1, 64], zeros(1), zeros(1), zeros(1), 0, 1.0, timeout=0.5)
    assert proof.verdict == "unknown" and time.monotonic() - start < 30
    assert stuck_solvers and all(child.poll() is not None for child in stuck_solvers)


def test_ctrl_c_ends_the_solver(stuck_solvers, monkeypatch, request):
    begin = Solver.begin

    def interrupted(solver, core):
        begin(solver, core)
        threading.Timer(0.05, _thread.interrupt_main).start()

    monkeypatch.setattr(Solver, "begin", interrupted)
    # A shell starts a background job with SIGINT ignored.
    request.addfinalizer(partial(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT)))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        wt.prove(gather[1, 64], zeros(1), zeros(1), zeros(1), 0, 1.0)
    assert stuck_solvers and all(child.poll() is not None for child in stuck_solvers)
