"""What `warptypes selftest` runs, and the recordings that it writes and replays."""
