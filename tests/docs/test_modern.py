"""The kernels of examples/modern. Each script checks its own answers against NumPy."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from support import sass

import warptypes as wt

FOLDER = Path(__file__).parents[2] / "examples" / "modern"
LAUNCH = wt.Launch.__call__

each_script = pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("*.py")))


def run(name, launch, monkeypatch):
    monkeypatch.setattr(wt.Launch, "__call__", launch)
    runpy.run_path(str(FOLDER / f"{name}.py"), run_name="__main__")


@each_script
def test_it_passes_wt_check(name, monkeypatch, capsys):
    def checked(launch, *args):
        wt.check(launch, *args, schedules=2)
        LAUNCH(launch, *args)

    run(name, checked, monkeypatch)
    assert capsys.readouterr().out


@each_script
def test_it_runs_through_cupy(name, cupy, monkeypatch, capsys):
    def on_gpu(launch, *args):
        here = [getattr(arg, "array", arg) for arg in args]
        there = [cupy.asarray(a) if isinstance(a, np.ndarray) else a for a in here]
        LAUNCH(launch, *there)
        for array, result in zip(here, there, strict=True):
            if isinstance(array, np.ndarray):
                array[...] = result.get()

    run(name, on_gpu, monkeypatch)
    assert capsys.readouterr().out


def test_the_gemm_spends_its_loop_on_the_tensor_cores():
    matrix = wt.like(wt.bf16, (4096, 4096))
    cubin = runpy.run_path(str(FOLDER / "gemm.py"))["gemm"][(32, 32), 256].compile(*[matrix] * 3)
    loop = [opcode.partition(".")[0] for opcode in sass.longest_loop(cubin)]
    assert [loop.count(opcode) for opcode in ("HMMA", "LDSM", "LDGSTS")] == [32, 12, 4]
    assert len(loop) < 3 * 32
    assert sass.resources(cubin)["STACK"] == 0
