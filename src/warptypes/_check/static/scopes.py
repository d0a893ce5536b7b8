"""Where names are bound, in modules that are parsed and never run."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

from ..._frontend.source import Source

_Owner: TypeAlias = ast.Module | ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_OWNERS = ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef
_BLOCKS = "body", "orelse", "finalbody", "handlers", "cases"
_MUTATORS = frozenset(
    "append extend insert pop popitem remove clear sort reverse add discard update setdefault "
    "fill resize put".split()
)


class Binding(NamedTuple):
    """`node` is a statement, a parameter or a type parameter."""

    node: ast.AST
    line: int
    always: bool = True  # it is under no branch or loop
    alias: ast.alias | None = None  # for an import


@dataclass(eq=False)
class File:
    module: str
    path: str
    lines: list[str]
    tree: ast.Module

    @property
    def package(self) -> str:
        is_package = self.path.endswith("__init__.py")
        return self.module if is_package else self.module.rpartition(".")[0]

    @cached_property
    def scope(self) -> Scope:
        return Scope(self, self.tree, None)

    @cached_property
    def rebound(self) -> set[str]:
        """The names that some function declares `global` or `nonlocal`."""
        if not any("global " in line or "nonlocal " in line for line in self.lines):
            return set()
        declarations = (n for n in ast.walk(self.tree) if isinstance(n, ast.Global | ast.Nonlocal))
        return {name for node in declarations for name in node.names}

    @cached_property
    def mutated(self) -> set[str]:
        """The names through which something may be changed in place."""
        changed: list[ast.expr] = []
        for node in ast.walk(self.tree):
            match node:
                case ast.Subscript(owner, ctx=ast.Store() | ast.Del()):
                    changed.append(owner)
                case ast.Attribute(owner, ctx=ast.Store() | ast.Del()):
                    changed.append(owner)
                case ast.Call(ast.Attribute(owner, method)) if method in _MUTATORS:
                    changed.append(owner)
                case ast.Expr(ast.Call(args=args)):  # called for its effect, as a shuffle is
                    changed += args
        changed += (p.value for p in changed if isinstance(p, ast.Subscript | ast.Attribute))
        return {node.id for node in changed if isinstance(node, ast.Name)}


class Scope:
    """A module, function or class."""

    def __init__(self, file: File, node: _Owner, parent: Scope | None) -> None:
        self.file, self.node, self.parent = file, node, parent
        self.bindings: dict[str, list[Binding]] = {}
        self.star_imports: list[ast.ImportFrom] = []
        self._inner: dict[_Owner, Scope | None] = {}
        self._add_parameters()
        self._add_all(node.body, always=True)

    @property
    def fullname(self) -> str:
        if self.parent is None or isinstance(self.node, ast.Module):
            return self.file.module
        return f"{self.parent.fullname}.{self.node.name}"

    def inner(self, node: _Owner) -> Scope:
        scope = self._inner[node] = self._inner.get(node) or Scope(self.file, node, self)
        return scope

    def function_at(self, name: str, line: int) -> tuple[ast.FunctionDef, Scope] | None:
        """The function whose `def` or decorator is on this line, and the scope that holds it."""
        for node in self._inner:
            assert isinstance(node, _OWNERS)
            first = node.decorator_list[0].lineno if node.decorator_list else node.lineno
            if first <= line <= node.lineno and node.name == name:
                return (node, self) if isinstance(node, ast.FunctionDef) else None
            if node.lineno < line <= (node.end_lineno or 0):
                return self.inner(node).function_at(name, line)
        return None

    def around(self, line: int) -> Scope:
        """The innermost scope, from this one down, whose body holds the line."""
        for node in self._inner:
            assert isinstance(node, _OWNERS)
            if node.body[0].lineno <= line <= (node.end_lineno or 0):
                return self.inner(node).around(line)
        return self

    def shows(self, name: str, to_a_function: bool) -> bool:
        """A class hides its members from its methods, though not its type parameters."""
        found = self.bindings.get(name, [])
        is_member = isinstance(self.node, ast.ClassDef) and any(b.line for b in found)
        return not (is_member and to_a_function)

    def candidates(self, name: str, line: int, later: bool) -> list[Binding]:
        """The bindings that code on `line` may see. With `later`, that code runs at any time."""
        found = self.bindings.get(name, [])
        before = [binding for binding in found if binding.line < line]
        last = max((n for n, binding in enumerate(before) if binding.always), default=0)
        after = found[len(before) :] if later else []
        if before:  # a notebook that defines a function again means the one above
            after = [binding for binding in after if not isinstance(binding.node, _OWNERS)]
        return before[last:][::-1] + after

    def _add(self, name: str, binding: Binding) -> None:
        self.bindings.setdefault(name, []).append(binding)

    def _add_parameters(self) -> None:
        for parameter in getattr(self.node, "type_params", ()):
            self._add(parameter.name, Binding(parameter, 0))
        if isinstance(self.node, ast.FunctionDef | ast.AsyncFunctionDef):
            for argument in ast.iter_child_nodes(self.node.args):
                if isinstance(argument, ast.arg):
                    self._add(argument.arg, Binding(argument, 0))

    def _add_all(self, body: list[ast.stmt], always: bool) -> None:
        for node in body:
            here = Binding(node, node.lineno, always)
            if isinstance(node, _OWNERS):
                self._inner[node] = None
                if not any(ast.unparse(d).endswith("overload") for d in node.decorator_list):
                    self._add(node.name, here)
            elif isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    if isinstance(node, ast.ImportFrom) and alias.name == "*":
                        self.star_imports.append(node)
                    else:
                        name = alias.asname or alias.name.partition(".")[0]
                        self._add(name, here._replace(alias=alias))
            elif not (isinstance(node, ast.AnnAssign) and node.value is None):
                for name in _stored(node):
                    self._add(name, here)
                for block in _BLOCKS:
                    for part in getattr(node, block, []):
                        self._add_all([part] if isinstance(part, ast.stmt) else part.body, False)


class Text(Source):
    """`line` is where it stands in `scope`. A function's body may run `later`, at any time."""

    scope: Scope
    line: int
    later: bool


def text_of(tree: ast.FunctionDef, scope: Scope, later: bool = True) -> Text:
    source = Text.from_text(scope.file.path, scope.file.lines, tree)
    source.scope, source.line, source.later = scope, tree.lineno, later
    if isinstance(scope.node, ast.ClassDef) and list(source.signature.parameters)[:1] == ["self"]:
        source.annotations.setdefault("self", scope.node.name)
    return source


def _stored(statement: ast.AST) -> Iterator[str]:
    """The names that a statement binds, leaving out the statements inside it."""
    stack = [value for field, value in ast.iter_fields(statement) if field not in _BLOCKS]
    while stack:
        node = stack.pop()
        if isinstance(node, ast.Name):
            if isinstance(node.ctx, ast.Store):
                yield node.id
        elif isinstance(node, list):
            stack += node
        elif isinstance(node, ast.AST) and not isinstance(node, ast.comprehension | ast.Lambda):
            stack += ast.iter_child_nodes(node)
