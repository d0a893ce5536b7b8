"""What the notebooks of the course call. `warptypes course DIR` writes the notebooks."""

from ._checker import check, solution
from ._display import expect_error, images
from ._exercise import Case, Exercise, Result
from ._verdict import Verdict

__all__ = [
    "Case",
    "Exercise",
    "Result",
    "Verdict",
    "check",
    "expect_error",
    "images",
    "solution",
]
