"""Eager values as text, and as a table in a notebook."""

from __future__ import annotations

from html import escape
from itertools import groupby
from typing import Any

import numpy as np

from .._core.formatting import show_number
from .._core.scalars import BOOL

_MOST_ROWS = 16
_CELL = "padding:2px 5px;text-align:right"
_SET = ";background:#4e79a7;color:#fff"


def lanes_of(mask: int) -> str:
    """The set bits, as in `{0-3, 8}`."""
    bits = [n for n in range(mask.bit_length()) if mask >> n & 1]
    runs = [[n for _, n in run] for _, run in groupby(enumerate(bits), lambda p: p[1] - p[0])]
    texts = (f"{run[0]}-{run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs)
    return "{" + ", ".join(texts) + "}"


def as_text(values: Any, is_mask: bool, spec: str = "") -> str:
    """`values` is a NumPy scalar, or an array that may be masked."""
    if not np.ndim(values):
        if spec:
            return format(values.item(), spec)
        return f"{values:#x}: lanes {lanes_of(int(values))}" if is_mask else show_number(values)
    if not spec and not is_mask:
        return str(values)
    cells = np.frompyfunc(lambda x: _cell(x, is_mask, spec), 1, 1)(
        np.array(values.tolist(), object)
    )
    return np.array2string(cells, formatter={"all": str})


def _cell(number: Any, is_mask: bool, spec: str = "") -> str:
    if number is None:
        return "--"
    return lanes_of(number) if is_mask and not spec else format(number, spec)


def as_table(title: str, values: Any, width: int, one: bool, is_mask: bool) -> str:
    """A column for each lane and a row for each warp. `one`: each warp has one value."""
    rows: Any = np.ma.asarray(values).reshape(-1, 1 if one else width)
    if one and is_mask:
        rows, is_mask = (rows >> np.arange(width, dtype=rows.dtype) & 1).astype(BOOL), False
    heads = "".join(f'<th style="{_CELL}">{lane}</th>' for lane in range(width))
    lines = [f'<tr><th style="{_CELL}">lane</th>{heads}</tr>'] if rows.shape[1] > 1 else []
    for n, row in enumerate(rows[:_MOST_ROWS]):
        label = f"warp {n}" if len(rows) > 1 else ""
        cells = "".join(_html_cell(x, is_mask) for x in row)
        lines.append(f'<tr><th style="{_CELL}">{label}</th>{cells}</tr>')
    more = f"<p>and {len(rows) - _MOST_ROWS:,} more warps</p>" if len(rows) > _MOST_ROWS else ""
    return (
        f'<div style="overflow-x:auto"><code>{escape(title)}</code>'
        f'<table style="font-family:monospace;white-space:nowrap">{"".join(lines)}</table>'
        f"{more}</div>"
    )


def _html_cell(x: Any, is_mask: bool) -> str:
    if x is np.ma.masked:
        return f'<td style="{_CELL}">--</td>'
    if x.dtype == BOOL:
        return f'<td style="{_CELL}{_SET if x else ""}">{int(x)}</td>'
    return f'<td style="{_CELL}">{lanes_of(int(x)) if is_mask else show_number(x)}</td>'
