"""The pure operations. Each is declared once, with its signature, NumPy meaning and C++ spelling.

The table of operations, the simulator and the CUDA printer all read these declarations.
"""

from . import arithmetic, bits, conversions, functions, intrinsics, packing, selection
from .declaration import Elementwise

ELEMENTWISE: dict[str, Elementwise] = {
    **arithmetic.DECLARED,
    **bits.DECLARED,
    **conversions.DECLARED,
    **functions.DECLARED,
    **intrinsics.DECLARED,
    **selection.DECLARED,
}
ELEMENTWISE |= packing.declared(ELEMENTWISE)
