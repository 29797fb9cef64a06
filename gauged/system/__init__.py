"""Files, locks, SQLite, processes, paths and git: all that differs between operating systems."""
