"""One question per file, asked of the index. No rendering."""
