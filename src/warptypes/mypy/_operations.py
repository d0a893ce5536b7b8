"""The library's operators, ids, collectives and accesses, as statements of the skeleton."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from mypy.nodes import Context

from .._analysis import rules
from .._analysis.skeleton import Constant, Operand
from .._core.lanes import WIDTHS, LaneId, WarpId
from .._core.scalars import I32, U64, DType, canonical
from .._core.scopes import BLOCK, WARP, tile_level
from .._ir.operations import OPS, Kind
from .._lang.block import Block
from .._lang.buffer import Buffer
from .._lang.group import Group
from .._lang.values import PerLane
from .._lang.warp import Tile, Warp
from ._probes import probe
from ._state import State
from ._values import (
    ANY_LANE,
    GREATEST_TILE,
    LEAST_TILE,
    NONE,
    THE_BLOCK,
    THE_GRID,
    THREADS,
    UNKNOWN,
    WIDTH,
    Computed,
    Counting,
    GroupContext,
    Items,
    ListOf,
    Memory,
    Method,
    Plain,
    Team,
    Value,
    key_of,
    known,
    lenient_level,
)

_CLASSES = {kind.__name__: kind for kind in (Warp, Tile, Group, Block)}
# Ids that are one row of the table: the row, its scope, and what the number names.
_IDS: dict[tuple[str, str], tuple[str, int, type | None]] = {
    ("Warp", "lane"): ("lane", WARP, LaneId),
    ("Warp", "index"): ("warp", WARP, WarpId),
    ("Block", "thread"): ("thread", BLOCK, None),
    ("Block", "index"): ("block", BLOCK, None),
    ("Grid", "thread"): ("grid_thread", BLOCK, None),
    ("Grid", "warp"): ("warp", WARP, WarpId),
    ("Grid", "blocks"): ("blocks", BLOCK, None),
    ("Grid", "warps"): ("blocks", BLOCK, None),
}
# A tile's ids: an id of the warp or the grid, and what is done to it with the tile's size.
_TILE_IDS = {
    "lane": ("lane", WARP, "remainder"),
    "index": ("lane", WARP, "floor_divide"),
    "grid_index": ("grid_thread", BLOCK, "floor_divide"),
}
_MAX_VECTOR = 64


@cache
def _parameters(owner: type, name: str) -> tuple[str, ...] | None:
    method = getattr(owner, name, None)
    return tuple(inspect.signature(method).parameters)[1:] if inspect.isfunction(method) else None


class Operations:
    """`apply` calls a function that the user gave."""

    def __init__(self, state: State, apply: Callable[[Value, list[Value], Context], Value]) -> None:
        self._state, self._apply = state, apply

    def checked(
        self,
        name: str,
        values: Sequence[Value],
        place: Context,
        keywords: Sequence[str] = (),
        rank: int = 1,
    ) -> tuple[bool, DType | None]:
        """Whether a launch may accept this, and the dtype of its result."""
        verdict = probe(name, values, keywords, rank)
        if verdict.error:
            self._state.compile_error(verdict.error, place)
        return not verdict.error, verdict.dtype

    def _owner(self, operands: Sequence[Value], what: str, place: Context) -> int | None:
        """The lane of the SingleLanes among these. All else that they meet must be uniform."""
        owners = [v.owner for v in operands if isinstance(v, Computed) and v.owner is not None]
        if not owners:
            return None
        lane = "one lane" if max(owners) == ANY_LANE else f"lane {max(owners)}"
        for value in operands:
            meets = f"only {lane} holds this SingleLane, so what it meets in {what}"
            self._state.require_uniform(value, meets, place, "warp-single-lane")
        return max(owners)

    def _key(self, value: Value) -> Operand:
        if isinstance(value, Plain) and value.symbol in self._state.tile_sizes:
            return Constant(min(value.multiple, GREATEST_TILE))
        return key_of(value)

    def pure(self, name: str, operands: Sequence[Value], place: Context) -> Value:
        accepted, dtype = self.checked(name, operands, place)
        row = OPS[name]
        owner = (
            self._owner(operands, f"`{row.symbol or 'wt.' + name}`", place) if accepted else None
        )
        keys = [self._key(operand) for operand in operands]
        if name == "right_shift" and isinstance(count := operands[1], Plain):
            level = lenient_level(1 << (count.value & 63)) if type(count.value) is int else BLOCK
            name, keys[1] = "floor_divide", Constant(level)
        return Computed(self._state.result(name, keys, place), dtype or row.gives, owner)

    def truth(self, value: Value, place: Context) -> Value:
        if isinstance(value, Computed) and value.owner is not None:
            self.checked(".__bool__", [value], place)
            return UNKNOWN
        if isinstance(value, Items | ListOf):
            row = self._state.contents(value, place)
            return known(bool(row.items)) if row and row.exact else Plain()
        if isinstance(value, Method) and self._state.at_run_time(value.owner):
            cause = f"`{value.name}` is a method, which is always true"
            self._state.report("warp-type", place, cause, "call it")
        return value

    def construct(self, kind: str, args: list[Value], place: Context) -> Value:
        """`PerLane(...)`, `Uniform(...)`, `SingleLane(...)` or `wt.range(...)`."""
        if kind == "Range":
            start, stop, step = [*([known(0)] if len(args) == 1 else []), *args, known(1)][:3]
            return Counting(start, stop, step, self.checked(kind, [start, stop, step], place)[1])
        dtype, owner = self.checked(kind, args, place)[1], None
        if kind == "Uniform":
            self._state.require_uniform(args[0], "the value of a Uniform", place)
        elif kind == "SingleLane":
            lane = args[-1].value if isinstance(args[-1], Plain) else None
            owner = (
                int(lane) if isinstance(lane, int | LaneId) and 0 <= int(lane) < 64 else ANY_LANE
            )
        return Computed(self._key(args[0]), dtype, owner)

    def attribute(self, owner: Team | Memory | Computed, name: str, place: Context) -> Value:
        state = self._state
        if isinstance(owner, Team):
            return self._id(owner, name, place) or Method(owner, name)
        if name == "dtype":
            return Plain(symbol="dtype") if owner.dtype is None else known(owner.dtype)
        if isinstance(owner, Computed):
            if name == "lane":
                return (
                    Plain() if owner.owner in (None, ANY_LANE) else known(LaneId(owner.owner or 0))
                )
            if name == "array":
                self.checked(".array", [owner], place)
                return UNKNOWN
        elif name in ("size", "shape"):
            extent = Computed(state.result("extent", (), place), I32)
            if owner.rank is not None:  # shared memory, whose shape is constant
                extent.key = key_of(UNKNOWN)
            return extent if name == "size" else Items((extent,), exact=False)
        elif name == "ndim":
            return Plain(symbol=(owner.name, name), sample=1)
        return Method(owner, name)

    def _id(self, team: Team, name: str, place: Context) -> Value | None:
        state = self._state

        def row(name: str, scope: int = BLOCK, names: type | None = None) -> Computed:
            return Computed(state.result(name, (), place, scope), I32, None, names)

        match team.kind, name:
            case found if found in _IDS:
                return row(*_IDS[found])
            case "Tile", "lane" | "index" | "grid_index":
                source, scope, operation = _TILE_IDS[name]
                assert isinstance(team.gives, int)
                key = state.result(operation, [row(source, scope).key, Constant(team.gives)], place)
                return Computed(key, I32, None, LaneId if name == "lane" else None)
            case ("Warp" | "Tile", "width") | ("Block", "threads"):
                return team.size
            case "Warp", "block" | "grid":
                return THE_BLOCK if name == "block" else THE_GRID
            case "Block", "warps":
                return Plain(symbol="warps", sample=1)
            case "Block", "threads_xyz":
                return Items(tuple(Plain(symbol=(name, axis), sample=1) for axis in range(3)))
            case "Block", "thread_xyz":  # a row of the block may be whole warps
                return Items((row("thread"), row("warp", WARP), row("block")))
            case "Block", "index_xyz":
                return Items((row("block_along"),) * 3)
            case "Grid", "blocks_xyz":
                return Items((row("blocks_along"),) * 3)
            case "Grid", "threads":
                return self.pure("multiply", [row("blocks"), THREADS], place)
            case "Group", "rank" | "size" | "warp_mask":
                self.checked(f".{name}", [team], place)
                if name == "rank":
                    return state.varying(place, I32)
                mask = state.result("present", (), place, team.gives)
                return Computed(mask, I32 if name == "size" else U64)
        return None

    def method(
        self, method: Method, args: list[Value], kwargs: dict[str, Value], place: Context
    ) -> Value:
        owner, name = method.owner, method.name
        if isinstance(owner, Computed):
            return self._of_value(owner, name, [*args, *kwargs.values()], place)
        kind = _CLASSES.get(owner.kind) if isinstance(owner, Team) else Buffer
        parameters = _parameters(kind, name) if kind else None
        if parameters is None:
            return UNKNOWN
        given = dict(zip(parameters, args, strict=False)) | kwargs
        given = {parameter: given[parameter] for parameter in parameters if parameter in given}
        if not isinstance(owner, Team):
            assert isinstance(owner, Memory)
            return self.access(owner, name, given, place) if "index" in given else UNKNOWN
        if len(given) < len(parameters):
            return UNKNOWN
        return self._of_team(owner, name, list(given.values()), place)

    def _of_value(self, value: Computed, name: str, args: list[Value], place: Context) -> Value:
        state = self._state
        if name in ("astype", "view") and args:
            target = canonical(args[0].value) if isinstance(args[0], Plain) else None
            if target is not None:
                self.checked(f".{name}", [value, args[0]], place)
            source = value.dtype
            if source is not None and source is target:
                return value
            keeps_ids = source is None or target is None or rules.keeps_ids(source, target)
            if name == "astype" and keeps_ids:
                key = state.result("add", [value.key, Constant(BLOCK)], place)
            else:
                key = state.result(name, [value.key], place)
            return Computed(key, target, value.owner)
        if name == "broadcast" and value.owner is None:
            return value
        if name in ("broadcast", "assume_uniform"):
            what = "`.broadcast()` of a SingleLane" if name == "broadcast" else f"`{name}`"
            keys = [value.key, Constant()]
            state.body += rules.demands(name, keys, WARP, what, place)
            state.effects += 1
            return Computed(state.result(name, keys, place, WARP), value.dtype)
        if name in ("get", "equals") and hasattr(PerLane, name):
            self.checked(f".{name}", [value, *args], place)
        return UNKNOWN

    def _of_team(self, team: Team, name: str, args: list[Value], place: Context) -> Value:
        state = self._state
        if name in ("reduce", "scan"):
            return self._custom(team, name, args[0], args[1], place)
        if name == "shared":
            return self._shared(*args, place=place)
        if name == "only" and not isinstance(args[0], Computed):  # a role, or a plain bool
            plain = isinstance(args[0], Plain) and isinstance(args[0].sample, bool)
            return GroupContext(Computed(key_of(args[0])) if plain else state.varying(place))
        accepted, dtype = self.checked(f".{name}", [team, *args], place)
        if name == "tile":
            return self._tile(team, args[0] if accepted else UNKNOWN)
        if name in ("only", "active", "partition"):
            usable = args if accepted else [UNKNOWN]
            return GroupContext(key=usable[0]) if name == "partition" else GroupContext(*usable)
        if name == "rank_in":
            return state.varying(place, I32)
        row = OPS.get(name)
        if row is None or not row.scopes:
            return UNKNOWN
        keys = [key_of(arg) for arg in args]
        if team.open:
            self._demand(team, name, keys, place)
        if name == "sync":
            return NONE
        key = state.result(name, keys, place, team.gives)
        if name == "sort_pairs":
            return Items(tuple(Computed(key, getattr(arg, "dtype", None)) for arg in args))
        return Computed(key, dtype or row.gives, 0 if name.startswith("reduce_") else None)

    def _demand(self, team: Team, name: str, keys: list[Operand], place: Context) -> None:
        what = f"`{team.kind.lower()}.{name}`"
        self._state.body += rules.demands(name, keys, team.needs, what, place)
        self._state.effects += 1

    def _tile(self, within: Team, size: Value) -> Team:
        size = size if isinstance(size, Plain) else Plain()
        if size.symbol == WIDTH.symbol:
            return Team("Tile", WARP, WARP, size)
        if type(size.value) is int:
            levels = [tile_level(size.value, width) for width in WIDTHS]
            return Team("Tile", min(levels), max(levels), size)
        if size.symbol == within.size.symbol:
            return within
        self._state.tile_sizes.add(size.symbol)
        return Team("Tile", LEAST_TILE, GREATEST_TILE, replace(size, sample=1))

    def _shared(self, dtype: Value, shape: Value, *, place: Context) -> Memory:
        row = self._state.contents(shape, place)
        element = canonical(dtype.value) if isinstance(dtype, Plain) else None
        scalar = known(np.uint8 if element is None else element)
        swapped = isinstance(shape, Plain) and isinstance(shape.value, type | np.dtype)
        self.checked(".shared", [THE_BLOCK, known(1) if swapped else scalar, row or shape], place)
        if row:
            return Memory("shared", element, len(row.items) if row.exact else None)
        is_number = isinstance(shape, Plain) and shape.sample is not None
        return Memory("shared", element, 1 if is_number else None)

    def _custom(self, team: Team, name: str, x: Value, op: Value, place: Context) -> Value:
        state = self._state
        items = x.items if isinstance(x, Items) else (x,)
        what = f"`{team.kind.lower()}.{name}`"
        if any(isinstance(item, Computed) and item.owner is not None for item in items):
            self.checked(f".{name}", [team, x, NONE], place)

        def packed(make: Callable[[Value], Value]) -> Value:
            return replace(x, items=tuple(map(make, items))) if isinstance(x, Items) else make(x)

        def result(item: Value) -> Value:
            key = state.result(name, [key_of(item)], place, team.gives)
            return Computed(key, getattr(item, "dtype", None), 0 if name == "reduce" else None)

        self._demand(team, name, [], place)
        operand = packed(lambda item: state.varying(place, getattr(item, "dtype", None)))
        effects = state.effects
        self._apply(op, [operand, operand], place)
        if state.effects > effects:
            cause = f"the operator of {what} must be pure, but it has a collective, store or atomic"
            state.report("warp-unsupported", place, cause, "move that out of the operator")
        return packed(result)

    def access(self, memory: Memory, name: str, given: dict[str, Value], place: Context) -> Value:
        """`given` has the method's arguments, in its order."""
        state, index = self._state, given["index"]
        parts = list(index.items) if isinstance(index, Items) else [index]
        if "values" in given:
            given["values"] = state.contents(given["values"], place) or UNKNOWN
        if not isinstance(given.get("order"), Plain) or not getattr(given["order"], "known", False):
            given.pop("order", None)
        counted = not isinstance(index, Items) or index.exact
        shaped = memory if counted and index is not UNKNOWN else replace(memory, rank=None)
        values = [shaped, *given.values()]
        accepted, _ = self.checked(f".{name}", values, place, tuple(given), len(parts))
        name = {"__getitem__": "load", "__setitem__": "store"}.get(name, name)
        row = OPS.get(name)
        if row is None or row.kind is not Kind.ACCESS:
            return UNKNOWN
        rest = [value for key, value in given.items() if key not in ("index", "order", "n")]
        operands = parts + [v for x in rest for v in (x.items if isinstance(x, Items) else (x,))]
        keys, owner = [key_of(operand) for operand in operands], None
        if row.writes or row.atomic:
            state.effects += 1
            owner = self._owner(operands, "a store or an atomic", place) if accepted else None
        if owner is None and len(keys) > len(parts):  # one lane adds nothing twice
            state.body += rules.demands(name, keys, BLOCK, "", place)
        if not row.reads:
            return NONE
        loaded = Computed(state.result(name, keys, place), memory.dtype, owner)
        if name != "load_vector":
            return loaded
        n = getattr(given.get("n"), "value", None)
        exact = type(n) is int and 0 < n <= _MAX_VECTOR
        return Items((loaded,) * (n if exact and n else 1), exact)
