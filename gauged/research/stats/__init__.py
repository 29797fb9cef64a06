"""The tests, intervals and power calculations that only research needs."""
