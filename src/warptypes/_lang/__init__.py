"""The typed public classes. Inside a kernel they append IR; in eager mode they run at once."""
