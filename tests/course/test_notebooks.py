"""The course's notebooks, run as a student gets them; and their kernels as CUDA."""

import json
import symtable

import numpy as np
import pytest
from support import host, launches

import warptypes as wt
from warptypes import course
from warptypes._tools.cli import main
from warptypes._tools.course_files import lessons
from warptypes.course._exercises import all_exercises

LESSONS = lessons()
each_lesson = pytest.mark.parametrize("lesson", LESSONS, ids=lambda lesson: lesson.name)

# The other exercises start as right kernels that cost too much.
STARTS = {
    "share_of_positives": "error",
    "total": "error",
    "shift_left": "fault",
    "mirror_block": "fault",
    "count_zeros": "fault",
    "pair_sums": "not proved",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("course")
    assert main(["course", str(folder)]) == 0
    return folder


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    shells = pytest.importorskip("IPython.core.interactiveshell")
    config = pytest.importorskip("traitlets.config").Config(HistoryManager={"enabled": False})
    home = str(tmp_path_factory.mktemp("ipython"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shells.InteractiveShell, "init_sys_modules", lambda self: None)
        shell = shells.InteractiveShell.instance(config=config, ipython_dir=home)
        shell.display_formatter.active_types = []  # the test asks each result for its HTML
        yield shell
    shells.InteractiveShell.clear_instance()


def code_cells(path):
    cells = json.loads(path.read_text())["cells"]
    return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]


@each_lesson
def test_run_all(lesson, folder, shell, tmp_path, monkeypatch, capsys):
    if "proofs" in lesson.name:
        pytest.importorskip("z3")
    monkeypatch.chdir(tmp_path)
    shell.reset(new_session=False)
    shown, statuses = [], {}
    for cell in code_cells(folder / f"{lesson.name}.ipynb"):
        done = shell.run_cell(cell)
        done.raise_error()
        if done.result is not None:
            shown.append(done.result._repr_html_())
        if isinstance(done.result, course.Verdict):
            name = done.result.exercise
            statuses[name] = done.result.status
            assert statuses[name] == ("to do" if "..." in cell else STARTS.get(name, "too costly"))
        elif isinstance(done.result, wt.Comparison):
            assert not any(report.faults for report in done.result.reports.values())
            assert len({report.totals for report in done.result.reports.values()}) > 1
    assert list(statuses) == lesson.exercises and len(statuses) >= 2
    assert "There was no" not in capsys.readouterr().out  # each mistake on purpose is caught
    assert not list(tmp_path.iterdir())
    if lesson.name != "puzzles":
        teaching = "".join(shown[: -len(statuses)])
        assert "<svg" in teaching or "<img" in teaching
        assert "warp instructions" in teaching


def test_each_exercise_is_in_one_notebook():
    names = [name for lesson in LESSONS for name in lesson.exercises]
    assert sorted(names) == sorted(all_exercises()) and len(LESSONS) == 14


@each_lesson
def test_a_notebook_has_the_names_that_its_solutions_use(lesson):
    text = "\n".join(cell.text for cell in lesson.cells(solved=True) if cell.kind == "code")
    module = symtable.symtable(text, lesson.name, "exec")
    known = {s.get_name() for s in module.get_symbols() if s.is_assigned() or s.is_imported()}
    used = {s.get_name() for s in module.get_symbols()}
    for function in module.get_children():
        used.update(s.get_name() for s in function.get_symbols() if s.is_global())
    assert used - known <= set(__builtins__)


def launches_in(notebook):
    """One for each kernel, with its arguments in order."""
    found = {one.name: one for one in launches.launches_of(notebook)}
    return [(one.launch, list(one.arguments.values())) for one in found.values()]


def assert_as_simulated(launch, args, elsewhere):
    here, there = ([a.copy() if isinstance(a, np.ndarray) else a for a in args] for _ in "12")
    launch(*here)
    elsewhere(launch, *there)
    for got, want in zip(there, here, strict=True):
        if isinstance(want, np.ndarray):
            # Float atomics add in any order, and functions such as `sin` differ in the last bits.
            np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-4, err_msg=str(launch))


def test_the_lessons_kernels_hold_as_cuda_on_the_host():
    notebooks = [path for path in launches.NOTEBOOKS if "tensor" not in path.stem]
    found = [one for notebook in notebooks for one in launches_in(notebook)]
    found = [one for one in found if one[0]._kernel.__name__ not in all_exercises()]
    assert len(found) > 30
    host.build([host.source_of(launch, *args) for launch, args in found])
    for launch, args in found:
        assert_as_simulated(launch, args, host.run_on_host)


@pytest.mark.gpu
@pytest.mark.parametrize("notebook", launches.NOTEBOOKS, ids=lambda path: path.stem)
def test_the_kernels_on_a_gpu(notebook, cupy):
    def on_gpu(launch, *args):
        moved = [cupy.asarray(a) if isinstance(a, np.ndarray) else a for a in args]
        launch(*moved)
        for here, there in zip(args, moved, strict=True):
            if isinstance(here, np.ndarray):
                here[...] = there.get()

    for launch, args in launches_in(notebook):
        assert_as_simulated(launch, args, on_gpu)
