"""`@wt.kernel` and `@wt.device`."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Generic,
    NoReturn,
    TypeAlias,
    TypeVar,
    cast,
)

import numpy as np

from .._core.aggregates import flatten
from .._core.errors import Code, CompileError, LaunchError, user_facing
from .._core.geometry import count, dims
from .._frontend.helpers import Decorated, Helper
from .._frontend.source import Source
from .._lang.warp import Warp
from .launch import Launch, P
from .options import Options
from .tensors import untraced
from .variants import Variants

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Extents: TypeAlias = int | tuple[int, ...]

FORALL_THREADS = 256
# By the grid's rank. A warp runs along x, so that its accesses to a row are coalesced.
_FORALL_BLOCKS = (FORALL_THREADS,), (32, 8), (32, 4, 2)
_MAX_KEPT_LAUNCHES = 256
_MAX_KEPT_RELATIVES = 64  # kernels made by `using`; their compiled code is kept elsewhere


@untraced("__getitem__", "forall", "using")
class Kernel(Decorated, Generic[P]):
    """What `@wt.kernel` gives. It is compiled at its first launch, and again for new dtypes."""

    __name__: str

    def __init__(
        self, source: Source, options: Options | None = None, origin: Kernel[P] | None = None
    ) -> None:
        super().__init__(source)
        options = options or Options()
        self._options, self._origin = options, origin
        self._variants: Variants = origin._variants if origin else Variants(source)
        self._family: dict[Options, Kernel[P]] = origin._family if origin else {}
        self._launches: dict[Any, Launch[P]] = {}

    def __getitem__(self, shape: tuple[_Extents, _Extents]) -> Launch[P]:
        """`kernel[blocks, threads]`, each an int or a tuple of up to three."""
        try:
            return self._launches[shape]
        except (KeyError, TypeError):
            pass
        return self._configure(shape)

    def _configure(self, shape: Any) -> Launch[P]:
        if not isinstance(shape, tuple) or len(shape) != 2:
            raise LaunchError(
                "a launch takes blocks and threads",
                f"write `{self.__name__}[blocks, threads](...)`",
            )
        grid, block = dims(shape[0], "blocks"), dims(shape[1], "threads")
        if len(self._launches) >= _MAX_KEPT_LAUNCHES:
            self._launches.clear()
        rank = len(shape[0]) if isinstance(shape[0], tuple | list) else 1
        launch = Launch(self, grid, block, rank)
        # A list makes no key, and a tensor makes one that stays the same when its value changes.
        if all(isinstance(n, int | np.integer) for n in flatten(shape)[0]):
            self._launches[shape] = launch
        return launch

    def forall(self, n: _Extents, threads: _Extents | None = None) -> Launch[P]:
        """Enough blocks for `n` threads, or for a grid of `(nx, ny)` or `(nx, ny, nz)` threads.

        A block has 256 threads unless `threads` says otherwise. The kernel must guard the surplus.
        """
        if type(n) is int and n >= 0 and threads is None:  # the usual call, made at every launch
            shape = -(-n // FORALL_THREADS), FORALL_THREADS
            return self._launches.get(shape) or self._configure(shape)
        what = "the threads of `forall`"
        if not isinstance(n, tuple) and not isinstance(threads, tuple):
            size = FORALL_THREADS if threads is None else count(threads, "threads")
            return self[-(-count(n, what) // max(1, size)), size]
        extents, rank = dims(n, what), len(n) if isinstance(n, tuple) else 1
        block = dims(_FORALL_BLOCKS[rank - 1] if threads is None else threads, "threads")
        grid = tuple(-(-e // max(1, b)) for e, b in zip(extents, block, strict=True))
        return self[grid[:rank], block]

    def using(
        self,
        *,
        width: int | None = None,
        fast_math: bool | None = None,
        max_steps: int | None = None,
        stream: object | None = None,
        min_blocks: int | None = None,
        schedule: int | None = None,
        traps: bool | None = None,
        checked: bool | None = None,
        arch: str | None = None,
        budget: int | None = None,
    ) -> Kernel[P]:
        """This kernel with other options. Those that are not given stay as they are.

        `width` is the number of lanes in a warp: 32 or 64, and in the simulator also 4, 8 or 16.

        On a GPU: `stream` is the CuPy or torch stream to launch on. `fast_math` lets the compiler
        fuse, flush and approximate. `min_blocks` asks it to leave registers for that many blocks
        on an SM. `checked` tests indices, lanes, arithmetic and assertions, and waits for the end.

        In the simulator: `max_steps` is how long a `while` loop may run. `schedule` is the seed of
        another order that a GPU may take. `traps` makes NaNs and overflows faults. `arch` is the
        chip to model, such as "sm_80", and the default of `compile` and `resources`. `budget` is
        how many steps the whole launch may take, in loops of any kind.
        """
        options = self._options.updated(
            width=width,
            fast_math=fast_math,
            max_steps=max_steps,
            stream=stream,
            min_blocks=min_blocks,
            schedule=schedule,
            traps=traps,
            checked=checked,
            arch=arch,
            budget=budget,
        )
        return self._relative(options)

    def _with(self, **options: Any) -> Kernel[P]:
        """Like `using`, but nothing is validated, and None is a value like any other."""
        return self._relative(self._options._replace(**options))

    def _relative(self, options: Options) -> Kernel[P]:
        origin, family = self._origin or self, self._family
        if options == origin._options:
            return origin
        relative = family.get(options)
        if relative is None:
            if len(family) >= _MAX_KEPT_RELATIVES:
                family.clear()
            relative = family[options] = Kernel(self._source, options, origin)
        return relative

    @user_facing
    def _called(self, *args: object, **kwargs: object) -> NoReturn:
        name = self.__name__
        raise LaunchError(
            f"{name} is a kernel, so it needs blocks and threads",
            f"launch it as `{name}[blocks, threads](...)` or `{name}.forall(n)(...)`; a function "
            "that kernels call takes `@wt.device`",
        )

    if not TYPE_CHECKING:
        __call__ = _called

    def __reduce__(self) -> tuple[Any, ...]:
        return (
            super().__reduce__()
            if self._origin is None
            else (_with_options, (self._origin, self._options._asdict()))
        )

    def _reloaded(self, newer: Decorated) -> None:
        super()._reloaded(newer)
        vars(self._variants).pop("parameters", None)
        for kernel in (self, *self._family.values()):
            kernel._launches.clear()

    def __deepcopy__(self, memo: object) -> Kernel[P]:
        return self

    def __repr__(self) -> str:
        return f"<kernel {self.__name__}>"


def _with_options(origin: Kernel[P], options: dict[str, Any]) -> Kernel[P]:
    return origin._with(**options)


def _without_brackets(decorator: _Function) -> _Function:
    """Numba's and Triton's decorators take options, so people try that here too."""

    @user_facing
    @wraps(decorator)
    def entry(function: Any = None, **options: Any) -> Any:
        if function is None or options:
            name = f"`@wt.{decorator.__name__}`"
            raise CompileError(
                Code.UNSUPPORTED,
                f"{name} takes no brackets and no options",
                f"write {name} alone. Options go on the launch, as in "
                "`k.using(fast_math=True)[blocks, threads](...)`",
            )
        return decorator(function)

    return cast(_Function, entry)


@_without_brackets
def kernel(function: Callable[Concatenate[Warp, P], None]) -> Kernel[P]:
    """Make a function a kernel. Nothing is checked until its first launch.

    It takes a Warp, and then `Buffer[T]` arrays, `Uniform[T]` numbers, constants and tuples.
    """
    return Kernel(Source(function))


@_without_brackets
def device(function: _Function) -> _Function:
    """Make a function a helper, which is inlined where a kernel or another helper calls it."""
    return cast(_Function, Helper(Source(function)))
