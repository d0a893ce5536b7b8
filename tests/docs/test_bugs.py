"""Each real bug is caught at its marked line, by the layer that the gallery's README names."""

import runpy
from pathlib import Path

import pytest
from support.gallery import BUGS, GALLERY

import warptypes as wt


@pytest.fixture(params=BUGS, ids=lambda bug: bug.path.stem)
def bug(request, monkeypatch):
    monkeypatch.syspath_prepend(GALLERY)
    return request.param


def test_the_table_lists_every_bug():
    assert len(BUGS) >= 10
    assert {bug.path for bug in BUGS} == set(GALLERY.glob("*.py")) - {GALLERY / "gallery.py"}


def test_the_script_cites_its_report_and_shows_the_error(bug, capsys):
    assert bug.report in runpy.run_path(str(bug.path), run_name="__main__")["__doc__"]
    printed = capsys.readouterr().out
    assert f"[{bug.code}]" in printed and "agrees with NumPy" in printed


def test_the_broken_kernel_is_caught(bug, width):
    script = runpy.run_path(str(bug.path))
    check, broken = script["check"], script["broken"].using(width=width)
    if bug.needs_64_lanes and width == 32:
        check(broken)  # as in the report, it gives the right answer here
        return
    with pytest.raises(
        wt.CompileError if bug.layer in ("mypy", "launch") else wt.KernelFault
    ) as caught:
        check(broken)
    error = caught.value
    assert (error.code, Path(error.filename), error.lineno) == (bug.code, bug.path, bug.lineno)


def test_the_fixed_kernel_agrees_with_numpy(bug, width):
    script = runpy.run_path(str(bug.path))
    script["check"](script["fixed"].using(width=width))
