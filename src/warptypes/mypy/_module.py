"""Checks the kernels and helpers of one module."""

from __future__ import annotations

from functools import cached_property

from mypy import nodes
from mypy.checker import TypeChecker
from mypy.version import __version__

from .._check.search import check
from .._check.static.environment import StaticEnvironment
from .._check.static.scopes import text_of
from .._core.errors import Code
from . import _messages as messages
from ._dependencies import Dependencies
from ._eager import DECORATORS
from ._passed import Passed
from ._project import MypyProject


class ModuleCheck:
    def __init__(
        self, checker: TypeChecker, project: MypyProject, dependencies: Dependencies
    ) -> None:
        self.checker, self._project, self._dependencies = checker, project, dependencies
        self._environment, self._lookups = StaticEnvironment(project), project.lookups
        self._file = self._environment.file(checker.tree.fullname)

    @cached_property
    def _passed(self) -> Passed:
        assert self._file
        module = self._file.module
        kernels = {
            node.func.line
            for node in self.checker.tree.defs
            if isinstance(node, nodes.Decorator)
            and [DECORATORS.get(getattr(d, "fullname", "")) for d in node.decorators] == ["kernel"]
        }
        path = self._dependencies.path_for(f"{module}.passed")
        return Passed(path, self._dependencies.stamp(module), self._file, kernels)

    def check(self, function: nodes.FuncDef, is_kernel: bool, place: nodes.Context) -> None:
        checker, unchecked = self.checker, f"warptypes could not check `{function.name}`"
        found = self._file and self._file.scope.function_at(function.name, function.line)
        if not found:
            cause = f"{unchecked}, as this file does not define it by `def`"
            return messages.fail(checker, Code.UNCHECKED, place, cause)
        tree, scope = found
        if tree in self._passed and not messages.are_about(checker, function):
            return self._passed.add(tree)
        self._project.function = function
        try:
            verdict = check(text_of(tree, scope), is_kernel, self._environment)
        except Exception as error:  # never a crash of mypy, and never silence
            if checker.options.raise_exceptions:
                raise
            cause = f"{unchecked} under mypy {__version__}: {error!r}"
            fix = "this is a fault of the plugin; a launch still checks the function"
            return messages.fail(checker, Code.UNCHECKED, place, cause, fix)
        finally:
            self._dependencies.record(checker, function, self._environment.files)
        if not verdict.problems and self._project.lookups == self._lookups:
            self._passed.add(tree)
        messages.tidy(checker, function, tree, verdict)
        messages.report(checker, tree, verdict)
