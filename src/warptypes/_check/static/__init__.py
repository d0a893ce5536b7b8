"""Follows names through code that is parsed and never run. `environment.py` is the way in."""
