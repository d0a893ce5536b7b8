"""SVG elements, added from top to bottom. All text is escaped here."""

from __future__ import annotations

from html import escape

from .wording import printable

CHARACTER = 6.62  # pixels, in the cells' monospaced font


def safe(text: str) -> str:
    return escape(printable(text), quote=False)


class Canvas:
    def __init__(self) -> None:
        self.parts: list[str] = []
        self.y = 0.0

    def rect(
        self, x: float, y: float, w: float, h: float, style: str, shade: float = 0, corner: int = 3
    ) -> None:
        opacity = f' fill-opacity="{shade:.2f}"' if shade else ""
        place = f'x="{x:g}" y="{y:g}" width="{w:g}" height="{h:g}"'
        self.parts.append(f'<rect class="{style}" {place} rx="{corner}"{opacity}/>')

    def text(self, x: float, y: float, text: str, style: str = "", upright: bool = False) -> None:
        """`y` is the middle of the letters. Upright text reads from the bottom."""
        self.markup(x, y, safe(text), style, upright)

    def markup(self, x: float, y: float, inner: str, style: str, upright: bool = False) -> None:
        turn = f' transform="rotate(-90 {x:g} {y:g})"' if upright else ""
        self.parts.append(f'<text class="{style}" x="{x:g}" y="{y + 4:g}"{turn}>{inner}</text>')

    def path(self, pieces: list[str], style: str) -> None:
        if pieces:
            self.parts.append(f'<path class="{style}" d="{"".join(pieces)}"/>')

    def open_tip(self, tip: str) -> None:
        self.parts.append(f"<g><title>{safe(tip)}</title>")

    def close_tip(self) -> None:
        self.parts.append("</g>")
