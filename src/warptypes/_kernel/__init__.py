"""The decorators, a kernel's variants, and the launch syntax."""
