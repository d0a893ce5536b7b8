"""IR to IR. `pipeline.py` is the one place that orders the passes."""
