"""`kernel[blocks, threads]`: a launch that waits for its arguments."""

from __future__ import annotations

import math
import reprlib
from typing import TYPE_CHECKING, Any, Generic, Literal, ParamSpec

from .._backends.cuda.cache import binary_file
from .._backends.cuda.emit import EmittedKernel, Target
from .._backends.cuda.resources import Resources, known_sm, resources_of
from .._backends.cuda.toolchain import target_of
from .._backends.sim.costs import Reporter
from .._backends.sim.report import Report
from .._backends.sim.settings import Settings
from .._core.errors import Code, CompileError, KernelFault, LaunchError, user_facing, warn
from .._core.geometry import MAX_BLOCK_THREADS, Dims, check_geometry
from .._ir.nodes import Program
from .._lang.context import CURRENT_KERNEL, compile_error
from . import driver
from .arrays import ArrayArg
from .executable import views_of
from .parameters import Binding
from .replay import Replays
from .sizes import check_sizes
from .tensors import untraced
from .variants import Variant, VariantKey

if TYPE_CHECKING:
    from .kernel import Kernel

P = ParamSpec("P")


@untraced("__call__")
class Launch(Generic[P]):
    """A kernel with its grid and block. Call it with the kernel's arguments, without the Warp."""

    def __init__(self, kernel: Kernel[P], grid: Dims, block: Dims, grid_rank: int = 3) -> None:
        self._kernel, self._grid, self._block = kernel, grid, block
        self._grid_rank = grid_rank  # how many extents the user gave, which a proof keeps
        self._replays: Replays | None = None

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        """Run on the simulator if the arrays are NumPy's, or else on their GPU."""
        if not (self._replays and self._replays.launch(args, kwargs)):
            self._run(args, kwargs)

    def _with(self, **options: Any) -> Launch[P]:
        """The same grid and block, with these fields of `Options` replaced."""
        return Launch(self._kernel._with(**options), self._grid, self._block, self._grid_rank)

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Binding:
        """The arrays may be `wt.like`, which only running refuses."""
        if CURRENT_KERNEL.get():
            raise compile_error(
                Code.UNSUPPORTED, "a kernel cannot launch another", "call a `@wt.device` helper"
            )
        return self._kernel._variants.parameters.bind(args, kwargs, self._kernel._options.stream)

    def _variant(
        self, binding: Binding, lanes: int = 32, traced: bool = False, arch: str | None = None
    ) -> Variant:
        """`lanes` and `arch` are the GPU's. With no `arch`, the variant is for the simulator."""
        options = self._kernel._options
        width = options.width or lanes
        check_geometry(self._grid, self._block, width)
        key = VariantKey(
            width,
            self._block,
            options.fast_math,
            arch or options.arch,
            options.min_blocks,
            options.traps and arch is None,
            options.checked,
            traced,
        )
        variant = self._kernel._variants.get(key, binding)
        variant.executable.check_arrays(binding.args)
        check_sizes(variant.analysed, binding.args)
        return variant

    def _analysed(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Program, Binding]:
        """The program before expansion. Its parameters go with the binding's `args`."""
        binding = self._bind(args, kwargs)
        return self._variant(binding).analysed, binding

    def _run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        binding = self._bind(args, kwargs)
        if binding.device is None:
            return self._simulate(binding)
        _require_memory(binding)
        device = driver.gpu(binding.device)
        variant = self._variant(binding, device.target.lanes, arch=device.arch)
        self._require(variant, binding)
        self._warn_if_swapped(variant)
        stream = self._kernel._options.stream
        variant.executable.launch(device, self._grid, binding.args, stream)
        if 0 not in self._grid and not self._kernel._options.checked:
            self._replays = self._replays or Replays(self._grid, stream)
            self._replays.remember(args, kwargs, binding, variant, device)

    def _require(self, variant: Variant, binding: Binding) -> None:
        if variant.requirements:
            variant.requirements(self._grid, views_of(binding.args))

    def _simulate(
        self, binding: Binding, traced: bool = False, budget: int | None = None, **hooks: Any
    ) -> None:
        """`hooks` are the simulator's `on_fault` and `observer`."""
        _require_memory(binding)
        if binding.device is not None:
            raise LaunchError(
                "the simulator runs on NumPy arrays, and these are on a GPU",
                "pass copies made by `a.get()`",
            )
        options = self._kernel._options
        settings = Settings(
            max_steps=options.max_steps,
            schedule=options.schedule,
            outputs=frozenset(
                n for n, arg in enumerate(binding.args) if isinstance(arg, ArrayArg) and arg.output
            ),
            budget=options.budget if budget is None else budget,
            arch=options.arch,
        )
        try:
            variant = self._variant(binding, traced=traced)
            self._require(variant, binding)
            variant.executable.simulate(self._grid, binding.args, settings, **hooks)
        except (CompileError, KernelFault) as error:
            if hint := self._hint_if_swapped():
                error._details += (hint,)
            raise
        self._warn_if_swapped(variant)

    def _hint_if_swapped(self) -> str:
        blocks = math.prod(self._grid)
        if self._block != (1, 1, 1) or not 1 < blocks <= MAX_BLOCK_THREADS:
            return ""
        return (
            f"this launch has {blocks} blocks of one thread each. The order is "
            f"`kernel[blocks, threads]`: did you mean `[1, {blocks}]`?"
        )

    def _warn_if_swapped(self, variant: Variant) -> None:
        """Blocks that all store the same bits do not race, so no fault would show the mistake."""
        if (hint := self._hint_if_swapped()) and variant.executable.repeats_its_block:
            warn(f"Every block of {self._kernel.__name__} does the same work, and {hint}")

    def _target(self, language: str) -> Target:
        """Where no device says otherwise, AMD's warp is as wide as the kernel's."""
        return Target(language, (self._kernel._options.width or 32) if language == "hip" else 32)

    def _source(self, target: Target, binding: Binding, arch: str | None = None) -> EmittedKernel:
        arch = arch or self._kernel._options.arch
        executable = self._variant(binding, target.lanes, arch=arch).executable
        return executable.source(target, self._grid, binding.args)

    @user_facing
    def source(self, *args: Any, target: Literal["cuda", "hip"] = "cuda", **kwargs: Any) -> str:
        """The C++ that a GPU would run for arguments like these. It needs no GPU."""
        if not isinstance(target, str) or target not in ("cuda", "hip"):
            raise LaunchError(f"target={reprlib.repr(target)} is unknown", 'use "cuda" or "hip"')
        return self._source(self._target(target), self._bind(args, kwargs)).text

    @user_facing
    def compile(self, *args: Any, arch: str | None = None, **kwargs: Any) -> bytes:
        """The machine code for an `arch` such as "sm_90" or "gfx90a". It needs no GPU."""
        arch = self._kernel._options.arch if arch is None else arch
        source = self._source(target_of(arch), self._bind(args, kwargs), arch)
        return binary_file(source, arch).read_bytes()

    @user_facing
    def resources(self, *args: Any, arch: str | None = None, **kwargs: Any) -> Resources:
        """The registers and shared memory that the kernel takes, and the occupancy they allow.

        It needs NVRTC, but no GPU.
        """
        arch = self._kernel._options.arch if arch is None else arch
        known_sm(arch)
        return resources_of(self._source(target_of(arch), self._bind(args, kwargs), arch), arch)

    def __reduce__(self) -> tuple[Any, ...]:
        return Launch, (self._kernel, self._grid, self._block, self._grid_rank)

    def __repr__(self) -> str:
        return f"<launch of {self._kernel.__name__}: blocks {self._grid}, threads {self._block}>"


def _require_memory(binding: Binding) -> None:
    for array in binding.arrays:
        if array.data is None:
            raise LaunchError(
                f"`{array.name}` is a `wt.like`, which has no memory for a kernel to run on",
                "pass an array; `wt.like` is for `source`, `compile`, `resources` and `wt.prove`",
            )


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
    launch = configured(launch, "wt.simulate")
    binding = launch._bind(args, kwargs)
    reporter = Reporter(launch._variant(binding).executable.program)
    launch._simulate(binding, on_fault=reporter.note_fault, observer=reporter)
    return reporter.report()
