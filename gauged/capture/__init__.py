"""Turning what is on disk into evidence, keeping out what must stay out, and forgetting."""
