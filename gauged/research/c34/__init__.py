"""C34, search against an index: its records, their scoring and the verdict."""
