"""Studies and experiments. Only `cli` imports this package."""
