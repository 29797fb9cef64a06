"""What every package shares: steps, items, rates, time, text, tokens, settings and errors."""
