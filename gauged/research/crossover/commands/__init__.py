"""`gauged experiment`."""
