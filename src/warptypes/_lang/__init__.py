"""The typed public classes. Inside a kernel they append IR; at the prompt they run at once."""
