"""Pictures of one warp: recorded from the simulator, drawn as text, SVG and HTML."""
