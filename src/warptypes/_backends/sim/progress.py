"""A progress bar for long launches, on a terminal alone."""

from __future__ import annotations

import sys
import time

_QUIET_SECONDS = 2.0
_REDRAW_SECONDS = 0.2
_CELLS = 24


class Progress:
    def __init__(self, name: str, blocks: int) -> None:
        self._name, self._blocks = name, blocks
        self._start = time.monotonic()
        self._due = self._start + _QUIET_SECONDS
        self._drawn = 0

    def tick(self, blocks_done: int) -> None:
        now = time.monotonic()
        if now < self._due or not (sys.stderr and sys.stderr.isatty()):
            return
        self._due = now + _REDRAW_SECONDS
        bar = "#" * (_CELLS * blocks_done // self._blocks)
        counts = f"{blocks_done}/{self._blocks} blocks, {now - self._start:.0f} s"
        line = f"simulating {self._name} [{bar:.<{_CELLS}}] {counts}"
        self._drawn = len(line)
        print("\r" + line, end="", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._drawn:
            print(f"\r{'':{self._drawn}}\r", end="", file=sys.stderr, flush=True)
