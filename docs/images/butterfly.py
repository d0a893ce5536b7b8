"""Draws butterfly.svg, the picture in the README. Run it after changing how pictures look."""

from pathlib import Path

import numpy as np

import warptypes as wt
from warptypes import Buffer, Warp, i32


@wt.kernel
def butterfly(warp: Warp, x: Buffer[i32]) -> None:
    v = x[warp.lane]
    for d in (16, 8, 4, 2, 1):
        v += warp.shuffle_xor(v, d)
    x[warp.lane] = v


def picture() -> wt.Trace:
    digits = np.array(list("31415926535897932384626433832795"), dtype=i32)
    return wt.trace(butterfly[1, 32], digits)


if __name__ == "__main__":
    print(picture().save(Path(__file__).with_suffix(".svg")))
