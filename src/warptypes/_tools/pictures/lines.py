"""The source lines that stand between a picture's steps."""

from __future__ import annotations

import linecache
import os
import re
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from ..._core.errors import Span
from .folding import MAX_UNFOLDED_ROWS, Fold, folded
from .steps import Picture, Step, line_of
from .wording import printable

_OPENS_BLOCK = re.compile(r"\s*(for|while|if|elif|else|with)\b")
_ENDS_SEARCH = re.compile(r"\s*(def\b|\).*:)")


class Heading(NamedTuple):
    lineno: int
    code: str
    remark: str = ""


def sequence(picture: Picture) -> list[Heading | Step | str]:
    """All of a picture from top to bottom. A str tells of steps left out."""
    items = list(_items(picture))
    margin = min((_indent(item.code) for item in items if isinstance(item, Heading)), default=0)
    return [
        item._replace(code=printable(item.code[margin:])) if isinstance(item, Heading) else item
        for item in items
    ]


def _rows(picture: Picture) -> list[Step | Fold | str]:
    rows: list[Step | str] = [*picture.steps]
    total = picture.left_out + len(picture.steps)
    if picture.left_out:
        cut = f"{picture.left_out:,} steps left out; `limit={total}` shows them all"
        rows.insert(picture.cut_at, cut)

    if not picture.folds or len(rows) <= MAX_UNFOLDED_ROWS:
        return [*rows]
    # Loops are matched by their lines, as a line's rows can depend on its values.
    visits: list[list[Step | str]] = []
    for row in rows:
        if visits and _line(visits[-1][0]) == _line(row) and not getattr(row, "iterations", ()):
            visits[-1].append(row)
        else:
            visits.append([row])
    shown: list[Step | Fold | str] = []
    for visit in folded(visits, lambda visit: _line(visit[0])):
        shown += [visit] if isinstance(visit, Fold) else folded(visit, _access)
    return shown


def _line(row: Step | str) -> Hashable:
    """A row that tells of a fault is like no other, so it is never folded away."""
    if isinstance(row, str) or row.faulty is not None or row.rival is not None:
        return id(row)
    return line_of(row.span)


def _access(row: Step | str) -> Hashable:
    return row if isinstance(row, str) else (row.span, row.label)


def _items(picture: Picture) -> Iterator[Heading | Step | str]:
    line = None
    reached: dict[Span | None, int] = {}  # the last line shown of each inlined call
    for step in _rows(picture):
        if not isinstance(step, Step):
            line = None
            yield str(step)
            continue
        for span, counters in (*step.iterations, (step.span, "")):
            if counters or line != line_of(span):
                yield from _openers(span, reached.get(span.caller, 0))
                remark = "; ".join(filter(None, (counters, origin(span))))
                yield Heading(span.lineno, span.text, remark)
                line, reached[span.caller] = line_of(span), span.lineno
        yield step


def _indent(text: str) -> int:
    return len(text) - len(text.lstrip())


def _openers(span: Span, after: int) -> list[Heading]:
    """An `else`, or a compile-time test, has no step, but explains those under it."""
    lines = [line.rstrip() for line in linecache.getlines(span.filename)[: span.lineno]]
    if lines[span.lineno - 1 :] != [span.text] or _ENDS_SEARCH.match(span.text):
        return []  # the file has changed since, or this is its `def`
    found, indent = [], _indent(span.text)
    for lineno in range(span.lineno - 1, after, -1):
        text = lines[lineno - 1]
        if _indent(text) < indent and _ENDS_SEARCH.match(text):
            break
        if _indent(text) < indent and _OPENS_BLOCK.match(text):
            found.append(Heading(lineno, text))
            indent = _indent(text)
    return found[::-1]


def origin(span: Span) -> str:
    if span.caller is None:
        return ""
    if span.filename == span.caller.filename:
        return f"called from line {span.caller.lineno}"
    return printable(f"in {os.path.basename(span.filename)}, called from line {span.caller.lineno}")
