"""Whether views share memory."""

from __future__ import annotations

from types import SimpleNamespace

import numpy as np

from .._backends.cuda.arguments import View

_MAX_WORK = 100_000  # deciding overlap is hard in general; past this, assume it


def bounds(view: View) -> tuple[int, int]:
    """The address of the first byte, and the one past the last."""
    reaches = [stride * (n - 1) for n, stride in zip(view.shape, view.strides, strict=True)]
    low = view.pointer + sum(reach for reach in reaches if reach < 0)
    return low, low + sum(map(abs, reaches)) + view.itemsize


def overlap(a: View, b: View) -> bool:
    (a_low, a_high), (b_low, b_high) = bounds(a), bounds(b)
    if 0 in a.shape or 0 in b.shape or a_high <= b_low or b_high <= a_low:
        return False
    try:
        return bool(np.shares_memory(_outline(a), _outline(b), max_work=_MAX_WORK))  # type: ignore[arg-type, unused-ignore]
    except np.exceptions.TooHardError:
        return True


def _outline(view: View) -> np.ndarray[tuple[int, ...], np.dtype[np.void]]:
    """A NumPy array at the same addresses, never to be read: they may be a GPU's."""
    interface = {
        "data": (view.pointer, True),
        "shape": view.shape,
        "strides": view.strides,
        "typestr": f"|V{view.itemsize}",
        "version": 3,
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))


def overlaps_itself(view: View) -> bool:
    if 0 in view.shape:
        return False
    axes = sorted((abs(s), n) for s, n in zip(view.strides, view.shape, strict=True) if n > 1)
    reach = view.itemsize
    for stride, n in axes:
        if stride < reach:
            break
        reach += stride * (n - 1)
    else:
        return False
    # Two elements that meet still do after both move to index 0 of the first axis they differ in.
    for axis, (n, stride) in enumerate(zip(view.shape, view.strides, strict=True)):
        first = view._replace(shape=view.shape[axis + 1 :], strides=view.strides[axis + 1 :])
        later = View(
            view.pointer + stride, (n - 1, *first.shape), view.strides[axis:], view.itemsize
        )
        if overlap(first, later):
            return True
    return False
