"""Defaults and tables that ship with gauged."""
