"""The questions that can be put to the index. Each gives named rows."""
