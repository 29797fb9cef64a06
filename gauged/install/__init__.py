"""Putting gauged into Claude Code, taking it out, and checking on it."""
