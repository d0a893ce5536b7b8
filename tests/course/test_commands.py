"""`warptypes course` and `warptypes grade`."""

import json

import pytest
from support.answers import lesson_named

from warptypes._tools.cli import main
from warptypes._tools.grading import statuses_in
from warptypes.course._checker import solution_text


def test_the_notebooks_are_valid(tmp_path):
    nbformat = pytest.importorskip("nbformat")
    assert main(["course", str(tmp_path / "a" / "b")]) == 0
    paths = list(tmp_path.rglob("*.ipynb"))
    assert len(paths) == 14
    for path in paths:
        nbformat.validate(json.loads(path.read_text()))
        assert "type: ignore" not in path.read_text() and "# %%" not in path.read_text()


def test_a_students_work_is_kept(tmp_path, capsys):
    mine = tmp_path / "03_coalescing.ipynb"
    mine.write_text("my work")
    assert main(["course", str(tmp_path), "--solutions"]) == 0
    assert mine.read_text() == "my work" and f"kept  {mine}" in capsys.readouterr().out
    assert "out[warp.lane] = v * v" in (tmp_path / "puzzles.ipynb").read_text()
    assert main(["course", str(mine)]) == 1
    assert "cannot write the course into" in capsys.readouterr().err


def write(path, *cells):
    start = "import warptypes as wt\nfrom warptypes import Buffer, Warp, course, i32"
    code = [{"cell_type": "code", "source": text} for text in (start, *cells)]
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"cells": code}))


def test_grading(tmp_path, capsys):
    folder = tmp_path / "ann"
    write(
        folder / "ann_17_puzzles.ipynb",
        "%pip install warptypes\nopen('litter', 'w').close()",
        "1 / 0",
        "def (",
        solution_text("squares").replace("v * v", "v + v"),
        "%%time\n" + solution_text("squares"),
        solution_text("add_one").replace("+ 1", "+ ONE"),
        "ONE = 1",
        solution_text("mirror").replace("- 1 -", "- 2 -"),
        "total = 3",
    )
    (folder / "01_threads_and_blocks.ipynb").write_text("{")
    for copy in "12":
        write(folder / f"03_coalescing ({copy}).ipynb")
    before = sorted(folder.iterdir())
    only = [f"--only={start}" for start in ("01", "02", "03", "puz")]
    assert main(["grade", str(folder), "--csv", *only]) == 0
    statuses = dict(row.split(",")[2:] for row in capsys.readouterr().out.splitlines()[1:])
    assert {name: status for name, status in statuses.items() if status != "missing"} == {
        **dict.fromkeys(("distance", "cap"), "unreadable"),
        **dict.fromkeys(("add_bias", "box_areas"), "several notebooks"),
        **dict.fromkeys(("squares", "add_one"), "passed"),
        "mirror": "fault",
    }
    assert len(statuses) == 18 and sorted(folder.iterdir()) == before


def test_the_teachers_copy_gets_full_marks(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)  # so that what the grader adds to it is undone
    lesson, notebook, results = lesson_named("03"), tmp_path / "03.ipynb", tmp_path / "results"
    notebook.write_text(lesson.as_ipynb(solved=True))
    statuses_in(notebook, lesson.exercises, results)
    assert json.loads(results.read_text()) == {"add_bias": "passed", "box_areas": "passed"}


def test_a_notebook_that_does_not_end(tmp_path, capsys):
    write(tmp_path / "a" / "puzzles.ipynb", solution_text("squares"), "import os; os._exit(0)")
    main(["grade", str(tmp_path / "a"), "--only", "puzzles"])
    out = capsys.readouterr().out
    assert "1 of 12 passed" in out and out.count("crashed") == 11
    write(tmp_path / "b" / "puzzles.ipynb", "import time; time.sleep(99)")
    main(["grade", str(tmp_path / "b"), "--only", "puzzles", "--timeout", "0.2"])
    assert capsys.readouterr().out.count("timed out") == 12


def test_bad_arguments_to_grade(tmp_path, capsys):
    assert main(["grade", str(tmp_path / "nobody"), "--only", "3"]) == 2
    problems = capsys.readouterr().err
    assert "is not a folder" in problems and "03_coalescing" in problems
