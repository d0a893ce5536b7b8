"""Kernels with one deliberate mistake each, for measuring what a checker catches.

    for mutation in mutations_of(launch, *args):
        with mutant(launch, mutation) as broken:
            wt.check(broken, *args)

A mutation belongs to a piece of source, so it changes every iteration of an unrolled loop and every
call of a helper. It is applied to the front end's program, ahead of all analysis.
"""

import contextlib
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import warptypes as wt
from warptypes._core.scalars import is_integer
from warptypes._ir.nodes import Assign, If, Op, Region, ops_in, reads, walk, writes
from warptypes._ir.operations import COMBINERS, OPS
from warptypes._ir.rewriter import Rewriter
from warptypes._runtime import variants

DELETE_SYNC = "delete a sync"
DROP_ACQUIRE, DROP_RELEASE = "drop an acquire", "drop a release"
DELETE_WAIT = "delete a wait"
MAKE_PLAIN = "make an atomic plain"
RAISE_BOUND, LOWER_BOUND = "raise a guard's bound", "lower a guard's bound"
KINDS = (DELETE_SYNC, DROP_ACQUIRE, DROP_RELEASE, DELETE_WAIT, MAKE_PLAIN, RAISE_BOUND, LOWER_BOUND)

_WEAKER = {
    DROP_ACQUIRE: {"acquire": "relaxed", "acq_rel": "release"},
    DROP_RELEASE: {"release": "relaxed", "acq_rel": "acquire"},
}
_POLLS = ("atomic_load", "atomic_cas", "atomic_exchange")
_LOGIC = ("and", "or", "invert", "where", "copy")


class Mutation(NamedTuple):
    kind: str
    place: tuple  # the file, the line, its text and the columns

    @property
    def source(self):
        _, _, text, start, end = self.place
        return text.encode()[start:end].decode() or text.strip()

    def __str__(self):
        return f"{Path(self.place[0]).name}:{self.place[1]}: {self.kind}: {self.source}"


def mutations_of(launch, *args, **kwargs):
    """Those that the kernel's text allows, with these arguments."""
    program, _ = launch._analysed(args, kwargs)
    conditions = _conditions(program)
    waits = [s for s in walk(program.body) if _is_wait(s)]
    polling = {inner for wait in waits for inner in walk(wait.body)}
    found = [Mutation(DELETE_WAIT, wait.span[:5]) for wait in waits]
    for op in ops_in(program.body):
        kinds = [kind for kind, weaker in _WEAKER.items() if op.attrs.get("order") in weaker]
        if op.name in ("sync", "wait_copies"):
            kinds.append(DELETE_SYNC if op.name == "sync" else DELETE_WAIT)
        if OPS[op.name].atomic:
            kinds.append(MAKE_PLAIN)
        if _is_ordering(op) and op.results[0] in conditions and op not in polling:
            kinds += RAISE_BOUND, LOWER_BOUND
        found += [Mutation(kind, op.span[:5]) for kind in kinds]
    return list(dict.fromkeys(found))


@contextlib.contextmanager
def mutant(launch, mutation):
    """The launch of a mutated kernel. Compile it inside the `with`."""
    analyze, kernel = variants.analyze, launch._kernel
    fresh = wt.Kernel(kernel._source, kernel._options)
    with mock.patch.object(variants, "analyze", lambda p: analyze(_Mutator(p, mutation).run())):
        yield wt.Launch(fresh, launch._grid, launch._block)


def _is_ordering(op):
    written = "<" in op.span.snippet or ">" in op.span.snippet  # and not a Role's own test
    return op.name in ("lt", "le", "gt", "ge") and written and is_integer(op.args[0].dtype)


def _is_wait(statement):
    """An innermost `while` loop that polls memory."""
    if not (isinstance(statement, Region) and statement.loop and not statement.counted):
        return False
    polls = any(op.name in _POLLS for op in ops_in(statement.body))
    return polls and not any(map(_is_wait, walk(statement.body)))


def _conditions(program):
    """The variables that decide a branch, alone or through `and`, `or` and `not`."""
    statements = list(walk(program.body))
    found = {s.condition for s in statements if isinstance(s, If)}
    for s in reversed(statements):
        passes_on = isinstance(s, Assign) or (isinstance(s, Op) and s.name in _LOGIC)
        if passes_on and not found.isdisjoint(writes(s)):
            found.update(reads(s))
    return found


class _Mutator(Rewriter):
    def __init__(self, program, mutation):
        super().__init__(program)
        self.kind, self.place = mutation

    def region(self, region):
        if self.kind == DELETE_WAIT and region.span[:5] == self.place and _is_wait(region):
            with self.copy_of(region):  # it looks once, and goes on whatever it saw
                self.body(region.body)
            self.regions[region].loop = False
        else:
            super().region(region)

    def op(self, op):
        op, kind = self.with_new_operands(op), self.kind
        if op.span[:5] == self.place:
            if (kind, op.name) in ((DELETE_SYNC, "sync"), (DELETE_WAIT, "wait_copies")):
                return
            if kind == MAKE_PLAIN and OPS[op.name].atomic:
                return self.plain(op)
            if op.attrs.get("order") in _WEAKER.get(kind, ()):
                op = replace(op, attrs={**op.attrs, "order": _WEAKER[kind][op.attrs["order"]]})
            if kind in (RAISE_BOUND, LOWER_BOUND) and _is_ordering(op):
                op = self.shifted(op, "add" if kind == RAISE_BOUND else "subtract")
        self.b.body.append(op)

    def shifted(self, op, move):
        """The bound is on the right in the source. Python may have mirrored the comparison."""
        args, side = list(op.args), int(("<" in op.span.snippet) == (op.name in ("lt", "le")))
        args[side] = self.b(move, args[side], 1)
        return replace(op, args=tuple(args))

    def plain(self, op):
        b, row, name = self.b, OPS[op.name], op.name.removeprefix("atomic_")
        index, operands = op.args[: op.array.rank], op.args[op.array.rank :]
        attrs = {key: value for key, value in op.attrs.items() if key in ("array", "owner")}
        dtype = op.attrs.get("dtype", op.array.dtype)
        if row.reads:
            old = b("view", *b.emit("load", index, (op.array.dtype,), dict(attrs)), to=dtype)
            self.rename(op, [old])
        if not row.writes:
            return
        new = operands[-1]
        if name not in ("store", "exchange", "cas"):
            new = b(COMBINERS.get(name, name), old, new)
        with b.when(b("eq", old, operands[0])) if name == "cas" else contextlib.nullcontext():
            b.emit("store", (*index, b("view", new, to=op.array.dtype)), (), attrs)
