"""Assembling the report, redacting it, and a file per format."""
