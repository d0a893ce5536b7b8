"""The skeleton being written for one function, and what its names are bound to."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from mypy.nodes import Context, Expression, MypyFile
from mypy.types import Type

from .._analysis import rules
from .._analysis.skeleton import Assign, Finding, Operand, RequireValue, Statement
from .._core.errors import CompileError
from .._core.scalars import DType
from .._core.scopes import BLOCK, LANE, WARP, GroupId, ScopeId
from .._ir.operations import Form
from ._values import (
    UNKNOWN,
    Computed,
    Items,
    ListOf,
    Memory,
    Plain,
    Spoilt,
    Team,
    Value,
    key_of,
    leaves,
    same,
)

Bindings = dict[Hashable, Value]

MAX_STEPS = 50_000  # statements visited; loops are visited more than once


class TooLarge(Exception):
    """The function takes more than MAX_STEPS."""


class State:
    def __init__(self, module: MypyFile, type_of: Callable[[Expression], Type | None]) -> None:
        self.module, self.type_of = module, type_of
        self.body: list[Statement] = []
        self.bindings: Bindings = {}  # by mypy's Var, or by a list's cell
        self.assigned_at: dict[Hashable, Context] = {}
        self.findings: list[Finding] = []
        self.attributes: set[tuple[int, str]] = set()  # seen to exist: the line and the name
        self.alive = True  # whether any lane can get here
        self.groups: list[GroupId] = []
        self.tile_sizes: set[Hashable] = set()  # the symbols that size a tile
        self.effects = 0  # collectives, stores and atomics so far
        self.calls = 0  # of helpers so far, which may have such effects
        # How many of each are open here.
        self.choices = 0  # run-time branches and loops
        self.guesses = 0  # branches and loops on plain values that the plugin does not know
        self.loops = 0  # the skeleton's loops
        self.copies = 1  # how often unrolling repeats this place
        self._steps = 0

    def step(self) -> None:
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise TooLarge

    @contextmanager
    def inside(self, body: list[Statement]) -> Iterator[None]:
        outer, self.body = self.body, body
        yield
        self.body = outer

    def report(self, code: str, place: Context, cause: str, fix: str = "") -> None:
        self.findings.append(Finding(code, place, cause, fix, []))

    def compile_error(self, error: CompileError, place: Context) -> None:
        self.report(error.code, place, error._cause, error._fix)

    def usable(self, value: Value, place: Context) -> Value:
        if not isinstance(value, Spoilt):
            return value
        self.report(value.code, value.place or place, value.cause, value.fix)
        return UNKNOWN

    def bind(self, name: Hashable, value: Value, place: Context) -> None:
        self.bindings[name], self.assigned_at[name] = value, place

    def _emit(self, assign: Assign) -> Operand:
        # Lanes may leave a loop in different rounds, which only variables follow.
        assign.temporary = not self.loops
        self.body.append(assign)
        return assign.target

    def result(
        self, name: str, operands: Sequence[Operand], place: Context, scope: ScopeId = BLOCK
    ) -> Operand:
        """The result of a row of the table."""
        return self._emit(rules.result(name, object(), operands, scope, place))

    def derived(
        self, reads: Sequence[Operand], place: Context, cap: ScopeId = BLOCK, floor: ScopeId = LANE
    ) -> Operand:
        return self._emit(Assign(object(), reads, place, Form.OTHER, cap, floor))

    def varying(self, place: Context, dtype: DType | None = None) -> Computed:
        return Computed(self.derived((), place, cap=LANE), dtype)

    def require_uniform(
        self, value: Value, what: str, place: Context, code: str = "warp-uniform"
    ) -> None:
        if isinstance(value, Computed) and value.owner is None:
            self.body.append(RequireValue(value.key, WARP, what, place, code))

    def computed_in(self, values: Sequence[Value]) -> list[Computed]:
        found = leaves(Items(tuple(values)), self.bindings)
        return [value for value in found if isinstance(value, Computed)]

    def at_run_time(self, *values: Value) -> bool:
        """Whether any is, or holds, something that exists only in the kernel."""
        found = leaves(Items(values), self.bindings)
        return any(isinstance(value, Computed | Memory | Team) for value in found)

    def new_list(self, contents: Value) -> ListOf:
        cell = object()
        self.bindings[cell] = contents
        return ListOf((cell,))

    def contents(self, value: Value, place: Context) -> Items | None:
        """The items of a tuple or list."""
        if isinstance(value, ListOf):
            held = [self.usable(self.bindings.get(cell, UNKNOWN), place) for cell in value.cells]
            value = self.blend(held, place)
        return value if isinstance(value, Items) else None

    def summary(self, items: Sequence[Value], place: Context) -> Items:
        """Any number of items like these."""
        return Items((self.blend(items, place),) if items else (), exact=False)

    def blend(self, values: Sequence[Value], place: Context) -> Value:
        """One of these, picked when compiling."""
        if not values:
            return UNKNOWN
        first = values[0]
        if all(same(first, value) for value in values):
            return first
        if computed := [value for value in values if isinstance(value, Computed)]:
            dtype = (
                computed[0].dtype if all(c.dtype is computed[0].dtype for c in computed) else None
            )
            key = self.derived([key_of(value) for value in computed], place)
            return Computed(key, dtype, computed[0].owner)
        if lists := [value for value in values if isinstance(value, ListOf)]:
            return ListOf(tuple(dict.fromkeys(cell for made in lists for cell in made.cells)))
        if rows := [value for value in values if isinstance(value, Items)]:
            if all(row.exact and len(row.items) == len(rows[0].items) for row in rows):
                columns = zip(*(row.items for row in rows), strict=True)
                return replace(rows[0], items=tuple(self.blend(c, place) for c in columns))
            return self.summary([item for row in rows for item in row.items], place)
        return either(values)


def either(values: Sequence[Value]) -> Value:
    """The most lenient of several values that are neither computed nor sequences."""
    if plain := [value for value in values if isinstance(value, Plain)]:
        if len(plain) == len(values):
            samples = {type(value.sample): value.sample for value in plain}
            sample = samples.popitem()[0](1) if set(samples) in ({int}, {float}) else None
            return Plain(sample=sample)
    others = [value for value in values if not isinstance(value, Plain)]
    teams = [value for value in others if isinstance(value, Team)]
    needs = [team.needs for team in teams if isinstance(team.needs, int)]
    gives = [team.gives for team in teams if isinstance(team.gives, int)]
    if len(needs) == len(others) > 1:
        return Team(teams[needs.index(min(needs))].kind, min(needs), max(gives))
    if all(isinstance(value, Memory) for value in others):
        dtypes = {value.dtype for value in others if isinstance(value, Memory)}
        return Memory("the buffer", dtypes.pop() if len(dtypes) == 1 else None)
    return others[0] if len(others) == 1 else UNKNOWN
