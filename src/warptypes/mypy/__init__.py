"""The mypy plugin: `plugins = warptypes.mypy`. It imports and runs none of the checked code."""

from __future__ import annotations

from mypy.errors import CompileError
from mypy.plugin import Plugin

__all__ = ["plugin"]


def plugin(version: str) -> type[Plugin]:
    """mypy's entry point."""
    try:
        from ._internals import misfit
        from ._plugin import WarpPlugin

        problem = misfit()
    except (ImportError, AttributeError) as error:
        problem = f"mypy {version} has changed ({error})"
    if problem:
        fix = "upgrade warptypes, or install a mypy that it supports"
        raise CompileError([f"error: the warptypes plugin cannot run: {problem}; {fix}"])
    return WarpPlugin
