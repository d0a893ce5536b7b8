"""Looks for a sample at which a function compiles, and reports the errors that none gets past.

It starts from a likely sample. For each error in turn it changes one guess at a time, and moves to
the first sample that gets past the error without making an earlier one.
"""

from __future__ import annotations

import ast
import itertools
import re
import warnings
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from .._core.errors import Code, CompileError, Span
from .._frontend.source import Source
from .._ir.nodes import If, walk
from .samples import Finding, Literals, Sample, Unknown
from .trial import SamplingEnvironment, TooLong

# Time is counted in visits to nodes of the syntax tree, so that a verdict does not depend on it.
FIRST_VISITS = 1_500_000  # for the first sample
SEARCH_VISITS = 200_000  # after which no further sample is tried
_GROWTH, _LEAST_VISITS = 8, 10_000  # a later sample is dropped if it takes far more than the first
_MOST_CASES = 16

_ALL = frozenset(Unknown) - {Unknown.CASE}
_BEARS_ON_LANES = _ALL - {Unknown.RANK, Unknown.SMALL_BLOCK}
_OPEN = frozenset({Unknown.CONSTANT, Unknown.ANY_DTYPE})
_COUPLED = frozenset({Unknown.RANK, Unknown.DTYPE, Unknown.ANY_DTYPE})
# A branch often guards against these, so a sample that goes around one also gets past it.
_GUARDED = (Code.RANGE, Code.UNSUPPORTED)
_TESTS = re.compile(r"\s*(if|elif|for|while) ")


class Problem(NamedTuple):
    error: CompileError
    place: Span  # in the function's own text: for an error in a helper, the call
    case: str  # the values of bool and Literal parameters, if only some have the error


class Verdict(NamedTuple):
    problems: list[Problem]  # each mistake once, in the order of the text
    reached: set[Span]  # by any sample
    branches: set[Span]  # the conditions of the run-time branches


def check(source: Source, is_kernel: bool, environment: SamplingEnvironment) -> Verdict:
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        return _Search(source, is_kernel, environment).verdict()


class _Search:
    def __init__(self, source: Source, is_kernel: bool, environment: SamplingEnvironment) -> None:
        self._source, self._is_kernel, self._environment = source, is_kernel, environment
        self._literals = Literals()
        self._literals.add_from(source.tree)
        self._samples: dict[frozenset[tuple[str, int]], Sample] = {}
        self._branches: set[Span] = set()
        self._square = False
        self._visits = 0

    def verdict(self) -> Verdict:
        current = self._sample({})
        if any(_reads_rows(span.text) for span in current.reached if "thread_xyz" in span.text):
            self._square = True
            self._samples.clear()
            current = self._sample({})
        found: dict[tuple[int, str], list[Problem]] = {}
        cases, compiled = _cases(current), set[int]()
        for case in cases:
            current, errors = self._settle(self._sample({**current.picks, **case}))
            compiled |= self._lines(current)
            for other in self._covering(current, compiled):
                errors += self._settle(other)[1]
            described = ", ".join(
                f"{name}={current.value(name)!r}" for name in case if name in current.choices
            )
            problems = [Problem(error, self._place(error), described) for error in errors]
            for key, problem in {(p.place.lineno, p.error.code): p for p in problems[::-1]}.items():
                found.setdefault(key, []).append(problem)
        problems = [
            same[0]._replace(case="") if len(same) == len(cases) else same[0]
            for _, same in sorted(found.items())
        ]
        return Verdict(
            problems, set().union(*(s.reached for s in self._samples.values())), self._branches
        )

    def _place(self, error: CompileError) -> Span:
        span: Span | None = error._span
        while span and not self._is_own(span):
            span = span.caller
        return span or self._source.span(self._source.tree)

    def _is_own(self, span: Span) -> bool:
        tree = self._source.tree
        within = tree.lineno <= span.lineno <= (tree.end_lineno or tree.lineno)
        return within and span.filename == self._source.filename

    def _lines(self, sample: Sample) -> set[int]:
        return {span.lineno for span in sample.reached if self._is_own(span)}

    def _sample(self, picks: Mapping[str, int]) -> Sample:
        key = frozenset((name, n) for name, n in picks.items() if n)
        if key not in self._samples:
            first = next(iter(self._samples.values()), None)
            most = _GROWTH * first.visits + _LEAST_VISITS if first else FIRST_VISITS
            sample = self._samples[key] = Sample(picks, self._literals, most)
            try:
                program = self._environment.attempt(
                    self._source, self._is_kernel, sample, self._square
                )
            except TooLong:
                span = self._source.span(self._source.tree)
                sample.fail(CompileError(Code.UNCHECKED, "it takes too long to compile", "", span))
            else:
                if sample.findings:
                    self._branches |= {s.span for s in walk(program.body) if isinstance(s, If)}
            self._visits += sample.visits
        return self._samples[key]

    def _neighbours(
        self, sample: Sample, unknowns: frozenset[Unknown], text: str = ""
    ) -> Iterator[tuple[str, Sample]]:
        """Samples that differ in one choice, first those that `text` names; then in one kind."""
        choices = {name: c for name, c in sample.choices.items() if c.unknown in unknowns}
        words = set(re.findall(r"\w+", text))

        def order(name: str) -> tuple[bool, int]:
            return words.isdisjoint(re.findall(r"\w+", name)[:1]), choices[name].unknown.value

        changes = [
            (name, {name: n})
            for name in sorted(choices, key=order)
            for n in range(len(choices[name].options))
        ]
        for unknown in (Unknown.RANK, Unknown.DTYPE, Unknown.ANY_DTYPE, Unknown.CONSTANT):
            alike = [name for name in choices if choices[name].unknown is unknown]
            for option in choices[alike[0]].options if alike[1:] else ():
                changes.append((alike[0], _setting(sample, alike, option)))
        for name, change in changes:
            if self._visits > SEARCH_VISITS:
                return
            if (other := self._sample({**sample.picks, **change})) is not sample:
                yield name, other

    def _settle(self, current: Sample) -> tuple[Sample, list[CompileError]]:
        """The best sample near this one, and the errors that stay."""
        errors, judged = [], set()
        while finding := next((f for f in current.findings if f.key not in judged), None):
            better = self._further(current, finding)
            if better is None:
                errors.append(self._confirmed(current, finding))
            if better is None or not better.find(finding):
                judged.add(finding.key)
            current = better or current
        return current, errors + current.notes

    def _further(self, current: Sample, finding: Finding) -> Sample | None:
        unknowns = _ALL if finding.progress else _BEARS_ON_LANES
        if finding.error.code == Code.UNCHECKED:
            unknowns = frozenset({Unknown.CONSTANT})
        for name, other in self._neighbours(current, unknowns, finding.error._span.text):
            is_coupled = current.choices[name].unknown in _COUPLED
            if is_coupled and finding.progress and not other.find(finding):
                other = self._repaired(current, other, name, finding)
            if same := other.find(finding):
                # One place may fail for each of several arrays in turn.
                if is_coupled and same.progress and finding.progress:
                    if same.progress[1] > finding.progress[1] and not _first_new(current, other):
                        return other
            elif _gets_past(current, other, finding):
                return other
        return None

    def _repaired(self, current: Sample, other: Sample, name: str, finding: Finding) -> Sample:
        """Where one dtype or rank has changed, others may have to change with it."""
        unknown = current.choices[name].unknown
        for partner in [key for key, c in current.choices.items() if c.unknown is unknown]:
            new = _first_new(current, other)
            if not new or name not in other.choices or _gets_past(current, other, finding):
                break
            change = _setting(current, [partner], other.value(name))
            candidate = self._sample({**other.picks, **change})
            if not candidate.find(new) and _gets_past(other, candidate, new, current):
                other = candidate
        return other

    def _confirmed(self, current: Sample, finding: Finding) -> CompileError:
        """The error, or a note that stands for it if the samples may be to blame."""
        error = finding.error
        names = [name for name, choice in current.choices.items() if choice.unknown in _OPEN]
        if not names or error.code == Code.UNCHECKED:
            return error
        doubtful = self._visits > SEARCH_VISITS or error._span.snippet.startswith("raise ")
        for _, other in self._neighbours(current, _OPEN) if finding.progress else ():
            same = other.find(finding)
            if same is None:
                doubtful |= error.code in _GUARDED and _passes_through(current, other, finding)
            elif error.code != Code.RANGE and same.error._cause != error._cause:
                doubtful |= error.code == Code.UNSUPPORTED
        if not doubtful:
            return error
        tried = ", ".join(f"`{name}`" for name in names)
        cause = f"no value that was tried for {tried} gets past this: {error._cause}"
        fix = "annotate the values that it takes, as in `Literal[24, 48]`"
        return CompileError(Code.UNCHECKED, cause, fix, error._span)

    def _covering(self, sample: Sample, compiled: set[int]) -> Iterator[Sample]:
        """Samples that take the other arms of compile-time branches. It adds to `compiled`."""
        if any(finding.progress for finding in sample.findings):
            return
        missing = _statement_lines(self._source.tree.body) - compiled
        if not missing:
            return
        tests = " ".join({span.text for span in sample.reached if _TESTS.match(span.text)})
        for _, other in self._neighbours(sample, _ALL - {Unknown.SMALL_BLOCK}, tests):
            if not missing.isdisjoint(lines := self._lines(other)):
                compiled |= lines
                missing -= lines
                yield other
            if not missing:
                return


def _cases(sample: Sample) -> list[dict[str, int]]:
    """Every combination if they are few; else each value once, and all the last ones together."""
    sizes = {k: len(c.options) for k, c in sample.choices.items() if c.unknown is Unknown.CASE}
    every = list(itertools.islice(itertools.product(*map(range, sizes.values())), _MOST_CASES + 1))
    if len(every) <= _MOST_CASES:
        return [dict(zip(sizes, picks, strict=True)) for picks in every]
    first = dict.fromkeys(sizes, 0)
    singles = [first | {name: n} for name, size in sizes.items() for n in range(1, size)]
    return [first, *singles, {name: size - 1 for name, size in sizes.items()}]


def _setting(sample: Sample, names: list[str], option: object) -> dict[str, int]:
    """The picks that give these choices this option, where they have it."""
    return {
        name: n
        for name in names
        for n, candidate in enumerate(sample.choices[name].options)
        if type(candidate) is type(option) and candidate == option
    }


def _first_new(current: Sample, other: Sample) -> Finding | None:
    return next((f for f in other.findings if f.progress and not current.find(f)), None)


def _gets_past(
    current: Sample, other: Sample, finding: Finding, base: Sample | None = None
) -> bool:
    """For a sample that lacks the finding: whether that is so on merit, and not by another error.

    The errors of `base` are old, as are those of `current`.
    """
    span = finding.error._span
    fresh = (f for f in other.findings if not current.find(f) and not (base and base.find(f)))
    new = next((f.progress for f in fresh if f.progress), None)
    if span in current.reached and span not in other.reached:
        earlier = itertools.islice(current.reached, current.reached[span])
        fork = max((other.reached.get(place, 0) for place in earlier), default=0)
        return finding.error.code in _GUARDED and (new is None or new[0] > fork + 1)
    if new is None or finding.progress is None:
        return new is None
    # Progress is counted from the place itself, as a compile-time branch may shift all counts.
    return new[0] - other.reached.get(span, 0) > finding.progress[0] - current.reached.get(span, 0)


def _passes_through(current: Sample, other: Sample, finding: Finding) -> bool:
    """Whether `other`, whatever its earlier errors, went as far in the place as `current` did."""
    if finding.progress is None:
        return False
    last = next(itertools.islice(current.reached, max(finding.progress[0] - 1, 0), None), None)
    return last in other.reached and finding.error._span in other.reached


def _reads_rows(line: str) -> bool:
    return line.count("thread_xyz") > line.count("thread_xyz[0]")


def _statement_lines(body: list[ast.stmt]) -> set[int]:
    lines: set[int] = set()
    for node in body:
        if not isinstance(node, ast.Raise | ast.Assert | ast.Pass):
            lines.add(node.lineno)
        if isinstance(node, ast.If | ast.For | ast.While | ast.With | ast.FunctionDef):
            lines |= _statement_lines([*node.body, *getattr(node, "orelse", [])])
    return lines
