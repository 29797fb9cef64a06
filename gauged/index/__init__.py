"""Facts in SQLite: a pure function of the evidence, rebuilt rather than migrated."""
