"""Search against an index, run on the user's own documents."""
