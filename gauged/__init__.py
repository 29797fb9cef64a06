"""gauged: what Claude Code loads, what it costs and what comes back."""

try:
    # The build writes this file. Asking importlib.metadata would slow every command.
    from gauged._version import VERSION
except ImportError:
    VERSION = "0+unbuilt"

__version__: str = VERSION
