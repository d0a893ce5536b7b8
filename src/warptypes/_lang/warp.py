"""The warp and its tiles."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar, overload

import numpy as np

from .._core.errors import Code, CompileError, user_facing
from .._core.lanes import SIMULATED_WIDTHS, LaneId, Role, WarpId
from .._core.scalars import I32, Scalar, bf16, bool_, f16, f32, i32, u64
from .._core.scopes import WARP, tile_level
from . import allocation, custom, matrices
from .block import Block, Grid, identity
from .collectives import SortingScope, UniformScope
from .context import CURRENT_KERNEL, compile_error, in_kernel
from .data import Data
from .group import GroupContext
from .operands import describe
from .values import PerLane, SingleLane, Uniform, single_lane_misused

if TYPE_CHECKING:
    from .buffer import Buffer, PerLaneBuffer
    from .indexing import Index
    from .signatures import B, Condition, N, PerLaneLike, S

_A = TypeVar("_A", bound=Scalar)
_B = TypeVar("_B", bound=Scalar)
_C = TypeVar("_C", bound=Scalar)
_Half = TypeVar("_Half", bound=f16 | bf16)
Pair: TypeAlias = tuple[PerLane[_A], PerLane[_B]]
Triple: TypeAlias = tuple[PerLane[_A], PerLane[_B], PerLane[_C]]
_Many = TypeVar("_Many", bound=tuple[PerLane[Any], ...])


class BadWidth(CompileError, ValueError):
    """Like any number out of range it is a ValueError, and like any misuse it has a code."""


def _lane(width: int) -> PerLane[i32]:
    context = CURRENT_KERNEL.get()
    if context is None:
        return PerLane._of(
            Data(np.arange(width, dtype=I32)[None], I32, width, portable=True), names=LaneId
        )
    return PerLane._of(identity("lane", WARP), names=LaneId)


class _Tiled(SortingScope):
    """An aligned run of lanes."""

    __slots__ = ()
    _size: int

    @property
    def _limit(self) -> int:
        return self._size

    @property
    def _rank(self) -> PerLane[i32]:
        return self.lane

    def _extra_operands(self, what: str) -> list[Any]:
        context = CURRENT_KERNEL.get()
        if context and context.program.width != self._warp_width:
            raise compile_error(
                Code.RANGE,
                f"this Warp of {self._warp_width} lanes is not the kernel's",
                "use the kernel's first parameter",
            )
        return []

    def _reduce(self, running: custom.Operands, what: str) -> None:
        context = CURRENT_KERNEL.get()
        if context and context.program.threads % self._size:
            thread, end = PerLane[i32]._of(identity("thread")), context.program.threads
            running.fold(self._scope, self._warp_width, self._size, thread, end)
        else:
            running.fold(self._scope, self._warp_width, self._size, _lane(self._warp_width), None)

    @property
    def width(self) -> int:
        """How many lanes there are. It is a Python int, known when compiling."""
        return self._size

    @property
    def lane(self) -> PerLane[i32]:
        """This lane's number, from 0 to `width - 1`."""
        lane = _lane(self._warp_width)
        return (
            lane
            if self._size == self._warp_width
            else PerLane._of((lane % self._size)._payload, names=LaneId)
        )

    @user_facing
    def tile(self, n: int) -> Tile:
        """Split the lanes into tiles of `n` neighbours, and give the tile that this lane is in.

        `n` is a power of two. It is not a collective, so any lanes may call it.

        >>> Warp(8).tile(4).sum(PerLane([3, 1, 4, 1, 5, 9, 2, 6]))
        PerLane[i32]([ 9  9  9  9 22 22 22 22])
        """
        if not isinstance(n, int | np.integer):
            raise compile_error(
                Code.TYPE,
                f"a tile's size must be a compile-time int, not {describe(n)}",
                "use a constant, or a parameter annotated `int`",
            )
        if not 1 <= n <= self._size or n & n - 1:
            raise compile_error(
                Code.RANGE,
                f"a tile of {n} lanes does not divide a {self._noun} of {self._size}",
                f"use a power of two up to {self._size}; for any other set of lanes, take `with "
                "warp.only(...) as g:`",
            )
        return Tile(int(n), self._warp_width, tile_level(int(n), self._warp_width))


@dataclass(frozen=True, repr=False)
class Tile(_Tiled):
    """Neighbouring lanes that act as a small warp, made by `warp.tile(n)`.

    Its collectives cover the lanes of one tile. A result that they share is a `PerLane`, as the
    warp's other tiles have other results.

    >>> tile = Warp(8).tile(4)
    >>> print(tile.lane, tile.index)
    PerLane[i32]([0 1 2 3 0 1 2 3]) PerLane[i32]([0 0 0 0 1 1 1 1])
    """

    _size: int
    _warp_width: int
    _scope: int
    _noun = "tile"

    @property
    def index(self) -> PerLane[i32]:
        """This tile's number in its warp."""
        return _lane(self._warp_width) // self._size

    @property
    def grid_index(self) -> PerLane[i32]:
        """This tile's number in the launch. A block's last, partial tile counts as one."""
        threads = in_kernel("a tile's place in the grid").program.threads
        if threads % self._size == 0:
            return PerLane[i32]._of(identity("grid_thread")) // self._size
        block, thread = Uniform[i32]._of(identity("block")), PerLane[i32]._of(identity("thread"))
        return block * -(-threads // self._size) + thread // self._size

    def __repr__(self) -> str:
        return f"<Tile of {self._size} lanes>"


class Warp(UniformScope, _Tiled):
    """The lanes that run together: a kernel's first parameter, or `Warp(32)` in eager mode.

    A real warp has 32 or 64 lanes. For small examples, 4, 8 and 16 work too. A result that all
    lanes share is a `Uniform`.

    >>> Warp(4).lane
    PerLane[i32]([0 1 2 3])
    """

    __slots__ = ("_size", "_warp_width")
    _noun = "warp"
    _scope = WARP

    def __init__(self, width: int = 32) -> None:
        if np.ndim(width) or width not in SIMULATED_WIDTHS:
            raise BadWidth(
                Code.RANGE,
                f"a warp has 32 or 64 lanes, not {width!r}",
                "for a small example, 4, 8 and 16 work too",
            )
        self._size = self._warp_width = int(width)

    @property
    def index(self) -> Uniform[i32]:
        """This warp's number in its block."""
        return Uniform._of(identity("warp", WARP), names=WarpId)

    @property
    def block(self) -> Block:
        """The block that this warp is in."""
        program = in_kernel("a block or a grid").program
        return Block(program.width, program.block)

    @property
    def grid(self) -> Grid:
        """The whole launch."""
        return Grid(self.block)

    @user_facing
    def only(self, lanes: Role | Condition) -> GroupContext:
        """Run the body of a `with` statement in the lanes that have a role or pass a test.

        Any lanes may call it. Those that enter form a Group, whose collectives cover them alone.

        >>> x = PerLane([3, 1, 4, 1])
        >>> with Warp(4).only(x > 1) as group:
        ...     print(group.sum(x))
        PerLane[i32]([7 -- 7 --])
        """
        if isinstance(lanes, Role):
            return GroupContext(self.width, self.lane, lanes.contains(self.lane))
        if isinstance(lanes, SingleLane):
            raise single_lane_misused("a condition")
        return GroupContext(
            self.width, self.lane, PerLane._of(self._operand("any", lanes, "`warp.only`"))
        )

    def active(self) -> GroupContext:
        """Make a Group of the lanes that control flow has brought to this `with` statement.

        Any lanes may call it. It is the way to call a collective inside a divergent branch.

        >>> @wt.kernel
        ... def total_of_large(warp, x):
        ...     if x[warp.lane] > 1:
        ...         with warp.active() as group:
        ...             x[warp.lane] = group.sum(x[warp.lane])
        >>> x = np.array([3, 1, 4, 1])
        >>> total_of_large[1, 4](x)
        >>> print(x)
        [7 1 7 1]
        """
        return GroupContext(self.width, self.lane)

    @user_facing
    def partition(self, key: PerLaneLike[S]) -> GroupContext:
        """Make a Group for each key, of the lanes whose keys have the same bits.

        Any lanes may call it. All the Groups run the body of the `with` statement side by side.

        >>> with Warp(4).partition(PerLane([3, 1, 4, 1])) as group:
        ...     print(group.size, group.rank)
        PerLane[i32]([1 2 1 2]) PerLane[i32]([0 0 0 1])
        """
        return GroupContext(
            self.width, self.lane, key=self._operand("partition", key, "`warp.partition`")
        )

    def local(
        self, dtype: type[_A] | np.dtype[_A], shape: int | tuple[int, ...]
    ) -> PerLaneBuffer[_A]:
        """Make an array that each lane has for itself. It holds garbage until it is written.

        Unlike a list, it takes run-time indices. If all its indices are constants, it stays in
        registers.
        """
        return allocation.local(dtype, shape)

    @user_facing
    def mma(
        self,
        a: Sequence[PerLane[_Half] | _Half | float],
        b: Sequence[PerLane[_Half] | _Half | float],
        c: Sequence[PerLaneLike[f32]],
        shape: tuple[int, int, int] = matrices.MMA_SHAPE,
    ) -> tuple[PerLane[f32], ...]:
        """Compute `a @ b + c` on tensor cores, for a 16 by 16 `a` and a 16 by 8 `b` and `c`.

        All 32 lanes of the warp must call it together, and each gets four elements of the result.
        With `r, k = lane // 4, lane % 4 * 2`, a lane holds these pairs of elements:

        - of `a`, in f16 or bf16: `[r, k:k+2]`, `[r+8, k:k+2]`, `[r, k+8:k+10]`, `[r+8, k+8:k+10]`;
        - of `b`, in the same type: `[k:k+2, r]` and `[k+8:k+10, r]`;
        - of `c` and the result, in f32: `[r, k:k+2]` and `[r+8, k:k+2]`.

        Here each element is the sum of sixteen products of 2 and 3, plus 1:

        >>> @wt.kernel
        ... def multiply(warp, out):
        ...     twos, threes = [PerLane(2, f16)] * 8, [PerLane(3, f16)] * 4
        ...     out.store_vector((warp.lane, 0), warp.mma(twos, threes, [1.0] * 4))
        >>> out = np.zeros((32, 4), f32)
        >>> multiply[1, 32](out)
        >>> print(out[0])
        [97. 97. 97. 97.]
        """
        self._extra_operands("`warp.mma`")
        return matrices.mma(a, b, c, shape)

    @user_facing
    def load_matrix(
        self, shared: Buffer[_A], index: Index, n: int, transpose: bool = False
    ) -> tuple[PerLane[_A], ...]:
        """Load `n` matrices of 8 by 8 from shared memory, laid out as `mma` takes them.

        All 32 lanes of the warp must call it together, and each gets two elements of each matrix.
        The `index` of lane `8 * m + r` is where row `r` of matrix `m` starts, at a multiple of 16
        bytes. With `k = lane % 4 * 2`, a lane gets `[lane // 4, k:k+2]` of the matrix, or of its
        transpose.

        >>> @wt.kernel
        ... def fragments(warp, out):
        ...     tile, first = warp.block.shared(f16, 64), 2 * warp.lane
        ...     tile.store_vector(first, [(first + j).astype(f16) for j in (0, 1)])
        ...     warp.sync()
        ...     pair = warp.load_matrix(tile, warp.lane % 8 * 8, 1, transpose=True)
        ...     out.store_vector((warp.lane, 0), pair)
        >>> out = np.zeros((32, 2), f16)
        >>> fragments[1, 32](out)
        >>> out[:3].tolist()
        [[0.0, 8.0], [16.0, 24.0], [32.0, 40.0]]
        """
        self._extra_operands("`warp.load_matrix`")
        return matrices.load_matrix(shared, index, n, transpose)

    @user_facing
    def commit_copies(self) -> None:
        """Close this thread's open batch of `copy_async` copies, even if it is empty."""
        matrices.commit_copies()

    @user_facing
    def wait_copies(self, pending: int = 0) -> None:
        """Wait for all of this thread's closed batches but the newest `pending`.

        `pending=0` first closes the open batch. Other threads also need a sync to read the copies.
        """
        matrices.wait_copies(pending)

    def _first(self, name: str, x: Any) -> SingleLane[Any, Any]:
        return SingleLane._of(self._collect(name, x, spelled=f"reduce_{name}")._payload, 0)

    def reduce_sum(self, x: PerLaneLike[N]) -> SingleLane[N, Literal[0]]:
        """Add up the lanes' values, to store the total or add it atomically just once.

        All lanes of the warp must call it together, and only lane 0 gets the result.

        >>> Warp(4).reduce_sum(PerLane([3, 1, 4, 1]))
        SingleLane[i32, lane 0](9)
        """
        return self._first("sum", x)

    def reduce_min(self, x: PerLaneLike[S]) -> SingleLane[S, Literal[0]]:
        """Find the least of the lanes' values. If any is NaN, so is the result.

        All lanes of the warp must call it together, and only lane 0 gets the result.

        >>> Warp(4).reduce_min(PerLane([3, 1, 4, 1]))
        SingleLane[i32, lane 0](1)
        """
        return self._first("min", x)

    def reduce_max(self, x: PerLaneLike[S]) -> SingleLane[S, Literal[0]]:
        """Find the greatest of the lanes' values. If any is NaN, so is the result.

        All lanes of the warp must call it together, and only lane 0 gets the result.

        >>> Warp(4).reduce_max(PerLane([3, 1, 4, 1]))
        SingleLane[i32, lane 0](4)
        """
        return self._first("max", x)

    @overload
    def reduce(
        self, x: PerLane[_A], op: Callable[[PerLane[_A], PerLane[_A]], PerLane[_A]]
    ) -> SingleLane[_A, Literal[0]]: ...
    @overload
    def reduce(
        self, x: Pair[_A, _B], op: Callable[[Pair[_A, _B], Pair[_A, _B]], Pair[_A, _B]]
    ) -> tuple[SingleLane[_A, Literal[0]], SingleLane[_B, Literal[0]]]: ...
    @overload
    def reduce(
        self,
        x: Triple[_A, _B, _C],
        op: Callable[[Triple[_A, _B, _C], Triple[_A, _B, _C]], Triple[_A, _B, _C]],
    ) -> tuple[
        SingleLane[_A, Literal[0]], SingleLane[_B, Literal[0]], SingleLane[_C, Literal[0]]
    ]: ...
    @overload
    def reduce(
        self, x: _Many, op: Callable[[_Many, _Many], _Many]
    ) -> tuple[SingleLane[Any, Literal[0]], ...]: ...
    @user_facing
    def reduce(self, x: Any, op: Any) -> Any:
        """Combine all lanes' values by `op`. `x` may be a tuple.

        All lanes of the warp must call it together, and only lane 0 gets the result. `op(a, b)`
        must be associative and have no side effects. It gets the lower lanes as `a`.

        >>> def larger(a, b):  # each is a pair of a value and its lane
        ...     later = b[0] > a[0]
        ...     return wt.where(later, b[0], a[0]), wt.where(later, b[1], a[1])
        >>> warp = Warp(4)
        >>> warp.reduce((PerLane([3, 1, 4, 1]), warp.lane), larger)
        (SingleLane[i32, lane 0](4), SingleLane[i32, lane 0](2))
        """
        what = "`warp.reduce`"
        self._require_flow(what)
        running = custom.Operands(x, op, what)
        self._reduce(running, what)
        return running.packed([SingleLane(value, 0) for value in running.values])

    def __repr__(self) -> str:
        return f"Warp({self._size})"

    if TYPE_CHECKING:

        def bit_and(self, x: PerLane[B] | B | int) -> Uniform[B]: ...
        def bit_or(self, x: PerLane[B] | B | int) -> Uniform[B]: ...
        def bit_xor(self, x: PerLane[B] | B | int) -> Uniform[B]: ...
        def ballot(self, p: Condition) -> Uniform[u64]: ...
        def match_all(self, x: PerLaneLike[S]) -> Uniform[bool_]: ...
