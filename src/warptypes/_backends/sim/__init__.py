"""Runs a program on NumPy, many blocks at a time, and looks for faults.

A value is an array with the axes (block, warp, lane). An axis has length 1 where the value does
not vary along it, which keeps uniform values small.
"""
