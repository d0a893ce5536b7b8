"""`warptypes check` needs no configuration, and its exit status tells the outcome."""

import importlib.util
import json

import pytest
from support import checkers

from warptypes._tools.cli import main

pytest.importorskip("mypy")

SOUND = """\
import not_installed
import warptypes as wt

@wt.kernel
def k(warp, x):
    if x.size > 0:
        warp.sync()
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MYPY_CACHE_DIR", checkers.cache_folder())
    (tmp_path / "mypy.ini").write_text("[mypy]\nignore_errors = True\n")  # it must not count
    (tmp_path / "sound.py").write_text(SOUND)
    (tmp_path / "gpu code").mkdir()
    (tmp_path / "gpu code" / "split.py").write_text(SOUND.replace("x.size", "x[warp.lane]"))


def test_a_sound_file_passes(capsys):
    assert main(["check", "sound.py"]) == 0
    assert "no issues" in capsys.readouterr().out


def test_a_folder_with_a_lane_bug_fails(capsys):
    assert main(["check", "sound.py", "gpu code"]) == 1
    messages = checkers.parse(capsys.readouterr().out)
    assert checkers.errors_in(messages, "split.py") == {(7, "warp-divergent")}


def test_a_missing_file_is_named(capsys):
    assert main(["check", "absent.py"]) == 2
    assert "absent.py" in "".join(capsys.readouterr())


def test_without_mypy_it_says_what_to_install(monkeypatch, capsys):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert main(["check", "sound.py"]) == 2
    assert "warptypes[mypy]" in capsys.readouterr().err


def test_unchecked_code_fails_only_when_strict(tmp_path, capsys):
    (tmp_path / "unknown.py").write_text(SOUND.replace("x.size", "not_installed.size"))
    assert main(["check", "unknown.py"]) == 0
    assert main(["check", "--strict", "unknown.py"]) == 1
    output = capsys.readouterr().out
    unchecked = [m.severity for m in checkers.parse(output) if m.code == "warp-unchecked"]
    assert unchecked == ["note", "error"]
    assert output.endswith("Found 1 error in 1 file (checked 1 source file)\n")


CELLS = [
    "%pip install numpy\nimport numpy as np\nimport warptypes as wt\nfrom beside import LANES",
    None,
    "@wt.device\ndef few(warp: wt.Warp):\n    return warp.lane < LANES",
    "%%time\n@wt.kernel\ndef k(warp: wt.Warp):\n    if few(warp):\n        warp.sync()",
    "@wt.kernel\ndef k(warp: wt.Warp, x: wt.Buffer[wt.f32]):\n    warp.sum(x[0])",
    "x = np.zeros(4, np.int32)\nfiles = !ls\nn = (7\n% 3)\nk?",
    "x = np.zeros(4, np.float32)\n%timeit k[1, 32](x)\nk[1, 32](x)\ndisplay(await files)",
    "%%bash\nls -l",
    "def half(:",
]


def test_a_notebook_is_checked_by_cells(tmp_path, capsys):
    cells = [{"cell_type": "code" if c else "markdown", "source": c or "# Text"} for c in CELLS]
    cells[2]["source"] = CELLS[2].splitlines(keepends=True)
    (tmp_path / "lab").mkdir()
    (tmp_path / "lab" / "beside.py").write_text("LANES = 8\n")
    (tmp_path / "lab" / "one.ipynb").write_text(json.dumps({"cells": cells}))
    assert main(["check", "lab"]) == 1
    rows = capsys.readouterr().out.replace("\\", "/").splitlines()
    errors = {(row.split(": ")[0], row.split()[-1]) for row in rows if ": error: " in row}
    assert errors == {
        ("lab/one.ipynb:cell 4:5", "[warp-divergent]"),
        ("lab/one.ipynb:cell 5:3", "[warp-dropped]"),
        ("lab/one.ipynb:cell 9:1", "[syntax]"),
    }
    assert "lab/one.ipynb:cell 4:5: note: line 4: the lanes split here" in rows
    assert any("cell 4:5: note: cell 3, line 3: this value differs" in row for row in rows)


@pytest.mark.parametrize("name", ["broken.ipynb", "broken.IPYNB"])
@pytest.mark.parametrize("text", ["", "[]", '{"worksheets": []}', None])
def test_a_file_that_is_no_notebook_is_named(tmp_path, capsys, text, name):
    if text is not None:
        (tmp_path / name).write_text(text)
    assert main(["check", name]) == 2
    assert capsys.readouterr().err.startswith(f"{name}: error: ")
