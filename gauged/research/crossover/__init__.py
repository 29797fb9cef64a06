"""The randomised crossover of two settings overlays."""
