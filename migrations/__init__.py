"""Schema migrations for the stores whose format is a promise."""
