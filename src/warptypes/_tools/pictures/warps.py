"""The picture of a whole block: which lanes of each warp run each line, and the barriers."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass

import numpy as np

from ..._backends.sim.chunk import Values
from ..._core.errors import Span
from .figure import Figure
from .folding import MAX_UNFOLDED_ROWS, Fold, folded
from .sheet import CODE_CHARACTER, PAD, ROW, Sheet, highlighted
from .steps import line_of
from .wording import counted, lanes_in_words, printable, runs, shortened

_CODE = 48  # characters of a source line
_WARPS_WIDTH = 720  # pixels


@dataclass
class Visit:
    """One time that the block runs a line."""

    span: Span
    active: Values  # by warp and lane
    remark: str = ""
    barrier: bool = False


class BlockLog:
    def __init__(self, limit: int) -> None:
        self.visits: list[Visit] = []
        self.left_out, self._limit = 0, limit
        self._latest: Visit | None = None

    def add(self, visit: Visit) -> None:
        latest = self._latest
        if latest and line_of(latest.span) == line_of(visit.span) and not visit.remark:
            latest.active = latest.active | visit.active
            latest.barrier |= visit.barrier
            return
        self._latest = visit
        if len(self.visits) < self._limit:
            self.visits.append(visit)
        else:
            self.left_out += 1


class WarpsFigure(Figure):
    _caption = (
        "Each column is a warp, and time runs down. A bar shows the lanes that run the line. A "
        "double line is a barrier. Between two barriers, a GPU runs the warps in any order."
    )

    def __init__(self, kernel: str, block: int, log: BlockLog, folds: bool) -> None:
        self._kernel = kernel
        self._warps, self._width = log.visits[0].active.shape if log.visits else (0, 0)
        self._place = f"block {block}, {counted(self._warps, 'warp')} of {self._width} lanes"
        folds = folds and len(log.visits) > MAX_UNFOLDED_ROWS
        rows = folded(log.visits, lambda visit: line_of(visit.span)) if folds else [*log.visits]
        self._rows: list[Visit | Fold | str] = [*rows]
        if log.left_out:
            self._rows.append(f"{log.left_out:,} more lines; a larger `limit` shows them")
        texts = textwrap.dedent("\n".join(printable(v.span.text) for v in log.visits)).split("\n")
        self._code = {v.span: text for v, text in zip(log.visits, texts, strict=False)}

    @property
    def _title(self) -> str:
        return f"{self._kernel}: {self._place}"

    def _line(self, visit: Visit, most: int) -> str:
        remark = f"  # {visit.remark}" * bool(visit.remark)
        return shortened(self._code[visit.span], max(12, most - len(remark))) + remark

    def _text(self, columns: int) -> str:
        size = len(str(max(self._width, self._warps))) + 1
        most = max(20, columns - 8 - size * self._warps)
        ruler = "".join(f"{warp:>{size}}" for warp in range(self._warps))
        lines = [self._title, "each number counts a warp's active lanes", "", f"{ruler}  warp"]
        for row in self._rows:
            if not isinstance(row, Visit):
                lines.append(f"  ... {row}")
                continue
            cells = "".join(f"{count or '.':>{size}}" for count in row.active.sum(axis=1).tolist())
            cells = " " + "=" * (len(cells) - 1) if row.barrier else cells
            lines.append(f"{cells} {row.span.lineno:>4} | {self._line(row, most)}")
        return "\n".join(lines)

    def svg(self) -> str:
        """An SVG image, which follows the viewer's light or dark theme."""
        most = min(
            _CODE,
            max(
                map(len, (self._line(r, _CODE) for r in self._rows if isinstance(r, Visit))),
                default=0,
            ),
        )
        left = PAD + 46 + most * CODE_CHARACTER
        pitch = max(22, min(3 * self._width + 8, _WARPS_WIDTH // max(1, self._warps)))
        sheet = Sheet(self._kernel, self._place, left + pitch * self._warps)
        sheet.text(left - 6, sheet.y + 7, "warp", "end soft")
        for warp in range(self._warps):
            sheet.text(left + (warp + 0.5) * pitch, sheet.y + 7, str(warp), "mid lane")
        sheet.y += 16
        for row in self._rows:
            if not isinstance(row, Visit):
                sheet.omission(str(row))
                continue
            middle = sheet.y + ROW / 2
            sheet.text(PAD + 24, middle, str(row.span.lineno), "end soft")
            sheet.markup(PAD + 36, middle, highlighted(self._line(row, _CODE), 2 * _CODE), "code")
            if row.barrier:
                fence = [
                    f"M{left + 2:g} {middle + dy:g}h{pitch * self._warps - 4}" for dy in (-2, 2)
                ]
                sheet.path(fence, "fence")
            for warp, lanes in enumerate([] if row.barrier else row.active):
                _draw_warp(sheet, warp, lanes, left + warp * pitch + 2, pitch - 4)
            sheet.y += ROW
        return sheet.svg()


def _draw_warp(sheet: Sheet, warp: int, lanes: Values, x: float, room: float) -> None:
    sheet.open_tip(f"warp {warp}: {lanes_in_words(lanes) if np.any(lanes) else 'no lanes'}")
    sheet.rect(x, sheet.y + 3, room, ROW - 6, "band")
    for run in runs(lanes):
        start, length = (n * room / len(lanes) for n in (run[0], len(run)))
        sheet.rect(x + start, sheet.y + 3, length, ROW - 6, "hold", 0.7, corner=0)
    sheet.close_tip()
