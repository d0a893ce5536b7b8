"""Writes the declarations that a kernel should not need.

mypy gives a variable the type of its first value. So `best = x[0]` would bar `best = x[i]`, and
`for j in range(4)` would bar a later `for j in wt.range(n)`.
"""

from __future__ import annotations

from mypy import nodes
from mypy.server.subexpr import get_subexpressions
from mypy.types import Instance, TupleType, Type, get_proper_type

from ._declared import kind_of
from ._eager import host_statements

_FILLERS = ("append", "extend", "insert")


def _varying(declared: Type) -> Type:
    typ = get_proper_type(declared)
    if isinstance(typ, TupleType) and typ.partial_fallback.type.fullname == "builtins.tuple":
        return typ.copy_modified(items=[_varying(item) for item in typ.items])
    if not isinstance(typ, Instance):
        return declared
    if kind_of(typ) == "Uniform":
        return Instance(typ.type.bases[0].type, typ.args)
    if typ.type.fullname in ("builtins.list", "builtins.tuple"):
        return typ.copy_modified(args=[_varying(arg) for arg in typ.args])
    return declared


def _changed(statement: nodes.Statement) -> list[nodes.Expression]:
    """What a statement assigns to, or calls a method of."""
    if isinstance(statement, nodes.AssignmentStmt):
        return statement.lvalues
    if isinstance(statement, nodes.OperatorAssignmentStmt):
        return [statement.lvalue]
    if isinstance(statement, nodes.ForStmt):
        return [statement.index]
    call = statement.expr if isinstance(statement, nodes.ExpressionStmt) else None
    return [call] if isinstance(call, nodes.CallExpr) else []


def _variables(target: nodes.Expression) -> list[object]:
    if isinstance(target, nodes.TupleExpr | nodes.ListExpr):
        return [variable for item in target.items for variable in _variables(item)]
    if isinstance(target, nodes.IndexExpr):
        return _variables(target.base)
    if isinstance(target, nodes.CallExpr) and isinstance(target.callee, nodes.MemberExpr):
        return _variables(target.callee.expr) if target.callee.name in _FILLERS else []
    return [getattr(target, "node", None)]


def widen(body: nodes.Block, lines: set[int]) -> bool:
    """Widen the variables that these lines, which mypy refused, assign or fill. True if any."""
    suspects = {
        variable
        for statement in host_statements(body.body)
        for target in _changed(statement)
        if not lines.isdisjoint(_lines(statement))
        for variable in _variables(target)
    }
    names = [name for name in get_subexpressions(body) if isinstance(name, nodes.NameExpr)]
    loops = [node for node in host_statements(body.body) if isinstance(node, nodes.ForStmt)]
    widened = any([_separated(loop, loops, names) for loop in loops if loop.line in lines])
    for name in names:
        if name.is_inferred_def and name.line not in lines:
            variable = name.node
            if isinstance(variable, nodes.Var) and variable in suspects and variable.type:
                if (wider := _varying(variable.type)) != variable.type:
                    variable.type, name.is_inferred_def, widened = wider, False, True
    return widened


def _holds(loop: nodes.ForStmt, name: nodes.NameExpr) -> bool:
    return loop.line <= name.line <= (loop.end_line or loop.line)


def _separated(
    loop: nodes.ForStmt, loops: list[nodes.ForStmt], names: list[nodes.NameExpr]
) -> bool:
    """Give a loop its own counter, if that name means nothing outside the loops that set it."""
    index = loop.index
    if not isinstance(index, nodes.NameExpr) or index.is_inferred_def:
        return False
    shared = index.node
    uses = [name for name in names if name.node is shared]
    setters = [other for other in loops if getattr(other.index, "node", None) is shared]
    if any(sum(_holds(other, use) for other in setters) != 1 for use in uses):
        return False
    own = nodes.Var(index.name)
    own.set_line(index)
    own.is_ready = False
    for use in uses:
        if _holds(loop, use):
            use.node = own
    index.is_new_def = index.is_inferred_def = True
    return True


def _lines(statement: nodes.Statement) -> range:
    last = statement.line if isinstance(statement, nodes.ForStmt) else statement.end_line
    return range(statement.line, (last or statement.line) + 1)
