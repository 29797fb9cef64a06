"""Studies, in words."""
