"""Studies and experiments, in words."""
