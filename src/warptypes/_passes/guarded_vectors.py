"""Keeps the small elements of a guarded vector load in whole words until its branch rejoins.

Otherwise each element gets a register of its own, and two instructions to go there and back.
"""

from __future__ import annotations

from collections.abc import Sequence

from .._core.scalars import BOOL, U16, U32, DType
from .._ir.nodes import Assign, If, Op, Operand, Program, Statement, Var
from .._ir.rewriter import Rewriter


def pack_guarded_vectors(program: Program) -> Program:
    return _Packing(program).run()


def _last_assignments(body: list[Statement]) -> dict[Var, Operand]:
    """Those that end a body, if none of them reads a variable."""
    found: dict[Var, Operand] = {}
    for statement in reversed(body):
        if not isinstance(statement, Assign):
            break
        if statement.target in found or getattr(statement.source, "mutable", False):
            return {}
        found[statement.target] = statement.source
    return dict(reversed(found.items()))


class _Packing(Rewriter):
    def branch(self, branch: If) -> None:
        arms = branch.then, branch.otherwise
        loaded, others = map(_last_assignments, arms)
        targets = list(loaded)
        dtypes = {target.dtype for target in targets}
        if not (
            any(isinstance(s, Op) and s.name == "load_vector" for s in branch.then)
            and loaded.keys() == others.keys()
            and len(dtypes) == 1
            and (dtype := dtypes.pop()) != BOOL
            and dtype.itemsize < 4
            and len(targets) * dtype.itemsize % 4 == 0
        ):
            return super().branch(branch)
        b, copy = self.b, If(branch.condition, [], [], branch.span, branch.uniform)
        words = [Var(U32, mutable=True) for _ in range(len(targets) * dtype.itemsize // 4)]
        b.body.append(copy)
        for arm, new, sources in zip(
            arms, (copy.then, copy.otherwise), (loaded, others), strict=True
        ):
            with b.inside(new):
                self.body(arm[: -len(targets)])
                packed = self._packed([sources[target] for target in targets])
                for word, value in zip(words, packed, strict=True):
                    b.assign(word, value)
        for target, value in zip(targets, self._unpacked(words, dtype), strict=True):
            b.assign(target, value)

    def _packed(self, values: Sequence[Operand]) -> Sequence[Operand]:
        while (size := values[0].dtype.itemsize) < 4:
            pairs = zip(values[::2], values[1::2], strict=True)
            values = [self.b("pack", *pair, to=U16 if size == 1 else U32) for pair in pairs]
        return values

    def _unpacked(self, words: Sequence[Operand], dtype: DType) -> Sequence[Operand]:
        for half in (U16, dtype) if dtype.itemsize == 1 else (dtype,):
            words = [self.b(name, w, to=half) for w in words for name in ("low_half", "high_half")]
        return words
