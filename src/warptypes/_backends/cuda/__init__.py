"""Prints a program as CUDA or HIP, compiles it, and launches it through CuPy."""
