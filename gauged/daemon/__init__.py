"""The process that archives files as they grow and takes in hook events."""
