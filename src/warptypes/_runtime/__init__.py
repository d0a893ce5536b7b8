"""Kernels and launches: arguments, variants, arrays, the CuPy driver and eager mode."""

from . import eager as eager  # installs itself in the language
