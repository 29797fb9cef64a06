"""What every command uses, also those of `research` and `team`."""
