"""gauged: what Claude Code loads, what it costs and what comes back."""

__version__ = "0.1.0"
