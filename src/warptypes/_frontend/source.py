"""A kernel's or helper's text, and the names that it can see."""

from __future__ import annotations

import ast
import inspect
import sys
import tokenize
import types
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._core.errors import Code, CompileError, Span
from .locating import Candidates, candidates_for, locate
from .syntax import parameters_of, signature_of


def _names_a_type(value: object) -> bool:
    kinds = type, types.ModuleType, types.GenericAlias, types.UnionType, np.dtype
    return isinstance(value, kinds) or type(value).__module__ == "typing"


def _types_around(code: types.CodeType) -> dict[str, Any]:
    """From the functions and classes that enclose a `def`: postponed annotations may use them."""
    found: dict[str, Any] = {}
    frame = inspect.currentframe()
    while frame and "." in code.co_qualname:
        outer = frame.f_code
        if outer.co_filename == code.co_filename and code.co_qualname.startswith(
            f"{outer.co_qualname}."
        ):
            found = {name: v for name, v in frame.f_locals.items() if _names_a_type(v)} | found
        frame = frame.f_back
    return found


def written_annotations(owner: Any) -> dict[str, Any]:
    """Of a function or a class. Each is a `typing` object, or text if it is postponed."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format, get_annotations

        try:
            return get_annotations(owner)
        except Exception:  # evaluated only now: as text, each can be read, or refused, on its own
            return get_annotations(owner, format=Format.STRING)
    return inspect.get_annotations(owner)


class Source:
    """The text is taken when decorating, as the file may change before the first launch."""

    reloads = 0  # how often the text of any kernel or helper has been replaced

    def __init__(self, function: Callable[..., Any]) -> None:
        if not isinstance(function, types.FunctionType):
            raise CompileError(
                Code.UNSUPPORTED,
                f"a {type(function).__name__} cannot be a kernel or a helper",
                "put the decorator directly on a `def`",
            )
        self.function = function
        self.filename = function.__code__.co_filename
        self._candidates = candidates_for(function)
        self.type_names = _types_around(function.__code__)
        # Python 3.14 evaluates annotations at their first use: by then a loop may have moved on.
        function.__annotations__ = written_annotations(function)
        for kind in self.type_names.values():
            if isinstance(kind, type) and issubclass(kind, tuple):
                written_annotations(kind)

    @classmethod
    def from_text(cls, filename: str, lines: list[str], tree: ast.FunctionDef) -> Self:
        """A `def` that has never run, and so has no `function`. `lines` are the whole file's.

        Its annotations are text, and its defaults are syntax trees, evaluated at each call.
        """
        source = cls.__new__(cls)
        source.filename, source._text = filename, (lines, 1)
        source.tree, source.signature = tree, signature_of(tree.args, lambda default: default)
        hints = {arg.arg: arg.annotation for arg in parameters_of(tree.args)}
        hints["return"] = tree.returns
        source.annotations = {name: ast.unparse(hint) for name, hint in hints.items() if hint}
        return source

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self) | {"_text": self._text}
        state["_candidates"] = Candidates([[]] * bool(self._candidates.texts), False)
        return {k: v for k, v in state.items() if k not in ("tree", "signature", "annotations")}

    def replace_by(self, newer: Source) -> None:
        """The module has been reloaded. Whatever was compiled is compiled again."""
        self.__dict__ = dict(vars(newer))
        Source.reloads += 1

    @cached_property
    def _text(self) -> tuple[list[str], int]:
        """The lines of the `def`, and the number of the first. No lines if they are not found."""
        code = self.function.__code__
        if found := locate(code, self._candidates):
            lines, first = found
            with suppress(SyntaxError, tokenize.TokenError):
                return inspect.getblock(lines[first - 1 :]), first
        return [], code.co_firstlineno

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function, follow_wrapped=False)

    @cached_property
    def annotations(self) -> dict[str, Any]:
        """By parameter, and under "return". Each is a `typing` object, or text if postponed."""
        return self.function.__annotations__

    @cached_property
    def tree(self) -> ast.FunctionDef:
        lines, first = self._text
        name, place = self.function.__name__, Span(self.filename, first, "")
        if not lines and self._candidates.texts:
            raise CompileError(
                Code.UNSUPPORTED,
                f"the text of `{name}` has changed since Python read it, and a kernel is compiled "
                "from its text",
                "run the program again, or reload the module by `importlib.reload`",
                place,
            )
        if not lines:
            raise CompileError(
                Code.UNSUPPORTED,
                f"the source of `{name}` cannot be found, and a kernel is compiled from its text",
                "define it in a file, a notebook or IPython, rather than by `exec`, `python -c` "
                "or standard input",
                place,
            )
        node: ast.stmt | None = None
        with suppress(SyntaxError):
            # An `if` around an indented `def` keeps its columns, and its multi-line strings.
            indented = lines[0][0] in " \t"
            node = ast.parse("if 1:\n" * indented + "".join(lines)).body[0]
            node = node.body[0] if isinstance(node, ast.If) else node
            ast.increment_lineno(node, first - 1 - indented)
        if not isinstance(node, ast.FunctionDef) or node.name != self.function.__code__.co_name:
            raise CompileError(
                Code.UNSUPPORTED,
                f"`{name}` is not an ordinary `def`, or its file changed after it was imported",
                "write it with `def`, without `async`; or import the file again",
                place,
            )
        return node

    def span(self, node: ast.AST, caller: Span | None = None) -> Span:
        """A node that runs over several lines is cut at the end of its first."""
        lineno, start = node.lineno, node.col_offset  # type: ignore[attr-defined]
        lines, first = self._text
        text = lines[lineno - first].rstrip()
        end = node.end_col_offset if node.end_lineno == lineno else len(text.encode())  # type: ignore[attr-defined]
        return Span(self.filename, lineno, text, start, end, caller)
