"""Each back end takes IR, and runs it or prints it. None launches, or knows another."""
