"""The puzzles, their solutions, and what the checker says to a learner."""

import importlib
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

PUZZLES = Path(__file__).parents[2] / "examples" / "puzzles"
SOLUTIONS = PUZZLES / "solutions.py"


@pytest.fixture
def check(monkeypatch):
    monkeypatch.syspath_prepend(PUZZLES)
    yield importlib.import_module("check")
    del sys.modules["check"], sys.modules["specs"]


@pytest.fixture
def mistaken(check, tmp_path, capsys):
    """What the checker prints for the solutions with one piece replaced."""

    def run(number, right, wrong, *options):
        text, answers = SOLUTIONS.read_text(), tmp_path / "mine.py"
        assert right in text
        answers.write_text(text.replace(right, wrong))
        assert check.main([str(number), "--answers", str(answers), *options]) == 1
        return capsys.readouterr().out

    return run


def test_the_solutions_pass_from_any_folder(tmp_path):
    command = [sys.executable, PUZZLES / "check.py", "--answers", SOLUTIONS]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.count(" solved\n") == 12 and "All solved" in done.stdout


def test_no_puzzle_starts_solved_and_the_first_is_explained(check, capsys):
    assert check.main([]) == 1
    out = capsys.readouterr().out
    words = re.findall(r"(?m)^ +\d+  \w+ +(.+)$", out)
    assert words == [*["to do"] * 5, "refused", *["to do"] * 4, "faulty", "to do"]
    assert "Puzzle 1: squares" in out and "Hint:" in out and "in place of the `...`" in out


def test_the_files_agree_on_the_puzzles(check):
    names = [spec.name for spec in check.SPECS]
    assert re.findall(r"\| \d+ \| `(\w+)`", (PUZZLES / "README.md").read_text()) == names
    for file in ("puzzles.py", "solutions.py"):
        assert re.findall(r"(?m)^def (\w+)", (PUZZLES / file).read_text()) == names
    puzzles = runpy.run_path(str(PUZZLES / "puzzles.py"))
    assert all("Hint:" in puzzles[name].__doc__ for name in names)


def test_a_wrong_answer_is_drawn_and_compared(mistaken, tmp_path):
    page = tmp_path / "lanes.html"
    out = mistaken(4, "if warp.lane > 0:", "if warp.lane > 1:", "--html", str(page))
    assert re.search(r"shuffle_up 1 .* <0 +<0 +<1", out)
    assert re.search(r"out\[1\] should be -?\d+, but is \d", out) and "expected" in out
    assert "<svg" in page.read_text(encoding="utf-8") and page.as_uri() in out


def test_the_warp_of_the_first_wrong_element_is_drawn(mistaken):
    out = mistaken(2, "if i < x.size:", "if i < 100:")
    assert "block 1, warp 1" in out and "out[100] should be" in out and "is still -1" in out


def test_an_answer_for_32_lanes_alone_is_told_so(mistaken):
    out = mistaken(5, "distance < warp.width", "distance < 32")
    assert "right with 32 lanes, but not with 64" in out and "64 lanes" in out


def test_a_fault_is_drawn(mistaken):
    assert "at fault: lanes 22-31" in mistaken(2, "if i < x.size:", "if i < 999:")
    assert "[race]" in mistaken(11, "block.sync()", "warp.sync()")


def test_a_refused_answer_gets_the_compilers_message(mistaken):
    out = mistaken(4, "v -= below", "v -= warp.shuffle_up(v, 1)")
    assert "refused" in out and "[warp-divergent]" in out and "fix:" in out


def test_a_short_cut_is_nearly_right(mistaken):
    out = mistaken(3, "warp.shuffle(v, warp.width - 1 - warp.lane)", "x[x.size - 1 - warp.lane]")
    assert "Now do it with `shuffle`" in out
    out = mistaken(5, "    distance = 1\n", "    v, distance = warp.sum(v), 64\n")
    assert "Now do it without `sum`" in out


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("v * v", "v *", "SyntaxError"),
        ("import warptypes as wt", "", "NameError"),
        ("v * v", "w * v", "`w` is not defined"),
        ("def squares", "def square", "There is no `squares`"),
    ],
)
def test_slips_get_no_traceback(mistaken, right, wrong, words):
    out = mistaken(1, right, wrong)
    assert words in out and "check.py" not in out and "runpy" not in out


def test_the_checker_and_the_solutions_type_check(tmp_path):
    api = pytest.importorskip("mypy.api")
    files = [str(PUZZLES / name) for name in ("check.py", "specs.py", "solutions.py")]
    out, _, status = api.run(
        ["--strict", "--follow-imports=silent", "--cache-dir", str(tmp_path), *files]
    )
    assert status == 0, out
