"""The quickstart and the lessons. Each script checks its own answers against NumPy."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import host
from support.gallery import BUGS

import warptypes as wt

EXAMPLES = Path(__file__).parents[2] / "examples"
QUICKSTART = EXAMPLES / "quickstart.py"
LESSONS = sorted(EXAMPLES.glob("[0-9][0-9]_*.py"))

LAUNCH = wt.Launch.__call__

each_lesson = pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)


def run(script, *argv, launch=LAUNCH):
    """Gives the script's variables. `launch` is called in place of each launch."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", [str(script), *map(str, argv)])
        # The lessons give keywords in the parameters' order.
        patch.setattr(wt.Launch, "__call__", lambda k, *a, **kw: launch(k, *a, *kw.values()))
        return runpy.run_path(str(script), run_name="__main__")


def after_simulating(elsewhere):
    """The simulator raises the errors that a lesson shows, and `elsewhere` gives the results."""

    def launch(self, *args):
        LAUNCH(self, *(a.copy() if isinstance(a, np.ndarray) else a for a in args))
        elsewhere(self, *args)

    return launch


def quickstart(folder, prelude=""):
    code = f"import runpy, sys; {prelude}runpy.run_path(sys.argv[1], run_name='__main__')"
    done = subprocess.run(
        [sys.executable, "-c", code, QUICKSTART],
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "the same ones as NumPy" in done.stdout
    assert "[warp-divergent]" in done.stdout
    return done.stdout


def test_the_quickstart_needs_only_numpy(tmp_path):
    blocked = "sys.modules.update(cupy=None, cuda=None, mypy=None); "
    assert "Ran in the NumPy simulator" in quickstart(tmp_path, blocked)


def test_the_quickstart_uses_a_gpu_if_there_is_one(tmp_path):
    assert ("Ran on the GPU" in quickstart(tmp_path)) == wt.gpu_available()


@each_lesson
def test_lesson(lesson, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run(lesson)
    assert capsys.readouterr().out
    assert not list(tmp_path.iterdir())


def test_the_lessons_hold_as_cuda_on_the_host():
    sources = []

    def note(launch, *args):
        LAUNCH(launch, *args)
        sources.append(host.source_of(launch, *args))

    for lesson in LESSONS:
        run(lesson, launch=note)
    assert len(sources) >= len(LESSONS)
    host.build(sources)
    for lesson in LESSONS:
        run(lesson, launch=after_simulating(host.run_on_host))


@pytest.mark.gpu
@each_lesson
def test_lesson_on_a_gpu(lesson):
    import cupy

    def on_gpu(launch, *args):
        moved = [cupy.asarray(a) if isinstance(a, np.ndarray) else a for a in args]
        LAUNCH(launch, *moved)
        for here, there in zip(args, moved, strict=True):
            if isinstance(here, np.ndarray):
                here[...] = there.get()

    run(lesson, launch=after_simulating(on_gpu))


@pytest.mark.parametrize("data", [b"", b"\xff", bytes(range(256)) * 300], ids=len)
def test_the_histogram_takes_any_file(data, tmp_path):
    (tmp_path / "data").write_bytes(data)
    counts = run(EXAMPLES / "10_byte_histogram.py", tmp_path / "data")["counts"]
    assert counts.tolist() == [data.count(byte) for byte in range(256)]


def test_the_index_lists_every_script():
    index = (EXAMPLES / "README.md").read_text()
    assert len(LESSONS) >= 12
    assert [path.name for path in EXAMPLES.glob("*.py") if f"({path.name})" not in index] == []


@pytest.fixture(scope="module")
def mypy_errors(tmp_path_factory):
    """The file, line and text of each error, from one run over the lessons and the bugs."""
    pytest.importorskip("mypy")
    folder = tmp_path_factory.mktemp("mypy")
    (folder / "mypy.ini").write_text("[mypy]\nplugins = warptypes.mypy\n")
    files = [QUICKSTART, *LESSONS, *EXAMPLES.glob("modern/*.py"), *(bug.path for bug in BUGS)]
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "--show-absolute-path", *files],
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert "(checked" in done.stdout, done.stdout + done.stderr
    found = re.findall(r"^(.+):(\d+): error: (.*)", done.stdout, re.MULTILINE)
    return [(Path(path), int(lineno), message) for path, lineno, message in found]


def test_the_lessons_type_check(mypy_errors):
    """Strict mypy refuses an unused `type: ignore`, so it must also find the marked mistakes."""
    broken = {bug.path for bug in BUGS}
    assert [error for error in mypy_errors if error[0] not in broken] == []


@pytest.mark.parametrize("bug", BUGS, ids=lambda bug: bug.path.stem)
def test_mypy_finds_the_bugs_that_the_gallery_says(bug, mypy_errors):
    found = [(lineno, text.split()[-1]) for path, lineno, text in mypy_errors if path == bug.path]
    assert found == ([(bug.lineno, f"[{bug.code}]")] if bug.layer == "mypy" else [])
