"""`warptypes cuda` on a user's file."""

import sys

import pytest

from warptypes._tools.cli import main

SCRIPT = """
from typing import TypeVar
import warptypes as wt
T = TypeVar("T", bound=wt.Float)

@wt.kernel
def rows(warp: wt.Warp, x: wt.Buffer[T], out: wt.Buffer[T], lanes: int) -> None:
    tile = warp.tile(lanes)
    out[tile.grid_index] = tile.sum(x[tile.grid_index, tile.lane])

print("the file's own words")
if __name__ == "__main__":
    raise SystemExit("run as a script")
"""


@pytest.mark.parametrize(
    ("words", "status", "expected"),
    [
        ("k.py:rows lanes=8", 0, "const f32* __restrict__ x,\n    i32 x_stride0"),
        ("k.py:rows out=f64 lanes=64 --width 64 --target hip", 0, "wt::reduce<wt::SUM, 64>"),
        ("k.py:rows lanes=8 --threads 16,16", 0, "blocks of 16 x 16 x 1 threads, in warps of 32"),
        ("k.py:rows lanes=8 --width 64", 0, "any grid with blockDim (128, 1, 1)"),
        ("k.py:rows", 1, "add lanes=VALUE"),
        ("k.py:rows lanes=7", 1, "[warp-range]"),
        ("k.py:rows lanes=8 x=float", 1, "like f32"),
        ("k.py:rows lane=8", 1, "it has x, out, lanes"),
        ("k.py:columns", 1, "it has rows"),
        ("k.py", 1, "kernels.py:softmax"),
    ],
)
def test_the_source_or_what_is_missing(words, status, expected, run):
    found, out, err = run(SCRIPT, words)
    assert found == status and expected in (err if status else out)
    assert "own words" not in out


@pytest.mark.parametrize(("line", "error"), [("x = = 1", "SyntaxError"), ("1 / 0", "ZeroDivision")])
def test_a_file_that_does_not_run_shows_its_own_lines_alone(line, error, run):
    status, _, err = run(f"import math\n{line}\n", "k.py:rows")
    assert status == 1 and error in err
    assert err.count('File "') == 1 and 'File "k.py", line 2' in err


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Gives the exit status, the output and the errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])

    def run(text, words):
        (tmp_path / "k.py").write_text(text, newline="\r\n")
        try:
            return main(["cuda", *words.split()]), *capsys.readouterr()
        except SystemExit as stop:
            return 1, capsys.readouterr().out, stop.code
        finally:
            sys.modules.pop("k", None)

    return run
