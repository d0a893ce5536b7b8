"""Python statements to IR. Expressions are evaluated by calling the public classes."""
