"""What cannot be made again: the ledger, the spool and the archive. Their formats are a promise."""
