"""`kernel[blocks, threads]`: a launch that waits for its arguments."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Generic, Literal, ParamSpec

from .._backends.cuda.cache import binary_file
from .._backends.cuda.emit import EmittedKernel, Target
from .._backends.cuda.toolchain import target_of
from .._backends.sim.report import Report, Reporter
from .._core.errors import Code, LaunchError, WarpError, user_facing
from .._core.geometry import Dims, check_geometry
from .._lang.context import CURRENT_KERNEL, compile_error
from . import driver
from .parameters import Binding
from .replay import Replays
from .variants import Variant, VariantKey

if TYPE_CHECKING:
    from .kernel import Kernel

P = ParamSpec("P")


class Launch(Generic[P]):
    """A kernel with its grid and block. Call it with the kernel's arguments, without the Warp."""

    def __init__(self, kernel: Kernel[P], grid: Dims, block: Dims) -> None:
        self._kernel, self._grid, self._block = kernel, grid, block
        self._replays: Replays | None = None

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        """Run on the simulator if the arrays are NumPy's, or else on their GPU."""
        try:
            if kwargs or not (self._replays and self._replays.launch(args)):
                self._run(args, kwargs)
        except WarpError as error:  # as `user_facing` does, without the cost of its call
            raise error.with_traceback(None) from error.__cause__

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Binding:
        if CURRENT_KERNEL.get():
            raise compile_error(
                Code.UNSUPPORTED, "a kernel cannot launch another", "call a `@wt.device` helper"
            )
        return self._kernel._variants.parameters.bind(args, kwargs)

    def _variant(self, binding: Binding, lanes: int, traced: bool = False) -> Variant:
        """`lanes` is the width that the place has by itself."""
        options = self._kernel._options
        width = options.width or lanes
        check_geometry(self._grid, self._block, width)
        variant = self._kernel._variants.get(
            VariantKey(width, self._block, options.fast_math, traced), binding
        )
        variant.executable.check_arrays(binding.args)
        return variant

    def _run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        binding = self._bind(args, kwargs)
        if binding.device is None:
            return self._simulate(binding)
        device = driver.gpu(binding.device)
        executable, dependencies = self._variant(binding, device.target.lanes)
        executable.launch(device, self._grid, binding.args)
        if not kwargs and 0 not in self._grid:
            self._replays = self._replays or Replays(self._grid, self._kernel._variants.parameters)
            self._replays.remember(
                args, binding, executable.load(device, self._grid, binding.args), dependencies
            )

    def _simulate(self, binding: Binding, traced: bool = False, **hooks: Any) -> None:
        """`hooks` are the simulator's `on_fault` and `observer`."""
        if binding.device is not None:
            raise LaunchError(
                "the simulator runs on NumPy arrays, and these are on a GPU",
                "pass copies made by `a.get()`",
            )
        executable = self._variant(binding, 32, traced).executable
        executable.simulate(
            self._grid, binding.args, max_steps=self._kernel._options.max_steps, **hooks
        )

    def _target(self, language: str) -> Target:
        """Where no device says otherwise, AMD's warp is as wide as the kernel's."""
        return Target(language, (self._kernel._options.width or 32) if language == "hip" else 32)

    def _source(self, target: Target, binding: Binding) -> EmittedKernel:
        return self._variant(binding, target.lanes).executable.source(
            target, self._grid, binding.args
        )

    @user_facing
    def source(self, *args: Any, target: Literal["cuda", "hip"] = "cuda", **kwargs: Any) -> str:
        """The C++ that a GPU would run for arguments like these. It needs no GPU."""
        if target not in ("cuda", "hip"):
            raise LaunchError(f"target={target!r} is unknown", 'use "cuda" or "hip"')
        return self._source(self._target(target), self._bind(args, kwargs)).text

    @user_facing
    def compile(self, *args: Any, arch: str = "sm_90", **kwargs: Any) -> bytes:
        """The machine code for an `arch` such as "sm_90" or "gfx90a". It needs no GPU."""
        return binary_file(
            self._source(target_of(arch), self._bind(args, kwargs)), arch
        ).read_bytes()

    def __reduce__(self) -> tuple[Any, ...]:
        return Launch, (self._kernel, self._grid, self._block)

    def __repr__(self) -> str:
        return f"<launch of {self._kernel.__name__}: blocks {self._grid}, threads {self._block}>"


def configured(launch: object, caller: str) -> Launch[...]:
    if not isinstance(launch, Launch):
        raise LaunchError(
            f"{caller} takes a kernel with its blocks and threads",
            f"write `{caller}(kernel[blocks, threads], ...)`",
        )
    return launch


@user_facing
def simulate(launch: Launch[...], /, *args: Any, **kwargs: Any) -> Report:
    """Run on the simulator and go on past faults, dropping bad stores.

    The arrays get the results. The Report lists the faults, and how each line used the hardware.
    """
    launch, reporter = configured(launch, "wt.simulate"), Reporter()
    launch._simulate(launch._bind(args, kwargs), on_fault=reporter.note_fault, observer=reporter)
    return reporter.report()
