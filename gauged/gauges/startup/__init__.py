"""`gauged boot`: what a session would load if it started now."""
