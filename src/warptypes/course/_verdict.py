"""What `course.check` gives back."""

from __future__ import annotations

from dataclasses import dataclass
from html import escape
from typing import Literal, TypeAlias

import warptypes as wt

Status: TypeAlias = Literal[
    "passed", "to do", "error", "fault", "wrong", "not as asked", "not proved", "too costly"
]

_COLOURS = {"passed": "#2da44e", "to do": "#8c959f", "too costly": "#bf8700"}
_OTHERWISE = "#cf222e"


@dataclass(frozen=True, repr=False)
class Verdict:
    """How an answer did. It is true only if it passed. Print it, or let a notebook show it."""

    exercise: str
    status: Status
    summary: str
    details: str = ""
    picture: wt.Trace | None = None

    def __bool__(self) -> bool:
        return self.status == "passed"

    def __repr__(self) -> str:
        parts = f"{self.exercise}: {self.status}. {self.summary}", self.details, self.picture
        return "\n\n".join(str(part) for part in parts if part)

    def _repr_html_(self) -> str:
        colour = _COLOURS.get(self.status, _OTHERWISE)
        body = f'<strong style="color:{colour}">{escape(self.exercise)}: {self.status}.</strong> '
        pieces = escape(self.summary).split("`")
        body += "".join(f"<code>{p}</code>" if n % 2 else p for n, p in enumerate(pieces))
        if self.details:
            body += f'<pre style="margin:0.6em 0;white-space:pre-wrap">{escape(self.details)}</pre>'
        if self.picture:
            body += "<details><summary>Show what the lanes did</summary>"
            body += f"{self.picture._repr_html_()}</details>"
        style = f"border-left:4px solid {colour};padding:0.2em 0.8em;text-align:left"
        return f'<div class="tex2jax_ignore mathjax_ignore" style="{style}">{body}</div>'
