"""Looks for a sample at which a function compiles, and reports the errors that none gets past.

It starts from a likely sample. For each error in turn it changes one guess at a time, and moves to
the first sample that gets past the error without making an earlier one.
"""

from __future__ import annotations

import itertools
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from .._core.errors import Code, CompileError, Span
from .._core.scalars import BY_NAME, name_of
from .._frontend.source import Source
from .._ir.nodes import If, walk
from .coverage import unreached
from .samples import Finding, Literals, Sample, Unknown
from .trial import SamplingEnvironment, TooLong

# Time is counted in visits to nodes of the syntax tree, so that a verdict does not depend on it.
FIRST_VISITS = 1_500_000  # for the first sample
SEARCH_VISITS = 200_000  # after which no further sample is tried
_GROWTH, _LEAST_VISITS = 8, 10_000  # a later sample is dropped if it takes far more than the first
_MOST_CASES, _MOST_STARTS = 16, 6
_LARGE = 64

_ALL = frozenset(Unknown) - {Unknown.CASE}
_BEARS_ON_LANES = _ALL - {Unknown.RANK, Unknown.SMALL_BLOCK}
_OPEN = frozenset({Unknown.TYPE, Unknown.CONSTANT, Unknown.ANY_DTYPE})
_COUPLED = frozenset({Unknown.RANK, Unknown.DTYPE, Unknown.ANY_DTYPE})
# A branch may guard against these, so a sample that goes around one may get past it.
_GUARDED = (Code.RANGE, Code.UNSUPPORTED)
_NUMBER_OR_DTYPE = re.compile("|".join([*BY_NAME, r"-?\d+"]))
_WORD = re.compile(r"\w+")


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
        settled = []
        for case in _cases(current):
            current, errors = self._settle(self._sample({**current.picks, **case}))
            values = (f"{name}={current.value(name)!r}" for name in case if name in current.choices)
            settled.append((current, errors, ", ".join(values)))
        lines = set().union(*(self._lines(sample) for sample, _, _ in settled))
        found: dict[tuple[int, str], list[Problem]] = {}
        for sample, errors, described in settled:
            for other in self._covering(sample, lines):
                errors += self._settle(other)[1]
            problems = [Problem(error, self._place(error), described) for error in errors]
            for key, problem in {(p.place.lineno, p.error.code): p for p in problems[::-1]}.items():
                found.setdefault(key, []).append(problem)
        problems = [
            same[0]._replace(case="") if len(same) == len(settled) else same[0]
            for _, same in sorted(found.items())
        ]
        reached = set().union(*(sample.reached for sample in self._samples.values()))
        return Verdict(problems, reached, self._branches)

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
        self, sample: Sample, names: Iterable[str], first: str = ""
    ) -> Iterator[tuple[str, Sample]]:
        """Samples that differ in one of these choices, and then in all of them that are alike.

        It starts with the dtypes and then the choices that the text `first` mentions.
        """
        choices, words = {name: sample.choices[name] for name in names}, set(_WORD.findall(first))

        def order(name: str) -> tuple[bool, int]:
            return _subject(name) not in words, choices[name].unknown.value

        changes = [
            (name, {name: n})
            for name in sorted(choices, key=order)
            for n in range(len(choices[name].options))
        ]
        for unknown in (Unknown.RANK, Unknown.DTYPE, Unknown.ANY_DTYPE, Unknown.CONSTANT):
            alike = [name for name in choices if choices[name].unknown is unknown]
            for option in choices[alike[0]].options if alike[1:] else ():
                changes.append((alike[0], _setting(sample, alike, option)))

        def is_unnamed(entry: tuple[str, dict[str, int]]) -> bool:
            name, change = entry
            option = choices[name].options[change.get(name, 0)]
            return not (isinstance(option, np.dtype) and name_of(option) in words)

        for name, change in sorted(changes, key=is_unnamed):
            if self._visits > SEARCH_VISITS:
                return
            if (other := self._sample({**sample.picks, **change})) is not sample:
                yield name, other

    def _settle(self, current: Sample) -> tuple[Sample, list[CompileError]]:
        """The best sample near this one, and the errors that stay."""
        errors, judged, left = [], set[object](), list[Sample]()
        while finding := next(
            (f for f in current.findings if judged.isdisjoint([f.key, (f.key, f.visits)])), None
        ):
            better = self._further(current, finding)
            if better:
                left.append(current)
            elif not self._is_of_the_search(current, finding, left):
                errors.append(self._confirmed(current, finding))
            # One that has been passed may come again at the same place, in a later iteration.
            judged.add((finding.key, finding.visits) if better else finding.key)
            current = better or current
        return current, errors + current.notes

    def _is_of_the_search(self, current: Sample, finding: Finding, left: list[Sample]) -> bool:
        """Whether the way around other errors has brought in this error of the analysis."""
        if finding.progress:
            return False
        case = {name: current.picks.get(name, 0) for name in current.named({Unknown.CASE})}
        span = finding.error._span
        return any(
            span in sample.reached
            and not any(f.progress or f.error._span == span for f in sample.findings)
            for sample in (self._sample(case), *left)
        )

    def _further(self, current: Sample, finding: Finding) -> Sample | None:
        """A sample that gets past the error, or at least gets to it later."""
        unknowns = _ALL if finding.progress else _BEARS_ON_LANES
        if finding.error.code == Code.UNCHECKED:
            unknowns = frozenset({Unknown.TYPE, Unknown.CONSTANT})
        span, around, varies = finding.error._span, None, False
        # One call may want several things, such as a dtype of one array and a rank of another.
        # So the search goes on from each sample that has a different complaint at this place.
        starts, complaints = [current], {_complaint(finding.error)}
        if finding.error.code == Code.RANGE:  # as for `n // warp.width` items, at any small `n`
            large = _setting(current, current.named({Unknown.CONSTANT}), _LARGE)
            starts += [self._sample({**current.picks, **large})] if large else []
        for start in itertools.islice(starts, _MOST_STARTS):
            said = " ".join(f.error._cause for f in start.findings if f.error._span == span)
            for name, other in self._neighbours(
                start, start.named(unknowns), f"{span.text} {said}"
            ):
                if finding.progress is None and _is_degenerate(other, name):
                    continue
                is_coupled = finding.progress and start.choices[name].unknown in _COUPLED
                if is_coupled and start is current and not other.find(finding):
                    other = self._repaired(current, other, name, finding)
                same, new = other.find(finding), _first_new(current, other)
                if same is None and _gets_past(current, other, finding):
                    if span in other.reached or span not in current.reached or _is_raise(span):
                        return other
                    around = around or other
                if is_coupled and span in other.reached and (same or new):
                    if all(f.visits > finding.visits for f in (same, new) if f):
                        return other  # as in a loop over several arrays
                varies |= same is not None and same.error._cause != finding.error._cause
                here = next((f for f in (new, same) if f and f.error._span == span), None)
                if here and here.progress and (new is None or new.visits >= here.visits):
                    if (complaint := _complaint(here.error)) not in complaints:
                        complaints.add(complaint)
                        starts.append(other)
            if around and varies:  # the values are to blame, and a branch guards against them
                return around
        return None

    def _repaired(self, current: Sample, other: Sample, name: str, finding: Finding) -> Sample:
        """Where one dtype or rank has changed, others may have to change with it."""
        unknown = current.choices[name].unknown
        for partner in current.named({unknown}):
            new = _first_new(current, other)
            if not new or name not in other.choices or _gets_past(current, other, finding):
                break
            change = _setting(current, [partner], other.value(name))
            candidate = self._sample({**other.picks, **change})
            is_rid_of_both = not (candidate.find(new) or candidate.find(finding))
            if is_rid_of_both and _gets_past(other, candidate, new, current):
                other = candidate
        return other

    def _confirmed(self, current: Sample, finding: Finding) -> CompileError:
        """The error, or a note that stands for it if the samples may be to blame."""
        error = finding.error
        names = current.named(_OPEN)
        if not names or error.code == Code.UNCHECKED:
            return error
        doubtful = self._visits > SEARCH_VISITS or _is_raise(error._span)
        bearing: set[str] = set()  # the choices that change what the error says
        for name, other in self._neighbours(current, names) if finding.progress else ():
            same = other.find(finding)
            if same is None:
                doubtful |= error.code in _GUARDED and _passes_through(current, other, finding)
            elif same.error._cause != error._cause and _differs_in_one(current, other):
                bearing.add(name)
        # Such as a KeyError; or a call that needs three values to be right at once.
        doubtful |= len(bearing) >= (1 if error.code == Code.UNSUPPORTED else 3)
        doubtful |= any(current.choices[name].unknown is Unknown.TYPE for name in bearing)
        if not doubtful:
            return error
        tried = ", ".join(dict.fromkeys(f"`{_subject(name)}`" for name in sorted(bearing) or names))
        cause = f"no value that was tried for {tried} gets past this: {error._cause}"
        fix = "say what it takes in its annotation, as in `Buffer[f16]` or `Literal[24, 48]`"
        return CompileError(Code.UNCHECKED, cause, fix, error._span)

    def _covering(self, sample: Sample, lines: set[int]) -> Iterator[Sample]:
        """Samples that take the other arms of compile-time branches. It adds to `lines`."""
        for line, words in unreached(self._source.tree, lines):
            names = [
                name
                for name in sample.named(_ALL - {Unknown.SMALL_BLOCK})
                if _subject(name) in words
                or (sample.choices[name].unknown is Unknown.DTYPE and "dtype" in words)
            ]
            for _, other in self._neighbours(sample, names) if line not in lines else ():
                if line in self._lines(other):
                    lines |= self._lines(other)
                    yield other
                    break


def _complaint(error: CompileError) -> str:
    """Equal for errors that differ only in numbers and dtypes. It steers the search, no more."""
    return _NUMBER_OR_DTYPE.sub("", error._cause)


def _is_degenerate(sample: Sample, name: str) -> bool:
    """A tile of one lane, or a loop of no iterations, would excuse any lane bug."""
    value = sample.value(name) if name in sample.choices else None
    return type(value) is int and value < 2


def _is_raise(span: Span) -> bool:
    return _WORD.findall(span.snippet)[:1] == ["raise"]


def _subject(name: str) -> str:
    """The variable that a choice is about."""
    return str(_WORD.findall(name.removeprefix("len("))[0])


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


def _differs_in_one(current: Sample, other: Sample) -> bool:
    return sum(n != current.picks.get(name, 0) for name, n in other.picks.items()) == 1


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
        return finding.error.code in _GUARDED and (new is None or new > fork + 1)
    if new is None or finding.progress is None:
        return new is None
    # Progress is counted from the place itself, as a compile-time branch may shift all counts.
    return new - other.reached.get(span, 0) > finding.progress - current.reached.get(span, 0)


def _passes_through(current: Sample, other: Sample, finding: Finding) -> bool:
    """Whether `other`, whatever its earlier errors, went as far in the place as `current` did."""
    if finding.progress is None:
        return False
    last = next(itertools.islice(current.reached, max(finding.progress - 1, 0), None), None)
    return last in other.reached and finding.error._span in other.reached


def _reads_rows(line: str) -> bool:
    return line.count("thread_xyz") > line.count("thread_xyz[0]")
