"""`gauged why`: one item's history, and the transcript lines behind each figure."""
