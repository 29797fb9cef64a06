"""Claude Code's settings: gauged's hooks in them, and the switches that hide an item."""
