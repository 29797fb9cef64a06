"""Measuring that several gauges share, or that is too long for the file of one."""
