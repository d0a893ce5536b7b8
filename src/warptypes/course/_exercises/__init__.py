"""The course's exercises with their solutions. Each module has those of one notebook."""

from __future__ import annotations

import difflib
import pkgutil
from functools import cache
from importlib import import_module

from ..._core.errors import LaunchError
from .._exercise import Exercise


@cache
def all_exercises() -> dict[str, Exercise]:
    names = [found.name for found in pkgutil.iter_modules(__path__) if found.name[0] != "_"]
    modules = (import_module(f"{__name__}.{name}") for name in names)
    return {exercise.name: exercise for module in modules for exercise in module.EXERCISES}


def exercise_named(name: str) -> Exercise:
    exercises = all_exercises()
    if name not in exercises:
        like = difflib.get_close_matches(str(name), exercises, 1)
        raise LaunchError(
            f"the course has no exercise called `{name}`",
            "keep the name that the notebook gave the kernel"
            + "".join(f", such as `{other}`" for other in like),
        )
    return exercises[name]
