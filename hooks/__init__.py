"""The shell script that Claude Code runs on each hook event."""
