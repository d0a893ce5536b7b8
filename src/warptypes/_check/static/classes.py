"""Stand-ins for the user's classes: real types, whose methods are the front end's to evaluate."""

from __future__ import annotations

import ast
import types
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

from ..._core.errors import CompileError
from ..samples import unchecked
from .scopes import Scope

if TYPE_CHECKING:
    from .environment import StaticEnvironment

# Python would call these by itself, at times of its own choosing.
_LEFT_OUT = "__del__", "__getattr__", "__getattribute__", "__init_subclass__", "__slots__"

_FACTORIES: dict[str, Any] = {"NamedTuple": NamedTuple, "TypedDict": TypedDict}  # are no classes


class _Unknown:
    """A member that cannot be followed. It matters only if it is read."""

    def __init__(self, error: CompileError) -> None:
        self._cause = error._cause

    def __get__(self, instance: object, owner: type) -> Any:
        raise unchecked(self._cause)


def class_from(environment: StaticEnvironment, node: ast.ClassDef, around: Scope) -> type:
    scope = around.inner(node)
    bases = tuple(environment.hint(base, around, node.lineno, node) for base in node.bases)
    bases = tuple(
        _FACTORIES.get(ast.unparse(written).rpartition(".")[2], base)
        for written, base in zip(node.bases, bases, strict=True)
    )
    if any(keyword.arg != "total" for keyword in node.keywords) or Any in bases:
        raise unchecked(f"the class `{node.name}` has a base that cannot be followed")

    def fill(namespace: dict[str, Any]) -> None:
        namespace["__module__"] = around.file.module
        namespace["__annotations__"] = {
            field.target.id: environment.hint(field.annotation, around, field.lineno, node)
            for field in node.body
            if isinstance(field, ast.AnnAssign) and isinstance(field.target, ast.Name)
        }
        for name in scope.bindings:
            if name not in _LEFT_OUT and isinstance(scope.bindings[name][-1].node, ast.stmt):
                try:
                    namespace[name] = environment.member_of(scope, name)
                except CompileError as error:
                    namespace[name] = _Unknown(error)

    try:
        made: Any = types.new_class(node.name, bases, exec_body=fill)
    except (TypeError, ValueError, AttributeError) as error:
        raise unchecked(f"the class `{node.name}` cannot be followed: {error}") from None
    made.stands_in, made.stands_for = True, scope.fullname
    if not hasattr(made, "__class_getitem__"):
        made.__class_getitem__ = classmethod(types.GenericAlias)
    return made  # type: ignore[no-any-return]
