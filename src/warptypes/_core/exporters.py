"""Recognises an array of any library, by the protocol through which it offers its memory."""

import numpy as np


def exports_an_array(value: object) -> bool:
    """A NumPy scalar speaks DLPack from NumPy 2.6 on, but it is a number all the same."""
    speaks = hasattr(value, "__dlpack_device__") or hasattr(value, "__cuda_array_interface__")
    return speaks and not isinstance(value, type | np.generic)
