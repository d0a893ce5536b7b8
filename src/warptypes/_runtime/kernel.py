"""`@wt.kernel` and `@wt.device`."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Generic,
    NamedTuple,
    NoReturn,
    TypeAlias,
    TypeVar,
    cast,
)

from .._backends.sim.watchdog import DEFAULT_MAX_STEPS
from .._core.errors import LaunchError, user_facing
from .._core.geometry import count, dims
from .._core.lanes import WIDTHS
from .._frontend.helpers import Decorated, Helper
from .._frontend.source import Source
from .._lang.warp import Warp
from .launch import Launch, P
from .variants import Variants

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Extents: TypeAlias = int | tuple[int, ...]

FORALL_THREADS = 256
_MAX_KEPT_LAUNCHES = 256


class Options(NamedTuple):
    width: int | None = None  # None: the device's, and 32 in the simulator
    fast_math: bool = False
    max_steps: int = DEFAULT_MAX_STEPS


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
        self._family: dict[Options, Kernel[P]] = origin._family if origin else {options: self}
        self._launches: dict[Any, Launch[P]] = {}

    def __getitem__(self, shape: tuple[_Extents, _Extents]) -> Launch[P]:
        """`kernel[blocks, threads]`, each an int or a tuple of up to three."""
        try:
            return self._launches[shape]
        except (KeyError, TypeError):
            pass
        return self._configure(shape)

    @user_facing
    def _configure(self, shape: Any) -> Launch[P]:
        if not isinstance(shape, tuple) or len(shape) != 2:
            raise LaunchError(
                "a launch takes blocks and threads",
                f"write `{self.__name__}[blocks, threads](...)`",
            )
        grid, block = dims(shape[0], "blocks"), dims(shape[1], "threads")
        if len(self._launches) >= _MAX_KEPT_LAUNCHES:
            self._launches.clear()
        launch = Launch(self, grid, block)
        with suppress(TypeError):  # extents given as a list make no key
            self._launches[shape] = launch
        return launch

    @user_facing
    def forall(self, n: int, threads: int = FORALL_THREADS) -> Launch[P]:
        """Enough whole blocks for `n` threads. The kernel must guard the surplus ones."""
        return self[
            -(-count(n, "the threads of `forall`") // max(1, count(threads, "threads"))), threads
        ]

    @user_facing
    def using(
        self,
        *,
        width: int | None = None,
        fast_math: bool | None = None,
        max_steps: int | None = None,
    ) -> Kernel[P]:
        """This kernel with other options.

        `width` is 32 or 64. `fast_math` lets the GPU fuse, flush and approximate. `max_steps` is
        how long the simulator lets a `while` loop run.
        """
        if width is not None and width not in WIDTHS:
            raise LaunchError(f"width={width!r} is no warp's width", "use 32 or 64")
        old = self._options
        options = Options(
            old.width if width is None else int(width),
            old.fast_math if fast_math is None else bool(fast_math),
            old.max_steps if max_steps is None else count(max_steps, "max_steps"),
        )
        if options not in self._family:
            self._family[options] = Kernel(self._source, options, self._origin or self)
        return self._family[options]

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

    def __repr__(self) -> str:
        return f"<kernel {self.__name__}>"


def _with_options(origin: Kernel[P], options: dict[str, Any]) -> Kernel[P]:
    return origin.using(**options)


def kernel(function: Callable[Concatenate[Warp, P], None]) -> Kernel[P]:
    """Make a function a kernel. Nothing is checked until its first launch.

    It takes a Warp, and then `Buffer[T]` arrays, `Uniform[T]` numbers and plain constants.
    """
    return Kernel(Source(function))


def device(function: _Function) -> _Function:
    """Make a function a helper, which is inlined where a kernel or another helper calls it."""
    return cast(_Function, Helper(Source(function)))
