"""What the plugin knows of a value, without running anything."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from mypy.nodes import Context, FuncItem, SymbolNode, Var

from .._analysis.skeleton import Constant, Operand
from .._core.lanes import WIDTHS
from .._core.scalars import DType
from .._core.scopes import BLOCK, LANE, WARP, ScopeId, level_dividing

NOT_KNOWN: Any = object()
ANY_LANE = -1  # the owner of a SingleLane whose lane only a launch knows


class SomeTile(int):
    """The level of a tile whose size only a launch knows. Messages show it without a number."""

    def __format__(self, spec: str) -> str:
        return "some lanes"


# Such a tile may be the least or the greatest, whichever suits, but it is not the warp.
LEAST_TILE, GREATEST_TILE = SomeTile(2), SomeTile(WARP // 2)


def lenient_level(n: int) -> int:
    """The greatest level that `n` may be a multiple of. Blocks are taken to exceed a warp."""
    if n < 0:
        return LANE
    if n > max(WIDTHS) and n % min(WIDTHS) == 0:
        return BLOCK
    return level_dividing(n, min(WIDTHS), 2 * max(WIDTHS))


@dataclass(slots=True, eq=False)
class Plain:
    """A Python value, which is known when compiling but perhaps not to the plugin."""

    value: Any = NOT_KNOWN
    symbol: Hashable = field(default_factory=object)  # equal symbols stand for equal values
    multiple: int = BLOCK
    sample: Any = None  # a number of its type
    fullname: str = ""  # of a function, class or module
    node: SymbolNode | None = None
    receiver: Value | None = None  # of a method
    bound: bool = False  # whether that is its first argument

    @property
    def known(self) -> bool:
        return self.value is not NOT_KNOWN


def known(value: Any) -> Plain:
    multiple = lenient_level(int(value)) if hasattr(type(value), "__index__") else LANE
    symbol: Any = type(value), value
    return Plain(value, symbol, multiple, value)


@dataclass(slots=True, eq=False)
class Computed:
    """A PerLane, Uniform or SingleLane. The analysis knows it by `key`."""

    key: Operand
    dtype: DType | None = None
    owner: int | None = None
    names: type | None = None  # LaneId or WarpId, if it is such a number


@dataclass(slots=True, eq=False)
class Items:
    """A tuple, or what a list holds. If not `exact`, one item stands for any number of them."""

    items: tuple[Value, ...]
    exact: bool = True
    fields: tuple[str, ...] = ()


@dataclass(slots=True, eq=False)
class ListOf:
    """A list. Its items are bound to its cell; with several cells, it is one of those lists."""

    cells: tuple[Hashable, ...]


@dataclass(slots=True, eq=False)
class Team:
    """A scope. Where its size is not known, its calls need less than its results give."""

    kind: str
    needs: ScopeId
    gives: ScopeId
    size: Plain = field(default_factory=Plain)
    open: bool = True


@dataclass(slots=True, eq=False)
class Memory:
    name: str
    dtype: DType | None
    rank: int | None = None


@dataclass(slots=True, eq=False)
class Method:
    owner: Value
    name: str


@dataclass(slots=True, eq=False)
class Closure:
    function: FuncItem
    defaults: dict[Var, Value]


@dataclass(slots=True, eq=False)
class GroupContext:
    condition: Value | None = None
    key: Value | None = None


@dataclass(slots=True, eq=False)
class Counting:
    """What `wt.range` gives."""

    start: Value
    stop: Value
    step: Value
    dtype: DType | None


@dataclass(slots=True, eq=False)
class Spoilt:
    """A binding that control flow has spoilt. Only reading it is a mistake."""

    code: str
    cause: str
    fix: str
    place: Context | None  # None: wherever it is read


class Unknown:
    """Anything at all, of which the best is assumed."""


UNKNOWN = Unknown()

Value: TypeAlias = (
    Plain
    | Computed
    | Items
    | ListOf
    | Team
    | Memory
    | Method
    | Closure
    | GroupContext
    | Counting
    | Spoilt
    | Unknown
)

NONE = known(None)
WIDTH = Plain(symbol="width", multiple=WARP, sample=1)
THREADS = Plain(symbol="threads", multiple=BLOCK, sample=1)
THE_WARP = Team("Warp", WARP, WARP, WIDTH)
THE_BLOCK = Team("Block", BLOCK, BLOCK, THREADS)
THE_GRID = Team("Grid", LANE, LANE)


def key_of(value: Value) -> Operand:
    if isinstance(value, Computed):
        return value.key
    return Constant(value.multiple if isinstance(value, Plain) else BLOCK)


def is_none(value: Value) -> bool:
    return isinstance(value, Plain) and value.value is None


def same(a: Value, b: Value) -> bool:
    if isinstance(a, Plain) and isinstance(b, Plain):
        return a.symbol is b.symbol or bool(a.symbol == b.symbol)
    if isinstance(a, Computed) and isinstance(b, Computed):
        return a.key is b.key and a.owner == b.owner
    if isinstance(a, ListOf) and isinstance(b, ListOf):
        return a.cells == b.cells
    return a is b


def leaves(value: Value, bindings: dict[Hashable, Value], depth: int = 8) -> Iterator[Value]:
    """The value, or all that its tuples and lists hold. A list may hold itself."""
    if isinstance(value, Items):
        for item in value.items:
            yield from leaves(item, bindings, depth)
    elif not isinstance(value, ListOf):
        yield value
    elif depth:
        for cell in value.cells:
            yield from leaves(bindings.get(cell, UNKNOWN), bindings, depth - 1)
