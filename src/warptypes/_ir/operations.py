"""The table of operations: dtypes, who must call each, and how uniform its result is.

The rows of the pure operations come from their declarations in `elementwise`.

A collective's or an access's row has the name of its method. Its operands come in the method's
order; an access's start with one index a dimension, and a Group's end with the members' mask.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import Enum, auto

from .._core.scalars import BOOL, I32, U64, DType
from .elementwise import ELEMENTWISE
from .forms import Form as Form
from .operand_types import (
    ANY,
    ATOMIC_SUMS,
    BITS,
    BOOLS,
    HALVES,
    INTEGER_WORDS,
    INTEGERS,
    NOT_FP8,
    NUMBERS,
    SHORTS,
    WORDS,
    Types,
)


class Kind(Enum):
    PURE = auto()  # each lane by itself
    ID = auto()  # where a thread is, or a size
    COLLECTIVE = auto()
    ACCESS = auto()
    LOOP = auto()
    ADDRESS = auto()
    NOTE = auto()  # gives no value: a demand on the analysis, a run-time check, or output


class Result(Enum):
    """How uniform a result is."""

    AS_OPERANDS = auto()
    SHARED = auto()  # over the operation's scope
    AS_SOURCE = auto()  # over the scope, if the source lane is
    VARYING = auto()


@dataclass(frozen=True)
class Operation:
    kind: Kind
    takes: Types = ANY  # of the value operands, which have one dtype
    gives: DType | None = None  # None: that dtype again
    result: Result = Result.AS_OPERANDS
    form: Form = Form.OTHER
    symbol: str = ""  # how users write it, if not by name
    convergent: bool = False  # every member of its scope must call it together
    agreed: str = ""  # what its second operand is called, if the members must agree on it
    may_fault: bool = False  # a pure operation that some operands make a fault
    reads: bool = False
    writes: bool = False
    atomic: bool = False

    @property
    def speculative(self) -> bool:
        """Whether lanes that did not ask for it may run it."""
        return self.kind in (Kind.PURE, Kind.ID) and not self.may_fault


def _collective(takes: Types, result: Result) -> Operation:
    return Operation(Kind.COLLECTIVE, takes, result=result, convergent=True)


def _atomic(takes: Types, reads: bool = True, writes: bool = True) -> Operation:
    return Operation(
        Kind.ACCESS, takes, result=Result.VARYING, reads=reads, writes=writes, atomic=True
    )


_SHARED = _collective(ANY, Result.SHARED)
_VOTE = _collective(BOOLS, Result.SHARED)
_PER_LANE = _collective(ANY, Result.VARYING)

OPS: dict[str, Operation] = {
    **{
        name: Operation(
            Kind.PURE, e.takes, e.gives, form=e.form, symbol=e.symbol, may_fault=e.may_fault
        )
        for name, e in ELEMENTWISE.items()
    },
    # (start, stop, step) -> (whether this thread has another iteration, its index). It stands
    # first in a counted loop. With the attribute `falls`, the step is subtracted.
    "iterate": Operation(Kind.LOOP, INTEGERS),
    # Ids that count up over the level `scope`, and ids that are uniform over it.
    **dict.fromkeys(("lane", "thread", "grid_thread"), Operation(Kind.ID, gives=I32, form=Form.ID)),
    **dict.fromkeys(
        ("warp", "block", "blocks", "block_along", "blocks_along", "extent"),
        Operation(Kind.ID, gives=I32, result=Result.SHARED),
    ),
    # Of an argument: the step along an axis in elements, and the low four bits of its address.
    **dict.fromkeys(
        ("stride", "address_bits"), Operation(Kind.ID, gives=I32, result=Result.SHARED)
    ),
    # (index, stride, ...): the sum of their products, which is in bounds and so cannot wrap.
    "offset": Operation(Kind.ADDRESS, INTEGERS),
    "sum": replace(_SHARED, takes=NUMBERS, form=Form.REDUCTION),
    **dict.fromkeys(("min", "max"), replace(_SHARED, takes=NOT_FP8)),
    **dict.fromkeys(("bit_and", "bit_or", "bit_xor"), _collective(BITS, Result.SHARED)),
    "any": _VOTE,
    "all": _VOTE,
    "count": replace(_VOTE, gives=I32, form=Form.REDUCTION),
    "ballot": replace(_VOTE, gives=U64, form=Form.REDUCTION),
    "broadcast": replace(_SHARED, agreed="lane", form=Form.SHARE),
    "match_all": replace(_SHARED, gives=BOOL),
    "assume_uniform": _SHARED,
    "sync": _SHARED,
    **dict.fromkeys(("inclusive_sum", "exclusive_sum"), _collective(NUMBERS, Result.VARYING)),
    "match_any": replace(_PER_LANE, gives=U64),
    "shuffle": _collective(ANY, Result.AS_SOURCE),
    "shuffle_up": replace(_PER_LANE, agreed="distance"),
    "shuffle_down": replace(_PER_LANE, agreed="distance"),
    "shuffle_xor": replace(_PER_LANE, agreed="mask"),
    **dict.fromkeys(("sort", "sort_pairs"), replace(_PER_LANE, takes=NOT_FP8)),
    # A new Group's mask: the lanes that are here, or those of them that have this lane's key.
    **dict.fromkeys(
        ("present", "partition"), Operation(Kind.COLLECTIVE, gives=U64, result=Result.SHARED)
    ),
    # (x, lane, warp): x of that lane of that warp of the block. It orders no memory.
    "from_warp": Operation(Kind.COLLECTIVE, result=Result.VARYING),
    **dict.fromkeys(("load", "load_vector"), Operation(Kind.ACCESS, reads=True)),
    **dict.fromkeys(("store", "store_vector"), Operation(Kind.ACCESS, writes=True)),
    # (*index, *source index, where), with attrs source and count. It stores zeros if not `where`.
    "copy_async": Operation(Kind.ACCESS, writes=True),
    **dict.fromkeys(("commit_copies", "wait_copies"), Operation(Kind.NOTE)),
    # (*index) -> two elements of each matrix, with the attribute transpose.
    "load_matrix": replace(_PER_LANE, takes=SHORTS, reads=True),
    # (8 of a, 4 of b, 4 of c) -> 4 f32.
    "mma": replace(_PER_LANE, takes=HALVES),
    "atomic_add": _atomic(ATOMIC_SUMS),
    **{f"atomic_{name}": _atomic(WORDS) for name in ("min", "max", "exchange", "cas")},
    **{f"atomic_{name}": _atomic(INTEGER_WORDS) for name in ("and", "or", "xor")},
    "atomic_load": _atomic(WORDS, writes=False),
    "atomic_store": _atomic(WORDS, reads=False),
    # attrs: array, axis. A launch is refused if the extents from there on multiply past an i32.
    "must_fit": Operation(Kind.NOTE),
    "require_flow": Operation(Kind.NOTE),  # attrs: scope, what
    "require_value": Operation(Kind.NOTE),  # attrs: scope, what, code
    # (ok, *values), with attrs code, cause, fix. The values fill the cause's `{}`.
    "check": Operation(Kind.NOTE),
    "print": Operation(Kind.NOTE),  # attrs: texts, around the values; formats, as printf's
    # In traced programs alone: a user's collective with its operands and results (attrs: op),
    # or a value as it gets a name (attrs: name, owner).
    "observe": Operation(Kind.NOTE),
    "trap": Operation(Kind.NOTE),  # in the simulator alone: see traps.py
}

ORDERS = ("relaxed", "acquire", "release", "acq_rel")
ACQUIRING = ("acquire", "acq_rel")
RELEASING = ("release", "acq_rel")

# What each reduction does to two values.
COMBINERS = {
    "sum": "add",
    "min": "minimum",
    "max": "maximum",
    "bit_and": "and",
    "bit_or": "or",
    "bit_xor": "xor",
}
