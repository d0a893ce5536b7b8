"""The launches that a proof covers: their grids, extents and scalars, and their requirements."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._core.geometry import MAX_COUNT, MAX_GRID_YZ, Dims
from .._core.scalars import I32, is_integer
from .._ir import requirements as stated
from .._ir.nodes import Array, Op, Program, Space, Var
from .._passes.prune import essentials, matters_in_simulator
from . import bits
from .terms import (
    ONE,
    Term,
    all_of,
    as_number,
    as_truth,
    choose,
    conjuncts,
    constant,
    equal,
    linear,
    maximum,
    minimum,
    product,
    truth,
)
from .unknowns import TRUTH, Names, Sort, sort_of

_MAX_EXTENT = 2**62
_MAX_POWER = 8


@dataclass(frozen=True)
class Call:
    """What is to be proved. `values` has a shape or a NumPy scalar for each parameter."""

    program: Program
    grid: Dims
    grid_rank: int
    values: Sequence[Any]
    any_sizes: bool
    warp_name: str = "warp"  # of the kernel's first parameter
    zeroed: frozenset[Array] = frozenset()  # the arrays that hold zeros when the launch starts


class Launches:
    """`facts` holds in every launch that is accepted."""

    def __init__(self, call: Call, names: Names) -> None:
        self.call, self._names = call, names
        self._declare({})
        # A second time, with the ranges that the requirements leave: small intervals simplify.
        self._declare(_ranges(self.facts))

    def _declare(self, ranges: Mapping[str, Sort]) -> None:
        call, program = self.call, self.call.program

        def variable(name: str, sort: Sort, given: int | None = None) -> Term:
            if given is not None and not call.any_sizes:
                return constant(given)
            return self._names.variable(name, ranges.get(name, sort))

        most = MAX_COUNT // program.threads
        self.grid = [
            variable(f"blocks along {axis}", Sort(1, min(most, limit)), max(1, call.grid[axis]))
            if axis < call.grid_rank
            else ONE
            for axis, limit in enumerate((most, MAX_GRID_YZ, MAX_GRID_YZ))
        ]
        self.blocks = product(*self.grid)
        facts, narrow = [self.blocks <= most], _read_as_i32(program)
        self.shapes: dict[Array, list[Term]] = {}
        self.scalars: dict[Var, Term] = {}
        for place, (param, value) in enumerate(zip(program.params, call.values, strict=True)):
            if isinstance(param, Var):
                self.scalars[param] = variable(f"{param.name}.{place}", sort_of(param.dtype))
                continue
            size_is_read = (param, None) in narrow
            self.shapes[param] = [
                variable(
                    f"{param.name}.{place}.{axis}",
                    Sort(0, MAX_COUNT)
                    if (param, axis) in narrow or (size_is_read and param.rank == 1)
                    else Sort(0, _MAX_EXTENT),
                    extent,
                )
                for axis, extent in enumerate(value)
            ]
            if size_is_read:
                facts.append(self.size(param) <= MAX_COUNT)
        facts += [self.translate(requirement.condition) for requirement in program.requirements]
        self.facts = all_of(facts)

    @property
    def counts(self) -> list[Term]:
        """The arguments' extents and the integer scalars."""
        scalars = (value for var, value in self.scalars.items() if is_integer(var.dtype))
        return [*dict.fromkeys([*scalars, *(n for shape in self.shapes.values() for n in shape)])]

    def as_called(self) -> dict[Term, Term]:
        """The number that the call gives each extent, integer scalar and extent of the grid."""
        pairs = [*zip(self.grid, self.call.grid, strict=True)]
        for param, value in zip(self.call.program.params, self.call.values, strict=True):
            if isinstance(param, Array):
                pairs += zip(self.shapes[param], value, strict=True)
            elif is_integer(param.dtype):
                pairs.append((self.scalars[param], int(value)))
        return {v: constant(n) for v, n in pairs if not v.is_constant and v.lo <= n <= v.hi}

    def shape(self, array: Array) -> list[Term]:
        return self.shapes[array] if array.space is Space.GLOBAL else [*map(constant, array.shape)]

    def size(self, array: Array) -> Term:
        return product(*self.shape(array))

    def translate(self, condition: stated.Term) -> Term:
        """A condition on floats could go either way."""
        try:
            return as_truth(self._translate(condition))
        except _NotIntegerError:
            return self._names.unknown("unread", TRUTH, ())

    def _translate(self, node: stated.Term) -> Term:
        name, params = node.name, self.call.program.params
        if node.type is float:
            raise _NotIntegerError
        if name == "constant":
            return truth(node.detail) if node.type is bool else constant(node.detail)
        if name == "scalar":
            return self.scalars[params[node.detail]]
        if name == "blocks":
            return self.blocks if node.detail is None else self.grid[node.detail]
        if name == "extent":
            array, axis = params[node.detail[0]], node.detail[1]
            return self.size(array) if axis is None else self.shapes[array][axis]
        args = [self.translate(a) if a.type is bool else self._translate(a) for a in node.args]
        if name == "not":
            return ~as_truth(args[0])
        if name in ("where", "and_then", "or_else"):
            test, sides = as_truth(args[0]), args[-2:]
            then, otherwise = sides if node.type is bool else map(as_number, sides)
            return choose(test, *((otherwise, then) if name == "and_then" else (then, otherwise)))
        result = self._arithmetic(name, *map(as_number, args))
        return as_truth(result) if node.type is bool else result

    def _arithmetic(self, name: str, a: Term, b: Term = ONE) -> Term:
        if name == "power" and b.is_constant and 0 <= b.lo <= _MAX_POWER:
            return product(*[a] * b.lo)
        if name == "power" and a.is_constant and a.lo == 2:
            name, a = "left_shift", ONE
        if name in ("left_shift", "right_shift"):
            if b.hi > bits.MAX_SHIFT and name == "right_shift":
                raise _NotIntegerError
            # The host refuses a greater shift to the left.
            beyond = self._names.unknown("power", Sort(2 ** (bits.MAX_SHIFT + 1), 2**4096), ())
            power = choose(b <= bits.MAX_SHIFT, bits.power_of_two(b), beyond)
            return a * power if name == "left_shift" else bits.floor_divide(a, power)
        if name not in UNBOUNDED_ARITHMETIC:
            raise _NotIntegerError
        return UNBOUNDED_ARITHMETIC[name](a, b)


class _NotIntegerError(Exception):
    pass


# Each takes two integers, and those with one operand ignore the second.
UNBOUNDED_ARITHMETIC: dict[str, Callable[[Term, Term], Term]] = {
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "multiply": lambda a, b: a * b,
    "floor_divide": bits.floor_divide,
    "remainder": bits.modulo,
    "ceil_div": bits.ceil_divide,
    "negative": lambda a, _: -a,
    "invert": lambda a, _: -a - 1,
    "abs": lambda a, _: maximum(a, -a),
    "minimum": minimum,
    "maximum": maximum,
    "and": bits.bit_and,
    "or": bits.bit_or,
    "xor": lambda a, b: bits.bit_or(a, b, exclusive=True),
    "eq": equal,
    "ne": lambda a, b: ~equal(a, b),
    "lt": lambda a, b: a < b,
    "le": lambda a, b: a <= b,
    "gt": lambda a, b: a > b,
    "ge": lambda a, b: a >= b,
}


def _read_as_i32(program: Program) -> set[tuple[Array, int | None]]:
    """A launch is refused if one of these extents, or sizes, does not fit."""
    return {
        (op.array, op.attrs["axis"])
        for op in essentials(program.body, matters_in_simulator)
        if isinstance(op, Op) and op.name == "extent" and op.results[0].dtype == I32
    }


def _ranges(facts: Term) -> dict[str, Sort]:
    """The range of each variable that the facts compare with a constant."""
    ranges: dict[str, Sort] = {}
    for fact in conjuncts(facts):
        test = fact.args[0] if fact.op == "not" else fact
        if test.op != "at_most_zero" and fact.op != "is_zero":
            continue
        offset, ((coefficient, variable), *others) = linear(test.args[0])
        if others or coefficient != 1 or variable.op != "variable":
            continue
        lo, hi, _ = ranges.get(variable.detail.name, sort_of(variable))
        if fact.op != "at_most_zero":
            lo = max(lo, -offset + (fact.op == "not"))
        if fact.op != "not":
            hi = min(hi, -offset)
        if lo <= hi:
            ranges[variable.detail.name] = Sort(lo, hi)
    return ranges
