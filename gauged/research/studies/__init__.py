"""Pre-registered studies: their specs, their accrual and their verdicts."""
