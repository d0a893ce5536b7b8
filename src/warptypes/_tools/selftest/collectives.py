"""Every collective, in each scope that has it, beside its meaning in plain NumPy."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import warptypes as wt
from warptypes import Block, Buffer, Group, PerLane, Tile, Warp, i32

from ..._core.scalars import BF16, F8E4M3, F32, DType, is_float, name_of
from ...routines._place import Place
from .case import Case, Values

_THREADS, _BLOCKS = 128, 4
_TILE = 8
_SCOPES = Warp, Tile, Group, Group, Block  # the groups are from `only` and from `partition`

# The narrow floats are checked in one collective of each kind that takes them.
_NARROW = {
    BF16: ("sum", "max", "inclusive_sum", "shuffle_xor", "sort"),
    F8E4M3: ("broadcast", "shuffle_down"),
}


class Member(NamedTuple):
    """A lane's place in one scope."""

    warp: Warp
    scope: Any
    rank: PerLane[i32]
    size: Any


class Collective(NamedTuple):
    call: Callable[[Member, Any], Any]
    meaning: Callable[[Values], Any]  # from the members' values, in order


@wt.device
def _through_memory(member: Member, x: PerLane[Any]) -> PerLane[Any]:
    block = member.warp.block
    board = block.shared(x.dtype, block.threads)
    board[block.thread] = x
    member.scope.sync()
    found: PerLane[Any] = board[member.scope.broadcast(block.thread, 2)]
    return found


def _mask(votes: Values) -> np.uint64:
    return np.uint64(sum(1 << int(n) for n in np.flatnonzero(votes)))


def _ranks(x: Values) -> Values:
    return np.arange(len(x), dtype=i32)


def _sums(x: Values) -> Values:
    return x.cumsum(dtype=x.dtype)


def _latest_high(a: Any, b: Any) -> Any:
    """Associative, but not commutative."""
    return wt.where(b > 1, b, a)


def _latest_highs(x: Values) -> Values:
    latest: Values = x[np.maximum.accumulate(np.where(x > 1, _ranks(x), 0))]
    return latest


COLLECTIVES = {
    "sum": Collective(lambda m, x: m.scope.sum(x), lambda x: _sums(x)[-1]),
    "min": Collective(lambda m, x: m.scope.min(x), np.min),
    "max": Collective(lambda m, x: m.scope.max(x), np.max),
    "bit_and": Collective(lambda m, x: m.scope.bit_and(x), np.bitwise_and.reduce),
    "bit_or": Collective(lambda m, x: m.scope.bit_or(x), np.bitwise_or.reduce),
    "bit_xor": Collective(lambda m, x: m.scope.bit_xor(x), np.bitwise_xor.reduce),
    "any": Collective(lambda m, x: m.scope.any(x > 1), lambda x: np.any(x > 1)),
    "all": Collective(lambda m, x: m.scope.all(x > 1), lambda x: np.all(x > 1)),
    "count": Collective(lambda m, x: m.scope.count(x > 1), lambda x: np.sum(x > 1, dtype=i32)),
    "ballot": Collective(lambda m, x: m.scope.ballot(x > 1), lambda x: _mask(x > 1)),
    "broadcast": Collective(lambda m, x: m.scope.broadcast(x, 5), lambda x: x[5]),
    "assume_uniform": Collective(lambda m, x: m.scope.assume_uniform(m.scope.max(x)), np.max),
    "match_all": Collective(lambda m, x: m.scope.match_all(x), lambda x: np.all(x == x[0])),
    "match_any": Collective(
        lambda m, x: m.scope.match_any(x), lambda x: [_mask(x == v) for v in x]
    ),
    "inclusive_sum": Collective(lambda m, x: m.scope.inclusive_sum(x), _sums),
    "exclusive_sum": Collective(
        lambda m, x: m.scope.exclusive_sum(x), lambda x: np.insert(_sums(x), 0, 0)[:-1]
    ),
    "scan": Collective(lambda m, x: m.scope.scan(x, _latest_high), _latest_highs),
    "shuffle": Collective(
        lambda m, x: m.scope.shuffle(x, (5 * m.rank + 3) % m.size),
        lambda x: x[(5 * _ranks(x) + 3) % len(x)],
    ),
    "shuffle_up": Collective(lambda m, x: m.scope.shuffle_up(x, 3), lambda x: [*x[:3], *x[:-3]]),
    "shuffle_down": Collective(
        lambda m, x: m.scope.shuffle_down(x, 3), lambda x: [*x[3:], *x[-3:]]
    ),
    "shuffle_xor": Collective(lambda m, x: m.scope.shuffle_xor(x, 5), lambda x: x[_ranks(x) ^ 5]),
    "sort": Collective(lambda m, x: m.scope.sort(x), np.sort),
    "sort_pairs": Collective(
        lambda m, x: m.scope.sort_pairs(x, m.rank)[1],
        lambda x: np.argsort(x, kind="stable").astype(i32),
    ),
    "reduce_sum": Collective(
        lambda m, x: m.scope.reduce_sum(x).broadcast(), lambda x: _sums(x)[-1]
    ),
    "reduce_min": Collective(lambda m, x: m.scope.reduce_min(x).broadcast(), np.min),
    "reduce_max": Collective(lambda m, x: m.scope.reduce_max(x).broadcast(), np.max),
    "reduce": Collective(
        lambda m, x: m.scope.reduce(x, _latest_high).broadcast(), lambda x: _latest_highs(x)[-1]
    ),
    "all_reduce": Collective(
        lambda m, x: m.scope.all_reduce(x, _latest_high), lambda x: _latest_highs(x)[-1]
    ),
    "sync": Collective(_through_memory, lambda x: x[2]),
}


def _kernel(name: str) -> wt.Kernel[...]:
    call, has = COLLECTIVES[name].call, [hasattr(scope, name) for scope in _SCOPES]

    @wt.device
    def answer(member: Member, x: PerLane[Any], out: Buffer[Any], row: int) -> None:
        if has[row]:
            result, i = call(member, x), member.warp.grid.thread
            if i < out.shape[1]:
                out[row, i] = result

    @wt.kernel
    def in_each_scope(warp: Warp, values: Buffer[Any], out: Buffer[Any]) -> None:
        i, tile, block = warp.grid.thread, warp.tile(_TILE), warp.block
        x = values.load(i, where=i < values.size, other=0)
        answer(Member(warp, warp, warp.lane, warp.width), x, out, 0)
        answer(Member(warp, tile, tile.lane, tile.width), x, out, 1)
        with warp.only(warp.lane % 4 != 1) as some:
            answer(Member(warp, some, some.rank, some.size), x, out, 2)
        with warp.partition(warp.lane % 4) as peers:
            answer(Member(warp, peers, peers.rank, peers.size), x, out, 3)
        answer(Member(warp, block, block.thread, block.threads), x, out, 4)

    return in_each_scope


def _instances(size: int, width: int) -> list[Values]:
    """For each of the scopes, a row of thread numbers for each of its instances."""
    warps = np.arange(size).reshape(-1, width)
    return [
        warps,
        warps.reshape(-1, _TILE),
        warps[:, np.arange(width) % 4 != 1],
        np.concatenate([warps[:, key::4] for key in range(4)]),
        warps.reshape(-1, _THREADS),
    ]


def _blank(name: str, x: Values) -> Values:
    return np.zeros((len(_SCOPES), x.size), np.asarray(COLLECTIVES[name].meaning(x[:_TILE])).dtype)


def _expected(name: str, x: Values, width: int) -> Values:
    out = _blank(name, x)
    for row, scope, instances in zip(out, _SCOPES, _instances(x.size, width), strict=True):
        for members in instances if hasattr(scope, name) else ():
            row[members] = COLLECTIVES[name].meaning(x[members])
    return out


def _run(
    kernel: wt.Kernel[...], blank: Values, arrays: Sequence[Any], width: int, surplus: int
) -> Any:
    (x,) = arrays
    with Place(width) as place:
        values, out = place.take(x, "x"), place.zeros(blank.shape, blank.dtype)
        kernel.using(width=width)[_BLOCKS + surplus, _THREADS](values, out)
    return out


def _inputs() -> Iterator[Values]:
    """Few distinct values, so that lanes match; and two blocks in which all lanes do."""
    random = np.random.default_rng(0)
    picks = np.concatenate([np.repeat([0, 1], _THREADS), random.integers(0, 12, 2 * _THREADS)])
    for pool in (
        random.integers(-(2**31), 2**31, 12, np.int32),
        random.integers(0, 2**64, 12, np.uint64),
        3 * random.random(12, np.float32),
    ):
        pool[:2] = 1, 7
        yield pool[picks]
    for dtype in _NARROW:  # small whole numbers, whose sums are exact in any order
        yield np.array([1, 2, -2, 0, -1, 2, 1, 0, -2, -1, 2, 1], dtype)[picks]


def _is_checked(name: str, dtype: DType) -> bool:
    if dtype in _NARROW:
        return name in _NARROW[dtype]
    return not (is_float(dtype) and name.startswith("bit_"))


def cases() -> Iterator[Case]:
    inputs = list(_inputs())
    for name in COLLECTIVES:
        kernel = _kernel(name)
        for x in inputs:
            if _is_checked(name, x.dtype):
                yield Case(
                    f"collective.{name}/{name_of(x.dtype)}",
                    (x,),
                    partial(_run, kernel, _blank(name, x)),
                    partial(_expected, name, x),
                    x.dtype == F32 and name.endswith("sum"),
                )
