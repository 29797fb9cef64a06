"""Opt-in daily counts for a team, in a PostgreSQL database of its own."""
