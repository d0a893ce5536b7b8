"""Repeats a GPU launch on the same arrays without checking them again."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

from .._backends.cuda.arguments import pack
from .._core.geometry import Dims
from .._core.scalars import DType
from .._frontend.constants import Dependencies, fingerprint
from .._lang.values import Uniform
from . import driver
from .executable import views_of
from .markers import is_array
from .parameters import Binding, Parameters, scalar_of

_MAX_KEPT = 64


class _Launched(NamedTuple):
    loaded: driver.Loaded
    packed: tuple[Any, ...]
    scalars: list[tuple[int, int | None, DType, str]]  # argument, C parameter if used, dtype, name
    dependencies: Dependencies


class Replays:
    """For one kernel and shape, with positional arguments and CuPy's own arrays."""

    def __init__(self, grid: Dims, parameters: Parameters) -> None:
        self._grid, self._array_type = grid, driver.array_type()
        self._names = list(parameters.annotations)
        self._scalars = {
            n
            for n, annotation in enumerate(parameters.annotations.values())
            if annotation.kind is Uniform
        }
        self._known: dict[Hashable, _Launched] = {}

    def _key(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        """All that the checks looked at. A pointer also tells the device."""
        array_type, scalars = self._array_type, self._scalars
        return tuple(
            [
                (arg.data.ptr, arg.shape, arg.strides, arg.dtype)
                if type(arg) is array_type
                else type(arg)
                if n in scalars or is_array(arg)
                else fingerprint(arg)
                for n, arg in enumerate(args)
            ]
        )

    def remember(
        self,
        args: tuple[Any, ...],
        binding: Binding,
        loaded: driver.Loaded,
        dependencies: Dependencies,
    ) -> None:
        if any(is_array(arg) and type(arg) is not self._array_type for arg in args):
            return
        slots = loaded.source.slots
        used = {slot.param: n for n, slot in enumerate(slots)}
        places = [
            (n, name, binding.places[name])
            for n, name in enumerate(self._names[: len(args)])
            if n in self._scalars
        ]
        scalars = [
            (n, used.get(place), binding.args[place].dtype, name) for n, name, place in places
        ]
        if len(self._known) >= _MAX_KEPT:
            self._known.clear()
        self._known[self._key(args)] = _Launched(
            loaded, tuple(pack(slots, views_of(binding.args))), scalars, dependencies
        )

    def launch(self, args: tuple[Any, ...]) -> bool:
        known = self._known.get(self._key(args))
        if known is None or not known.dependencies.hold():
            return False
        packed = known.packed
        if known.scalars:
            changed = list(packed)
            for n, slot, dtype, name in known.scalars:
                scalar = scalar_of(args[n], dtype, name)
                if scalar.dtype != dtype:
                    return False
                if slot is not None:
                    changed[slot] = scalar
            packed = tuple(changed)
        known.loaded(self._grid, packed)
        return True
