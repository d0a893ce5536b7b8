"""Generator expressions, which are lowered one item at a time, as they are gone through."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from .._core.errors import Code
from .._lang.context import compile_error
from .bindings import Frame
from .effects import KernelIterator
from .limits import least_length
from .state import State
from .syntax import assigned_names

if TYPE_CHECKING:
    from .expressions import Expressions


def generate(
    state: State, expressions: Expressions, node: ast.GeneratorExp | ast.ListComp
) -> Iterator[Any]:
    outer = state.frame
    targets = frozenset(assigned_names([clause.target for clause in node.generators]))
    frame = Frame(outer.source, outer.caller, targets, outer, outer.type_vars)

    def inside(evaluate: Callable[..., Any], *args: Any) -> Any:
        with state.entering(frame):
            return evaluate(*args)

    def produce(clauses: list[ast.comprehension], source: Any) -> Iterator[Any]:
        clause, *rest = clauses
        sources.append(source)
        for item in inside(expressions.items, clause.iter, source, False):
            inside(expressions.assign, clause.target, item)
            if all(inside(_passes, expressions, test) for test in clause.ifs):
                yield from (
                    produce(rest, inside(expressions.value, rest[0].iter))
                    if rest
                    else [inside(expressions.value, node.elt)]
                )

        sources.pop()

    def advance() -> Any:
        held = len(state.operands)
        try:
            return next(items)
        finally:
            del state.operands[held:]

    sources = [expressions.value(node.generators[0].iter)]
    is_filtered = len(node.generators) > 1 or node.generators[0].ifs
    length = 0 if is_filtered else least_length(sources[0])
    items = produce(node.generators, sources[0])
    return KernelIterator(state.effects, advance, lambda: [frame, *sources], True, length)


def _passes(expressions: Expressions, node: ast.expr) -> bool:
    test = expressions.test(node)
    if not isinstance(test, bool):
        raise compile_error(
            Code.UNSUPPORTED,
            "a comprehension's length is fixed when compiling, but this test is made at run time",
            "keep every item, and choose by `a if test else b`",
        )
    return test
