"""Time `warptypes.wire` on 100 MB, against plain copies made in the same run."""

import platform
import statistics
import time
from collections.abc import Callable

import numpy as np

from warptypes import wire

SIZE = 100_000_000
ROUNDS = 15


def median_seconds(calls: dict[str, Callable[[], object]]) -> dict[str, float]:
    """The calls take turns, so that a busy moment slows them alike."""
    samples: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(ROUNDS):
        for name, call in calls.items():
            start = time.perf_counter()
            result = call()
            samples[name].append(time.perf_counter() - start)
            del result
    return {name: statistics.median(times) for name, times in samples.items()}


def main() -> None:
    words = np.random.default_rng(0).integers(0, 2**32, SIZE // 4, np.uint32)
    flags = words.view(np.uint8) > 127
    swapped, wide = words.astype(">u4"), words.astype(np.int64)
    strided = np.repeat(words, 2)[::2]
    form, flag_form, packed = wire.encode(words), wire.encode(flags), words.tobytes()
    out, target = bytearray(packed), words.copy()

    # Getting new pages costs more than filling them, and Python and NumPy get theirs
    # differently. So each call is grouped with the copy that has the same destination.
    groups: dict[str, dict[str, Callable[[], object]]] = {
        "array.tobytes()": {
            "encode": lambda: wire.encode(words),
            "encode, bools": lambda: wire.encode(flags),
            "encode, big-endian": lambda: wire.encode(swapped),
            "encode, strided": lambda: wire.encode(strided),
            "pack_u32": lambda: wire.pack_u32(words),
            "pack_u32, from i64": lambda: wire.pack_u32(wide),
            "pack_repeated_u32": lambda: wire.pack_repeated_u32(7, words.size),
        },
        "array.copy()": {
            "decode": lambda: wire.decode(form),
            "decode, bools": lambda: wire.decode(flag_form),
            "unpack_u32": lambda: wire.unpack_u32(packed, words.size),
        },
        "np.copyto()": {
            "pack_u32, reusing out": lambda: wire.pack_u32(words, out=out),
        },
    }
    copies: dict[str, Callable[[], object]] = {
        "array.tobytes()": words.tobytes,
        "array.copy()": words.copy,
        "np.copyto()": lambda: np.copyto(target, words),
    }
    seconds = median_seconds(copies | {k: v for calls in groups.values() for k, v in calls.items()})

    print(f"Python {platform.python_version()}, NumPy {np.__version__}, median of {ROUNDS}")
    print(f"{'':26}{'ms':>7}{'x its copy':>12}{'x array.copy()':>16}")
    for copy, calls in groups.items():
        for name in (copy, *calls):
            label = name if name == copy else f"  {name}"
            took = seconds[name]
            ratios = f"{took / seconds[copy]:12.2f}{took / seconds['array.copy()']:16.2f}"
            print(f"{label:26}{1000 * took:7.1f}{ratios}")


if __name__ == "__main__":
    main()
