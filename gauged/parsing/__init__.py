"""Reading formats that belong to no one harness."""
