"""Putting gauged into a harness, taking it out, and checking on it."""
