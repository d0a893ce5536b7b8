"""The quickstart, and the types of all the examples and the course's notebooks."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.gallery import BUGS

import warptypes as wt
from warptypes._tools.course_files import lessons

EXAMPLES = Path(__file__).parents[2] / "examples"
QUICKSTART = EXAMPLES / "quickstart.py"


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


def test_the_index_lists_every_script():
    index = (EXAMPLES / "README.md").read_text()
    assert [path.name for path in EXAMPLES.glob("*.py") if f"({path.name})" not in index] == []


@pytest.fixture(scope="module")
def mypy_errors(tmp_path_factory):
    """The file, line and text of each error, from one run over the examples and the notebooks."""
    pytest.importorskip("mypy")
    folder = tmp_path_factory.mktemp("mypy")
    (folder / "mypy.ini").write_text("[mypy]\nplugins = warptypes.mypy\n")
    files = [QUICKSTART, *EXAMPLES.glob("modern/*.py"), *(bug.path for bug in BUGS)]
    # Inside the package, mypy would take the notebooks for some of its modules.
    files += [shutil.copy(lesson.path, folder) for lesson in lessons()]
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "--show-absolute-path", *files],
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert "(checked" in done.stdout, done.stdout + done.stderr
    found = re.findall(r"^(.+):(\d+): error: (.*)", done.stdout, re.MULTILINE)
    return [(Path(path), int(lineno), message) for path, lineno, message in found]


def test_the_examples_and_the_notebooks_type_check(mypy_errors):
    """Strict mypy refuses an unused `type: ignore`, so it must also find the marked mistakes."""
    broken = {bug.path for bug in BUGS}
    assert [error for error in mypy_errors if error[0] not in broken] == []


@pytest.mark.parametrize("bug", BUGS, ids=lambda bug: bug.path.stem)
def test_mypy_finds_the_bugs_that_the_gallery_says(bug, mypy_errors):
    found = [(lineno, text.split()[-1]) for path, lineno, text in mypy_errors if path == bug.path]
    assert found == ([(bug.lineno, f"[{bug.code}]")] if bug.layer == "mypy" else [])
