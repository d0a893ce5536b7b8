"""The picture of an `mma`: its matrices, and the lane that holds each element."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..._backends.sim.chunk import Values
from ..._core.errors import Span
from .figure import Figure
from .lines import Heading, origin
from .sheet import PAD, Sheet
from .text import source_line
from .wording import printable, rounded

_CELL_WIDTH, _CELL_HEIGHT = 38, 24


class Matrix(NamedTuple):
    name: str
    values: Values
    lanes: Values  # that holds each element
    items: Values  # the element's place in that lane's fragment


def _matrix(name: str, fragment: list[Values]) -> Matrix:
    lane, item = np.meshgrid(np.arange(32), np.arange(len(fragment)))
    across, along = lane // 4, lane % 4 * 2 + item % 2
    if name == "b":
        row, column = along + item // 2 * 8, across
    else:
        row, column = across + item // 2 % 2 * 8, along + item // 4 * 8
    places = np.argsort((row * (column.max() + 1) + column).ravel()).reshape(16, -1)
    return Matrix(name, *(np.take(table, places) for table in (fragment, lane, item)))


class Product(NamedTuple):
    span: Span
    operands: list[Values]  # one array of lanes for each value of a, b, c and the result

    def matrices(self) -> list[Matrix]:
        parts = {"a": slice(8), "b": slice(8, 12), "c": slice(12, 16), "result": slice(16, 20)}
        return [_matrix(name, self.operands[part]) for name, part in parts.items()]


class FragmentsFigure(Figure):
    _caption = (
        "The result is a @ b + c. Each cell has its value, and below it the lane that holds it and "
        "its place in that lane's fragment. The elements of c lie as those of the result do."
    )

    def __init__(self, kernel: str, place: str, product: Product, number: int, count: int) -> None:
        self._kernel, self._place, self._matrices = kernel, place, product.matrices()
        span = product.span
        remark = "; ".join(
            filter(None, (f"mma {number} of 0..{count - 1}" * (count > 1), origin(span)))
        )
        self._heading = Heading(span.lineno, printable(span.text.strip()), remark)

    @property
    def _title(self) -> str:
        return f"{self._kernel}: {self._place}"

    def _text(self, columns: int) -> str:
        lines = [self._title, "", source_line(self._heading)]
        for name, values, lanes, items in self._matrices:
            lines += ["", f"{name}: values", *(_row(map(rounded, row)) for row in values)]
            if name != "c":
                lines += ["", f"{name}: lane[place in the fragment]"]
                lines += [
                    _row(map("{}[{}]".format, *row)) for row in zip(lanes, items, strict=True)
                ]
        return "\n".join(lines)

    def svg(self) -> str:
        """An SVG image, which follows the viewer's light or dark theme."""
        a, b, c, result = self._matrices
        second = PAD + 16 * _CELL_WIDTH + 20
        sheet = Sheet(self._kernel, self._place, second + 8 * _CELL_WIDTH)
        sheet.heading(self._heading)
        top, lower = sheet.y, sheet.y + 16 * _CELL_HEIGHT + 26
        for matrix, x, y in (
            (c, PAD, top),
            (b, second, top),
            (a, PAD, lower),
            (result, second, lower),
        ):
            _draw_matrix(sheet, matrix, x, y)
        sheet.y = lower + 16 * _CELL_HEIGHT + 26
        sheet.paragraph(
            "Under each value: the lane that holds it, and [its place in the fragment]."
        )
        return sheet.svg()


def _row(cells: Iterable[str]) -> str:
    return "".join(cell.rjust(6) for cell in cells)


def _draw_matrix(sheet: Sheet, matrix: Matrix, left: float, top: float) -> None:
    """A colour is a pair of places in the fragment. Neighbouring lanes alternate in shade."""
    name, values, lanes, items = matrix
    sheet.text(left, top + 8, name + " = a @ b + c" * (name == "result"), "name")
    for row, column in np.ndindex(values.shape):
        x, y = left + column * _CELL_WIDTH, top + 18 + row * _CELL_HEIGHT
        lane, item, middle = lanes[row, column], items[row, column], x + _CELL_WIDTH / 2
        sheet.open_tip(
            f"{name}[{row}, {column}] = {values[row, column]}: value {item} of lane {lane}"
        )
        shade = 0.28 if (lane + lane // 4) % 2 else 0.12
        sheet.rect(x, y, _CELL_WIDTH, _CELL_HEIGHT, f"part{item // 2}", shade, corner=0)
        sheet.text(middle, y + 7, rounded(values.item(row, column)), "mid")
        sheet.text(middle, y + 17, f"{lane}[{item}]", "mid soft tiny")
        sheet.close_tip()
