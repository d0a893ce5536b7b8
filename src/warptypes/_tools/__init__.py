"""The `warptypes` command, the self-test and the pictures."""
