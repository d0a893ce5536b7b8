"""The intermediate form of a kernel, the table of its operations, and passes over it."""
