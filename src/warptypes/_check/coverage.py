"""The statements that compile-time branches skipped, and the names that decided so."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from .samples import nodes_of

_COMPOUND = ast.If, ast.For, ast.While, ast.With, ast.FunctionDef


def unreached(tree: ast.FunctionDef, lines: set[int]) -> Iterator[tuple[int, set[str]]]:
    """The first line of each stretch that is not in `lines`, and the words that lead to it.

    `lines` may grow between items.
    """

    def search(body: list[ast.stmt], tests: list[ast.AST]) -> Iterator[tuple[int, set[str]]]:
        for node in body:
            if isinstance(node, ast.Raise):
                return
            if node.lineno not in lines:
                if tests:
                    yield node.lineno, _sources(tree, tests)
                if node.lineno not in lines:
                    return
            if isinstance(node, _COMPOUND):
                test = [getattr(node, field) for field in ("test", "iter") if hasattr(node, field)]
                yield from search(node.body, tests + test)
                yield from search(getattr(node, "orelse", []), tests + test)
                if isinstance(node, ast.If):  # whose arm may leave
                    tests = tests + test

    return search(tree.body, [])


def _words(node: ast.AST) -> set[str]:
    return {getattr(part, "id", None) or getattr(part, "attr", "") for part in ast.walk(node)}


def _sources(tree: ast.FunctionDef, tests: list[ast.AST]) -> set[str]:
    """The names and attributes in the tests, and in all that is assigned to those names."""
    flows: list[tuple[set[str], set[str]]] = []
    for node in nodes_of(tree):
        match node:
            case ast.Assign(targets, value):
                flows.append((set().union(*map(_words, targets)), _words(value)))
            case ast.For(target, value) | ast.AugAssign(target, _, value):
                flows.append((_words(target), _words(value)))
            case ast.AnnAssign(target, _, ast.expr() as value):
                flows.append((_words(target), _words(value)))
    words = set().union(*map(_words, tests)) - {""}
    while more := set().union(*(read for set_, read in flows if set_ & words)) - words - {""}:
        words |= more
    return words
