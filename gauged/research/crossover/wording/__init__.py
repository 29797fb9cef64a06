"""A crossover, in words."""
