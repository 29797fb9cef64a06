"""Was a person at the keyboard?"""

from gauged.core.steps import Mode

_INTERACTIVE = frozenset(
    """cli claude-vscode claude-jetbrains claude-desktop claude-desktop-3p local-agent local_agent
    remote_desktop remote_mobile remote_cowork ssh-remote""".split()  # noqa: SIM905
)
_HEADLESS = frozenset(
    {"mcp", "claude-code-github-action", "remote_trigger", "remote_cowork_trigger"}
)


def mode_of(entrypoint: str | None, attended: str | None = None) -> Mode:
    """`attended` is known to hooks only, and outranks the entry point."""
    if attended in ("0", "1"):
        return Mode.INTERACTIVE if attended == "1" else Mode.HEADLESS
    if entrypoint in _INTERACTIVE:
        return Mode.INTERACTIVE
    if entrypoint and (entrypoint.startswith("sdk-") or entrypoint in _HEADLESS):
        return Mode.HEADLESS
    return Mode.UNKNOWN


def hinted_mode(record_type: str, subtype: str | None, *, first: bool) -> Mode | None:
    """For versions that record no entry point: bookkeeping that only one mode leaves."""
    if first and record_type == "queue-operation":
        return Mode.HEADLESS
    if record_type == "file-history-snapshot" or subtype == "turn_duration":
        return Mode.INTERACTIVE
    return None
