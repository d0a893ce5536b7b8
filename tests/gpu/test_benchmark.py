"""benchmarks/gpu.py without a GPU: its checks, its table, and that its CUB side builds.

The clock here is a fake, so nothing in this file measures anything.
"""

import importlib
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support import mock_device

import warptypes as wt

FOLDER = Path(__file__).parents[2] / "benchmarks"


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    return importlib.import_module("gpu")


def test_verdicts(gpu):
    targets = gpu.Target("CUB"), gpu.Target("copy", 0.9), gpu.Target("torch")
    row = gpu.Row("sum", targets, {"warptypes": 400e-6, "CUB": 380e-6, "copy": 360e-6}, ["CuPy"])
    head, rule, line = gpu.table([row]).splitlines()
    assert len(head) == len(rule) == len(line)
    *cells, verdicts = (cell.strip() for cell in line.strip("|").split("|"))
    assert cells == ["sum", "400.0", "380.0", "WRONG", "-", "360.0"]
    assert verdicts.split("; ") == [
        "0.950 of CUB's speed, target 1: MISSED",
        "0.900 of copy's speed, target 0.9: met",
        "against torch: not measured",
    ]


@pytest.fixture
def cupy(gpu, mock, monkeypatch):
    """On the mock device, where every timed round takes 1 ms."""
    monkeypatch.setattr(gpu, "ROUNDS", 1)
    monkeypatch.setattr(gpu, "CALLS", 1)
    monkeypatch.setattr(gpu, "LAUNCHES", 2)
    return importlib.import_module("cupy")


def test_whole_run_times_only_right_answers(gpu, cupy, capsys):
    cub = SimpleNamespace(
        CUPY_CUB_SUM="sum",
        CUPY_CUB_MAX="min",  # so one peer is wrong
        CUPY_CUB_CUMSUM="cumsum",
        device_reduce=lambda x, op, reduced, kept: getattr(x, op)(),
        device_scan=lambda x, op: getattr(x, op)(),
        device_histogram=lambda x, bins, edges: cupy.bincount(x, minlength=edges - 1),
    )
    assert gpu.report(cupy, gpu.gpu_cub.Bundled(cupy, cub), None, 2**14) == 0
    lines = [line.split("|")[1:-1] for line in capsys.readouterr().out.splitlines() if "|" in line]
    rows = {job.strip(): [cell.strip() for cell in cells] for job, *cells in lines[2:]}
    assert len(rows) == 8
    assert rows["scan, f32"][:5] == ["1000.0", "1000.0", "1000.0", "-", "1000.0"]
    assert rows["max, f32"][1] == "WRONG"
    assert rows["max, f32"][5] == rows["select x > 0, f32"][5] == "against CUB: not measured"
    assert sum("WRONG" in cells for cells in rows.values()) == 1
    assert "CuPy's speed, target 0.5" in rows["host time of a warm launch"][5]


def test_our_wrong_answer_fails_the_run(gpu, cupy, monkeypatch, capsys):
    calls = {"warptypes": lambda: cupy.zeros(3), "CUB": lambda: cupy.asarray(np.ones(3))}
    job = gpu.Job("ones", (gpu.Target("CUB"),), np.ones(3), 64, calls)
    monkeypatch.setattr(gpu, "jobs", lambda *args: [job])
    assert gpu.report(cupy, SimpleNamespace(name="CUB"), None, 64) == 1
    assert "against CUB: not measured" in capsys.readouterr().out


def test_the_modern_jobs_agree_with_torch_on_the_cpu(gpu):
    jobs = gpu.gpu_modern.jobs(pytest.importorskip("torch"), "cpu", 64)
    assert [gpu.is_right(job.calls["warptypes"](), job) for job in jobs] == [True] * 5


@pytest.mark.skipif(wt.gpu_available(), reason="needs a machine with no GPU")
def test_says_that_it_needs_a_gpu():
    done = subprocess.run([sys.executable, FOLDER / "gpu.py"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert "Nothing was timed" in done.stderr


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_cub_side_builds(gpu, tmp_path):
    library = gpu.gpu_cub.build(["nvcc"], "sm_90", tmp_path)
    for job in ("sum", "max", "scan", "select", "histogram"):
        assert hasattr(library, f"job_{job}")
    assert gpu.gpu_cub.Built(None, library).name.startswith("CUB ")
    assert library.explain(0) == b"no error"


@pytest.mark.gpu
def test_on_a_gpu(gpu):
    if mock_device.installed():
        pytest.skip("CUB does not run on the mock device")
    assert gpu.main(["--mib", "4", "--no-nvcc"]) == 0
