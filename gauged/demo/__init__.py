"""A generated history, for seeing what gauged does before there is any of one's own."""
