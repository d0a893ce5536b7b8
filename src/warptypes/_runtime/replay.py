"""Repeats a GPU launch on arrays like an earlier launch's, without binding and checking them anew.

The arrays may be at other addresses, as a training step's are. All that the checks saw of an
address is its alignment, which is in the key, and where it lies beside the others.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from .._core.aggregates import flatten, leaf_names
from .._core.errors import LaunchError
from .._core.geometry import Dims
from .._core.scalars import F32, F64, DType, is_integer, limits
from .._frontend.constants import fingerprint
from . import driver, tensors
from .arrays import ArrayArg
from .executable import views_of
from .markers import Output
from .ordering import all_tensors
from .overlap import bounds
from .parameters import Binding
from .streams import ChosenStream
from .values import scalar_of
from .variants import Variant

_MAX_KEPT = 256
_MAX_PLACEMENTS = 4  # of one key, such as in place and out of place
_ALIGNMENT = 16  # the largest that emitted code assumes


class _Pair(NamedTuple):
    """Two arrays, and the distances between their addresses at which the checks still hold."""

    first: int
    second: int
    distance: int  # as it was
    below: float  # up to this, and
    above: float  # from this on, they are apart


class _Scalar(NamedTuple):
    leaf: int
    place: int  # in the binding's args
    slot: int | None  # among the C arguments, if the kernel uses it
    convert: Callable[[Any], np.generic | None]


class _Replay(NamedTuple):
    variant: Variant
    loaded: driver.Loaded
    packed: list[Any]
    views: list[Any]  # for the requirements
    pointers: list[tuple[int, int]]  # slot, array
    pairs: list[_Pair]
    scalars: list[_Scalar]
    written_tensors: list[int]  # leaves
    torch_stream: Callable[[int], int] | None


class _Kind(NamedTuple):
    """The launches whose arguments have the same types and layouts."""

    constants: list[int]  # leaves
    replays: dict[Hashable, list[_Replay]]  # by the constants


class Replays:
    """For one kernel and shape, on CuPy arrays or torch tensors."""

    def __init__(self, grid: Dims, stream: ChosenStream | None) -> None:
        self._grid, self._stream = grid, stream.handle if stream else None
        self._cupy_array = driver.array_type()
        self._tensor: Any = ()  # torch's class and function, once torch is loaded
        self._mark_written: Any = None
        self._kinds: dict[Hashable, _Kind] = {}

    def _survey(
        self, values: Sequence[Any], key: list[Any], leaves: list[Any], pointers: list[int]
    ) -> None:
        """Append all that decides the variant and its layouts to `key`, but for the constants."""
        for value in values:
            kind = type(value)
            if kind is Output:
                value = value.array
                kind = type(value)
            if kind is self._cupy_array:
                memory = value.data
                pointer = memory.ptr
                key += memory.device_id, value.shape, value.strides, value.dtype
            elif kind is float or kind is int:
                pointer = None
            elif kind is self._tensor or isinstance(value, self._tensor):
                pointer = value.data_ptr()
                key += value.get_device(), value.shape, value.stride(), value.dtype, value.is_neg()
            elif isinstance(value, tuple) and (kind is tuple or hasattr(kind, "_fields")):
                key += kind, len(value)
                self._survey(value, key, leaves, pointers)
                continue
            else:
                pointer = None
            if pointer is not None:
                key.append(pointer % _ALIGNMENT if pointer else None)
                pointers.append(pointer)
            key.append(kind)
            leaves.append(value)

    def launch(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        """False if the launch must be checked in full; nothing has happened then."""
        key: list[Any] = [*kwargs]
        leaves: list[Any] = []
        pointers: list[int] = []
        try:
            self._survey((*args, *kwargs.values()) if kwargs else args, key, leaves, pointers)
        except RuntimeError:  # a tensor with no memory or no strides, or too deep a tuple
            return False
        kind = self._kinds.get(tuple(key))
        if kind is None:
            return False
        for replay in kind.replays.get(_constants(kind, leaves) if kind.constants else (), ()):
            for first, second, distance, below, above in replay.pairs:
                now = pointers[second] - pointers[first]
                if now != distance and below < now < above:
                    break
            else:
                return self._repeat(replay, leaves, pointers)
        return False

    def _repeat(self, replay: _Replay, leaves: list[Any], pointers: list[int]) -> bool:
        variant, loaded, packed, views, pointer_slots, _, scalars, written, torch_stream = replay
        if not variant.dependencies.hold():
            return False
        packed = packed.copy()
        for slot, array in pointer_slots:
            packed[slot] = pointers[array]  # CuPy passes an int as 64 bits
        if requirements := variant.requirements:
            views = views.copy()
        for leaf, place, scalar_slot, convert in scalars:
            scalar = convert(leaves[leaf])
            if scalar is None:
                return False
            if scalar_slot is not None:
                packed[scalar_slot] = scalar
            if requirements:
                views[place] = scalar
        if requirements:
            requirements(self._grid, views)
        for leaf in written:
            if leaves[leaf].requires_grad and tensors.autograd_records(leaves[leaf]):
                return False
        for leaf in written:
            self._mark_written(leaves[leaf])
        loaded(self._grid, packed, torch_stream(loaded.device) if torch_stream else self._stream)
        return True

    def remember(
        self,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        binding: Binding,
        variant: Variant,
        device: driver.Gpu,
    ) -> None:
        """Keep a launch that went well, if `_survey` sees its arrays and it waits for nothing."""
        if torch := sys.modules.get("torch"):
            self._tensor, self._mark_written = torch.Tensor, torch.autograd.graph.increment_version
        key: list[Any] = [*kwargs]
        leaves: list[Any] = []
        given = dict(zip(binding.structures, args, strict=False)) | kwargs
        names = [n for name, value in given.items() for n in leaf_names(flatten(value)[1], name)]
        places = [binding.places.get(name) for name in names]
        pointers: list[int] = []
        self._survey(list(given.values()), key, leaves, pointers)
        arrays = [
            (n, place)
            for n, place in enumerate(places)
            if place is not None and isinstance(binding.args[place], ArrayArg)
        ]
        on_torchs = self._stream is None and all_tensors(binding.arrays)
        if not (
            len(pointers) == len(arrays) == sum(len(array.given) for array in binding.arrays)
            and not any(array.unwritable for array in binding.arrays)
            and (
                on_torchs or self._stream is not None or not any(a.streams for a in binding.arrays)
            )
            and all(isinstance(leaves[n], (self._cupy_array, self._tensor)) for n, _ in arrays)
        ):
            return
        loaded = variant.executable.load(device, self._grid, binding.args)
        slots, views = loaded.source.slots, views_of(binding.args)
        slot_of = {s.param: n for n, s in enumerate(slots) if s.part in ("pointer", "value")}
        array_of = {place: n for n, (_, place) in enumerate(arrays)}
        written = variant.executable.written
        replay = _Replay(
            variant,
            loaded,
            loaded.pack(views),
            views,
            [(slot_of[place], n) for place, n in array_of.items() if place in slot_of],
            _pairs([place for _, place in arrays], views, written),
            [
                _Scalar(n, place, slot_of.get(place), _converter(leaves[n], views[place].dtype))
                for n, place in enumerate(places)
                if place is not None and place not in array_of
            ],
            [n for n, place in arrays if place in written and tensors.is_tensor(leaves[n])],
            tensors.stream_getter() if on_torchs else None,
        )
        constants = [n for n, place in enumerate(places) if place is None]
        kind = _kept(self._kinds, tuple(key), _Kind(constants, {}))
        replays: list[_Replay] = _kept(kind.replays, _constants(kind, leaves), [])
        replays[:] = replay, *replays[: _MAX_PLACEMENTS - 1]


def _kept(cache: dict[Hashable, Any], key: Hashable, default: Any) -> Any:
    if key not in cache and len(cache) >= _MAX_KEPT:
        cache.clear()
    return cache.setdefault(key, default)


def _constants(kind: _Kind, leaves: list[Any]) -> Hashable:
    return tuple([fingerprint(leaves[n]) for n in kind.constants])


def _pairs(places: list[int], views: list[Any], written: list[int]) -> list[_Pair]:
    """`places` has one entry for each array that was passed, even twice."""
    pairs = []
    for (first, p), (second, q) in combinations(enumerate(places), 2):
        a, b = views[p], views[q]
        distance = b.pointer - a.pointer
        if p == q:
            pairs.append(_Pair(first, second, distance, -np.inf, np.inf))
        elif (p in written or q in written) and 0 not in (*a.shape, *b.shape):
            (a_low, a_high), (b_low, b_high) = bounds(a), bounds(b)
            below, above = distance + a_low - b_high, distance + a_high - b_low
            pairs.append(_Pair(first, second, distance, below, above))
    return pairs


def _converter(example: Any, dtype: DType) -> Callable[[Any], np.generic | None]:
    """For arguments of the example's type. It gives None where the full checks must speak."""
    make = dtype.type
    if type(example) is int and is_integer(dtype):
        low, high = limits(dtype)
        return lambda value: make(value) if low <= value <= high else None
    if type(example) is float and dtype in (F32, F64):
        most = float(np.finfo(dtype).max)
        return lambda value: make(value) if -most <= value <= most else _convert(value, dtype)
    if type(example) is make:
        return lambda value: value
    return lambda value: _convert(value, dtype)


def _convert(value: Any, dtype: DType) -> np.generic | None:
    try:
        scalar = scalar_of(value, dtype, "")
    except LaunchError:
        return None
    return scalar if scalar.dtype == dtype else None
