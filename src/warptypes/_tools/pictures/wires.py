"""The arrows between a collective's operand and its result."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from ..._backends.sim.chunk import Values
from .canvas import Canvas
from .steps import Step

_HEAD = 5  # pixels, as are the heights below


class Wires:
    """`x` gives the middle of a lane's column. Colour only repeats an arrow's direction."""

    def __init__(self, step: Step, x: Callable[[float], float], top: float) -> None:
        self._x, self._top, self.bottom = x, top, top + 16
        self._paths: dict[str, list[str]] = defaultdict(list)
        lanes = np.flatnonzero(step.active)
        if step.sources is not None:
            self._moves(step.sources[lanes], lanes)
        elif step.teams is not None:
            teams = [np.flatnonzero(step.teams == n) for n in np.unique(step.teams[lanes])]
            if step.owner is not None:
                self._bus(teams[0], lanes, top + 10, top + 26)
            elif all(np.ptp(team) < len(team) for team in teams):
                self._funnels(teams)
            else:
                self._buses(teams)
        else:
            for lane in lanes.tolist():
                self._arrow(lane, top, lane, "same")

    def draw(self, canvas: Canvas) -> None:
        for style, pieces in self._paths.items():
            canvas.path(pieces, style)

    def _curve(self, start: float, y0: float, end: float, y1: float, way: str) -> None:
        """It leaves and arrives vertically."""
        x0, x1, pull = self._x(start), self._x(end), (y1 - y0) * 0.4
        self._paths[f"wire {way}"].append(
            f"M{x0:g} {y0:g}C{x0:g} {y0 + pull:g} {x1:g} {y1 - pull:g} {x1:g} {y1:g}"
        )

    def _arrow(self, start: float, y: float, end: float, way: str) -> None:
        self._curve(start, y, end, self.bottom - _HEAD, way)
        self._paths[f"head {way}"].append(f"M{self._x(end):g} {self.bottom:g}l-3-{_HEAD}h6z")

    def _moves(self, sources: Values, lanes: Values) -> None:
        if len(set(sources)) == 1:
            return self._bus(sources[:1], lanes, self._top + 10, self._top + 26)
        self.bottom = self._top + round(20 + 9 * math.sqrt(np.abs(sources - lanes).max()))
        for source, lane in zip(sources, lanes, strict=True):
            way = "same" if source == lane else "up" if source < lane else "down"
            self._arrow(source, self._top, lane, way)

    def _funnels(self, teams: list[Values]) -> None:
        self.bottom = self._top + 42
        for team in teams:
            for lane in team:
                self._curve(lane, self._top, team.mean(), self.bottom - 10, "down")
            self._arrow(team.mean(), self.bottom - 10, team.mean(), "down")

    def _buses(self, teams: list[Values]) -> None:
        """Teams whose lanes are mixed get a level each."""
        for level, team in enumerate(teams, 1):
            self._bus(team, team, self._top + 7 * level, self._top + 7 * len(teams) + 14)

    def _bus(self, givers: Values, takers: Values, y: float, bottom: float) -> None:
        self.bottom, ends = bottom, [self._x(lane) for lane in (*givers, *takers)]
        self._paths["wire down"].append(f"M{min(ends):g} {y:g}H{max(ends):g}")
        for lane in givers:
            self._curve(lane, self._top, lane, y, "down")
            self._paths["joint down"].append(f"M{self._x(lane):g} {y:g}h.01")
        for lane in takers:
            self._arrow(lane, y, lane, "down")
