"""Numbers as text that does not depend on `np.set_printoptions`."""

from __future__ import annotations

from typing import Any

import numpy as np

from .scalars import is_float


def show_number(value: Any) -> str:
    """A scalar as Python would write it, with only the digits that its type needs."""
    if not isinstance(value, np.generic):
        return str(value)
    if not is_float(value.dtype):
        return str(value.item())
    if isinstance(value, np.floating):
        return repr(float(np.format_float_scientific(value, unique=True)))
    return repr(float(f"{value.item():.6g}"))  # the fewest digits would show the fp8 448 as 450
