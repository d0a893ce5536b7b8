"""The front end's environment for code that is never run.

A name is followed to the statement that binds it, in any module. A constant's expression and the
body of an undecorated function are evaluated by the front end too, which calls nothing but what
`library` allows. What cannot be followed is a sample of its type, or else unchecked.
"""

from __future__ import annotations

import ast
import builtins
import functools
import importlib.util
import sys
import types
import typing
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from ..._core.aggregates import rebuild
from ..._core.errors import CompileError
from ..._frontend.helpers import Helper
from ..._frontend.live import LiveEnvironment
from ..._frontend.objects import at_run_time
from ..._frontend.source import Source
from ..._lang.context import CURRENT_KERNEL
from ..._runtime.kernel import device
from ..samples import Unknown, unchecked
from ..trial import SamplingEnvironment
from . import library
from .annotations import read_annotation
from .classes import class_from
from .desugar import desugared, is_generator
from .launches import arguments_for
from .project import Kind, Project
from .replacements import replacements
from .scopes import Binding, File, Scope, Text, text_of

_IMMUTABLE = int, float, str, bytes, frozenset, range, types.FunctionType, type, types.NoneType


@dataclass(frozen=True)
class Module:
    """A module that is not imported."""

    name: str


class StaticEnvironment(SamplingEnvironment):
    """It serves the functions of one module, and keeps the values that depend on no guess."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self.files: dict[str, File | None] = {}
        self._known: dict[tuple[Binding, str], Any] = {}
        self._guessed: dict[tuple[Binding, str], tuple[object, Any]] = {}
        self._evaluating: set[tuple[Binding, str]] = set()
        self._replacements = replacements(self)

    def file(self, module: str) -> File | None:
        if module not in self.files:
            self.files[module] = self._project.file(module)
        return self.files[module]

    def lookup(self, source: Source, name: str) -> Any:
        if not isinstance(source, Text):  # a helper of the library's own
            return LiveEnvironment().lookup(source, name)
        value = self._find(source.scope, name, source.line, source.later, source.tree)
        self.sample.literals.add(value)
        return value

    def attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, Module):
            value = self.exported(owner.name, name)
        elif not library.may_read(owner, name):
            raise unchecked(f"`{name}` is not read while checking")
        elif isinstance(owner, types.ModuleType):
            value = self.exported(owner.__name__, name)
        else:
            value = self._member(owner, name)
        self.sample.literals.add(value)
        return value

    def call(self, function: Callable[..., Any], args: list[Any], kwargs: dict[str, Any]) -> Any:
        library.check_arguments(function, args)
        args = [self._safe(arg) for arg in args]
        kwargs = {name: self._safe(arg) for name, arg in kwargs.items()}
        if not library.may_call(function := self._safe(function)):
            raise unchecked(
                f"`{getattr(function, '__name__', function)}` is not run while checking"
            )
        return self._safe(function(*args, **kwargs))

    def annotation(self, source: Source, text: str, local_names: Mapping[str, Any]) -> Any:
        if not isinstance(source, Text):
            return LiveEnvironment().annotation(source, text, local_names)
        return self.hint(_expression(text), source.scope, source.line, source.tree, local_names)

    def given(self, source: Source, name: str) -> dict[str, Callable[[], Any]]:
        found = arguments_for(source, name) if isinstance(source, Text) else ()
        return {ast.unparse(node): functools.partial(self.expression, node, s) for node, s in found}

    def hint(
        self,
        node: ast.expr,
        scope: Scope,
        line: int,
        owner: ast.AST | None = None,
        local_names: Mapping[str, Any] = types.MappingProxyType({}),
    ) -> Any:
        """An annotation's `typing` object, with Any for each part that cannot be followed."""

        def named(name: str) -> Any:
            if name in local_names:
                return local_names[name]
            return self._find(scope, name, line, True, owner)

        return read_annotation(node, named, self.attribute)

    def exported(self, module: str, name: str) -> Any:
        """`module.name`. Raises AttributeError only if a launch is sure to."""
        fullname = f"{module}.{name}"
        if real := library.library_module(module):
            if (
                library.is_ours(module)
                and name not in vars(real)
                and self._project.has_module(fullname)
            ):
                return self._module(fullname)
            value = getattr(real, name)
            return self._module(value.__name__) if type(value) is type(real) else self._safe(value)
        if file := self.file(module):
            with suppress(KeyError):
                return self._in_scope(file.scope, name, len(file.lines) + 1, False)
        if library.library_module(fullname) or self._project.has_module(fullname):
            return self._module(fullname)
        return self._declared(fullname)

    def _module(self, name: str) -> Any:
        return library.library_module(name) or Module(name)

    def _member(self, owner: Any, name: str) -> Any:
        fullname = getattr(owner, "stands_for", None)
        if isinstance(fullname, str) and not hasattr(owner, name):
            return self._declared(f"{fullname}.{name}")
        return self._safe(getattr(owner, name))

    def _find(self, scope: Scope, name: str, line: int, later: bool, owner: ast.AST | None) -> Any:
        for parameter in getattr(owner, "type_params", ()):
            if parameter.name == name:
                return self._value(scope, name, Binding(parameter, 0))
        around: Scope | None = scope
        while around:
            if name == "__class__" and isinstance(around.node, ast.ClassDef) and around.parent:
                return self._in_scope(around.parent, around.node.name, line, True)
            if around.shows(name, later):
                with suppress(KeyError):
                    return self._in_scope(around, name, line, later)
            later |= isinstance(around.node, ast.FunctionDef | ast.AsyncFunctionDef)
            around = around.parent
        if name == "reveal_type":  # a builtin, to mypy
            return self._safe(typing.reveal_type)
        if name in vars(builtins) and library.may_read(builtins, name):
            return self._safe(vars(builtins)[name])
        if name in scope.file.rebound or scope.file.scope.star_imports or name.startswith("__"):
            raise unchecked(f"the value of `{name}` is not known")
        raise KeyError(name)

    def _in_scope(self, scope: Scope, name: str, line: int, later: bool) -> Any:
        candidates = scope.candidates(name, line, later)
        if not candidates:
            return self._starred(scope, name)
        if name in scope.file.rebound:
            return self._sampled(scope, name)
        choice = f"{name}: binding in {scope.fullname}"
        binding = (
            self.sample.choose(choice, Unknown.CONSTANT, candidates)
            if candidates[1:]
            else candidates[0]
        )
        return self._value(scope, name, binding)

    def _starred(self, scope: Scope, name: str) -> Any:
        for node in reversed(scope.star_imports):
            module = _imported(scope.file, node)
            if self._project.is_public(module, name):
                return self.exported(module, name)
        raise KeyError(name)

    def _value(self, scope: Scope, name: str, binding: Binding) -> Any:
        key, sample = (binding, name), self.sample
        if key in self._known:
            return self._known[key]
        if key in self._guessed and self._guessed[key][0] is sample:
            sample.guesses += 1
            return self._guessed[key][1]
        if key in self._evaluating:
            raise KeyError(name)  # as `from . import name` in a package's own `__init__`
        guesses = sample.guesses
        self._evaluating.add(key)
        try:
            value = self._evaluate(scope, name, binding)
        finally:
            self._evaluating.remove(key)
        if sample.guesses == guesses:
            self._known[key] = value
        else:
            self._guessed[key] = sample, value
        return value

    def _evaluate(self, scope: Scope, name: str, binding: Binding) -> Any:
        node, alias = binding.node, binding.alias
        if isinstance(node, ast.Import) and alias:
            return self._module(alias.name if alias.asname else name)
        if isinstance(node, ast.ImportFrom) and alias:
            try:
                return self.exported(_imported(scope.file, node), alias.name)
            except AttributeError:
                raise unchecked(f"the value of `{name}` is not known") from None
        if isinstance(node, ast.FunctionDef):
            is_abstract = isinstance(scope.node, ast.ClassDef) and _is_stub(node)
            make = self._abstract if is_abstract else self._function
            return self.decorated(make(node, scope), node, scope)
        if isinstance(node, ast.ClassDef):
            return self.decorated(class_from(self, node, scope), node, scope)
        if isinstance(node, ast.Assign | ast.AnnAssign):
            return self._assigned(scope, name, node)
        if isinstance(node, ast.AugAssign) and binding.always:
            value = ast.BinOp(ast.Name(name, ast.Load()), node.op, node.value)
            assignment = ast.Assign([node.target], ast.copy_location(value, node))
            return self._assigned(scope, name, ast.copy_location(assignment, node))
        if type(node).__name__ == "TypeAlias":
            return self.hint(node.value, scope, binding.line, node)  # type: ignore[attr-defined]
        if type(node).__name__ == "TypeVar":
            bound = node.bound and self.hint(node.bound, scope, binding.line)  # type: ignore[attr-defined]
            new: Callable[..., Any] = TypeVar
            return new(name, *bound) if isinstance(bound, tuple) else new(name, bound=bound)
        return self._sampled(scope, name)

    def member_of(self, scope: Scope, name: str) -> Any:
        """A name in a class body."""
        return self._value(scope, name, scope.bindings[name][-1])

    def _assigned(self, scope: Scope, name: str, node: ast.Assign | ast.AnnAssign) -> Any:
        assert node.value
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        unpacks = not any(isinstance(target, ast.Name) and target.id == name for target in targets)
        if isinstance(node, ast.AnnAssign) and ast.unparse(node.annotation).endswith("TypeAlias"):
            return self.hint(node.value, scope, node.lineno)
        try:
            if unpacks:
                value = self.expression(ast.Name(name, ast.Load()), scope, node)
            else:
                value = self.expression(node.value, scope)
        except CompileError as error:
            return self._sampled(scope, name, error)
        if not _is_immutable(value) and name in scope.file.mutated:
            return self._sampled(scope, name)
        return value

    def expression(self, node: ast.expr, scope: Scope, after: ast.stmt | None = None) -> Any:
        """The value of an expression outside any kernel."""
        if isinstance(node, ast.Constant):
            return node.value
        place = after or node
        body = [*([after] if after else []), ast.Return(desugared(node))]
        tree = ast.parse("def constant(): pass").body[0]
        assert isinstance(tree, ast.FunctionDef)
        tree.body = body
        ast.fix_missing_locations(ast.copy_location(tree, place))
        return _detached(self.evaluate_aside(Helper(text_of(tree, scope, later=False))))

    def decorated(self, value: Any, node: ast.FunctionDef | ast.ClassDef, scope: Scope) -> Any:
        try:
            for decorator in reversed(node.decorator_list):
                function = self.expression(decorator, scope)
                if function is self._replacements[device]:
                    value = function(value)
                else:
                    value = self.evaluate_aside(functools.partial(self.call, function, [value], {}))
        except CompileError:
            raise unchecked(f"the decorators of `{node.name}` cannot be followed") from None
        return value

    def _function(self, node: ast.FunctionDef, scope: Scope) -> Callable[..., Any]:
        """Stands for an undecorated function. Its annotations bind nobody, as in Python."""
        source = text_of(desugared(node), scope)
        returns = source.annotations.get("return", "None")
        source.annotations = dict.fromkeys(source.annotations, Any)

        def function(*args: Any, **kwargs: Any) -> Any:
            call = functools.partial(Helper(source), *args, **kwargs)  # a new Helper may recurse
            if CURRENT_KERNEL.get() and at_run_time([*args, *kwargs.values()]):
                return call()
            try:
                result = _detached(self.evaluate_aside(call))
                return iter(result) if is_generator(source.tree) else result
            except CompileError as error:
                hint = self.annotation(source, returns, {})
                return self._sample_of(hint, f"{node.name}(...)", error)

        function.source = text_of(node, scope)  # type: ignore[attr-defined]
        return library.stand_in(function, node.name, scope.file.module)

    def _abstract(self, node: ast.FunctionDef, scope: Scope) -> Callable[..., Any]:
        """Stands for a method that other classes define, as helpers or not."""

        def function(*args: Any, **kwargs: Any) -> Any:
            assert node.returns
            hint, is_helper = self.hint(node.returns, scope, node.lineno, node), not self.is_kernel
            return self.stand_ins.result(hint, node.name, [*args, *kwargs.values()], is_helper)

        function.as_helper = function  # type: ignore[attr-defined]
        return library.stand_in(function, node.name, __name__)

    def _sampled(self, scope: Scope, name: str, error: CompileError | None = None) -> Any:
        is_local = isinstance(scope.node, ast.FunctionDef | ast.AsyncFunctionDef)
        node = scope.bindings[name][0].node
        annotation = getattr(node, "annotation", None)
        hint = self.hint(annotation, scope, scope.bindings[name][0].line) if annotation else Any
        if self.stand_ins.hint(hint) is Any or getattr(node, "arg", "") in _starred(scope):
            if is_local:
                hint = self._project.local_hint(name, self._class)
            else:
                kind, content = self._project.declared(f"{scope.fullname}.{name}", self._class)
                hint = content if kind is Kind.VARIABLE else Any
        return self._sample_of(hint, name, error)

    def _declared(self, fullname: str) -> Any:
        """A name whose text is not known."""
        module, _, name = fullname.rpartition(".")
        kind, content = self._project.declared(fullname, self._class)
        if kind is Kind.MODULE:
            return self._module(content)
        if kind is Kind.VARIABLE:
            return self._sample_of(content, fullname)

        def function(*args: Any, **kwargs: Any) -> Any:
            if at_run_time([*args, *kwargs.values()]):
                raise unchecked(f"the text of `{fullname}` is not known")
            return self._sample_of(content, f"{name}(...)")

        # Any other may be a helper, so the front end must not take it for an undecorated function.
        is_no_helper = module.partition(".")[0] in (*sys.stdlib_module_names, "numpy")
        return library.stand_in(function, name, module if is_no_helper else __name__)

    def _class(self, fullname: str) -> Any:
        try:
            found = self.exported(*fullname.rsplit(".", 1))
        except (CompileError, AttributeError):
            return Any
        return Any if isinstance(found, types.FunctionType) else found

    def _sample_of(self, hint: Any, name: str, error: CompileError | None = None) -> Any:
        if hint is not None and hint is not types.NoneType:
            with suppress(CompileError):
                return self.stand_ins.make(hint, name, Unknown.CONSTANT)
        cause = f"the value of `{name}` is not known"
        if error:
            cause += f" ({error._cause})"
        raise unchecked(cause, "annotate it with a type such as `int`, or write the value out")

    def _safe(self, value: Any) -> Any:
        if not callable(value):
            return value
        if isinstance(value, type | types.FunctionType | types.BuiltinFunctionType):
            value = self._replacements.get(value, value)
        return library.disarmed(value)


@functools.lru_cache(maxsize=1024)
def _expression(text: str) -> ast.expr:
    return ast.parse(text.strip(), mode="eval").body


def _imported(file: File, node: ast.ImportFrom) -> str:
    try:
        return importlib.util.resolve_name("." * node.level + (node.module or ""), file.package)
    except ImportError:
        return node.module or ""


def _is_stub(node: ast.FunctionDef) -> bool:
    """Whether it only raises, or promises a result that its empty body does not give."""
    body = [s for s in node.body if not isinstance(s, ast.Pass) and not _is_constant(s)]
    if node.returns is None or body[1:]:
        return False
    return isinstance(body[0], ast.Raise) if body else ast.unparse(node.returns) != "None"


def _is_constant(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _starred(scope: Scope) -> list[str]:
    spec = getattr(scope.node, "args", None)
    return [argument.arg for argument in (spec.vararg, spec.kwarg) if argument] if spec else []


def _is_immutable(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_immutable, value))
    return isinstance(value, _IMMUTABLE) or type(value).__module__.startswith(
        ("typing", "warptypes")
    )


def _detached(value: Any) -> Any:
    """With Python's own lists in place of those that belong to a lowering."""
    if isinstance(value, list):
        return [_detached(item) for item in value]
    if type(value) is dict:
        return {key: _detached(item) for key, item in value.items()}
    return (
        rebuild(value, [_detached(item) for item in value]) if isinstance(value, tuple) else value
    )
