"""`course.check`: first whether an answer is right, and then what it costs."""

from __future__ import annotations

import inspect
import math
from collections.abc import Iterator
from contextlib import redirect_stdout
from typing import Any

import numpy as np
from numpy.typing import NDArray

import warptypes as wt

from .._backends.sim.report_tables import Table, as_text
from .._core.errors import Code, LaunchError, user_facing
from .._core.formatting import show_number
from ._exercise import Case, Exercise, Result
from ._exercises import exercise_named
from ._reading import is_untouched, methods_called, parameter_names
from ._verdict import Status, Verdict

_SCHEDULES = 2
_SHOWN_ELEMENTS = 10
_PICTURE_ROWS = 40


class _Failed(Exception):
    """Its arguments are the fields of a Verdict that follow the exercise's name."""

    def __init__(
        self, status: Status, summary: str, details: str = "", picture: wt.Trace | None = None
    ) -> None:
        super().__init__(status, summary, details, picture)


@user_facing
def check(kernel: wt.Kernel[...], exercise: Exercise | None = None) -> Verdict:
    """Judge an answer: on several sizes, widths and orders of the threads, and then by its cost.

    With no `exercise`, it is the course's exercise that has the kernel's name. A mistake in the
    kernel raises nothing: the Verdict describes it.
    """
    if not isinstance(kernel, wt.Kernel):
        raise LaunchError(
            f"course.check takes a kernel, but is given a {type(kernel).__name__}",
            "put `@wt.kernel` above the `def`, and pass the kernel with no brackets after it",
        )
    exercise = exercise or exercise_named(kernel.__name__)
    try:
        with redirect_stdout(None):  # a `print` in the kernel would run in each lane of each case
            return Verdict(exercise.name, "passed", *_judge(kernel, exercise))
    except _Failed as failed:
        return Verdict(exercise.name, *failed.args)
    except (wt.CompileError, LaunchError) as error:
        return Verdict(exercise.name, "error", "The kernel cannot run as it stands.", str(error))


@user_facing
def solution(name: str) -> None:
    """Print one solution to the course's exercise of this name."""
    print(solution_text(getattr(name, "__name__", name)), end="")


def solution_text(name: str) -> str:
    return inspect.getsource(exercise_named(name).solution._source.function)


def _judge(kernel: wt.Kernel[...], exercise: Exercise) -> tuple[str, str]:
    """The summary and the details for an answer that passes."""
    if is_untouched(kernel):
        raise _Failed("to do", "Write your answer in place of the `...`, and run the cell again.")
    wanted = parameter_names(exercise.solution)
    if len(parameter_names(kernel)) != len(wanted):
        raise _Failed("error", f"Keep the parameters as given: `warp, {', '.join(wanted)}`.")

    first_width, *other_widths = exercise.widths
    cases = list(exercise.cases(first_width))
    if not cases:
        raise LaunchError(f"the exercise {exercise.name} has no cases", "give it at least one")
    reports = [_attempt(kernel, exercise, case, first_width, case is cases[0]) for case in cases]
    for width in other_widths:
        for case in exercise.cases(width):
            _attempt(kernel, exercise, case, width, False)
    _require_methods(kernel, exercise)
    if exercise.proved:
        _require_proof(kernel, cases[-1], first_width)
    widths = " and ".join(map(str, exercise.widths))
    right = f"It is right on {len(cases)} inputs, with warps of {widths} lanes"
    right += ", and proved safe at every size" * exercise.proved
    costs = _require_cost(kernel, exercise, cases[-1], reports[-1], right)
    return f"{right}.", costs


def _attempt(
    kernel: wt.Kernel[...], exercise: Exercise, case: Case, width: int, other_orders: bool
) -> wt.Report:
    launch = kernel.using(width=width, budget=exercise.budget)[case.blocks, case.threads]
    where = f"With {_call(kernel, case)}"
    if width != exercise.widths[0]:
        where = f"It is right with {exercise.widths[0]} lanes, but not with {width}. {where}"
    runs = 0

    def compare(*found: Any) -> None:
        nonlocal runs
        runs += 1
        for name, given, array in zip(parameter_names(kernel), case.args, found, strict=True):
            if isinstance(given, np.ndarray) and array.tobytes() != given.tobytes():
                raise _Failed("wrong", f"{where}, it changes `{name}`, which it should only read.")
            if isinstance(given, Result) and (wrong := given.is_wrong(array)).any():
                summary, details = _difference(name, given, array, wrong)
                if runs > 1:
                    late = "That happens only when the threads run in another order."
                    raise _Failed("wrong", f"{where}, {summary} {late}", details)
                picture = _picture(launch, case, wrong, width)
                raise _Failed("wrong", f"{where}, {summary}", details, picture)

    try:
        schedules = _SCHEDULES * other_orders
        return wt.check(launch, *case.fresh(), expect=compare, widths=(), schedules=schedules)
    except wt.CompileError as error:
        if width == exercise.widths[0]:
            raise
        raise _Failed("error", f"{where}, it does not compile.", str(error)) from None
    except wt.KernelFault as fault:
        # The student has no such arrays to repeat the run with.
        lines = [line for line in str(fault).splitlines() if "to repeat the run:" not in line]
        picture = None if fault.code == Code.NO_PROGRESS else _picture(launch, case, None, width)
        summary = f"{where}, the simulator finds a fault."
        raise _Failed("fault", summary, "\n".join(lines), picture) from None


def _call(kernel: wt.Kernel[...], case: Case) -> str:
    parts = []
    for name, given in zip(parameter_names(kernel), case.args, strict=True):
        array = given.expected if isinstance(given, Result) else given
        if not isinstance(array, np.ndarray):
            parts.append(f"{name} = {given}")
        elif array.ndim == 1:
            parts.append(f"{name}.size = {array.size}")
        else:
            parts.append(f"{name}.shape = {array.shape}")
    return f"`{kernel.__name__}[{case.blocks}, {case.threads}]` and {', '.join(parts)}"


def _difference(
    name: str, result: Result, found: NDArray[Any], wrong: NDArray[np.bool_]
) -> tuple[str, str]:
    """The first wrong element in words, and a table of its row from there on."""
    *row, column = place = tuple(np.argwhere(wrong)[0].tolist())
    is_unchanged = result.start is not None and found[place] == result.fresh()[place]
    summary = (
        f"`{name}{list(place)}` should be {show_number(result.expected[place])}, "
        f"but is {'still ' * bool(is_unchanged)}{show_number(found[place])}."
    )
    if wrong.size == 1:
        return summary, ""
    summary += f" Wrong elements: {wrong.sum():,} of {wrong.size:,}."
    shown = range(max(0, column - 2), wrong.shape[-1])[:_SHOWN_ELEMENTS]
    head = f"{name}[{''.join(f'{n}, ' for n in row)}i], i =", *map(str, shown)
    rows = [
        (label, *(_short(array[*row, i]) for i in shown))
        for label, array in (("expected", result.expected), ("yours", found))
    ]
    rows.append(("", *("^" * int(wrong[*row, i]) for i in shown)))
    return summary, as_text([Table(head, ">" * len(head), rows)])


def _short(number: Any) -> str:
    return str(number) if isinstance(number, np.integer) else f"{float(number):.5g}"


def _picture(
    launch: wt.Launch[...], case: Case, wrong: NDArray[np.bool_] | None, width: int
) -> wt.Trace:
    """Of the warp at fault, or of the first wrong element's if each thread has one element."""
    block = warp = None
    if wrong is not None and isinstance(case.blocks, int) and isinstance(case.threads, int):
        if wrong.ndim == 1 and math.ceil(wrong.size / case.threads) == case.blocks:
            block, thread = divmod(int(wrong.argmax()), case.threads)
            warp = thread // width
    return wt.trace(launch, *case.fresh(), block=block, warp=warp, limit=_PICTURE_ROWS)


def _require_methods(kernel: wt.Kernel[...], exercise: Exercise) -> None:
    called = methods_called(kernel)
    if banned := sorted(called.intersection(exercise.bans)):
        raise _Failed("not as asked", f"The numbers are right. Now do it without `{banned[0]}`.")
    if exercise.needs and called.isdisjoint(exercise.needs):
        needed = exercise.needs[0]
        raise _Failed("not as asked", f"The numbers are right. Now do it with `{needed}`.")


def _require_proof(kernel: wt.Kernel[...], case: Case, width: int) -> None:
    proof = wt.prove(kernel.using(width=width)[case.blocks, case.threads], *case.fresh())
    if not proof:
        summary = "It is right on the inputs that were tried, but it must be safe on all."
        raise _Failed("not proved", summary, str(proof))


def _require_cost(
    kernel: wt.Kernel[...], exercise: Exercise, case: Case, report: wt.Report, right: str
) -> str:
    """Gives the table of costs. The limits follow from the solution's, measured here."""
    if not exercise.limits:
        return ""
    launch = exercise.solution.using(width=exercise.widths[0])[case.blocks, case.threads]
    # The same call as for the answer, so that both are counted alike.
    best = wt.check(launch, *case.fresh(), widths=(), schedules=0).totals
    rows, over = [], []
    for cost, factor in exercise.limits.items():
        counts = getattr(report.totals, cost), getattr(best, cost)
        limit = math.floor(counts[1] * factor)
        if is_over := counts[0] > limit:
            over.append(cost)
        cells = (f"{count:,}" for count in (*counts, limit))
        rows.append((_in_words(cost), *cells, "too many" * is_over))
    table = as_text([Table(("", "yours", "solution", "limit", ""), "<>>><", rows)])
    if not over:
        return table
    summary = f"{right}, but has too many {' and '.join(map(_in_words, over))}. {exercise.advice}"
    details = [f"With {_call(kernel, case)}:".replace("`", ""), table, *_culprits(report, over)]
    raise _Failed("too costly", summary.rstrip(), "\n\n".join(details))


def _culprits(report: wt.Report, costs: list[str]) -> Iterator[str]:
    for cost in costs:
        if cost == "warp_instructions" and report.lines:
            line = min(report.lines, key=lambda line: line.active_share)
            if line.active_share < 0.6:
                share = f"{line.active_share:.0%} of the lanes are active"
                yield f"Only {share} on line {line.lineno}: {line.text}"
        elif report.accesses and hasattr(report.accesses[0], cost):
            worst = max(report.accesses, key=lambda access: getattr(access, cost))
            yield (
                f"The most {_in_words(cost)} are at `{worst.text}` on line {worst.lineno}: "
                f"{getattr(worst, cost):,} in {worst.requests:,} requests."
            )


def _in_words(cost: str) -> str:
    return cost.replace("_", " ")
