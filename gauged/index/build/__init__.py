"""One pass over a session's evidence, which gives its rows."""
