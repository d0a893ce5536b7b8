"""What mypy knows of the checked program: each module's text, and the types of its names."""

from __future__ import annotations

import ast
import gc
import io
import os
import tokenize
import warnings
from contextlib import suppress
from typing import Any, Literal

from mypy import nodes
from mypy.modulefinder import BuildSource
from mypy.options import Options
from mypy.plugin import Plugin
from mypy.server.subexpr import get_subexpressions
from mypy.types import FunctionLike, get_proper_type

from .._check.static.project import ClassFinder, Declared, Kind
from .._check.static.scopes import File
from ._declared import hint_of


class MypyProject:
    def __init__(self, plugin: Plugin) -> None:
        self._plugin = plugin
        self._options: Options = plugin.options
        self.function: nodes.FuncDef | None = None  # the one being checked
        self.lookups = 0  # of types, which may change while no text that was read does
        self._files: dict[str, tuple[str, File | None]] = {}
        # mypy keeps no text for plugins. `mypy -c` and editors hand it text that is in no file.
        sources = (found for found in gc.get_objects() if type(found) is BuildSource)
        self._given = {source.path or "<string>": source.text for source in sources if source.text}

    def tree(self, module: str) -> nodes.MypyFile | None:
        return (self._plugin._modules or {}).get(module)

    def symbol(self, fullname: str) -> nodes.SymbolNode | None:
        found = self._plugin.lookup_fully_qualified(fullname)
        return found.node if found else None

    def has_module(self, module: str) -> bool:
        return self.tree(module) is not None

    def is_public(self, module: str, name: str) -> bool:
        self.lookups += 1
        tree = self.tree(module)
        return tree is not None and name in tree.names and tree.names[name].module_public

    def declared(self, fullname: str, class_named: ClassFinder) -> Declared:
        self.lookups += 1
        symbol = self.symbol(fullname)
        if isinstance(symbol, nodes.MypyFile):
            return Declared(Kind.MODULE, symbol.fullname)
        if isinstance(symbol, nodes.Var) and symbol.final_value is not None:
            return Declared(Kind.VARIABLE, Literal[symbol.final_value])
        typ = get_proper_type(getattr(symbol, "type", None))
        if isinstance(symbol, nodes.TypeInfo) or isinstance(typ, FunctionLike):
            return Declared(Kind.FUNCTION, hint_of(getattr(typ, "ret_type", None), class_named))
        return Declared(Kind.VARIABLE, hint_of(typ, class_named))

    def local_hint(self, name: str, class_named: ClassFinder) -> Any:
        self.lookups += 1
        for node in get_subexpressions(self.function.body) if self.function else ():
            if isinstance(node, nodes.NameExpr) and node.name == name and node.kind == nodes.LDEF:
                return hint_of(getattr(node.node, "type", None), class_named)
        return Any

    def text(self, path: str) -> str:
        """As mypy reads it: an editor's buffer stands for the file. Empty if it cannot be read."""
        if given := self._given.get(path):
            return given
        with suppress(OSError, SyntaxError, UnicodeError):
            for original, shadow in self._options.shadow_file or ():
                if os.path.abspath(original) == os.path.abspath(path):
                    path = shadow
            with tokenize.open(path) as file:
                return file.read()
        return ""

    def file(self, module: str) -> File | None:
        tree = self.tree(module)
        if tree is None or tree.is_stub:
            return None
        text = self.text(tree.path)
        if module not in self._files or self._files[module][0] != text:
            self._files[module] = text, _parsed(module, tree.path, text)
        return self._files[module][1]


def _parsed(module: str, path: str, text: str) -> File | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except (SyntaxError, ValueError):  # mypy may know a later Python than the one that runs it
        return None
    return File(module, path, list(io.StringIO(text, newline=None)), tree)
