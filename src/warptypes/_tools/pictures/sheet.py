"""What every image has: a title, source lines, notices, and the paper around them."""

from __future__ import annotations

import math
import re
import textwrap

from . import wording
from .canvas import CHARACTER, Canvas, safe
from .lines import Heading
from .style import STYLE

PAD, ROW, GAP = 14, 20, 3
CODE_CHARACTER = 7.85  # pixels
_KEYWORDS = re.compile(
    r"\b(and|as|assert|break|continue|def|elif|else|for|if|in|not|or|return|while|with)\b"
)


def highlighted(code: str, most: int) -> str:
    return _KEYWORDS.sub(r'<tspan class="word">\1</tspan>', safe(wording.shortened(code, most)))


class Sheet(Canvas):
    """`right` is where the drawing ends."""

    def __init__(self, title: str, subtitle: str, right: float) -> None:
        super().__init__()
        self._description = f"{safe(title)}: {safe(subtitle)}"
        self.right = max(right, PAD + 9.1 * len(title) + 7.3 * (len(subtitle) + 2))
        soft = f'<tspan class="soft" font-size="12" font-weight="400">  {safe(subtitle)}</tspan>'
        self.markup(PAD, 22, safe(title) + soft, "title")
        self.y = 40

    def heading(self, heading: Heading, joined: bool = False) -> None:
        """A source line. If `joined`, it goes on from the one above."""
        self.y += -9 if joined else 5
        self.rect(PAD - 6, self.y, self.right - PAD + 11, 22, "band")
        self.text(PAD + 24, self.y + 11, str(heading.lineno), "end soft")
        room = self.right - PAD - 50 - CHARACTER * len(heading.remark)
        code = highlighted(heading.code, max(20, int(room / CODE_CHARACTER)))
        self.markup(PAD + 36, self.y + 11, code, "code")
        if heading.remark:
            self.text(self.right - 2, self.y + 11, heading.remark, "end soft")
        self.y += 27

    def omission(self, words: str) -> None:
        self.text((PAD + self.right) / 2, self.y + 20, f"... {words} ...", "mid soft")
        self.y += 36

    def paragraph(self, words: str, style: str = "soft") -> None:
        for line in textwrap.wrap(words, int((self.right - PAD) / CHARACTER)):
            self.text(PAD, self.y + 9, line, style)
            self.y += 16

    def notice(self, message: str) -> None:
        """The first line is the headline."""
        columns = int((self.right - PAD - 20) / CHARACTER)
        lines = [
            (part, "bad" if n == 0 else "")
            for n, line in enumerate(message.split("\n"))
            for part in textwrap.wrap(line, columns, subsequent_indent="    ")
        ]
        self.y += 6
        self.rect(PAD - 6, self.y, self.right - PAD + 11, 16 * len(lines) + 14, "notice")
        for n, (line, style) in enumerate(lines):
            self.text(PAD + 4, self.y + 15 + 16 * n, line, style)
        self.y += 16 * len(lines) + 14 + GAP

    def svg(self) -> str:
        width, height = math.ceil(self.right + PAD), math.ceil(self.y + PAD - GAP)
        return "\n".join(
            [
                f'<svg xmlns="http://www.w3.org/2000/svg" class="wt" role="img" width="{width}" '
                f'height="{height}" viewBox="0 0 {width} {height}" xml:space="preserve" '
                'font-family="monospace" font-size="11">',
                f"<desc>{self._description}</desc>",
                f"<style>{STYLE}</style>",
                f'<rect class="paper" x=".5" y=".5" width="{width - 1}" height="{height - 1}"'
                ' rx="8"/>',
                *self.parts,
                "</svg>\n",
            ]
        )
