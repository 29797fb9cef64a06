"""Statistics, in plain Python so that a report need not import a numerical library."""
