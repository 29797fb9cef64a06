"""The data and the geometry of the HTML charts."""
