"""Kernels wherever people define them."""

import importlib
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest
from support.texts import module_from

import warptypes as wt

FACTORY = '''
def make(step):
    from typing import TYPE_CHECKING, TypeVar
    import warptypes as w
    from warptypes import Buffer as Array
    if TYPE_CHECKING:
        from warptypes import Uniform, Warp
    T = TypeVar("T", bound=w.Scalar)

    class Steps:
        @w.device
        def add(self, v: w.PerLane[T]) -> "w.PerLane[T]":
            return v + step

    steps = Steps()

    @w.kernel
    def k(
        warp: "Warp", out: Array[T], start: "Uniform[T]" = 1
    ) -> None:
        """A docstring, naïve, with a line
at the margin."""
        größe: w.PerLane[T] = start
        out[warp.lane] = steps.add(größe)
    return k
'''


def result_of(kernel):
    out = np.zeros(32, np.int16)
    kernel[1, 32](out)
    return set(out.tolist())


@pytest.fixture
def imported(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    def load(content):
        (tmp_path / "user_kernels.py").write_bytes(content)
        return importlib.import_module("user_kernels")

    yield load
    sys.modules.pop("user_kernels", None)


SAVED = {
    "plain": FACTORY.encode(),
    "postponed": b"from __future__ import annotations\n" + FACTORY.encode(),
    "crlf": FACTORY.replace("\n", "\r\n").encode(),
    "bom": FACTORY.encode("utf-8-sig"),
    "cp1252": ("# coding: cp1252" + FACTORY).encode("cp1252"),
    "tabs": FACTORY.replace("    ", "\t").encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_closures_in_files_as_people_save_them(form, imported):
    make = imported(SAVED[form]).make
    assert (result_of(make(2)), result_of(make(5))) == ({3}, {6})


def test_editing_the_file_after_the_import_changes_nothing(imported, tmp_path):
    kernel = imported(SAVED["plain"]).make(2)
    (tmp_path / "user_kernels.py").write_text(
        "\n\n" + FACTORY.replace("v + step", "v - step"), "utf-8"
    )
    assert result_of(kernel) == {3}


def test_a_factory_that_runs_after_its_file_was_edited(imported, tmp_path):
    make = imported(SAVED["plain"]).make
    (tmp_path / "user_kernels.py").write_text("# moved down\n\n" + FACTORY, "utf-8")
    assert result_of(make(2)) == {3}
    (tmp_path / "user_kernels.py").write_text(FACTORY.replace("v + step", "v - step"), "utf-8")
    with pytest.raises(wt.CompileError, match="has changed since Python read it"):
        result_of(make(2))


RELOADED = """
import warptypes as wt
def amount():
    return 1
@wt.device
def helper(v):
    return v + 10
@wt.kernel
def k(warp, out):
    out[0] = helper(amount()) + 100
def factory():
    @wt.kernel
    def made(warp, out):
        out[0] = wt.minimum(1000, 9999)
    return made
"""

NOTEBOOK = """
import os, pathlib, numpy as np
def show(kernel):
    out = np.zeros(32, "i2")
    kernel[1, 32](out)
    print("gives", out[0])
def edit(old, new):
    file = pathlib.Path("reloaded.py")
    later = file.stat().st_mtime + 10
    file.write_text(file.read_text().replace(old, new))
    os.utime(file, (later, later))
"""


def test_ipython_with_timed_cells_and_autoreload(tmp_path):
    pytest.importorskip("IPython")
    (tmp_path / "reloaded.py").write_text(RELOADED)
    timed = "%%time\n\nimport warptypes as wt\n@wt.kernel\ndef t(warp, out):\n    out[0] = 7\n"
    cells = {
        NOTEBOOK + FACTORY + "show(make(2))": 3,
        timed + "show(t)": 7,
        timed.replace("7", "8") + "show(t)": 8,
        "%%time" + FACTORY.replace("v + step", "v - step"): None,
        "show(make(2))": -1,
        "%load_ext autoreload\n%autoreload 2\nfrom reloaded import k, factory": None,
        "show(k); edit('return 1', 'return 2')": 111,
        "show(k); edit('1000', '2000')": 112,
        "show(factory()); edit('v + 10', 'v + 20')": 2000,
        "show(k); edit('+ 100', '+ 200')": 122,
        "show(k)": 222,
    }
    script = (
        f"import IPython\nshell = IPython.InteractiveShell.instance()\nfor cell in {[*cells]!r}: "
        "shell.run_cell(cell, store_history=True).raise_error()"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=tmp_path)
    given = [int(line.split()[1]) for line in printed.splitlines() if line.startswith("gives")]
    assert given == [value for value in cells.values() if value is not None]


SCRIPT = """
import multiprocessing, pickle, numpy as np, warptypes as wt
@wt.device
def twice(v, by=2):
    return by * v
@wt.kernel
def k(warp, out, f):
    out[warp.lane] = f(warp.lane)
def work(launch, f):
    out = np.zeros(64, "i4")
    launch(out, f)
    return int(out.sum())
if __name__ == "__main__":
    assert pickle.loads(pickle.dumps(k)) is k
    jobs = [(k[1, 32], twice), (k.using(width=64)[1, 64], twice)]
    for method in {"fork", "spawn"} & set(multiprocessing.get_all_start_methods()):
        with multiprocessing.get_context(method).Pool(1) as pool:
            assert pool.starmap(work, jobs) == [992, 4032]
"""


def test_a_pool_takes_the_kernels_and_helpers_of_the_running_script(tmp_path):
    (tmp_path / "job.py").write_text(SCRIPT)
    subprocess.run([sys.executable, tmp_path / "job.py"], check=True, timeout=100)


def test_without_source_the_launch_says_so():
    names = {}
    exec(compile(FACTORY, "<nowhere>", "exec"), names)
    kernel = names["make"](2)
    with pytest.raises(wt.CompileError, match="define it in a file, a notebook or IPython"):
        result_of(kernel)


def test_annotations_mean_what_they_did_at_the_definition():
    kernels = []
    for dtype in wt.f32, wt.f64:

        class Step(NamedTuple):
            size: wt.Uniform[dtype]

        @wt.kernel
        def k(warp, out, start: wt.Uniform[dtype], step: Step):
            out[0], out[1] = start.astype(wt.f64), step.size.astype(wt.f64)

        kernels.append((k, Step, dtype))
    for k, Step, dtype in kernels:
        out = np.zeros(2)
        k[1, 32](out, 0.1, Step(0.1))
        assert out.tolist() == [float(dtype(0.1))] * 2


@pytest.mark.skipif(sys.version_info < (3, 14), reason="lazy annotations")
def test_lazy_annotations_are_read_as_postponed_ones_are(imported):
    module = imported(
        b"import typing, warptypes as wt\n"
        b"class Start(typing.NamedTuple):\n    at: Uniform[i16]\n"
        b"@wt.kernel\ndef k(warp: Warp, out: Buffer[i16], start: Start = Start(4)):\n"
        b"    out[warp.lane] = start.at\n"
        b"@wt.kernel\ndef unreadable(warp: Warp, out: Missing):\n    pass\n"
    )
    assert result_of(module.k) == {4}
    with pytest.raises(wt.CompileError, match="the annotation `Missing` cannot be read"):
        result_of(module.unreadable)


@pytest.mark.skipif(sys.version_info < (3, 15), reason="lazy imports")
def test_lazy_imports(imported, tmp_path):
    (tmp_path / "lazy_settings.py").write_text("FLAG = False\nSTEP = 2\n")
    module = imported(
        b"import warptypes as wt\nlazy import lazy_settings, not_installed\n"
        b"lazy from lazy_settings import FLAG\nlazy from math import gcd\n"
        b"def step():\n    return lazy_settings.STEP or not_installed.STEP\n"
        b"@wt.kernel\ndef k(warp, out):\n"
        b"    out[warp.lane] = (100 if FLAG else gcd(20, 30)) + step()\n"
    )
    assert result_of(module.k) == {12}
    sys.modules.pop("lazy_settings").STEP = 3
    assert result_of(module.k) == {13}


@pytest.mark.skipif(sys.version_info < (3, 12), reason="type parameters")
def test_type_parameters_and_aliases():
    cell = module_from(
        "type Pair = tuple[PerLane[i16], PerLane[i16]]\n"
        "@wt.device\ndef pair() -> Pair:\n    return 1, 2\n"
        "@wt.kernel\ndef k[T: wt.Integer](warp: Warp, out: Buffer[T]) -> None:\n"
        "    out[warp.lane] = sum(pair()).astype(T)\n"
    )
    assert result_of(cell["k"]) == {3}


@pytest.mark.parametrize(
    ("definition", "words"),
    [
        ("def k(out: Buffer[i16]):", "takes a Warp first"),
        ("def k(warp, *out):", "fixed list"),
        ("def k(warp, out: PerLane[i16]):", "a launch cannot pass `out`"),
        ("def k(warp, out: Buffer[complex]):", "`complex` is not an element type"),
        ("def k(warp, out: 'Missing[i16]'):", "cannot be read"),
        ("async def k(warp, out):", "without `async`"),
    ],
)
def test_decorating_checks_nothing(definition, words):
    kernel = module_from(f"@wt.kernel\n{definition}\n    pass\n")["k"]
    with pytest.raises(wt.CompileError, match=words):
        result_of(kernel)
