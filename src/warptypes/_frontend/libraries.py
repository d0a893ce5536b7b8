"""Which modules the compiler trusts, and what a function of the user's refers to."""

from __future__ import annotations

import sys
import types
from functools import lru_cache
from typing import Any

# Their functions give results that depend on the arguments alone, and nobody patches them.
_PURE_PACKAGES = frozenset(
    "warptypes numpy ml_dtypes builtins math cmath operator itertools functools collections typing "
    "typing_extensions types abc enum dataclasses numbers fractions decimal statistics bisect "
    "heapq copy copyreg reprlib string re struct array zlib binascii base64 textwrap json".split()
)
# But not these parts of them, which read files, draw numbers or look names up by text.
_IMPURE_MODULES = ("numpy.random", "numpy.lib.npyio", "numpy.lib._npyio_impl", "numpy.ctypeslib")
_IMPURE_NAMES = frozenset(
    "open input eval exec globals locals compile breakpoint __import__ "
    "load loadtxt genfromtxt fromfile fromregex memmap getcontext".split()
)


def finish_import(names: dict[str, Any], name: str) -> None:
    """A `lazy import` (Python 3.15) binds a proxy, which only Python's own lookup replaces."""
    if isinstance(names.get(name), getattr(types, "LazyImportType", ())):
        names[name] = names[name].resolve()


def module_of(thing: Any) -> str:
    """Where a module, class or function was written. `functools.wraps` does not mislead this."""
    if isinstance(thing, types.ModuleType):
        return thing.__name__
    if isinstance(thing, types.FunctionType):
        return str(thing.__globals__.get("__name__"))
    if isinstance(thing, type):
        return str(thing.__module__)
    owner = getattr(thing, "__objclass__", None) or type(thing)
    return str(getattr(thing, "__module__", None) or owner.__module__)


@lru_cache(maxsize=1024)
def package_of(module: str) -> str:
    """`_operator` counts as `operator`, and `_collections_abc` as `collections`."""
    package = module.partition(".")[0]
    if package.startswith("namedtuple_"):
        return "collections"
    is_accelerator = package.startswith("_") and package in sys.stdlib_module_names
    return package.strip("_").partition("_")[0] if is_accelerator else package


def is_pure_module(module: str) -> bool:
    return package_of(module) in _PURE_PACKAGES and not module.startswith(_IMPURE_MODULES)


def is_pure(thing: Any) -> bool:
    """True for a module, class or function of a library that is known to keep no state."""
    return is_pure_module(module_of(thing)) and getattr(thing, "__name__", "") not in _IMPURE_NAMES


def is_users(module: str, home: str) -> bool:
    """Whether its code is read to see what it depends on. `home` is the kernel's own package."""
    package = package_of(module)
    if package in _PURE_PACKAGES:
        return False
    file = str(getattr(sys.modules.get(package), "__file__", ""))
    installed = "site-packages" in file or "dist-packages" in file
    return package == home or not (installed or package in sys.stdlib_module_names)


@lru_cache(maxsize=1024)
def globals_named(code: types.CodeType) -> tuple[tuple[str, ...], ...] | None:
    """Each global that the code names, with the attributes after it. None if it imports."""
    import dis

    paths: list[list[str]] = []
    codes = [code]
    for inner in codes:
        codes += [const for const in inner.co_consts if isinstance(const, types.CodeType)]
        path: list[str] = []
        for instruction in dis.get_instructions(inner):
            name = instruction.opname
            if name == "IMPORT_NAME":
                return None
            if name.endswith("_GLOBAL") or name in ("LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"):
                paths.append(path := [instruction.argval])
            elif name in ("LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR"):
                path.append(instruction.argval)
            elif name != "EXTENDED_ARG":
                path = []
    return tuple(dict.fromkeys(map(tuple, paths)))
