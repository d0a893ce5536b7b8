"""The module paths that pickles from version 0.1 name, kept so that those still load."""

from __future__ import annotations

import importlib
import sys
from functools import partial
from types import ModuleType
from typing import Any

_MOVED = {
    "_compiler": "_frontend",
    "_compiler.helpers": "_frontend.helpers",
    "_diagrams": "_tools.pictures",
    "_diagrams.steps": "_tools.pictures.steps",
    "_errors": "_core.errors",
    "_kernel": "_runtime",
    "_kernel.kernel": "_runtime.kernel",
    "_kernel.launch": "_runtime.launch",
    "_lanes": "_core.lanes",
    "_sim": "_backends.sim",
    "_sim.report": "_backends.sim.report",
}


def _look_up(module: str, name: str) -> Any:
    if name.startswith("__"):  # tools ask every module for these, which must not import anything
        raise AttributeError(name)
    return getattr(importlib.import_module(f"{__package__}.{module}"), name)


for _old, _new in _MOVED.items():
    _alias = sys.modules[f"{__package__}.{_old}"] = ModuleType(f"{__package__}.{_old}")
    vars(_alias)["__getattr__"] = partial(_look_up, _new)
