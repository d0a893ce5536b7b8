"""CUDA streams, whichever library made them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NoReturn

from .._core.errors import LaunchError

LEGACY_STREAM = 1  # how the array protocols spell the default stream, whose handle is also 0


@dataclass(frozen=True)
class ChosenStream:
    """A stream that the user named. Holding its owner keeps the handle valid."""

    handle: int
    device: int | None  # None if its library does not say
    owner: Any = field(compare=False)

    def __reduce__(self) -> NoReturn:
        raise LaunchError(
            "a kernel with `stream=` cannot be pickled, as a stream belongs to one process",
            "send the kernel without it, and call `.using(stream=...)` where it runs",
        )


def chosen_stream(stream: Any, name: str) -> ChosenStream:
    if hasattr(stream, "cuda_stream"):  # torch
        return ChosenStream(stream.cuda_stream, stream.device.index, stream)
    protocol = getattr(stream, "__cuda_stream__", None)
    if protocol is None or isinstance(stream, type):
        raise LaunchError(
            f"{name}= takes a CUDA stream, but is given a {type(stream).__name__}",
            "pass a CuPy or torch stream, or an object with `__cuda_stream__`",
        )
    match protocol() if callable(protocol) else protocol:
        case (0, int(handle)):
            device = getattr(stream, "device_id", -1)  # CuPy's, where -1 stands for any
            return ChosenStream(
                handle, device if type(device) is int and device >= 0 else None, stream
            )
        case other:
            raise LaunchError(
                f"`__cuda_stream__` of the {type(stream).__name__} gives {other!r}",
                "make it give (0, handle)",
            )
