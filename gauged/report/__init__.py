"""One model of the report, and a file per format."""
