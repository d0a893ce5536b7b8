"""Errors and their codes, the scalar table, lane ids, scopes, limits and a launch's shape."""
