"""Rewrites a checked program in the few primitives that both back ends implement.

Afterwards the collectives are `present`, `from_warp`, `sync` and, over aligned runs of `size`
lanes: the four shuffles, `ballot`, `match_any`, the reductions and `inclusive_sum`. Every fault
that is not about memory or progress has become a `check`.
"""

from __future__ import annotations

from .._core.errors import Code
from .._core.scalars import U64, is_float, unsigned
from .._core.scopes import BLOCK, WARP, GroupId
from .._ir.accesses import accesses_of
from .._ir.builder import constant
from .._ir.nodes import Const, Op, Operand, Program, Region, Within
from .._ir.operations import OPS, Kind
from .._ir.rewriter import Rewriter
from .block_collectives import BlockSteps
from .bounds import check_alignment
from .collectives import GroupSteps, Steps, tile_steps
from .counted_loops import Counter


def expand(program: Program, traced: bool = False) -> Program:
    return _Expansion(program, traced).run()


class _Expansion(Rewriter):
    def __init__(self, program: Program, traced: bool) -> None:
        super().__init__(program)
        self._traced = traced
        self._uniform: set[Operand] = set()

    def within(self, within: Within) -> None:
        self.body(within.body)

    def region(self, region: Region) -> None:
        if not region.counted:
            return super().region(region)
        b, head = self.b, region.body[0]
        assert isinstance(head, Op)
        start, stop, step = map(self.value, head.args)
        counter = Counter(b, start, stop, step, head.attrs["falls"])
        with self.copy_of(region):
            self.rename(head, (counter.test(), counter.value))
            self.body(region.body[1:])
            b.span = region.span
            counter.advance()

    def op(self, op: Op) -> None:
        row = OPS[op.name]
        if op.name in ("require_flow", "require_value", "must_fit"):
            return
        if op.uniform:
            self._uniform.update(op.results)
        already_shared = op.name == "broadcast" and op.args[0] in self._uniform
        op = self.with_new_operands(op)
        if op.name in ("copy_async", "load_matrix", "mma"):
            self._matrix_op(op)
        elif row.kind is Kind.COLLECTIVE:
            free = already_shared and op.scope == WARP and self._is_in_every_warp(op.args[1])
            results = op.args[:1] if free else self._collective(op)
            self.rename(op, results)
            if self._traced:
                self.b.note("observe", *op.args, *results, op=op)
        elif "owner" in op.attrs and row.kind is Kind.ACCESS:
            self._by_owner(op)
        else:
            if row.may_fault and not is_float(op.args[0].dtype):
                self._check_arithmetic(op)
            self.b.body.append(op)

    def _is_in_every_warp(self, lane: Operand) -> bool:
        last = (self.program.threads - 1) % self.program.width
        return isinstance(lane, Const) and lane.value.item() <= last

    def _matrix_op(self, op: Op) -> None:
        """These stay whole, as the hardware has an instruction for each."""
        for access in accesses_of(op):
            check_alignment(self.b, access, f"`{op.name}`")
        self.b.body.append(op)
        if self._traced and op.results:
            self.b.note("observe", *op.args, *op.results, op=op)

    def _collective(self, op: Op) -> tuple[Operand, ...]:
        b, program, scope, args = self.b, self.program, op.scope, op.args
        warp = tile_steps(b, program.width, program.width, op.converged, program.threads)
        if op.name in ("present", "partition"):
            present = b("present")
            if op.name == "present":
                return (present,)
            return (GroupSteps(b, program.width, present).peers(args[0]),)
        steps: Steps = warp
        if isinstance(scope, GroupId):
            steps, args = GroupSteps(b, program.width, args[-1]), args[:-1]
        elif scope == BLOCK:
            steps = BlockSteps(b, warp, program.threads)
        elif scope != WARP:
            steps = tile_steps(b, scope, program.width, op.converged, program.threads)
        results = steps.run(op.name, args, op.attrs["what"])
        if op.name == "assume_uniform" and program.checked:
            # A GPU goes on after the fault, and must not diverge around later collectives.
            return steps.run("broadcast", (*results, constant(0)), op.attrs["what"])
        return results

    def _by_owner(self, op: Op) -> None:
        """A SingleLane's load, store or atomic."""
        b, owner = self.b, op.attrs["owner"]
        if OPS[op.name].writes:
            b.note(
                "check",
                b("ne", b("and", b("present"), 1 << owner), 0),
                code=Code.BAD_LANE,
                cause=(
                    f"only lane {owner} holds this SingleLane, and lane {owner} does not get here"
                ),
                fix=(
                    "move the line out of the branch, or `.broadcast()` the value before the branch"
                ),
            )
        results = [b.variable(constant(0, r.dtype), r.name) for r in op.results]
        with b.when(b("eq", b("lane"), owner)):
            dtypes = tuple(r.dtype for r in results)
            for result, old in zip(
                results, b.emit(op.name, op.args, dtypes, op.attrs), strict=True
            ):
                b.assign(result, old)
        self.renamed.update(zip(op.results, results, strict=True))

    def _check_arithmetic(self, op: Op) -> None:
        b, (value, by) = self.b, op.args
        known = by.value.item() if isinstance(by, Const) else None
        if op.name.endswith("shift"):
            bits = 8 * value.dtype.itemsize
            if known is None or not 0 <= known < bits:
                b.note(
                    "check",
                    b("lt", b("view", by, to=unsigned(by.dtype)), bits),
                    by,
                    code=Code.BAD_ARITHMETIC,
                    cause=f"a {bits}-bit value is shifted by {{}}, outside 0..{bits - 1}",
                    fix="keep the count in range"
                    + (
                        "" if bits == 8 * U64.itemsize else ", or widen first: `x.astype(u64) << n`"
                    ),
                )
        elif not known:
            b.note(
                "check",
                b("ne", by, 0),
                value,
                code=Code.BAD_ARITHMETIC,
                cause="the integer {} is divided by zero",
                fix="test the divisor first, as in `a // b if b != 0 else 0`",
            )
