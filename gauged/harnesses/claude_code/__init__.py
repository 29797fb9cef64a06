"""The only code that knows Claude Code's files, fields and settings."""
