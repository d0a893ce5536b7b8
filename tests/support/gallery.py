"""The gallery of bugs, as its README lists them."""

import re
from pathlib import Path
from typing import NamedTuple

GALLERY = Path(__file__).parents[2] / "examples" / "bugs"

ROW = r"^\| \[(\w+\.py)\]\(\1\) \| \[.+\]\((.+)\) \| ([\w.]+)(, at 64 lanes)? \| `(.+)` \|$"


class Bug(NamedTuple):
    path: Path
    report: str
    layer: str
    needs_64_lanes: bool
    code: str

    @property
    def lineno(self):
        lines = self.path.read_text().splitlines()
        (marked,) = (n for n, line in enumerate(lines, 1) if line.endswith("# the bug"))
        return marked


BUGS = [
    Bug(GALLERY / name, report, layer, bool(wide), code)
    for name, report, layer, wide, code in re.findall(
        ROW, (GALLERY / "README.md").read_text(), re.MULTILINE
    )
]
