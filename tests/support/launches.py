"""Every launch that the project's examples and routines make, recorded for repeating."""

import contextlib
import functools
import io
import runpy
import sys
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np

import warptypes as wt
from warptypes import course, routines
from warptypes._tools.course_files import lessons
from warptypes._verify.copies import copied
from warptypes.course._exercises import exercise_named

EXAMPLES = Path(__file__).parents[2] / "examples"
# The notebook on proofs needs z3, and its kernels have bugs that no launch of theirs shows.
NOTEBOOKS = [lesson.path for lesson in lessons() if "proofs" not in lesson.name]


class Recorded(NamedTuple):
    """A launch that ran without a fault, and its arguments as they were before."""

    launch: wt.Launch
    arguments: dict

    @property
    def name(self):
        kernel = self.launch._kernel
        return f"{Path(kernel._source.function.__code__.co_filename).stem}.{kernel.__name__}"


@contextlib.contextmanager
def recording():
    """Gives a list, which gets the launches that are simulated meanwhile."""
    found, simulate = [], wt.Launch._simulate

    def record(launch, binding, *args, **hooks):
        if launch._kernel._options.schedule is not None:
            return simulate(launch, binding, *args, **hooks)
        before, faults = copied(binding), []
        if noted := hooks.get("on_fault"):
            hooks["on_fault"] = lambda fault: (faults.append(fault), noted(fault))
        simulate(launch, binding, *args, **hooks)
        if not faults:
            found.append(Recorded(launch._with(traps=False), before.arguments()))

    with mock.patch.object(wt.Launch, "_simulate", record):
        yield found


def _launch_the_solution(starter):
    exercise = exercise_named(starter.__name__)
    *_, case = exercise.cases(32)
    exercise.solution[case.blocks, case.threads](*(getattr(a, "array", a) for a in case.fresh()))


@contextlib.contextmanager
def _as_a_script(path):
    with (
        mock.patch.object(sys, "argv", [str(path)]),
        mock.patch.object(course, "check", _launch_the_solution),
        mock.patch.object(sys, "path", [str(path.parent), *sys.path]),
        mock.patch.object(wt, "gpu_available", lambda: False),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        yield


def example_scripts():
    patterns = "quickstart.py", "modern/*.py", "bugs/*.py"
    found = [path for pattern in patterns for path in sorted(EXAMPLES.glob(pattern))]
    return [path for path in found if path.name != "gallery.py"] + NOTEBOOKS


@functools.cache
def launches_of(script):
    """Those that run cleanly, but for the gallery's broken kernels and warps too small for a GPU.

    In a notebook, each exercise's solution runs in place of its check. The arrays are not to be
    changed, as the next caller gets them too.
    """
    with _as_a_script(script), recording() as found:
        runpy.run_path(str(script), run_name="__main__")
    found = [one for one in found if (one.launch._kernel._options.width or 32) >= 32]
    return [one for one in found if one.launch._kernel.__name__ != "broken"]


def launches_of_routines(size):
    """Each kernel of the routines, on `size` elements."""
    random = np.random.default_rng(0)
    ints, floats = random.integers(-99, 100, size, np.int32), random.normal(size=size)
    with recording() as found:
        routines.reduce(floats.astype(np.float32))
        routines.scan(floats.astype(np.float32))
        routines.compare(ints, ">", 0)
        routines.select(ints, ">", 0)
        routines.byte_histogram(ints.view(np.uint32))
    return found
