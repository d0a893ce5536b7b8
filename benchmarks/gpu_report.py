"""A job of benchmarks/gpu.py, and the table of verdicts that it prints."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

OURS = "warptypes"
COLUMNS = (OURS, "CUB", "CuPy", "torch", "copy")


class Target(NamedTuple):
    """We should have at least this share of a peer's speed."""

    peer: str
    share: float = 1.0


class Job(NamedTuple):
    name: str
    targets: tuple[Target, ...]
    answer: np.ndarray
    moved: int  # bytes that must be read or written
    calls: dict[str, Callable[[], object] | None]
    tolerance: float = 0  # relative
    floor: float = 0  # the absolute tolerance


@dataclass
class Row:
    job: str
    targets: tuple[Target, ...]
    seconds: dict[str, float] = field(default_factory=dict)
    wrong: list[str] = field(default_factory=list)  # these were not timed

    def cell(self, column: str) -> str:
        if column in self.wrong:
            return "WRONG"
        return f"{self.seconds[column] * 1e6:.1f}" if column in self.seconds else "-"

    def speed(self, target: Target) -> float | None:
        if OURS not in self.seconds or target.peer not in self.seconds:
            return None
        return self.seconds[target.peer] / self.seconds[OURS]

    def verdict(self, target: Target) -> str:
        speed = self.speed(target)
        if speed is None:
            return f"against {target.peer}: not measured"
        outcome = "met" if speed >= target.share else "MISSED"
        return f"{speed:.3f} of {target.peer}'s speed, target {target.share:g}: {outcome}"


def table(rows: list[Row]) -> str:
    """In Markdown, to be pasted into the docs."""
    cells = [["Job", *(f"{column} (us)" for column in COLUMNS), "Verdict"]]
    cells += [
        [row.job, *map(row.cell, COLUMNS), "; ".join(map(row.verdict, row.targets))] for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in cells)
