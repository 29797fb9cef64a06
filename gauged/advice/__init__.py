"""What to take out of the boot, doing it, undoing it, and measuring the change."""
