"""Failures that the user can act on, and one that gauged recovers from by itself."""


class GaugedError(Exception):
    """Its message says what happened and what to do next, and is shown without a traceback."""


class RefusedError(GaugedError):
    """The data folder is another user's, or a later release's, so not even a rescue may go on."""


class OutOfOrderError(Exception):
    """A new line changes what a checkpoint took as settled, so the session is read again whole."""


class TooMuchError(Exception):
    """The work is more than the daemon does in its own process."""
