"""`wt.check`: one launch at several widths and in several orders."""

from __future__ import annotations

import inspect
import reprlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from .._backends.sim.faults import Found, warning
from .._backends.sim.report import Report
from .._core.aggregates import flatten, unflatten
from .._core.errors import Code, CompileError, KernelFault, LaunchError, user_facing
from .._core.geometry import count
from .._passes.checks import certain_failure
from .._runtime.launch import Launch, _require_memory, configured
from .._runtime.markers import Output
from .._runtime.options import Options
from .._runtime.parameters import Binding
from .._runtime.tensors import is_tensor, tensor_over
from .agreement import Run, require_same_bits, require_same_but_for_rounding
from .copies import copied
from .coverage import CoverageReporter

_GPU_OPTIONS = ("stream", "min_blocks", "checked")
_OUR_CODES = (Code.MISMATCH, Code.SCHEDULE_DEPENDENT, Code.WIDTH_DEPENDENT)


@user_facing
def check(
    launch: Launch[...],
    /,
    *args: Any,
    expect: Callable[..., object] | None = None,
    widths: Iterable[int] = (32, 64),
    schedules: int = 8,
    traps: bool = True,
    **kwargs: Any,
) -> Report:
    """Try hard to make a launch go wrong in the simulator, and raise the first `KernelFault`.

    It runs on copies of the arguments: at its own width and at each other of `widths` that divides
    the block and at which the kernel compiles, in the default order and in `schedules` others.

    `expect(*args)` gets the arguments as each run left them, and fails a run by raising
    AssertionError or by giving False. With no `expect`, the runs must agree with each other.

    It gives the Report of the first run.
    """
    launch = configured(launch, "wt.check")
    if not isinstance(widths, Iterable):
        raise LaunchError("`widths` must be a sequence", f"write `widths=({widths!r},)`")
    options = launch._kernel._options
    own, seeds = options.width or 32, [*range(count(schedules, "schedules"))]
    if options.schedule is not None and options.schedule not in seeds:
        seeds.append(options.schedule)
    all_widths = dict.fromkeys([own, *(options.updated(width=w).width or own for w in widths)])
    launch = launch._with(schedule=None, traps=options.updated(traps=traps).traps or options.traps)
    checker = _Checker(launch, args, kwargs, expect)

    first, report = checker.first_run()
    checker.other_orders(first, seeds)
    for width in all_widths:
        if width != own and checker.can_run(other := launch._with(width=width)):
            run = checker.run(other)
            if expect is None:
                with checker.naming(other):
                    require_same_but_for_rounding(first, run)
            checker.other_orders(run, seeds)
    return replace(report, runs=checker.runs, warnings=[*report.warnings, *checker.warnings])


class _Checker:
    def __init__(
        self,
        launch: Launch[...],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        expect: Callable[..., object] | None,
    ) -> None:
        binding = launch._bind(args, kwargs)
        _require_memory(binding)
        launch._variant(binding)  # it refuses overlaps and read-only outputs, which copies lack
        self._launch, self._expect = launch, expect
        self._start = copied(binding, only=())  # on the host
        self._positional = dict(zip(binding.structures, args, strict=False))
        self._given = self._positional | kwargs
        self._expected = [name for name in binding.structures if name in self._given]
        self.runs: list[str] = []
        self.warnings: dict[str, None] = {}
        if expect is not None:
            _require_signature(expect, self._expected)

    def can_run(self, launch: Launch[...]) -> bool:
        """Whether the kernel, its assertions and its requirements allow the launch's width."""
        if prod(launch._block) % (launch._kernel._options.width or 1):
            return False
        try:
            variant = launch._variant(self._start)
            launch._require(variant, self._start)
        except (CompileError, LaunchError):
            return False
        return certain_failure(variant.executable.program.body) is None

    def first_run(self) -> tuple[Run, Report]:
        reporter = CoverageReporter(self._launch._variant(self._start).executable.program)
        run = self.run(self._launch, observer=reporter)
        return run, reporter.report()

    def other_orders(self, default: Run, seeds: list[int]) -> None:
        if default.executable._simulator.order_free:
            return
        for seed in seeds:
            run = self.run(default.launch._with(schedule=seed))
            if self._expect is None:
                with self.naming(run.launch):
                    require_same_bits(default, run)

    def run(self, launch: Launch[...], **hooks: Any) -> Run:
        if launch._kernel._options.width != self._launch._kernel._options.width:
            hooks["on_hang"] = self._warn
        with self.naming(launch):
            run = Run.of(launch, self._start, prints=not self.runs, **hooks)
            if self._expect is not None:
                self._judge(self._expect, launch, copied(run.result))
        self.runs.append(self._call(launch))
        return run

    def _warn(self, hang: Found) -> None:
        """The kernel may be meant for 32 lanes on NVIDIA alone, where it is right."""
        cause = "this loop waits for a lane of its own warp, so it hangs at width 64, and on AMD"
        fix = f"{hang.error._fix}. If the kernel is meant for NVIDIA alone, pass `widths=(32,)`"
        self.warnings[warning(hang.error._span, cause, hang.error.code, fix)] = None

    def _judge(self, expect: Callable[..., object], launch: Launch[...], result: Binding) -> None:
        found = result.arguments()
        arguments = [_like(self._given[name], found[name]) for name in self._expected]
        try:
            verdict = expect(*arguments)
        except AssertionError as error:
            raise self._mismatch(launch, str(error).strip()) from error
        except Exception as error:
            error.add_note(f"`expect` raised this on the result of {self._call(launch)}")
            raise
        if not _passes(verdict):
            raise self._mismatch(launch, "")

    def _mismatch(self, launch: Launch[...], reason: str) -> KernelFault:
        options, own = launch._kernel._options, self._launch._kernel._options
        cause = f"`expect` rejects the result of {launch._kernel.__name__}"
        fix = "the kernel ran without a fault, so look for a wrong formula in it or in `expect`"
        if options.schedule is not None:
            cause += " in another order that a GPU may take, though not in the default one"
            fix = (
                "look for a missing wait, or for a result that follows the order of atomics. If "
                "several results are right, let `expect` accept them all"
            )
        elif options.width != own.width:
            cause += f" at width {options.width}, though not at {own.width or 32}"
            fix = (
                "use `warp.width` wherever the kernel assumes a number of lanes. If the kernel or "
                f"its grid is meant for one width, pass `widths=({own.width or 32},)`"
            )
        fault = KernelFault(Code.MISMATCH, cause, fix)
        fault._details += tuple(reason.splitlines())
        return fault

    @contextmanager
    def naming(self, launch: Launch[...]) -> Iterator[None]:
        """Faults get the call that repeats this run."""
        try:
            yield
        except KernelFault as fault:
            own = self._launch._kernel._options.width or 32
            if (launch._kernel._options.width or 32) != own and fault.code not in _OUR_CODES:
                fault._details += (
                    f"at width {own} there is no fault. If the launch is meant for that width "
                    f"alone, pass `widths=({own},)`",
                )
            fault._details += (f"to repeat the run: {self._call(launch)}",)
            raise

    def _call(self, launch: Launch[...]) -> str:
        chosen = [
            f"{name}={value!r}"
            for name, value, default in zip(
                Options._fields, launch._kernel._options, Options(), strict=True
            )
            if value != default and name not in _GPU_OPTIONS
        ]
        using = f".using({', '.join(chosen)})" if chosen else ""
        arguments = [
            ("" if name in self._positional else f"{name}=") + _argument(name, value)
            for name, value in self._given.items()
        ]
        shape = f"[{_extents(launch._grid)}, {_extents(launch._block)}]"
        return f"{launch._kernel.__name__}{using}{shape}({', '.join(arguments)})"


def _require_signature(expect: Callable[..., object], names: list[str]) -> None:
    fix = f"pass a function that takes ({', '.join(names)}), and asserts or gives a bool"
    if not callable(expect):
        raise LaunchError(f"`expect` must be a function, but is a {type(expect).__name__}", fix)
    try:
        with suppress(ValueError):  # a function in C may have no signature
            inspect.signature(expect).bind(*names)
    except TypeError as error:
        raise LaunchError(f"`expect` cannot take the kernel's arguments: {error}", fix) from None


def _passes(verdict: Any) -> bool:
    """A function that only asserts gives None. An array of bools passes if all of them do."""
    if isinstance(verdict, tuple | list):
        return all(map(_passes, verdict))
    return verdict is None or bool(np.all(np.asarray(verdict)))


def _like(given: Any, result: Any) -> Any:
    """The argument that the caller gave, with a run's arrays in it. Tensors stay tensors."""

    def leaf(old: Any, new: Any) -> Any:
        old = old.array if isinstance(old, Output) else old
        if not isinstance(new, np.ndarray):
            return old
        return tensor_over(new, old.dtype) if is_tensor(old) else new

    (olds, structure), (news, _) = flatten(given), flatten(result)
    return unflatten(structure, map(leaf, olds, news))


def _argument(name: str, value: Any) -> str:
    if isinstance(value, Output):
        return f"wt.output({name})"
    return reprlib.repr(value) if type(value) in (bool, int, float, str) else name


def _extents(dims: tuple[int, int, int]) -> str:
    return str(dims[0] if dims[1:] == (1, 1) else dims[:2] if dims[2] == 1 else dims)
