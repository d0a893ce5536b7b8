"""Whether two runs of one launch agree, and if not, which store made the difference."""

from __future__ import annotations

import io
from collections.abc import Callable
from contextlib import nullcontext, redirect_stdout, suppress
from typing import Any, NamedTuple

import numpy as np

from .._backends.sim.chunk import Mask, Values, bits_of
from .._backends.sim.faults import ignore
from .._backends.sim.observer import Observer
from .._backends.sim.storage import Storage
from .._core.errors import Code, KernelFault, Note
from .._core.formatting import show_number
from .._core.scalars import DType, float_info, is_float
from .._ir.nodes import Array, Op, Program, Space, ops_in, reads, walk
from .._ir.operations import OPS, Kind
from .._ir.traps import KEEPS_FINITE, SUMS
from .._runtime.arrays import ArrayArg
from .._runtime.executable import Executable
from .._runtime.launch import Launch
from .._runtime.parameters import Binding
from .copies import copied

_NOISE_TRIALS = 4
_MOST_NOTES = 2


class Run(NamedTuple):
    launch: Launch[...]
    start: Binding  # which no run changes
    result: Binding
    executable: Executable

    @classmethod
    def of(cls, launch: Launch[...], start: Binding, prints: bool = False, **hooks: Any) -> Run:
        executable = launch._variant(start).executable
        result = copied(start, only=executable.written)
        with nullcontext() if prints else redirect_stdout(io.StringIO()):
            launch._simulate(result, **hooks)
        return cls(launch, start, result, executable)

    def array(self, place: int) -> Values:
        """An argument's elements after the run, in C order and the host's byte order."""
        arg = self.result.args[place]
        assert isinstance(arg, ArrayArg)
        return np.ascontiguousarray(arg.data, arg.dtype).reshape(-1)


def require_same_bits(default: Run, other: Run) -> None:
    def differ(place: int) -> Values:
        return _differ(default.array(place), other.array(place))

    if found := _first_difference(default, other, differ):
        seed = other.launch._kernel._options.schedule
        cause = (
            f"{found.element} ends as {found.values[0]} in the default order, but as "
            f"{found.values[1]} with schedule={seed}{found.others}. {found.store.deed}"
        )
        op = found.store.op
        if op.name == "atomic_add" and is_float(op.args[-1].dtype):
            fix = (
                "float atomics add in any order, so the rounding varies. Store partial sums and "
                "add them in a fixed order, or add integers. If rounding may vary, pass an "
                "`expect` that allows for it"
            )
        else:
            fix = (
                "if a thread should wait for another's value, make it wait: by `warp.block.sync()` "
                "within a block, and by a loop on an acquiring atomic between blocks. If several "
                "results are right, as with places that an atomic hands out, pass an `expect` that "
                "accepts them"
            )
        notes = [*found.notes, *_atomics_that_see_the_order(other)]
        raise KernelFault(Code.SCHEDULE_DEPENDENT, cause, fix, op.span, notes)


def require_same_but_for_rounding(own: Run, other: Run) -> None:
    if found := _first_difference(own, other, _Rounding(own, other).differ):
        widths = [run.executable.program.width for run in (own, other)]
        cause = (
            f"{found.element} ends as {found.values[0]} at width {widths[0]}, but as "
            f"{found.values[1]} at width {widths[1]}{found.others}. {found.store.deed}"
        )
        fix = (
            "use `warp.width` wherever the kernel assumes a number of lanes. If the result or the "
            f"grid is meant to depend on the width, pass `widths=({widths[0]},)` or an `expect`"
        )
        raise KernelFault(Code.WIDTH_DEPENDENT, cause, fix, found.store.op.span, found.notes)


def _differ(a: Values, b: Values) -> Values:
    """All NaNs are alike, as a GPU does not keep their bits."""
    differ: Values = bits_of(a) != bits_of(b)
    return differ & ~(np.isnan(a) & np.isnan(b)) if is_float(a.dtype) else differ


def _epsilon(dtype: DType) -> float:
    return float(float_info(dtype).eps)


def _coarsest_rounding(program: Program) -> float:
    """The epsilon of the narrowest float that the kernel rounds to, except to store a result."""
    used_again = {
        operand
        for s in walk(program.body)
        if not (isinstance(s, Op) and s.name.startswith("store") and s.array.space is Space.GLOBAL)
        for operand in reads(s)
    }
    rounded = [
        op.results[0].dtype
        for op in ops_in(program.body)
        if OPS[op.name].kind is Kind.PURE or op.name in SUMS or op.name == "atomic_add"
        if op.name not in KEEPS_FINITE and (op.name != "astype" or op.results[0] in used_again)
    ]
    return max(map(_epsilon, filter(is_float, rounded)), default=0.0)


class _Rounding:
    """Tells what adding in another order can explain.

    That is a small share of the value, unless terms have cancelled. To find out whether they have,
    we move the float inputs in their last digits, and see how far that moves the result.
    """

    def __init__(self, own: Run, other: Run) -> None:
        self._own, self._other = own, other
        self._epsilon = _coarsest_rounding(own.launch._variant(own.start).analysed)
        self._nudged: list[Run] | None = None

    def differ(self, place: int) -> Values:
        a, b = self._own.array(place), self._other.array(place)
        differ = _differ(a, b)
        if not is_float(a.dtype) or not differ.any():
            return differ
        last_digit = _epsilon(a.dtype)
        tiniest = float(float_info(a.dtype).smallest_subnormal)
        with np.errstate(all="ignore"):
            a, b = a.astype(np.float64), b.astype(np.float64)
            largest = abs(a[np.isfinite(a)]).max(initial=0)
            allowed = max(self._epsilon**0.5, 2 * last_digit) * np.minimum(abs(a), abs(b))
            allowed += min(self._epsilon, 2**-23) * 4 * largest + 2 * tiniest
            gap = np.where(differ, abs(a - b), 0)
            if not (gap <= allowed).all():
                for run in self._runs_on_nudged_inputs():
                    noise = abs(run.array(place).astype(np.float64) - a)
                    allowed = np.maximum(allowed, 4 * np.where(np.isfinite(noise), noise, 0))
        beyond: Values = differ & ~(np.isfinite(gap) & (gap <= allowed))
        return beyond

    def _runs_on_nudged_inputs(self) -> list[Run]:
        if self._nudged is None:
            self._nudged = []
            for trial in range(_NOISE_TRIALS if self._epsilon else 0):
                start, random = copied(self._own.start), np.random.default_rng(trial)
                for array in start.arrays:
                    if is_float(array.dtype):
                        share = max(self._epsilon ** (2 / 3), _epsilon(array.dtype))
                        factors = random.uniform(1 - share, 1 + share, array.data.shape)
                        array.data[...] = array.data.astype(np.float64) * factors
                with suppress(KernelFault):
                    self._nudged.append(Run.of(self._own.launch, start))
        return self._nudged


class _Store(NamedTuple):
    time: int
    op: Op
    thread: str

    @property
    def deed(self) -> str:
        return f"The last store to it is this one, by {self.thread}"


class _LastStores(Observer):
    """Of one element in each of some arrays."""

    def __init__(self, watched: dict[Array, int]) -> None:
        self._watched, self._time = watched, 0
        self.found: dict[Array, _Store] = {}

    def access(self, op: Op, storage: Storage, mask: Mask, elements: Values, run: int) -> None:
        element = self._watched.get(op.array)
        if element is None or not OPS[op.name].writes:
            return
        self._time += 1
        if storers := mask.where((elements <= element) & (element < elements + run)):
            thread = mask.chunk.name(mask.chunk.first_thread + int(storers.threads[-1]))
            self.found[op.array] = _Store(self._time, op, thread)


def _last_stores(run: Run, elements: dict[int, int]) -> dict[int, _Store]:
    """By the arrays' places. A run can be repeated, so only one that differs is watched."""
    arrays = {n: p for n, p in enumerate(run.executable.program.params) if isinstance(p, Array)}
    observer = _LastStores({arrays[place]: element for place, element in elements.items()})
    Run.of(run.launch, run.start, observer=observer, on_hang=ignore)
    return {
        place: observer.found[array] for place, array in arrays.items() if array in observer.found
    }


class _Difference(NamedTuple):
    element: str
    values: tuple[str, str]
    others: str
    store: _Store
    notes: list[Note]


def _first_difference(base: Run, other: Run, differ: Callable[[int], Values]) -> _Difference | None:
    places = sorted({*base.executable.written, *other.executable.written})
    differing = {place: at for place in places if len(at := np.flatnonzero(differ(place)))}
    if not differing:
        return None
    firsts = {place: int(at[0]) for place, at in differing.items()}
    ours, theirs = _last_stores(base, firsts), _last_stores(other, firsts)
    # The difference that was stored first is the likeliest cause of the others.
    place, store = min((ours | theirs).items(), key=lambda found: found[1].time)
    notes = []
    if place not in ours or place not in theirs:
        store = store._replace(thread=f"{store.thread}, and the other run stores nothing to it")
    elif ours[place].op.span != store.op.span:
        notes.append(Note("in the first run it is this one", ours[place].op.span))
    array, element, more = base.start.args[place], firsts[place], len(differing[place]) - 1
    assert isinstance(array, ArrayArg)
    index = ", ".join(map(str, np.unravel_index(element, array.view.shape))) or "()"
    a, b = (show_number(run.array(place)[element]) for run in (base, other))
    others = f" ({more:,} more of its elements differ)" if more else ""
    return _Difference(f"{array.name}[{index}]", (a, b), others, store, notes)


def _atomics_that_see_the_order(run: Run) -> list[Note]:
    body = run.launch._variant(run.start).analysed.body
    used = {operand for statement in walk(body) for operand in reads(statement)}
    spans = dict.fromkeys(
        op.span for op in ops_in(body) if OPS[op.name].atomic and not used.isdisjoint(op.results)
    )
    return [Note("what this atomic reads depends on the order", span) for span in spans][
        :_MOST_NOTES
    ]
