"""Search against an index: its records, their scoring and the verdict."""
