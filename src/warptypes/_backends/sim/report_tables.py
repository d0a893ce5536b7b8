"""Tables and messages, as text and as HTML."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape
from typing import NamedTuple


class Table(NamedTuple):
    head: Sequence[str]
    alignments: str  # "<" or ">" for each column
    rows: Sequence[Sequence[str]]


def as_text(parts: Sequence[str | Table]) -> str:
    return "\n\n".join(part if isinstance(part, str) else _text_table(part) for part in parts)


def _text_table(table: Table) -> str:
    rows = [table.head, *table.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    formats = [f"{side}{width}" for side, width in zip(table.alignments, widths, strict=True)]
    return "\n".join("  ".join(map(format, row, formats)).rstrip() for row in rows)


def as_html(parts: Sequence[str | Table]) -> str:
    """It sets no colours, so it suits any theme. The classes keep MathJax out of users' source."""
    body = "".join(
        f'<pre style="white-space:pre-wrap">{escape(part)}</pre>'
        if isinstance(part, str)
        else _html_table(part)
        for part in parts
    )
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _html_table(table: Table) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        sides = ("left" if side == "<" else "right" for side in table.alignments)
        return "<tr>{}</tr>".format(
            "".join(
                f'<{tag} style="text-align:{side};padding:2px 8px">{escape(cell)}</{tag}>'
                for side, cell in zip(sides, cells, strict=True)
            )
        )

    style = "margin:8px 0;border-collapse:collapse;font-family:monospace"
    head, body = row("th", table.head), "".join(row("td", cells) for cells in table.rows)
    return f'<table style="{style}"><thead>{head}</thead><tbody>{body}</tbody></table>'
