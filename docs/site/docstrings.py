"""A Griffe extension that makes the API reference say what `help` says, in Markdown."""

import inspect
import re
import sys
import typing

import griffe
import numpy as np

from warptypes._core.scalars import name_of

EXAMPLE = re.compile(r"^>>> .*?(?=\n\n|\Z)", re.M | re.S)


def text_of(thing):
    """`getdoc` also finds the docstring that a declaration under TYPE_CHECKING inherits."""
    if members := typing.get_args(thing):
        names = ", ".join(f"`{name_of(np.dtype(member))}`" for member in members)
        return f"One of {names}. Use it as the bound of a TypeVar."
    if inspect.isclass(thing) and issubclass(thing, np.generic):
        return f"The scalar type `{thing.__module__}.{thing.__name__}`."
    if callable(thing) or isinstance(thing, property):
        return EXAMPLE.sub(r"```pycon\n\g<0>\n```", inspect.getdoc(thing) or "")
    return ""


def describe(found, thing):
    found = found.final_target if found.is_alias else found
    if text := text_of(thing):
        found.docstring = griffe.Docstring(text, parent=found)
    if found.is_class:
        for name, member in found.all_members.items():
            if not name.startswith("_") and hasattr(thing, name):
                describe(member, getattr(thing, name))
    elif found.is_function and inspect.isfunction(thing):
        for parameter in inspect.signature(thing).parameters.values():
            if parameter.default is not parameter.empty and parameter.name in found.parameters:
                found.parameters[parameter.name].default = repr(parameter.default)


class RuntimeDocstrings(griffe.Extension):
    def on_package(self, *, pkg, **_):
        """The hooks have imported the modules that the reference shows."""
        for module in (pkg, *pkg.modules.values()):
            if module.exports and not module.is_alias and module.path in sys.modules:
                for name in module.exports:
                    describe(module[name], getattr(sys.modules[module.path], name))
