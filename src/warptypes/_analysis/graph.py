"""The graph of what depends on what, and its fixed point."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum, auto

from .._core.scopes import BLOCK, LANE, WARP, Fact, GroupId, ScopeId, uniform
from .._ir.operations import Form
from .skeleton import Assign, Exit, If


class NodeKind(Enum):
    FIXED = auto()
    VALUE = auto()  # made by the Assign in `source`
    MERGE = auto()  # one of its inputs, picked by `chooser`
    FLOW = auto()  # control flow, thinned by every input; `source` is the If or Exit, if any


class Node:
    __slots__ = ("alive", "chooser", "fact", "floor", "inputs", "kind", "source", "users")

    def __init__(self, kind: NodeKind, source: Assign | If | Exit | None = None) -> None:
        self.kind = kind
        self.source = source
        self.inputs: list[Node] = []
        self.users: list[Node] = []
        self.chooser: Node | None = None
        self.floor: ScopeId = LANE
        # At the head of a loop: the groups that outlive an iteration. Other groups are made afresh.
        self.alive: frozenset[GroupId] | None = None
        self.fact = _EVERYTHING

    def feed(self, other: Node) -> None:
        self.inputs.append(other)
        other.users.append(self)


# The optimistic start: facts only ever fall from here.
_EVERYTHING = Fact(BLOCK, frozenset(), BLOCK, BLOCK, True)
_UNIFORM = Fact()


class Graph:
    def __init__(self) -> None:
        self._nodes: list[Node] = []
        self._constants: dict[int, Node] = {}

    def constant(self, multiple: int = LANE) -> Node:
        if multiple not in self._constants:
            node = self._constants[multiple] = Node(NodeKind.FIXED)
            node.fact = Fact(multiple=multiple)
        return self._constants[multiple]

    def add(
        self,
        kind: NodeKind,
        inputs: Sequence[Node],
        source: Assign | If | Exit | None = None,
        chooser: Node | None = None,
    ) -> Node:
        node = Node(kind, source)
        for other in inputs:
            node.feed(other)
        if chooser:
            node.chooser = chooser
            chooser.users.append(node)
        self._nodes.append(node)
        return node

    def solve(self) -> None:
        """Settle every fact. Each can fall only a few times, so this is linear."""
        waiting = self._nodes[::-1]
        queued = set(waiting)
        while waiting:
            node = waiting.pop()
            queued.discard(node)
            fact = _evaluate(node)
            if fact != node.fact:
                node.fact = fact
                for user in node.users:
                    if user not in queued:
                        queued.add(user)
                        waiting.append(user)


def _evaluate(node: Node) -> Fact:
    facts = [other.fact for other in node.inputs]
    fact = _UNIFORM
    for other in facts:
        fact = fact.meet(other)
    if node.kind is NodeKind.VALUE:
        assert isinstance(node.source, Assign)
        return _result(node.source, fact, facts)
    if node.kind is NodeKind.MERGE:
        choice = node.chooser.fact if node.chooser else _UNIFORM
        fact = Fact(
            *fact.meet(choice)[:2],
            counts=min(choice.level, *(f.counts for f in facts)),
            multiple=min(f.multiple for f in facts),
            is_reduction=all(f.is_reduction for f in facts),
        )
    if node.alive is not None and fact.groups:
        fact = fact._replace(groups=fact.groups & node.alive)
    return fact.at_least(node.floor)


def _result(assign: Assign, fact: Fact, facts: list[Fact]) -> Fact:
    form = assign.form
    if form is Form.COPY:
        return facts[0]
    if form is Form.ID:
        return Fact(LANE, counts=assign.scope)
    if assign.cap != BLOCK:
        fact = fact.meet(uniform(assign.cap))
    if isinstance(assign.floor, int) and assign.floor > LANE and fact.groups:
        # A tile mixes the lanes of several partitions.
        fact = fact._replace(groups=frozenset(g for g in fact.groups if not g.partitioned))
    fact = fact.at_least(assign.floor)
    if form is Form.OTHER:
        return fact
    if form is Form.REDUCTION:
        return fact._replace(is_reduction=assign.floor != LANE)
    if form is Form.SHARE:
        return fact._replace(is_reduction=facts[0].is_reduction)
    return _arithmetic(form, fact, *facts)


def _arithmetic(form: Form, fact: Fact, a: Fact, b: Fact) -> Fact:
    """Follow ids through sums, so that `(base + thread) // 32` is as uniform as `thread // 32`."""
    if form is Form.DIVIDE:
        return fact.at_least(min(a.counts, b.multiple))
    if form is Form.REMAINDER:
        return fact._replace(counts=min(a.counts, b.multiple))
    # Only powers of two survive wrapping, and a block's size need not be one.
    if form is Form.MULTIPLY:
        return fact._replace(multiple=min(WARP, max(a.multiple, b.multiple)))
    counts = min(a.counts, b.multiple, b.level)
    if form is Form.ADD:
        counts = max(counts, min(b.counts, a.multiple, a.level))
    else:
        fact = fact.at_least(min(a.counts, b.counts))
    return fact._replace(counts=min(WARP, counts), multiple=min(WARP, a.multiple, b.multiple))
