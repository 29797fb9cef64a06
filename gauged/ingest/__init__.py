"""Turning what is on disk into evidence, and evidence into the index."""
