"""Checks a launch's arrays and shape, picks the back end, and runs a program."""
