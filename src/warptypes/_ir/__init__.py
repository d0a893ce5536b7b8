"""The intermediate representation: nodes, operations, builder, rewriter, printer and verifier."""
