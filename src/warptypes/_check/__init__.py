"""Checks a kernel or helper with no launch, by compiling it for samples of its arguments."""
