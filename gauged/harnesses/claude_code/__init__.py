"""The adapter for Claude Code: its transcripts, memory, hooks and settings."""
