"""A kernel compiled for one set of dtypes, ranks, constants, block shape and options."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

from .._core.errors import warn
from .._core.geometry import Dims
from .._frontend.constants import Dependencies, fingerprint
from .._frontend.lowering import lower
from .._frontend.source import Source
from .._ir.nodes import Array, Program, Var
from .._lang.buffer import Buffer
from .._lang.values import Uniform
from .._lang.warp import Warp
from .._passes.pipeline import analyze, to_primitives
from .arrays import ArrayArg
from .executable import Executable
from .parameters import Binding, Parameters
from .requirements import requirements_check

WARN_AT_VARIANTS = 16  # that differ only in compile-time values
MAX_KEPT_VARIANTS = 512


class VariantKey(NamedTuple):
    """What a variant depends on, beside the arguments."""

    width: int
    block: Dims
    fast_math: bool
    arch: str
    min_blocks: int | None
    traps: bool
    checked: bool
    traced: bool = False  # keep the steps that only a picture of the lanes needs


# Takes the grid, and a View or a scalar for each parameter. Raises LaunchError if one is not met.
Requirements: TypeAlias = Callable[[Dims, Sequence[Any]], None]


class Variant(NamedTuple):
    executable: Executable
    dependencies: Dependencies
    analysed: Program  # as the convergence check left it, with its collectives not yet expanded
    requirements: Requirements | None


class Variants:
    """Shared by a kernel and all that `using` makes of it."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._compiled: dict[Hashable, Variant] = {}
        self._counts: dict[Hashable, int] = {}
        self._warned = False

    @cached_property
    def parameters(self) -> Parameters:
        return Parameters(self._source)

    def get(self, key: VariantKey, binding: Binding) -> Variant:
        whole_key = key, binding.types, *map(fingerprint, binding.constants.items())
        variant = self._compiled.get(whole_key)
        if variant is None or not variant.dependencies.hold():
            variant = self._compile(key, binding)
            if len(self._compiled) >= MAX_KEPT_VARIANTS:
                del self._compiled[next(iter(self._compiled))]
            self._compiled[whole_key] = variant
            self._count(key, binding)
        return variant

    def _compile(self, key: VariantKey, binding: Binding) -> Variant:
        source, tree = self._source, self._source.tree
        program = Program(
            tree.name,
            source.span(tree),
            key.width,
            key.block,
            fast_math=key.fast_math,
            arch=key.arch,
            min_blocks=key.min_blocks,
            traps=key.traps,
            checked=key.checked,
        )
        names = {place: name for name, place in reversed(binding.places.items())}
        for place, arg in enumerate(binding.args):
            program.params.append(
                Array(names[place], arg.dtype, len(arg.view.shape))
                if isinstance(arg, ArrayArg)
                else Var(arg.dtype, names[place])
            )
        values: list[Any] = [
            Buffer._of(p) if isinstance(p, Array) else Uniform._of(p) for p in program.params
        ]
        arguments = binding.arguments(values) | {self.parameters.warp_name: Warp(key.width)}
        dependencies = lower(source, program, arguments, dict(binding.type_vars), key.traced)
        program = analyze(program)
        executable = Executable(to_primitives(program, key.traced))
        return Variant(executable, dependencies, program, requirements_check(program))

    def _count(self, key: VariantKey, binding: Binding) -> None:
        family = key, binding.types
        self._counts[family] = self._counts.get(family, 0) + 1
        if self._counts[family] >= WARN_AT_VARIANTS and not self._warned:
            self._warned = True
            changing = ", ".join(f"`{name}`" for name in binding.constants)
            changing = changing or "a global that it reads"
            kinds = {"f32" if isinstance(v, float) else "i32" for v in binding.constants.values()}
            uniform = " or ".join(f"`Uniform[{kind}]`" for kind in sorted(kinds or ("f32", "i32")))
            warn(
                f"{self._source.tree.name} has been compiled {WARN_AT_VARIANTS} times, once for "
                f"each value of {changing}. "
                "A number that changes between launches should be a parameter annotated "
                f"{uniform}."
            )
