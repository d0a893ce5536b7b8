"""A kernel's parameters, and a launch's arguments checked against them."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from inspect import Signature
from typing import Any

import numpy as np

from .._core.aggregates import Structure, leaf_names, unflatten
from .._core.errors import Code, CompileError, LaunchError
from .._core.scalars import DType, name_of
from .._frontend.annotations import TypeVars, annotation_of, dtype_mismatch, known_dtype
from .._frontend.environment import Environment
from .._frontend.source import Source
from .._frontend.syntax import parameters_of
from .._lang.buffer import Buffer
from .._lang.values import Uniform
from .._lang.warp import Warp
from .arrays import ArrayArg, adopt, device_of
from .executable import Arg
from .leaves import Leaf, can_be_passed, take_apart
from .streams import ChosenStream
from .tensors import is_tensor
from .values import constant_of, scalar_of


@dataclass
class Binding:
    """One launch's arguments. A tuple's items go by names such as `pair.keys` and `pair[0]`."""

    structures: dict[str, Structure]  # of each parameter but the Warp
    args: list[Arg] = field(default_factory=list)  # one for each parameter of the program
    places: dict[str, int] = field(default_factory=dict)  # in `args`; identical views share one
    constants: dict[str, Any] = field(default_factory=dict)
    type_vars: TypeVars = field(default_factory=dict)
    device: int | None = None

    @property
    def types(self) -> Hashable:
        """All that a variant depends on here, but for the constants."""
        shapes = [
            (arg.dtype, len(arg.view.shape)) if isinstance(arg, ArrayArg) else arg.dtype
            for arg in self.args
        ]
        return *shapes, *self.places.items(), *self.structures.values()

    @property
    def arrays(self) -> list[ArrayArg]:
        return [arg for arg in self.args if isinstance(arg, ArrayArg)]

    def arguments(self, values: Sequence[Any] | None = None) -> dict[str, Any]:
        """Each parameter's argument, in order, with `values[n]` standing for `args[n]`.

        By default those are the arrays and the scalars themselves.
        """
        if values is None:
            values = [arg.data if isinstance(arg, ArrayArg) else arg for arg in self.args]
        found = self.constants | {name: values[place] for name, place in self.places.items()}
        return {
            name: unflatten(structure, [found[leaf] for leaf in leaf_names(structure, name)])
            for name, structure in self.structures.items()
        }


class Parameters:
    def __init__(self, source: Source, environment: Environment | None = None) -> None:
        tree, hints = source.tree, source.annotations
        self._name, self._source = tree.name, source
        nodes = list(parameters_of(tree.args))
        self.annotations = {
            n.arg: annotation_of(hints.get(n.arg), source, source.span(n), environment)
            for n in nodes
        }
        if (
            not nodes
            or self.annotations.pop(nodes[0].arg).kind not in (Warp, None)
            or tree.args.vararg
            or tree.args.kwarg
        ):
            raise CompileError(
                Code.UNSUPPORTED,
                "a kernel takes a Warp first, and then a fixed list of parameters",
                f"write `def {tree.name}(warp: Warp, x: Buffer[f32], ...)`",
                source.span(tree),
            )
        for node in nodes[1:]:
            if not can_be_passed(self.annotations[node.arg]):
                raise CompileError(
                    Code.UNSUPPORTED,
                    f"a launch cannot pass `{node.arg}`",
                    "use `Buffer[T]` for an array, `Uniform[T]` for a number, a Python type such "
                    "as `int` for a constant, or a tuple of those",
                    source.span(node),
                )
        self.warp_name = nodes[0].arg
        self._unannotated = {n.arg for n in nodes if hints.get(n.arg, Any) in (Any, "Any")}
        self._positional = not tree.args.kwonlyargs

    @cached_property
    def _signature(self) -> Signature:
        signature = self._source.signature
        return signature.replace(parameters=list(signature.parameters.values())[1:])

    def _named(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        if self._positional and not kwargs and len(args) == len(self.annotations):
            return dict(zip(self.annotations, args, strict=True))
        try:
            given = self._signature.bind(*args, **kwargs)
        except TypeError as error:
            raise LaunchError(
                f"{self._name} is launched with {len(args) + len(kwargs)} argument(s): {error}",
                f"pass ({', '.join(self.annotations)}); the launch supplies `{self.warp_name}`, "
                "as a kernel's first parameter is always its Warp",
            ) from None
        given.apply_defaults()
        return given.arguments

    def bind(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], stream: ChosenStream | None = None
    ) -> Binding:
        binding = Binding({})
        leaves: list[Leaf] = []
        for name, value in self._named(args, kwargs).items():
            leaf = Leaf(name, self.annotations[name], value)
            binding.structures[name] = take_apart(leaf, name in self._unannotated, leaves)
        arrays: dict[Hashable, int] = {}
        for leaf in leaves:
            name, annotation, value = leaf
            if annotation.kind is Buffer and isinstance(value, Buffer):  # a table
                self._check_dtype(leaf, np.dtype(value.dtype), binding.type_vars)
                binding.constants[name] = constant_of(value, None, name)
            elif annotation.kind is Buffer:
                array = adopt(value, name, stream)
                self._check_dtype(leaf, array.dtype, binding.type_vars)
                place = binding.places[name] = arrays.setdefault(_identity(array), len(arrays))
                if place == len(binding.args):
                    binding.args.append(array)
                else:
                    binding.args[place] = _merged(binding.args[place], array)
            elif annotation.kind is not Uniform:
                binding.constants[name] = constant_of(value, annotation.element, name)
        binding.device = device_of(binding.arrays)
        # Last, so that a Python number can take the dtype of an array's TypeVar.
        for leaf in leaves:
            name, annotation, value = leaf
            if annotation.kind is Uniform:
                scalar = scalar_of(value, known_dtype(annotation, binding.type_vars), name)
                self._check_dtype(leaf, scalar.dtype, binding.type_vars)
                binding.places[name] = len(binding.args)
                binding.args.append(scalar)
        return binding

    def _check_dtype(self, leaf: Leaf, dtype: DType, bound: TypeVars) -> None:
        if wanted := dtype_mismatch(leaf.annotation, dtype, bound):
            known, fix = known_dtype(leaf.annotation, bound), "check the order of the arguments"
            if known is not None:
                how = (
                    f"to(torch.{known.name})"
                    if is_tensor(leaf.value)
                    else f"astype(wt.{name_of(known)})"
                )
                # Converting an output in the call would send the results to a copy.
                fix += f", or convert it before the launch, as in `x = x.{how}`"
            raise LaunchError(
                f"`{leaf.name}` of {self._name} must hold {wanted}, but holds {name_of(dtype)}", fix
            )


def _identity(array: ArrayArg) -> Hashable:
    """Equal for arguments that are one array."""
    if array.data is None:
        return array.given
    return (array.view, array.data.dtype, array.device) if array.data.size else array.name


def _merged(first: Arg, second: ArrayArg) -> ArrayArg:
    """One array that was passed twice, with what was said of it either time."""
    assert isinstance(first, ArrayArg)
    return (second if second.unwritable else first)._replace(
        output=first.output or second.output,
        given=first.given + second.given,
        streams=first.streams + second.streams,
    )
