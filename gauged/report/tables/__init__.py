"""The tables of `gauged show`: for each, its rows, its columns and its method."""
