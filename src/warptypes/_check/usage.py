"""First guesses at an argument, from how a function's text uses it."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from functools import lru_cache

from .samples import nodes_of

_COMPUTING = ast.BinOp, ast.BoolOp, ast.Compare, ast.UnaryOp, ast.If, ast.IfExp, ast.AugAssign


def may_be_an_array(tree: ast.FunctionDef, name: str) -> bool:
    """The text indexes it, or at least never computes with it."""
    operands = (part for node in nodes_of(tree) for part in _numbers_in(node))
    return name in ranks(tree) or not any(getattr(part, "id", "") == name for part in operands)


def _numbers_in(node: ast.AST) -> Iterable[ast.AST]:
    """The parts that are operands, indices or bounds."""
    match node:
        case ast.Subscript(slice=index):
            return getattr(index, "elts", [index])
        case ast.Call(function, args) if _path(function).rpartition(".")[2] == "range":
            return args
        case ast.Call(ast.Attribute(), args):
            return [part for arg in args if isinstance(arg, ast.Tuple) for part in arg.elts]
    return ast.iter_child_nodes(node) if isinstance(node, _COMPUTING) else ()


def is_called(tree: ast.FunctionDef, name: str) -> bool:
    return any(isinstance(n, ast.Call) and _path(n.func) == name for n in nodes_of(tree))


def keys_read(tree: ast.FunctionDef, name: str) -> list[object]:
    """The constant keys at which the text reads a mapping."""
    keys: list[object] = []
    for node in nodes_of(tree):
        match node:
            case ast.Subscript(owner, ast.Constant(key)) | ast.Call(
                ast.Attribute(owner, "get"), [ast.Constant(key), *_]
            ) if _path(owner) == name:
                keys.append(key)
    return list(dict.fromkeys(keys))


@lru_cache(maxsize=1)
def ranks(tree: ast.FunctionDef) -> dict[str, int]:
    """By each name, or path such as `cache.keys`, that may be an array."""
    found: dict[str, int] = {}
    lengths = {
        _path(node.targets[0]): len(node.value.elts)
        for node in nodes_of(tree)
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Tuple)
    }
    for node in nodes_of(tree):
        match node:
            case (
                ast.Subscript(array, ast.Tuple(parts))
                | ast.Call(ast.Attribute(array), [ast.Tuple(parts), *_])
                | ast.Assign([ast.Tuple(parts)], ast.Attribute(array, "shape"))
            ):
                rank = len(parts)
            case ast.Subscript(array, ast.Name(index)) | ast.Call(
                ast.Attribute(array), [ast.Name(index), *_]
            ) if index in lengths:
                rank = lengths[index]
            case ast.Subscript(ast.Attribute(array, "shape"), ast.Constant(int(axis))):
                rank = axis + 1
            case ast.Call(ast.Attribute(array, "row")):
                rank = 2
            case ast.Subscript(array) | ast.Attribute(array):
                rank = 1
            case _:
                continue
        while isinstance(array, ast.Call) and getattr(array.func, "attr", "") == "row":
            array, rank = array.func.value, rank + 1  # type: ignore[attr-defined]
        name = _path(array)
        found[name] = max(rank, found.get(name, 1))
    return found


def _path(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_path(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""
