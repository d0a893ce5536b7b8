"""Findings in words: who split the lanes, which value varies, and what to do about it."""

from __future__ import annotations

from .._core.errors import Code, Span
from .._core.scopes import BLOCK, LANE, WARP, GroupId, ScopeId, scope_name, uniform
from .._ir.operations import Form
from .graph import Node, NodeKind
from .skeleton import AddOnce, Assign, Exit, Finding, If, RequireFlow, RequireValue


def exit_behind(node: Node) -> Exit | None:
    """An exit that a node of leaving lanes stands for."""
    while not isinstance(node.source, Exit):
        if not node.inputs:
            return None
        node = node.inputs[0]
    return node.source


def _is_narrower_result(node: Node, scope: ScopeId) -> bool:
    """Whether it is a collective's result for just a part of `scope`, as a warp's is of a block."""
    floor = node.source.floor if isinstance(node.source, Assign) else LANE
    return isinstance(floor, int) and isinstance(scope, int) and LANE < floor < scope


def _is_origin(node: Node, scope: ScopeId) -> bool:
    """Whether the node would vary over `scope` whatever its inputs were."""
    assign = node.source
    if not isinstance(assign, Assign):
        return False
    return (
        assign.form is Form.ID
        or not uniform(assign.cap).uniform_over(scope)
        or _is_narrower_result(node, scope)
    )


def _path(start: Node, scope: ScopeId) -> list[Node]:
    """A shortest chain of nodes that vary over `scope`, from `start` to where that begins."""
    came_from: dict[Node, Node | None] = {start: None}
    queue = [start]
    for node in queue:
        if _is_origin(node, scope):
            break
        for other in (*node.inputs, node.chooser):
            if other and other not in came_from and not other.fact.uniform_over(scope):
                came_from[other] = node
                queue.append(other)
    path = [node]
    while previous := came_from[path[-1]]:
        path.append(previous)
    return path[::-1]


def _varies(origin: Node, scope: ScopeId) -> str:
    level = origin.fact.level
    if level == LANE and origin.fact.groups:
        return "this value is shared only within its own group"
    if level == LANE or isinstance(scope, GroupId):
        return "this value differs between lanes"
    return (
        f"this value is shared by a {scope_name(level)}, but differs across the {scope_name(scope)}"
    )


def _trail(path: list[Node], scope: ScopeId) -> list[tuple[str, Span]]:
    """Notes for the part of a path that runs through values."""
    notes: list[tuple[str, Span]] = []
    branch = next((node.source for node in path if isinstance(node.source, If)), None)
    if branch:
        notes.append(("the value depends on which way each lane went here", branch.span))
    origin = path[-1]
    if isinstance(origin.source, Assign):
        notes.append((_varies(origin, scope), origin.source.span))
    return notes


def divergent(rule: RequireFlow, flow: Node) -> Finding:
    path = _path(flow, rule.scope)
    control = next((n for n, node in enumerate(path) if node.kind is not NodeKind.FLOW), len(path))
    sources = [node.source for node in path[:control]]
    branch = next((s for s in sources if isinstance(s, If)), None)
    leave = next((s for s in reversed(sources) if isinstance(s, Exit)), None)
    scope = scope_name(rule.scope)
    members = "thread" if rule.scope == BLOCK else "lane"
    notes: list[tuple[str, Span]] = []
    if leave and leave.word:
        notes.append((f"some {members}s leave by this `{leave.word}`", leave.span))
    if branch:
        ragged = leave and not leave.word
        split = "run this loop for different numbers of iterations" if ragged else "split here"
        notes.append((f"the {members}s {split}", branch.span))
    notes += _trail(path[control:], rule.scope)
    cause = f"{rule.what} needs every {members} of the {scope}, but only some may get here"
    fix = _fix(rule.scope, leave)
    if _is_narrower_result(path[-1], rule.scope):
        owner = _owner(rule.scope)
        fix = f"ask the whole {scope} instead, as by `{owner}.any(p)` or `{owner}.max(x)`; or {fix}"
    fix += _if_they_agree(rule.scope, path[-1])
    return Finding(Code.DIVERGENT, rule.span, cause, fix, notes)


def _fix(scope: ScopeId, leave: Exit | None) -> str:
    guard = "guard just the load, as in `x.load(i, where=i < n, other=0)`"
    if leave is None:
        fix = f"move the call out of the branch; if the branch is a bounds test, {guard}"
    elif leave.word:
        fix = f"make the call before the `{leave.word}`, or keep every lane going and {guard}"
    else:
        fix = f"make the call after the loop, or give all lanes the same bounds and {guard}"
    if scope == BLOCK:
        return fix
    return f"{fix}. To work with just the lanes that are here, write `with warp.active() as g:`"


def _owner(scope: ScopeId) -> str:
    """What users call the scope's variable."""
    return scope_name(scope).split()[0]


def _if_they_agree(scope: ScopeId, origin: Node) -> str:
    fix = f". If all do take the same way, say so with `{_owner(scope)}.assume_uniform(test)`"
    if scope == WARP and origin.fact.counts == BLOCK:  # a thread's number
        return f"{fix}; to pick whole warps, test their number, as in `if warp.index == 0:`"
    return fix


def not_uniform(rule: RequireValue, value: Node) -> Finding:
    scope = scope_name(rule.scope)
    cause = f"{rule.what} must be the same in the whole {scope}, but it may differ"
    if rule.code == Code.SINGLE_LANE:
        fix = "call `.broadcast()` on the SingleLane to hand it to every lane"
    elif rule.fix:
        fix = rule.fix
    else:
        owner = _owner(rule.scope)
        fix = (
            f"take one lane's value with `{owner}.broadcast(x, 0)`; or, if the lanes do agree, "
            f"say so with `{owner}.assume_uniform(x)`"
        )
    return Finding(rule.code, rule.span, cause, fix, _trail(_path(value, rule.scope), rule.scope))


def replicated(rule: AddOnce, total: Node) -> Finding:
    fix = "add it from one lane: use `warp.reduce_sum(x)`, or call under `if warp.lane == 0:`"
    if total.fact.uniform_over(BLOCK):
        fix = "add it from one thread: put the call under `if warp.block.thread == 0:`"
    return Finding(
        Code.REPLICATED,
        rule.span,
        "every lane adds the same total to the same element, so it is counted once a lane",
        fix,
        [],
    )
