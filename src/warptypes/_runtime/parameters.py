"""A kernel's parameters, and a launch's arguments held against them."""

from __future__ import annotations

import inspect
import typing
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._core.errors import Code, CompileError, LaunchError
from .._core.scalars import ALL_NAMES, DType, canonical, default_dtype, fit, name_of
from .._frontend.annotations import (
    PLAIN,
    Annotation,
    TypeVars,
    annotation_of,
    dtype_mismatch,
    known_dtype,
)
from .._frontend.source import Source
from .._frontend.syntax import parameters_of
from .._lang.buffer import Buffer
from .._lang.operands import describe
from .._lang.values import Uniform
from .._lang.warp import Warp
from .arrays import ArrayArg, adopt, device_of, is_array
from .executable import Arg


@dataclass
class Binding:
    """One launch's arguments."""

    names: tuple[str, ...]  # of the parameters, without the Warp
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
        return *shapes, *self.places.items()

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
        return {name: found[name] for name in self.names}


class Parameters:
    def __init__(self, source: Source, signature: inspect.Signature) -> None:
        tree, hints = source.tree, source.function.__annotations__
        self._name = tree.name
        nodes = list(parameters_of(tree.args))
        self.annotations = {
            n.arg: annotation_of(hints.get(n.arg), source, source.span(n)) for n in nodes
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
            if not all(
                part.kind in (Buffer, Uniform) or _is_plain(part)
                for part in _choices(self.annotations[node.arg])
            ):
                raise CompileError(
                    Code.UNSUPPORTED,
                    f"a launch cannot pass `{node.arg}`",
                    "use `Buffer[T]` for an array, `Uniform[T]` for a number, or a plain type "
                    "such as `int` for a constant",
                    source.span(node),
                )
        self.warp_name = nodes[0].arg
        self._unannotated = {n.arg for n in nodes if hints.get(n.arg, Any) in (Any, "Any")}
        self._signature = signature.replace(parameters=list(signature.parameters.values())[1:])
        self._positional = not tree.args.kwonlyargs

    def _named(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        if self._positional and not kwargs and len(args) == len(self.annotations):
            return dict(zip(self.annotations, args, strict=True))
        try:
            given = self._signature.bind(*args, **kwargs)
        except TypeError as error:
            raise LaunchError(
                f"{self._name} is launched with {len(args) + len(kwargs)} argument(s): {error}",
                f"pass ({', '.join(self.annotations)}); the launch supplies `{self.warp_name}`",
            ) from None
        given.apply_defaults()
        return given.arguments

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Binding:
        binding, scalars = Binding(tuple(self.annotations)), {}
        arrays: dict[Hashable, int] = {}
        for name, value in self._named(args, kwargs).items():
            annotation = self._annotation_for(name, value)
            if annotation.kind is Buffer:
                array = adopt(value, name)
                self._check_dtype(name, annotation, array.dtype, binding.type_vars)
                identity = _identity(array, value)
                if identity not in arrays:
                    arrays[identity] = len(binding.args)
                    binding.args.append(array)
                else:
                    binding.args[arrays[identity]] = _merged(binding.args[arrays[identity]], array)
                binding.places[name] = arrays[identity]
            elif annotation.kind is Uniform:
                scalars[name] = annotation, value
            elif is_array(value):
                raise LaunchError(
                    f"`{name}` is a constant, but is given an array",
                    f"annotate it `{name}: Buffer[...]`, or check the order of the arguments",
                )
            else:
                binding.constants[name] = _constant(value, annotation.element, name)
        binding.device = device_of(binding.arrays)
        # Last, so that a Python number can take the dtype of an array's TypeVar.
        for name, (annotation, value) in scalars.items():
            scalar = scalar_of(value, known_dtype(annotation, binding.type_vars), name)
            self._check_dtype(name, annotation, scalar.dtype, binding.type_vars)
            binding.places[name] = len(binding.args)
            binding.args.append(scalar)
        return binding

    def _annotation_for(self, name: str, value: Any) -> Annotation:
        annotation = self.annotations[name]
        if name in self._unannotated and is_array(value):
            return Annotation(Buffer)
        if annotation.kind is not typing.Union:
            return annotation
        wanted: type | None = Buffer if is_array(value) else None
        if isinstance(value, int | float | np.generic):
            wanted = Uniform
        dtype = canonical(getattr(value, "dtype", None))
        choices = [part for part in annotation.parts if wanted and part.kind is wanted]
        if not choices and any(map(_is_plain, annotation.parts)):
            return Annotation()
        fitting = (part for part in choices if dtype is None or not dtype_mismatch(part, dtype, {}))
        return next(fitting, (choices or annotation.parts)[0])

    def _check_dtype(
        self, name: str, annotation: Annotation, dtype: DType, bound: TypeVars
    ) -> None:
        if wanted := dtype_mismatch(annotation, dtype, bound):
            known = known_dtype(annotation, bound)
            fix = "check the order of the arguments" + (
                "" if known is None else f", or convert it by `.astype(np.{known.name})`"
            )
            raise LaunchError(
                f"`{name}` of {self._name} must hold {wanted}, but holds {name_of(dtype)}", fix
            )


def _identity(array: ArrayArg, value: Any) -> Hashable:
    """Equal for arguments that are one array."""
    if array.data is None:
        return id(value.array if array.output else value)
    return (array.view, array.data.dtype, array.device) if array.data.size else array.name


def _merged(first: Arg, second: ArrayArg) -> ArrayArg:
    """One array that was passed twice, with what was said of it either time."""
    assert isinstance(first, ArrayArg)
    return (second if second.read_only else first)._replace(output=first.output or second.output)


def _constant(value: Any, annotated: type | None, name: str) -> Any:
    if annotated is None:
        return value
    if not isinstance(value, PLAIN[annotated]):
        raise LaunchError(
            f"`{name}` is annotated `{annotated.__name__}`, but is given {describe(value)}",
            "check the order of the arguments",
        )
    return annotated(value) if annotated is float or isinstance(value, np.generic) else value


def _choices(annotation: Annotation) -> tuple[Annotation, ...]:
    return annotation.parts if annotation.kind is typing.Union else (annotation,)


def _is_plain(annotation: Annotation) -> bool:
    return annotation.kind in (None, tuple, list, typing.Union) and all(
        map(_is_plain, annotation.parts)
    )


def scalar_of(value: Any, dtype: DType | None, name: str) -> np.generic:
    """A NumPy scalar keeps its dtype; a Python number takes `dtype` if it fits."""
    if isinstance(value, Uniform):
        value = value.get()
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value[()]
    if isinstance(value, np.generic) and canonical(value.dtype) is not None:
        return value
    if not isinstance(value, int | float):
        fix = (
            "pass `a.item()` for one element, or annotate it `Buffer[...]`"
            if is_array(value)
            else f"pass a Python number, or a NumPy one of {ALL_NAMES}"
        )
        raise LaunchError(
            f"`{name}` is a Uniform, which takes one number, not a {type(value).__name__}", fix
        )
    dtype = default_dtype(value) if dtype is None else dtype
    scalar = fit(value, dtype)
    if scalar is None:
        raise LaunchError(
            f"`{name}` is a Uniform[{name_of(dtype)}], which cannot hold {value!r}",
            "pass a value that fits, or annotate a wider type",
        )
    return scalar
