"""Runs a launch many ways, or proves it: `wt.check` and `wt.prove`."""
