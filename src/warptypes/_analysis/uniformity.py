"""One walk over a skeleton, which builds the graph; then the rules, held against its facts."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from .._core.scopes import WARP, Fact, GroupId
from . import explain
from .graph import Graph, Node, NodeKind
from .skeleton import (
    AddOnce,
    Assign,
    Constant,
    Exit,
    Finding,
    If,
    Operand,
    Region,
    RequireFlow,
    RequireValue,
    Statement,
    Within,
)

_Variables = dict[Hashable, Node]
# For each region that lanes may have left: what decided which lanes did.
_Leaving = dict[Region, Node]


@dataclass
class _OpenRegion:
    depth: int
    # Lanes that come from a loop by the same exit may still have left it in different iterations.
    left_from_loop: bool = False
    exits: list[_Variables] = field(default_factory=list)


class Analysis:
    """The facts of one function's skeleton."""

    def __init__(self, body: list[Statement]) -> None:
        self._graph = Graph()
        self._whole = self._graph.constant()
        self._temporaries: _Variables = {}
        self._variables: _Variables | None = {}  # None where no lane can get
        self._regions: dict[Region, _OpenRegion] = {}
        self._groups: list[GroupId] = []
        self._flows: dict[Statement, Node] = {}
        self._rules: list[tuple[RequireFlow | RequireValue | AddOnce, list[Node]]] = []
        self._uses = _Uses(body)
        self._walk(body, self._whole)
        self._graph.solve()

    def findings(self) -> Iterator[Finding]:
        """Every broken rule, in the order of the text."""
        for rule, nodes in self._rules:
            flow = self._flows[rule]
            if isinstance(rule, RequireFlow):
                if not flow.fact.uniform_over(rule.scope):
                    yield explain.divergent(rule, flow)
            elif isinstance(rule, RequireValue):
                if not nodes[0].fact.uniform_over(rule.scope):
                    yield explain.not_uniform(rule, nodes[0])
            elif nodes[0].fact.is_reduction and all(
                n.fact.uniform_over(WARP) for n in (flow, *nodes[1:])
            ):
                yield explain.replicated(rule, nodes[0])

    def flow_at(self, statement: Statement) -> Fact | None:
        """How uniform control flow is at a statement; None if no lane gets there."""
        node = self._flows.get(statement)
        return node.fact if node else None

    def fact_of(self, temporary: Hashable) -> Fact | None:
        """What is known of a temporary."""
        node = self._temporaries.get(temporary)
        return node.fact if node else None

    def _read(self, operand: Operand) -> Node:
        if isinstance(operand, Constant):
            return self._graph.constant(operand.multiple)
        assert self._variables is not None
        return self._variables.get(operand) or self._temporaries.get(operand) or self._whole

    def _thin(self, *nodes: Node) -> Node:
        inputs = [node for node in nodes if node is not self._whole]
        if len(inputs) > 1:
            return self._graph.add(NodeKind.FLOW, inputs)
        return inputs[0] if inputs else self._whole

    def _walk(self, body: list[Statement], flow: Node) -> _Leaving:
        leaving: _Leaving = {}
        for statement in body:
            if self._variables is None:
                break
            self._flows[statement] = flow
            if isinstance(statement, Assign):
                reads = [self._read(operand) for operand in statement.reads]
                home = self._temporaries if statement.temporary else self._variables
                home[statement.target] = self._graph.add(NodeKind.VALUE, reads, statement)
            elif isinstance(statement, RequireFlow | RequireValue | AddOnce):
                self._rules.append((statement, [self._read(v) for v in _reads(statement)]))
            elif left := self._enter(statement, flow):
                flow = self._thin(flow, *left.values())
                self._add_exits(leaving, left)
        return leaving

    def _add_exits(self, leaving: _Leaving, left: _Leaving) -> None:
        """Lanes that skipped ahead within a region also missed the later exits from it."""
        earlier = list(leaving.items())
        for region, node in left.items():
            depth = self._regions[region].depth
            skipped = [n for r, n in earlier if self._regions[r].depth >= depth]
            leaving[region] = self._thin(node, *skipped)

    def _enter(self, statement: If | Region | Exit | Within, flow: Node) -> _Leaving:
        assert self._variables is not None
        if isinstance(statement, If):
            return self._branch(statement, flow)
        if isinstance(statement, Region):
            return self._region(statement, flow)
        if isinstance(statement, Within):
            return self._within(statement, flow)
        self._regions[statement.region].exits.append(self._variables)
        self._variables = None
        return {statement.region: self._graph.add(NodeKind.FLOW, [], statement)}

    def _branch(self, branch: If, flow: Node) -> _Leaving:
        before = self._variables
        assert before is not None
        split = self._graph.add(NodeKind.FLOW, [self._read(branch.condition)], branch)
        leaving: _Leaving = {}
        ends = []
        for arm in (branch.then, branch.otherwise):
            self._variables = dict(before) if arm else before
            for region, node in self._walk(arm, self._thin(flow, split)).items():
                # Name the exit as well as the branch, so that an error can show both.
                exit_node = self._graph.add(NodeKind.FLOW, [split, node], explain.exit_behind(node))
                leaving[region] = self._thin(leaving.get(region, self._whole), exit_node)
            if self._variables is not None:
                ends.append(self._variables)
        self._rejoin(branch, before, ends, split)
        return leaving

    def _region(self, region: Region, flow: Node) -> _Leaving:
        before = self._variables
        assert before is not None
        self._variables = dict(before)
        opened = self._regions[region] = _OpenRegion(len(self._regions))
        if region.loop:
            leaving = self._loop(region, flow)
        else:
            leaving = self._walk(region.body, flow)
            if self._variables is not None:
                opened.exits.append(self._variables)
        del self._regions[region]
        chooser = leaving.pop(region, self._whole)
        self._rejoin(region, before, opened.exits, chooser, region.loop or opened.left_from_loop)
        if region.loop:  # later iterations hold only the lanes that stayed
            for outer, node in leaving.items():
                self._regions[outer].left_from_loop = True
                leaving[outer] = self._thin(node, chooser)
        return leaving

    def _loop(self, loop: Region, flow: Node) -> _Leaving:
        variables = self._variables
        assert variables is not None
        heads = {
            name: self._graph.add(NodeKind.MERGE, [variables[name]])
            for name in self._uses.assigned_in(loop)
            if name in variables
        }
        variables.update(heads)
        flow = self._graph.add(NodeKind.FLOW, [flow])
        for head in (flow, *heads.values()):
            head.alive = frozenset(self._groups)
        leaving = self._walk(loop.body, flow)
        if self._variables is not None:
            for name, head in heads.items():
                head.feed(self._variables[name])
            for node in leaving.values():
                flow.feed(node)
        return leaving

    def _within(self, within: Within, flow: Node) -> _Leaving:
        assert self._variables is not None
        flow = self._graph.add(NodeKind.FLOW, [flow])
        flow.floor = within.group
        if within.key is not None:
            key = self._graph.add(NodeKind.MERGE, [self._read(within.key)])
            key.floor = within.group
            home = self._temporaries if within.key in self._temporaries else self._variables
            home[within.key] = key
        self._groups.append(within.group)
        leaving = self._walk(within.body, flow)
        self._groups.pop()
        return leaving

    def _rejoin(
        self,
        construct: If | Region,
        before: _Variables,
        ends: list[_Variables],
        chooser: Node,
        repeats: bool = False,
    ) -> None:
        """Give each variable the value that the lanes bring, by whichever end they came."""
        if not ends:
            self._variables = None
            return
        joined = dict(before)
        for name in self._uses.assigned_in(construct):
            if name in before or self._uses.read_after(name, construct):
                nodes = list(dict.fromkeys(end[name] for end in ends if name in end))
                if len(nodes) > 1 or (nodes and repeats):
                    joined[name] = self._graph.add(NodeKind.MERGE, nodes, chooser=chooser)
                elif nodes:
                    joined[name] = nodes[0]
        self._variables = joined


def _reads(statement: Statement) -> list[Operand]:
    if isinstance(statement, Assign):
        return list(statement.reads)
    if isinstance(statement, RequireValue):
        return [statement.value]
    if isinstance(statement, AddOnce):
        return [statement.value, *statement.index]
    if isinstance(statement, If):
        return [statement.condition]
    return [statement.key] if isinstance(statement, Within) else []


class _Uses:
    """Where variables are assigned and last read, so that a join looks only at those that count."""

    def __init__(self, body: list[Statement]) -> None:
        self._assigned: list[Hashable] = []
        self._extent: dict[Statement, tuple[int, int, int]] = {}
        self._last_read: dict[Hashable, int] = {}
        self._position = 0
        self._scan(body)

    def _scan(self, body: list[Statement]) -> None:
        for statement in body:
            self._position += 1
            for operand in _reads(statement):
                self._last_read[operand] = self._position
            if isinstance(statement, Assign):
                if not statement.temporary:
                    self._assigned.append(statement.target)
            elif isinstance(statement, If | Region | Within):
                first = len(self._assigned)
                if isinstance(statement, If):
                    self._scan(statement.then + statement.otherwise)
                else:
                    self._scan(statement.body)
                self._extent[statement] = (first, len(self._assigned), self._position)

    def assigned_in(self, construct: Statement) -> list[Hashable]:
        first, last, _ = self._extent[construct]
        return list(dict.fromkeys(self._assigned[first:last]))

    def read_after(self, name: Hashable, construct: Statement) -> bool:
        return self._last_read.get(name, 0) > self._extent[construct][2]
