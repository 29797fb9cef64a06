"""The lines of instructions that can be checked against a tool call, and the checking."""
