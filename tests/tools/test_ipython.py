"""`%load_ext warptypes` checks a kernel when its cell runs."""

import sys

import pytest

interactiveshell = pytest.importorskip("IPython.core.interactiveshell")

KERNEL = """\
@wt.kernel
def k(warp: wt.Warp, x: wt.Buffer[wt.f32], lanes: int):
    if {test}:
        x[0, 0] = warp.tile(lanes).sum(x[0, 1])
        warp.sync()
"""


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Runs a cell, and gives what it wrote to standard error."""
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    no_history = pytest.importorskip("traitlets.config").Config(HistoryManager={"enabled": False})
    shell = interactiveshell.InteractiveShell.instance(config=no_history)

    def run(cell):
        shell.run_cell(cell)
        return capsys.readouterr().err

    assert run("import warptypes as wt\n%load_ext warptypes") == ""
    yield run
    interactiveshell.InteractiveShell.clear_instance()


def test_a_wrong_kernel_is_reported_once_and_a_right_one_never(run):
    assert run(KERNEL.format(test="x.size > 0")) == ""
    report = run(KERNEL.format(test="warp.lane < 3"))
    assert "error in `k`" in report and "[warp-divergent]" in report and "warp.sync()" in report
    assert run("again = k.using(width=64)") == ""
    run("%unload_ext warptypes")
    assert run(KERNEL.format(test="warp.lane < 3")) == ""


def test_a_kernel_is_checked_again_when_a_later_cell_defines_its_helper(run):
    report = run(KERNEL.format(test="few(warp)"))
    assert "note in `k`" in report and "`few` is not defined yet" in report
    assert "[warp-divergent]" in run("@wt.device\ndef few(warp):\n    return warp.lane < 3")


def test_an_error_that_the_cell_raised_is_not_repeated(run):
    launch = "import numpy as np\nk[1, 32](np.zeros((2, 2), np.float32), 1)"
    assert "`warp.sync` needs" not in run(KERNEL.format(test="warp.lane < 3") + launch)
