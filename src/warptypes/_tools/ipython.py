"""`%load_ext warptypes`: checks each kernel and helper when the cell that defines it has run."""

from __future__ import annotations

import sys
from typing import Any
from weakref import WeakKeyDictionary

from .._check.samples import unchecked
from .._check.search import check
from .._check.trial import SamplingEnvironment
from .._core.errors import Code, CompileError
from .._frontend.helpers import Decorated
from .._frontend.live import LiveEnvironment
from .._frontend.source import Source
from .._runtime.kernel import Kernel

_EVENT = "post_run_cell"


class _CellEnvironment(SamplingEnvironment, LiveEnvironment):
    def __init__(self) -> None:
        super().__init__()
        self.missing: set[str] = set()

    def lookup(self, source: Source, name: str) -> Any:
        try:
            value = super().lookup(source, name)
        except KeyError:  # a later cell may define it
            self.missing.add(name)
            raise unchecked(f"`{name}` is not defined yet") from None
        self.sample.literals.add(value)
        return value


class _Watcher:
    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        # For each function that has been checked: the names that it still lacked.
        self._waiting: WeakKeyDictionary[Source, set[str]] = WeakKeyDictionary()

    def __call__(self, result: Any = None) -> None:
        raised = getattr(result, "error_in_exec", None)
        shown = {(raised._span[:2], raised.code)} if isinstance(raised, CompileError) else set()
        for value in list(self._namespace.values()):
            if issubclass(type(value), Decorated) and self._is_due(value._source):
                for error in self._errors(value):
                    if (key := (error._span[:2], error.code)) not in shown:
                        shown.add(key)
                        kind = "note" if error.code == Code.UNCHECKED else "error"
                        print(f"warptypes {kind} in `{value.__name__}`: {error}", file=sys.stderr)

    def _is_due(self, source: Source) -> bool:
        if source not in self._waiting:
            return source.function.__globals__ is self._namespace
        return not self._waiting[source].isdisjoint(self._namespace)

    def _errors(self, function: Decorated) -> list[CompileError]:
        environment = _CellEnvironment()
        self._waiting[function._source] = environment.missing
        try:
            verdict = check(function._source, isinstance(function, Kernel), environment)
        except CompileError as error:  # its text cannot be read
            return [error]
        return [problem.error for problem in verdict.problems]


def load(shell: Any) -> None:
    unload(shell)
    shell.events.register(_EVENT, _Watcher(shell.user_ns))


def unload(shell: Any) -> None:
    for callback in list(shell.events.callbacks[_EVENT]):
        if isinstance(callback, _Watcher):
            shell.events.unregister(_EVENT, callback)
