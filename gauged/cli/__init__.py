"""The command line: a file per command, and heavy imports only where they are needed."""
