"""Variables, and unknown functions with what is known of them.

A value that the prover cannot compute is an unknown function of a *key*: whatever the value is
sure to be determined by. A warp's sum has the key (block, warp, iteration), so two threads of a
warp agree on it. Beside its key, an application carries the *context* that it was made in: the
thread's ids and iteration numbers. That is how its facts follow it through a substitution.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from itertools import count
from typing import NamedTuple, TypeAlias

from .._core.scalars import BOOL, DType, is_float, limits
from .terms import BUILDERS, Rewriting, Term, make, operands, substitution, subterms

UNBOUNDED = 2**70  # more iterations or barriers than any run has
PENDING = 1  # the bit of `Term.free` that marks a loop variable, which is defined after its loop


class Sort(NamedTuple):
    lo: int
    hi: int
    boolean: bool = False


TRUTH, COUNT = Sort(0, 1, True), Sort(0, UNBOUNDED)


def sort_of(thing: DType | Term) -> Sort:
    """A float is modelled as its bits."""
    if isinstance(thing, Term):
        return Sort(thing.lo, thing.hi, thing.boolean)
    if is_float(thing):
        return Sort(0, 2 ** (8 * thing.itemsize) - 1)
    return Sort(*limits(thing), thing == BOOL)


class Depth(IntEnum):
    """How much of what is known goes into a query."""

    LEAN = 0
    USUAL = 1
    THOROUGH = 2


class Use(Enum):
    """When a fact goes to the solver."""

    ALWAYS = auto()
    IF_NEEDED = auto()  # it tells where a value came from, which few queries depend on
    ON_RETRY = auto()  # it is costly, and may lead to further instances of itself
    AS_HINT = auto()  # it may be false, but steers towards a counterexample that can be run


@dataclass(eq=False)
class Conjecture:
    """A guess, such as a loop invariant. It is proved if all its violations are unsatisfiable.

    A violation may rely on conjectures about what came before it, this one included.
    """

    violations: list[Term]
    batch: object = None  # conjectures of one batch are tried in one query
    weaker_than: Conjecture | None = None
    stands_alone: bool = False  # it looks ahead in time, so it may rely on no conjecture
    depth: Depth = Depth.USUAL  # of the query that settles it


class Fact(NamedTuple):
    formula: Term | Callable[[], Term]  # a callable is built only if a query needs it
    use: Use = Use.ALWAYS
    given: Conjecture | None = None


# What holds of an application of an unknown, given the query's other unknowns.
Relation: TypeAlias = Callable[[Term, Sequence[Term]], Iterable[Fact]]


@dataclass(eq=False, repr=False)
class Variable:
    name: str
    bit: int

    def __hash__(self) -> int:
        return self.bit.bit_length()

    def __repr__(self) -> str:
        return self.name


@dataclass(eq=False, repr=False)
class Unknown:
    name: str
    serial: int
    sort: Sort
    arity: int
    context: tuple[Term, ...] = ()  # the variables that the facts and the definition speak of
    bit: int = 0
    facts: list[Fact] = field(default_factory=list)
    relations: list[Relation] = field(default_factory=list)
    definition: Term | None = None
    doubles: bool = False  # it is likely to be a power of two
    likely_limits: tuple[int, ...] = ()  # that it may turn out to stay under
    from_memory: bool = False

    def __hash__(self) -> int:
        return self.serial

    def __repr__(self) -> str:
        return f"{self.name}.{self.serial}"

    def __call__(self, *key: Term) -> Term:
        return _applied(self, (*key, *self.context))


def _applied(unknown: Unknown, args: Sequence[Term]) -> Term:
    lo, hi, boolean = unknown.sort
    return make("unknown", args, lo, hi, unknown, boolean)


BUILDERS["unknown"] = lambda value, args: _applied(value.detail, args)


def context_of(application: Term) -> dict[Term, Term]:
    """What stands for each context variable in this application."""
    unknown = application.detail
    return dict(zip(unknown.context, application.args[unknown.arity :], strict=True))


def learn(application: Term, *facts: Fact | Term) -> None:
    """Attach facts to a new unknown. One whose range is a single number is a constant already."""
    if application.op == "unknown":
        application.detail.facts += [f if isinstance(f, Fact) else Fact(f) for f in facts]


def relate(application: Term, relation: Relation) -> None:
    if application.op == "unknown":
        application.detail.relations.append(relation)


class Names:
    """Makes the variables and unknowns of one proof."""

    def __init__(self) -> None:
        self._serials, self._bits = count(1), count(1)
        self._functions: dict[object, Unknown] = {}

    def variable(self, name: str, sort: Sort) -> Term:
        variable = Variable(name, 1 << next(self._bits))
        return make("variable", (), sort.lo, sort.hi, variable, sort.boolean)

    def unknown(
        self, name: str, sort: Sort, key: Sequence[Term], context: Sequence[Term] = ()
    ) -> Term:
        variables = tuple(part for part in context if not part.is_constant)
        return Unknown(name, next(self._serials), sort, len(key), variables)(*key)

    def pending(self, name: str, sort: Sort, context: Sequence[Term]) -> Term:
        """A value that will get its `definition` later."""
        variables = tuple(part for part in context if not part.is_constant)
        unknown = Unknown(name, next(self._serials), sort, len(variables), variables, PENDING)
        return unknown(*variables)

    def function(self, identity: object, name: str, sort: Sort, *args: Term) -> Term:
        """The same unknown function for the same `identity`."""
        key = identity, sort, *(arg.boolean for arg in args)
        if key not in self._functions:
            self._functions[key] = Unknown(name, next(self._serials), sort, len(args))
        return self._functions[key](*args)


class Resolution(Rewriting):
    """Puts its definition in the place of each loop variable that has one by now, and its
    number in the place of each variable that is `fixed`."""

    def __init__(self, fixed: Mapping[Term, Term] | None = None) -> None:
        super().__init__(PENDING + sum(variable.free for variable in fixed or ()), fixed)

    def finish(self, value: Term) -> Term:
        if value.op != "unknown" or value.detail.definition is None:
            return value
        return self(substitution(context_of(value))(value.detail.definition))


def is_pending(value: Term) -> bool:
    return value.op == "unknown" and value.detail.bit == PENDING


def inputs(values: Iterable[Term], lane: Term) -> list[Term]:
    """The variables and open loop variables that the values are functions of.

    A tile's number counts as an input of its own, since it varies less than the lane does.
    """

    def is_input(value: Term) -> bool:
        return is_pending(value) or (value.op == "quotient" and value.args[0] is lane)

    found = subterms(values, children=lambda value: () if is_input(value) else operands(value))
    return [value for value in found if value.op == "variable" or is_input(value)]
