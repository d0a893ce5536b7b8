"""Which stream a launch goes to, and how it is ordered against other libraries' streams."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from .._core.errors import LaunchError
from . import driver, tensors
from .arrays import ArrayArg
from .memory import COPY
from .streams import LEGACY_STREAM, ChosenStream


def all_tensors(arrays: Sequence[ArrayArg]) -> bool:
    return all(tensors.is_tensor(given) for array in arrays for given in array.given)


@contextmanager
def launch_stream(
    arrays: Sequence[ArrayArg], device: int, chosen: ChosenStream | None
) -> Iterator[int]:
    """Gives the handle of the stream for a launch on these arrays, with the device current."""
    if chosen is None:
        on_torchs = all_tensors(arrays) and arrays[0].streams
        stream = tensors.stream_getter()(device) if on_torchs else driver.current_stream(device)
    elif chosen.device in (None, device):
        stream = chosen.handle
    else:
        raise LaunchError(
            f"the stream is on GPU {chosen.device}, but the arrays are on GPU {device}",
            "make the stream while the arrays' device is current",
        )
    with ordered(arrays, device, stream, by_user=chosen is not None):
        yield stream


@contextmanager
def ordered(
    arrays: Sequence[ArrayArg], device: int, stream: int, by_user: bool = False
) -> Iterator[None]:
    """Work that is queued on `stream` inside comes after what the arrays' libraries have queued
    so far, and before what they queue next.

    `by_user`: as in CUDA, whoever names a stream orders it against the current ones. An array
    that names a stream of its own is still waited for.
    """
    theirs = {
        other
        for array in arrays
        if not (by_user and all_tensors([array]))
        for other in array.streams
    }
    known = [
        s for s in theirs if s is not None and (s or LEGACY_STREAM) != (stream or LEGACY_STREAM)
    ]
    # The host waits if a library does not name its stream, or if a copy is about to be freed.
    waits = (None in theirs and not by_user) or any(a.unwritable == COPY for a in arrays)
    with driver.on_device(device):
        for other in known:
            driver.wait_for(stream, other)
        try:
            yield
        finally:
            for other in known:
                driver.wait_for(other, stream)
            if waits and not driver.is_capturing(stream):
                driver.synchronize(stream)
