"""What `wt.prove` gives back, and its text."""

from __future__ import annotations

import html
import math
import reprlib
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

from .._backends.sim.report import Fault
from .._core.errors import Code, LaunchError, Span, user_facing
from .._core.formatting import show_number
from .._core.geometry import Dims
from .._core.scalars import name_of
from .._ir.nodes import Array, ops_in
from .._prove.counterexamples import Candidate
from .._prove.execution import COVERED
from .._prove.launches import Call
from .._prove.operations import from_bits
from .._prove.prover import Open, Outcome
from .._prove.suggestions import Advice
from .._runtime.arrays import ArrayArg
from .._runtime.parameters import Binding
from .copies import copied
from .counterexamples import Counterexample

_WIDTH = 96
_MOST_SHOWN = 6
_COLOURS = {"proved": "#2da44e", "refuted": "#cf222e", "unknown": "#bf8700"}
_DOUBTS = {
    Code.OUT_OF_BOUNDS: "an index of `{}` may be out of bounds",
    Code.RACE: "two threads may race on `{}`",
    Code.ASSERTION: "this assertion may fail",
    Code.BAD_LANE: "a lane may be out of range or absent",
    Code.BAD_ARITHMETIC: "a divisor, step or shift count may be out of range",
    Code.NOT_UNIFORM: "this value may differ between members",
}


class Proof:
    """The answer of `wt.prove`. It is true only if the verdict is "proved". Print it to read it."""

    __module__ = "warptypes"

    def __init__(
        self,
        call: Call,
        binding: Binding,
        outcome: Outcome,
        counterexample: Counterexample | None,
        timeout: float,
    ) -> None:
        self._call, self._outcome, self._counterexample = call, outcome, counterexample
        self._places, self._constants, self._timeout = binding.places, binding.constants, timeout

    @property
    def verdict(self) -> Literal["proved", "refuted", "unknown"]:
        """Whether the kernel is safe, has a fault that the simulator confirms, or is undecided."""
        return (
            "refuted" if self._counterexample else "proved" if self._outcome.proved else "unknown"
        )

    @property
    def faults(self) -> list[Fault]:
        """What the simulator found in the counterexample. It is empty unless that was refuted."""
        return list(self._counterexample.faults) if self._counterexample else []

    @property
    def suggestions(self) -> list[str]:
        """`wt.require(...)` lines with which the proof goes through, if any were found."""
        return [] if self._outcome.advice.remaining else _requirements(self._outcome.advice)

    @property
    def open_lines(self) -> list[tuple[str, str, int]]:
        """The code, file and line number of each check that is not proved."""
        found = ((str(o.code), s.filename, s.lineno) for o in self._outcome.open for s in o.spans)
        return list(dict.fromkeys(found))

    @property
    def counterexample(self) -> tuple[Any, dict[str, Any]] | None:
        """The launch that faults, and fresh copies of its arguments by name."""
        found = self._counterexample
        return (found.launch, copied(found.binding).arguments()) if found else None

    @user_facing
    def replay(self) -> None:
        """Run the counterexample on the simulator again, which raises its KernelFault."""
        if self._counterexample is None:
            raise LaunchError(
                f"the verdict is {self.verdict!r}, so there is no counterexample to replay",
                'test `proof.verdict == "refuted"` first',
            )
        self._counterexample.replay()

    def __bool__(self) -> bool:
        return self.verdict == "proved"

    def __repr__(self) -> str:
        headline, *rest = self._paragraphs()
        return "\n\n".join([_filled(f"{self.verdict}: {headline}"), *rest])

    def _repr_html_(self) -> str:
        headline, *rest = map(html.escape, self._paragraphs())
        colour = _COLOURS[self.verdict]
        blocks = "".join(
            f'<pre style="margin:0.6em 0 0;white-space:pre-wrap">{p}</pre>' for p in rest
        )
        return (
            f'<div style="border-left:4px solid {colour};padding:0.2em 0.8em;text-align:left">'
            f'<strong style="color:{colour}">{self.verdict}:</strong> {headline}{blocks}</div>'
        )

    def _paragraphs(self) -> Iterator[str]:
        name, outcome = self._call.program.name, self._outcome
        if found := self._counterexample:
            values = [a.view.shape if isinstance(a, ArrayArg) else a for a in found.binding.args]
            shown = self._launch_text(found.launch._grid, values, found.cells)
            yield f"{name} has the fault `{found.faults[0].code}` with {shown}."
            yield str(found.faults[0].error)
        elif outcome.proved:
            yield f"{name} cannot have the faults {_listed(COVERED, 'or')}."
            yield "\n".join(self._coverage())
        elif outcome.unmodelled:
            yield f"the prover has no rule for {outcome.unmodelled.what}, which {name} uses."
            yield _place(outcome.unmodelled.span)
        elif not outcome.finished:
            yield f"{name} was neither proved nor refuted in {self._timeout:g} seconds."
            yield from self._open_checks(outcome.open)
        else:
            yield f"{name} is not proved, and the simulator has confirmed no counterexample."
            yield from self._open_checks(outcome.open)
        yield from self._advice()

    def _advice_if_zeroed(self, counters: Sequence[Array], advice: Advice) -> str:
        names = [array.name for array in counters]
        every = sorted({*names, *(array.name for array in self._call.zeroed)})
        quoted = ", ".join(f'"{name}"' for name in every)
        option = f"zeroed=({quoted})" if len(every) > 1 else f"zeroed={quoted}"
        pasted = "".join(f"\n    {line}" for line in _requirements(advice))
        ending = "start the kernel with this, and the proof goes through:"
        text = (
            f"A counter or flag can hold anything at first. If every launch has zeros in "
            f"{_listed((f'`{name}`' for name in names), 'and')}, pass `{option}` to `wt.prove`. "
            f"Then {ending if pasted else 'the proof goes through.'}"
        )
        return _filled(text) + pasted

    def _advice(self) -> Iterator[str]:
        if self._outcome.if_zeroed:
            yield self._advice_if_zeroed(*self._outcome.if_zeroed)
            return
        remaining, lines = self._outcome.advice.remaining, _requirements(self._outcome.advice)
        if lines:
            effect = "which closes some checks" if remaining else "and the proof goes through"
            pasted = "".join(f"\n    {line}" for line in lines)
            yield f"If no launch needs otherwise, start the kernel with this, {effect}:{pasted}"
        if remaining and (lines or len(self._outcome.open) > 1) and self._counterexample:
            checks = [Open(o.code, o.spans, o.subject) for o in remaining]
            yield "No requirement was found that closes these checks:"
            yield from self._open_checks(checks)
        if self._outcome.advice.is_about_data:
            yield _filled(
                "Values from memory can be anything. If the data rules this out, say so after the "
                "load, as in `wt.assume(0 <= j < x.size)`; or else guard the line with an `if`."
            )

    def _open_checks(self, checks: Sequence[Open]) -> Iterator[str]:
        for check in checks[:_MOST_SHOWN]:
            doubt = _DOUBTS[check.code].format(check.subject)
            spans = {span[:2]: span for span in check.spans}.values()
            first = check.spans[0]
            lines = [f"{first.filename}:{first.lineno}: {doubt} [{check.code}]"]
            lines += [span.show() for span in spans]
            if check.example:
                shown = self._example_text(check.example)
                lines.append(
                    _filled(f"It may happen with {shown}, which is too large to run.", "  ")
                )
            yield "\n".join(lines)
        if len(checks) > _MOST_SHOWN:
            yield f"And {len(checks) - _MOST_SHOWN} more, which `open_lines` lists."

    def _example_text(self, example: Candidate) -> str:
        values = [
            example.shapes[param]
            if isinstance(param, Array)
            else given
            if param not in example.scalars
            else from_bits(example.scalars[param], param.dtype)
            for param, given in zip(self._call.program.params, self._call.values, strict=True)
        ]
        return self._launch_text(example.grid, values, {})

    def _launch_text(self, grid: Dims, values: Sequence[Any], cells: Mapping[str, Any]) -> str:
        parts = [_counted(grid[: self._call.grid_rank], "block")]
        for param, value in zip(self._call.program.params, values, strict=True):
            if not isinstance(param, Array):
                parts.append(f"{param.name} = {show_number(value)}")
            else:
                parts.append(f"{param.name}.{_extents(value)}")
        parts += [f"{name} = {show_number(value)}" for name, value in cells.items() if value][
            :_MOST_SHOWN
        ]
        return _listed(parts, "and")

    def _coverage(self) -> Iterator[str]:
        call, program = self._call, self._call.program
        block = program.block[: 1 + max(n for n in range(3) if not n or program.block[n] > 1)]
        grid = _counted(call.grid[: call.grid_rank], "block")
        grid = f"any {call.grid_rank}-D grid" if call.any_sizes else grid
        yield _row(
            "launch",
            f"{grid}, {_counted(block, 'thread')} a block, warps of {program.width}, any schedule",
        )
        arguments = []
        for place, (param, value) in enumerate(zip(program.params, call.values, strict=True)):
            names = " = ".join(name for name, n in self._places.items() if n == place)
            kind = name_of(param.dtype)
            if isinstance(param, Array):
                kind = f"{'zeroed ' * (param in call.zeroed)}{param.rank}-D {kind} array"
                kind += "" if call.any_sizes else f" with {_extents(value)}"
            arguments.append(f"{names}: any {kind}")
        arguments += [f"{name}: {reprlib.repr(value)}" for name, value in self._constants.items()]
        yield _row("arguments", "; ".join(arguments) or "none")
        for text in dict.fromkeys(r.text for r in program.requirements if not r.implied):
            yield _row("requires", text)
        assumed = {op.span[:5]: op.span for op in ops_in(program.body) if op.attrs.get("assumed")}
        for span in assumed.values():
            empty = ", which no thread gets past" if span in self._outcome.never_hold else ""
            yield _row("assumes", f"{span.snippet} (line {span.lineno}{empty})")
        yield _row(
            "not covered",
            "other faults, such as uninitialized, misaligned and no-progress, and whether the "
            "results are right",
        )


def _requirements(advice: Advice) -> list[str]:
    return [f"wt.require({condition})" for condition in advice.conditions]


def _filled(text: str, indent: str = "") -> str:
    return textwrap.fill(
        text, _WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )


def _row(label: str, text: str) -> str:
    margin = f"  {label:<13}"
    return margin + _filled(text, " " * len(margin)).lstrip()


def _place(span: Span) -> str:
    return f"{span.filename}:{span.lineno}:\n{span.show()}"


def _listed(words: Iterable[str], conjunction: str) -> str:
    *first, last = words
    return f"{', '.join(first)} {conjunction} {last}" if first else last


def _counted(extents: Sequence[int], noun: str) -> str:
    return f"{' x '.join(map(str, extents))} {noun}{'s' * (math.prod(extents) != 1)}"


def _extents(shape: Sequence[int]) -> str:
    return f"size = {shape[0]}" if len(shape) == 1 else f"shape = {tuple(shape)}"
