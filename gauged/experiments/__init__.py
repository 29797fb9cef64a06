"""Opt-in experiments, which can show a benefit where counting cannot."""
