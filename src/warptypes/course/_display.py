"""What the lessons show beside traces and reports: errors made on purpose, and images."""

from __future__ import annotations

import base64
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from html import escape

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core.errors import LaunchError, WarpError, user_facing

_SHOWN_PIXELS = 240  # along an image's longer side
_TEXT_SHADES = " .:-=+*#%@"
_TEXT_COLUMNS = 80


@contextmanager
def expect_error(code: str) -> Iterator[None]:
    """Print the error with this code rather than raise it, so that the notebook runs on."""
    try:
        yield
    except WarpError as error:
        if error.code != code:
            raise
        print(f"{type(error).__name__}: {error}")
    else:
        print(f"There was no `{code}` error this time.")


@dataclass(frozen=True, repr=False)
class Images:
    """What `course.images` gives. Print it, or let a notebook show it."""

    greys: dict[str, NDArray[np.uint8]]

    def __repr__(self) -> str:
        return "\n\n".join(f"{name}\n{_as_text(grey)}" for name, grey in self.greys.items())

    def _repr_html_(self) -> str:
        figures = []
        for name, grey in self.greys.items():
            height, width = (n * _SHOWN_PIXELS // max(grey.shape) or 1 for n in grey.shape)
            data, caption = base64.b64encode(_as_png(grey)).decode(), escape(name)
            figures.append(
                f'<div style="display:inline-block;margin:4px 12px 4px 0;text-align:center">'
                f'<img src="data:image/png;base64,{data}" alt="{caption}" width="{width}" '
                f'height="{height}" style="image-rendering:pixelated;border:1px solid gray">'
                f"<br>{caption}</div>"
            )
        return "".join(figures)


@user_facing
def images(**arrays: ArrayLike) -> Images:
    """Show 2-D arrays side by side. In each, the least value is black and the greatest is white."""
    greys = {}
    for name, given in arrays.items():
        array = np.asarray(given).astype(float)
        if array.ndim != 2 or not array.size:
            raise LaunchError(
                f"`{name}` has the shape {array.shape}, so it is no image",
                "pass an array with rows and columns",
            )
        array = np.where(np.isfinite(array), array, 0)
        greys[name] = np.rint((array - array.min()) * 255 / (np.ptp(array) or 1)).astype(np.uint8)
    return Images(greys)


def _as_text(grey: NDArray[np.uint8]) -> str:
    step = -(-grey.shape[1] // _TEXT_COLUMNS)
    # A character is about twice as high as it is wide.
    levels = grey[:: 2 * step, ::step].astype(int) * len(_TEXT_SHADES) // 256
    return "\n".join("".join(_TEXT_SHADES[n] for n in row) for row in levels)


def _as_png(grey: NDArray[np.uint8]) -> bytes:
    def chunk(data: bytes) -> bytes:
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    header = struct.pack(">IIBBBBB", *grey.shape[::-1], 8, 0, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in grey))
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, (b"IHDR" + header, b"IDAT" + rows, b"IEND")))
