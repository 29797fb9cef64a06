"""Failures that the user can act on."""


class GaugedError(Exception):
    """Its message says what happened and what to do next, and is shown without a traceback."""
