"""`wt.compare`: reports side by side."""

from __future__ import annotations

from dataclasses import dataclass

from ..._core.errors import LaunchError, user_facing
from .report import Report, counts_of, ratios_of
from .report_tables import Table, as_html, as_text


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `wt.compare` gives. Print it, or let a notebook show it."""

    reports: dict[str, Report]

    def _table(self) -> Table:
        reports = self.reports.values()
        counts = [counts_of(report.totals) for report in reports]
        ratios = [ratios_of(report.totals) for report in reports]
        rows = []
        if any(report.faults for report in reports):  # a wrong kernel's cost means little
            codes = (dict.fromkeys(fault.code for fault in report.faults) for report in reports)
            rows.append(_row("faults", [(", ".join(found) or "none", "") for found in codes]))
        for name, first in counts[0].items():
            rows.append(_row(name, [(f"{c[name]:,}", _change(c[name], first)) for c in counts]))
        rows += [_row(name, [(r[name], "") for r in ratios]) for name in ratios[0]]
        head = _row("", [(name, "") for name in self.reports])
        return Table(head, "<>" + "><" * (len(reports) - 1), rows)

    def __repr__(self) -> str:
        return as_text([self._table()])

    def html(self) -> str:
        """The table as a fragment of HTML, which is how a notebook shows it."""
        return as_html([self._table()])

    _repr_html_ = html


def _row(name: str, cells: list[tuple[str, str]]) -> list[str]:
    """Each report but the first has a second column, for how it differs from the first."""
    return [name, cells[0][0], *(text for cell in cells[1:] for text in cell)]


def _change(count: int, first: int) -> str:
    if count == first or not count or not first:
        return ""
    factor, word = (count / first, "more") if count > first else (first / count, "fewer")
    return f"({factor:,.{1 if factor >= 1.1 else 2}f}x {word})" if factor >= 1.005 else ""


@user_facing
def compare(*unnamed: Report, **reports: Report) -> Comparison:
    """Set reports' totals side by side, as in `wt.compare(naive=first, tiled=second)`.

    The keywords head the columns, and reports without one are numbered. Each later column says how
    it differs from the first.
    """
    fix = "name the reports of `wt.simulate` or `wt.check`: `wt.compare(before=r1, after=r2)`"
    reports = {f"report {n}": report for n, report in enumerate(unnamed, 1)} | reports
    if not reports:
        raise LaunchError("wt.compare is given no reports", fix)
    for name, report in reports.items():
        if not isinstance(report, Report):
            raise LaunchError(f"`{name}` is a {type(report).__name__}, and not a Report", fix)
    return Comparison(reports)
