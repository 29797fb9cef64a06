"""`gauged study`."""
