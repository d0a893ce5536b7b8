"""Hypothesis strategies for the sizes and the data that break kernels.

    @given(st.data(), sizes())
    def test_copy(data, n):
        x = data.draw(arrays(f32, shape=n))
        wt.check(copy.forall(n), x, wt.output(np.empty(n, f32)), expect=...)

It needs Hypothesis: `pip install hypothesis`.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument
from numpy.typing import NDArray

from ._core.scalars import ALL_NAMES, DType, canonical, float_info, is_float, limits

__all__ = ["arrays", "sizes"]

_Element = TypeVar("_Element", bound=np.generic)
_Extent: TypeAlias = "int | st.SearchStrategy[int]"
_Shape: TypeAlias = "_Extent | Sequence[_Extent] | st.SearchStrategy[tuple[int, ...]]"

_MAX_SIZE = 4100
_MOST_PLANTED = 4
_PATTERNS = ("equal", "ties", "small", "sorted", "masked", "wide", "special")


def sizes(min_size: int = 0, max_size: int = _MAX_SIZE) -> st.SearchStrategy[int]:
    """Lengths from `min_size` to `max_size`, most of them at or beside an edge.

    The edges are the ends of the range, and one, two and three times each power of two: whole
    vectors, warps, blocks and tiles.
    """
    if not 0 <= min_size <= max_size:
        raise InvalidArgument(f"there is no size from {min_size} to {max_size}")
    wholes = {times << power for power in range(max_size.bit_length()) for times in (1, 3)}
    near = {n + off for n in (min_size, max_size, *wholes) for off in (-1, 0, 1)}
    edges = sorted(n for n in near if min_size <= n <= max_size)
    anywhere = st.integers(min_size, max_size)
    return st.integers(0, 4).flatmap(lambda n: anywhere if n == 4 else st.sampled_from(edges))


def arrays(
    dtype: type[_Element] | np.dtype[_Element],
    shape: _Shape | None = None,
    *,
    min_value: float | None = None,
    max_value: float | None = None,
    allow_nan: bool | None = None,
    allow_infinity: bool | None = None,
    strided: bool = True,
) -> st.SearchStrategy[NDArray[_Element]]:
    """Writable arrays with ties, extremes, NaN, infinities and odd strides.

    `shape` is a length, a tuple of lengths, or a strategy for either; a length in a tuple may be a
    strategy too. By default it is `sizes()`. `min_value` and `max_value` are inclusive. NaN comes
    only if neither is given, and an infinity only on a side that has no bound, unless `allow_nan`
    or `allow_infinity` says otherwise. With `strided=False` every array is C-contiguous.
    """
    element = canonical(dtype)
    if element is None:
        raise InvalidArgument(f"{dtype!r} is not a dtype that kernels have: {ALL_NAMES}")
    low, high = _bounds(element, min_value, max_value)
    specials = _specials(element, low, high)
    if is_float(element):
        if allow_nan or (allow_nan is None and min_value is None and max_value is None):
            specials.append(math.nan)
        if allow_infinity is not False and np.isinf(element.type(math.inf)):
            sides = (math.inf, max_value), (-math.inf, min_value)
            specials += [side for side, bound in sides if allow_infinity or bound in (None, side)]
    chosen = sizes() if shape is None else shape
    return _arrays(element, chosen, low, high, np.array(specials, element), strided)


def _bounds(dtype: DType, least: float | None, greatest: float | None) -> tuple[Any, Any]:
    """The least and greatest finite value of the type that lie in the range."""
    top = float(float_info(dtype).max) if is_float(dtype) else limits(dtype)[1]
    bottom = -top if is_float(dtype) else limits(dtype)[0]
    low = bottom if least is None else max(least, bottom)
    high = top if greatest is None else min(greatest, top)
    if low <= high:
        low, high = _inward(dtype, low, top), _inward(dtype, high, bottom)
    if not low <= high:
        raise InvalidArgument(f"no {dtype} lies from {least} to {greatest}")
    return low, high


def _inward(dtype: DType, bound: float, end: float) -> float:
    """The type's nearest value at `bound`, or from there toward `end`."""
    if not is_float(dtype):
        return math.ceil(bound) if bound < end else math.floor(bound)
    nearest = dtype.type(bound)
    outside = float(nearest) < bound if bound < end else float(nearest) > bound
    return float(np.nextafter(nearest, dtype.type(end)) if outside else nearest)


def _specials(dtype: DType, low: Any, high: Any) -> list[Any]:
    values: list[Any] = [0, 1, -1, low, high]
    if is_float(dtype):
        info = float_info(dtype)
        values += [-0.0, float(info.smallest_subnormal), float(info.smallest_normal)]
    else:
        values += [low + 1, high - 1]
    return [value for value in values if low <= value <= high]


@st.composite
def _arrays(
    draw: st.DrawFn, dtype: DType, shape: Any, low: Any, high: Any, specials: Any, strided: bool
) -> Any:
    """Hypothesis makes a few choices and NumPy the elements, so large arrays cost no more."""

    def drawn(value: Any) -> Any:
        return draw(value) if isinstance(value, st.SearchStrategy) else value

    shape = drawn(shape)
    extents = tuple(operator.index(drawn(n)) for n in (shape if np.iterable(shape) else [shape]))
    size, random = math.prod(extents), np.random.default_rng(draw(st.integers(0, 2**16)))
    pattern = draw(st.sampled_from(_PATTERNS))
    values = _random(random, dtype, low, high, size, wide=pattern == "wide")
    if pattern in ("equal", "ties"):
        values = values[random.integers(0, min(size, 1 if pattern == "equal" else 3) or 1, size)]
    elif pattern == "sorted":
        values = values[np.argsort(values.astype(np.float64))][:: draw(st.sampled_from([1, -1]))]
    elif pattern == "masked":  # as a softmax's input is, often for whole warps and blocks
        lowest = specials[np.nanargmin(specials.astype(np.float64))]
        values[:: draw(st.sampled_from([1, -1]))][: random.integers(0, size + 1)] = lowest
    elif pattern == "special":
        values = random.choice(specials, size)
    for _ in range(draw(st.integers(0, _MOST_PLANTED)) if size else 0):
        values[draw(st.integers(0, size - 1))] = specials[draw(st.integers(0, len(specials) - 1))]
    array = _laid_out(draw, extents, dtype) if strided else np.empty(extents, dtype)
    array[...] = values.reshape(extents)
    return array


def _random(
    random: np.random.Generator, dtype: DType, low: Any, high: Any, size: int, wide: bool
) -> NDArray[Any]:
    """Over the whole range, or else as near to 0 as it allows."""
    if not wide and high - low > 256:
        low = max(low, min(-8, high - 16))
        high = min(high, low + 16)
    if not is_float(dtype):
        return random.integers(low, high, size, dtype, endpoint=True)
    share = random.random(size)
    with np.errstate(all="ignore"):
        values = low * (1 - share) + high * share
        if wide:  # half of them of any magnitude
            info = float_info(dtype)
            scaled = np.copysign(2.0 ** random.uniform(info.minexp, info.maxexp, size), values)
            keep = (random.random(size) < 0.5) & (low <= scaled) & (scaled <= high)
            values = np.where(keep, scaled, values)
    clipped: NDArray[Any] = np.clip(values, low, high).astype(dtype)
    return clipped


def _laid_out(draw: st.DrawFn, shape: tuple[int, ...], dtype: DType) -> NDArray[Any]:
    """A view whose axes may be swapped, stepped or reversed, and whose start may be unaligned."""
    if not shape or draw(st.integers(0, 2)) == 0:
        return np.empty(shape, dtype)
    order = draw(st.permutations(range(len(shape))))
    steps = [draw(st.sampled_from([1, 2, 3, -1])) for _ in shape]
    margin = draw(st.sampled_from([1, 0]))
    padded = [shape[axis] * abs(step) + margin for axis, step in zip(order, steps, strict=True)]
    inner = np.zeros(padded, dtype)[(slice(margin, None),) * len(shape)]
    strided = inner[tuple(slice(None, None, step) for step in steps)]
    return strided.transpose(np.argsort(order).tolist())
