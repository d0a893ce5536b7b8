"""From one kernel or helper to what is wrong with it."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from mypy import nodes
from mypy.types import CallableType, Instance, Type

from .._analysis.skeleton import Finding, Operand, RequireValue, Statement, Within
from .._analysis.uniformity import Analysis
from .._core.scopes import LANE, WARP, nested_group
from ._calls import require_as_declared
from ._declared import kind_of, value_of, weakest
from ._state import State
from ._statements import Frame, Statements
from ._values import THE_WARP, UNKNOWN, Items, Plain, Team, Value


class Reading(NamedTuple):
    findings: list[Finding]  # each mistake once, in the order of the text
    attributes: set[tuple[int, str]]  # that exist, whatever the types say: the line and the name


def read(
    function: nodes.FuncDef,
    body: list[nodes.Statement],
    is_kernel: bool,
    module: nodes.MypyFile,
    type_of: Callable[[nodes.Expression], Type | None],
) -> Reading:
    state = State(module, type_of)
    skeleton = state.body
    _bind_parameters(state, function, is_kernel)

    def own(variable: nodes.Var) -> bool:
        return function.line <= variable.line <= (function.end_line or 0)

    frame = Statements(state, own).function(function, body)
    first_promise = len(state.body)
    require_as_declared(state, frame.returns, frame.target.result, "the result", function)
    promises = state.body[first_promise:]
    analysis = Analysis(skeleton)
    found = [f for f in (*state.findings, *analysis.findings()) if f.place is not function]
    found += _broken_promise(analysis, frame, promises, found)
    found += [f for f in state.findings if f.place is function and f.code == "warp-unbound"]
    found.sort(key=lambda finding: finding.place.line)
    unique: dict[tuple[int, str], Finding] = {}
    for finding in found:
        unique.setdefault((finding.place.line, finding.code), finding)
    return Reading(list(unique.values()), state.attributes)


def _bind_parameters(state: State, function: nodes.FuncDef, is_kernel: bool) -> None:
    """A helper is called with flow that is uniform over every scope that it is given."""
    types = function.type.arg_types if isinstance(function.type, CallableType) else []
    for n, argument in enumerate(function.arguments):
        declared, variable = types[n] if n < len(types) else None, argument.variable

        def key(kind: str, place: nodes.Context = argument) -> Operand:
            return (
                state.derived((), place, cap=LANE)
                if kind == "PerLane"
                else state.derived((), place)
            )

        value: Value
        if is_kernel and n == 0:
            value = THE_WARP
            if kind_of(weakest(declared)) not in ("", "Warp"):
                fix = f"write `def {function.name}(warp: Warp, x: Buffer[f32], ...)`"
                state.report("warp-unsupported", argument, "a kernel takes a Warp first", fix)
                value = UNKNOWN
        elif kind_of(weakest(declared)) == "Group":
            group = nested_group(state.groups, False)
            state.body.append(within := Within(group, []))
            state.groups.append(group)
            state.body, value = within.body, Team("Group", group, group)
        else:
            value = value_of(state, declared, variable.name, argument, key)
        if is_kernel and n:
            _check_launchable(state, argument, weakest(declared))
        if argument.kind.is_star():
            value = Items((value,), exact=False) if argument.kind == nodes.ARG_STAR else UNKNOWN
        elif isinstance(value, Plain):
            value = Plain(symbol=variable, sample=value.sample)
        state.bind(variable, value, argument)


def _check_launchable(state: State, argument: nodes.Argument, declared: Type | None) -> None:
    is_ndarray = isinstance(declared, Instance) and declared.type.has_base("numpy.ndarray")
    if kind_of(declared) not in ("", "Buffer", "Uniform") or argument.kind.is_star() or is_ndarray:
        state.report(
            "warp-unsupported",
            argument,
            f"a launch cannot pass `{argument.variable.name}`",
            "use `Buffer[T]` for an array, `Uniform[T]` for a number, or a plain type such as "
            "`int` for a constant",
        )


def _broken_promise(
    analysis: Analysis, frame: Frame, promises: list[Statement], found: list[Finding]
) -> list[Finding]:
    """Each `return` may give a Uniform while the lanes take different ones."""
    returns = [leaving.place for leaving in frame.exits]
    if not any(isinstance(promise, RequireValue) for promise in promises):
        return []
    if any(finding.place in returns for finding in found):
        return []
    flows = [(leaving.place, analysis.flow_at(leaving)) for leaving in frame.exits]
    split = next((place for place, flow in flows if flow and not flow.uniform_over(WARP)), None)
    broken = [finding for finding in analysis.findings() if finding.place is frame.function]
    return [finding._replace(place=split or returns[-1]) for finding in broken[:1]]
