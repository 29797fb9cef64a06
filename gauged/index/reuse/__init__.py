"""Finding the words of memories and instructions in what the agent wrote."""
