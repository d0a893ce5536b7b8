"""The picture of one array's accesses: lanes to banks, or lanes to sectors."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._backends.sim import cost_rules
from ..._backends.sim.chunk import Values
from ..._backends.sim.cost_rules import BANK_BYTES, BANKS, SECTOR_BYTES, Requests
from ..._ir.nodes import Op, Space
from ..._ir.operations import OPS
from .figure import Figure
from .lines import Heading, origin
from .sheet import PAD, ROW, Sheet
from .steps import Step
from .text import Table, source_line
from .wording import counted, lanes_in_words, printable

_LEFT = PAD + 52
_WIRES = 46  # pixels between the lanes and the memory
_PASS = 15  # the height of a pass


class Request(NamedTuple):
    """One instruction of one warp. Each array has one element a lane."""

    op: Op
    addresses: Values
    active: Values
    size: int  # the bytes that a lane moves
    passes: Values  # for shared memory: the pass that serves each lane, from 0
    cost: int  # the most passes that lanes served together need, or the sectors

    @property
    def is_shared(self) -> bool:
        return self.op.array.space is Space.SHARED

    @property
    def banks(self) -> Values:
        banks: Values = self.addresses // BANK_BYTES % BANKS
        return banks

    @property
    def sectors(self) -> Values:
        return self.addresses // SECTOR_BYTES

    def verdict(self) -> str:
        if self.is_shared:
            passes = counted(int(self.passes[self.active].max()) + 1, "pass")
            if self.cost > 1:
                return f"{passes}: a {self.cost}-way bank conflict"
            reason = f", but a pass moves only {BANKS * BANK_BYTES} bytes" * bool(self.passes.any())
            return f"{passes}: no bank conflict{reason}"
        moved, wanted = self.cost * SECTOR_BYTES, len(set(self.addresses[self.active])) * self.size
        return f"{counted(self.cost, 'sector')}: {moved:,} bytes move, and {wanted:,} are wanted"


def _request(op: Op, requests: Requests) -> Request:
    (addresses,), (active,), size = requests
    passes = np.zeros(len(active), int)
    if op.array.space is not Space.SHARED:
        return Request(op, addresses, active, size, passes, cost_rules.traffic_of(requests).sectors)
    updates = OPS[op.name].reads and OPS[op.name].writes
    (needed,) = cost_rules.bank_passes(requests, updates)
    together, queues = cost_rules.lanes_served_together(size), dict[object, list[object]]()
    for lane in np.flatnonzero(active):
        word, run = addresses[lane] // BANK_BYTES, lane // together
        queue, wanted = queues.setdefault((run, word % BANKS), []), lane if updates else word
        queue += [wanted] * (wanted not in queue)
        passes[lane] = needed[:run].sum() + queue.index(wanted)
    return Request(op, addresses, active, size, passes, int(needed.max()))


@dataclass
class AccessHistory:
    """The requests of one access in the kernel's text."""

    first: Request
    worst: Request
    count: int = 0


class MemoryLog:
    """One warp's requests, by array and by place in the text."""

    def __init__(self) -> None:
        self.arrays: dict[str, dict[object, AccessHistory]] = {}

    def add(self, op: Op, data: Values, elements: Values, active: Values, run: int) -> None:
        histories = self.arrays.setdefault(op.array.name, {})
        for requests in cost_rules.requests_of(data, elements[None], active[None], run):
            request = _request(op, requests)
            history = histories.setdefault((op.span, op.name), AccessHistory(request, request))
            history.count += 1
            if request.cost > history.worst.cost:
                history.worst = request


class MemoryFigure(Figure):
    _caption = (
        "Shared memory has 32 banks, and each serves one 4-byte word in a pass. Lanes that want "
        "different words of one bank take turns. Global memory moves whole sectors of 32 bytes, "
        "of which the shaded parts are wanted. The array is taken to start at address 0."
    )

    def __init__(self, kernel: str, place: str, histories: list[AccessHistory]) -> None:
        self._kernel, self._shown = kernel, list[tuple[Heading, Request]]()
        array = histories[0].first.op.array
        self._place = f"{array.name} in {array.space.value} memory; {place}"
        for history in histories:
            op, row = history.first.op, OPS[history.first.op.name]
            kind = "atomic" if row.atomic else "store" if row.writes else "load"
            chosen = [("first", history.first), ("worst", history.worst)]
            for word, request in chosen[: 1 + (history.worst is not history.first)]:
                which = f", {word} of {history.count:,} requests" * (history.count > 1)
                remark = "; ".join(filter(None, (kind + which, origin(op.span))))
                heading = Heading(op.span.lineno, printable(op.span.text.strip()), remark)
                self._shown.append((heading, request))

    @property
    def _title(self) -> str:
        return f"{self._kernel}: {self._place}"

    def _text(self, columns: int) -> str:
        lines = [printable(self._title)]
        for heading, request in self._shown:
            rows = {"address": request.addresses, "sector": request.sectors}
            if request.is_shared:
                rows = {
                    "address": request.addresses,
                    "bank": request.banks,
                    "pass": request.passes + 1,
                }
            steps = [Step(request.op.span, *row, request.active) for row in rows.items()]
            table = Table(steps, len(request.active), columns)
            lines += ["", source_line(heading), *(line for s in steps for line in table.step(s))]
            lines.append(f"  {request.verdict()}")
        return "\n".join(lines)

    def svg(self) -> str:
        """An SVG image, which follows the viewer's light or dark theme."""
        width = len(self._shown[0][1].active)
        sheet = Sheet(self._kernel, self._place, _LEFT + max(BANKS * 26, width * 18))
        for heading, request in self._shown:
            sheet.heading(heading)
            (_draw_banks if request.is_shared else _draw_sectors)(sheet, request)
            sheet.y += 6
            sheet.text(_LEFT, sheet.y + 8, request.verdict(), "name")
            sheet.y += 22
        return sheet.svg()


def _draw_lanes(sheet: Sheet, request: Request, target: Callable[[int], float]) -> None:
    """The lanes, each with a line down to `target(lane)`."""
    pitch, top, wires = (sheet.right - _LEFT) / len(request.active), sheet.y + ROW, []
    sheet.text(_LEFT - 8, sheet.y + ROW / 2, "lane", "end soft")
    for lane, active in enumerate(request.active):
        x = _LEFT + (lane + 0.5) * pitch
        sheet.open_tip(f"lane {lane}: " + (f"byte {request.addresses[lane]}" if active else "idle"))
        sheet.rect(x - pitch / 2 + 1, sheet.y, pitch - 2, ROW, "shared" if active else "no")
        sheet.text(x, sheet.y + ROW / 2, str(lane), "mid" if active else "mid soft")
        sheet.close_tip()
        if active:
            end, bend = target(lane), top + _WIRES / 2
            wires.append(f"M{x:g} {top:g}C{x:g} {bend:g} {end:g} {bend:g} {end:g} {top + _WIRES:g}")
    sheet.path(wires, "wire down")
    sheet.y = top + _WIRES


def _draw_banks(sheet: Sheet, request: Request) -> None:
    pitch, span = (sheet.right - _LEFT) / BANKS, max(1, request.size // BANK_BYTES)
    banks, passes, active = request.banks, request.passes, request.active
    _draw_lanes(sheet, request, lambda lane: _LEFT + (banks[lane] + span / 2) * pitch)
    sheet.text(_LEFT - 8, sheet.y + 8, "bank", "end soft")
    for bank in range(BANKS):
        sheet.text(_LEFT + (bank + 0.5) * pitch, sheet.y + 8, str(bank), "mid lane")
    sheet.y += 16
    for number in range(passes[active].max() + 1):
        sheet.text(_LEFT - 8, sheet.y + _PASS / 2 - 1, f"pass {number + 1}", "end lane")
        sheet.rect(_LEFT, sheet.y, BANKS * pitch, _PASS - 2, "band")
        served = active & (passes == number)
        for bank in np.unique(banks[served]):
            lanes, x = served & (banks == bank), _LEFT + bank * pitch
            sheet.open_tip(f"bank {bank}, pass {number + 1}: {lanes_in_words(lanes)}")
            sheet.rect(x + 1, sheet.y, span * pitch - 2, _PASS - 2, "shared")
            label = f"{lanes.argmax()}{'+' * int(lanes.sum() > 1)}"
            sheet.text(x + span * pitch / 2, sheet.y + _PASS / 2 - 1.5, label, "mid lane strong")
            sheet.close_tip()
        sheet.y += _PASS


def _draw_sectors(sheet: Sheet, request: Request) -> None:
    """The sectors stand side by side, with a gap wherever some are skipped."""
    sectors = np.unique(request.sectors[request.active])
    gaps = np.cumsum(np.diff(sectors, prepend=sectors[0]) > 1)
    room = sheet.right - _LEFT
    gap = min(14, room / len(sectors) / 4)
    size = min(room / 4, (room - gap * gaps[-1]) / len(sectors))
    starts = _LEFT + np.arange(len(sectors)) * size + gaps * gap
    left = dict(zip(sectors.tolist(), starts.tolist(), strict=True))

    def x_of(address: int, past: float = 0) -> float:
        return float(
            left[address // SECTOR_BYTES] + (address % SECTOR_BYTES + past) / SECTOR_BYTES * size
        )

    addresses = request.addresses.tolist()
    _draw_lanes(sheet, request, lambda lane: x_of(addresses[lane], request.size / 2))
    sheet.text(_LEFT - 8, sheet.y + ROW / 2, "sector", "end soft")
    for address in np.unique(request.addresses[request.active]).tolist():
        sheet.rect(
            x_of(address), sheet.y, size * request.size / SECTOR_BYTES, ROW, "hold", 0.55, corner=0
        )
    upright = len(str(sectors[-1])) * 5.8 > size
    height = len(str(sectors[-1])) * 5.8 + 6 if upright else 14
    for sector, x in left.items():
        sheet.rect(x, sheet.y, size, ROW, "outline", corner=0)
        sheet.text(x + size / 2, sheet.y + ROW + height / 2 + 1, str(sector), "mid lane", upright)
    sheet.y += ROW + height
