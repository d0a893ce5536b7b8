"""Python's own exceptions as compile errors, and carrying on after a statement that fails."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import contextmanager

from .._core.errors import CompileError, WarpError
from . import refusals
from .bindings import AlreadyReportedError, Failed
from .limits import too_deep
from .merging import rewind, starting
from .objects import Reach
from .paths import Paths
from .state import State
from .syntax import assigned_names


@contextmanager
def as_compile_errors() -> Iterator[None]:
    try:
        yield
    except WarpError:
        raise
    except RecursionError:
        raise too_deep() from None
    except Exception as error:
        raise refusals.python_error(error) from _in_user_code(error)


def _in_user_code(error: Exception) -> Exception | None:
    """The error, with only its frames below ours, if it came from a function of the user's."""
    trace, below = error.__traceback__, None
    while trace:
        ours = trace.tb_frame.f_globals.get("__name__", "").startswith("warptypes.")
        below = None if ours else below or trace
        trace = trace.tb_next
    return error.with_traceback(below) if below else None


@contextmanager
def recovering(state: State, paths: Paths, node: ast.stmt) -> Iterator[None]:
    """If the statement fails, report that, undo it, and poison all that it might have set."""
    length, groups = len(state.b.body), len(state.context.groups)
    exits = [(target.paths, len(target.paths)) for target in paths.open]
    with starting(state) as before:
        try:
            with as_compile_errors():
                yield
        except CompileError as error:
            if state.budget.exhausted:
                raise
            if not isinstance(error, AlreadyReportedError):
                state.environment.report(error)
            del state.b.body[length:], state.context.groups[groups:]
            for taken, count in exits:
                del taken[count:]
            rewind(state, before)
            state.alive = not isinstance(node, ast.Return | ast.Raise)
            mentioned = [part.id for part in ast.walk(node) if isinstance(part, ast.Name)]
            holding_lists = [
                n for n in mentioned if Reach([before.names.get(n)], holders=True).lists
            ]
            state.at(node)
            for name in (*assigned_names([node]), *holding_lists):
                state.bind(name, Failed())
