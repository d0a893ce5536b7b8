"""Facts about IR: which values and branches are uniform, and where variables live."""
