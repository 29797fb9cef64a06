"""Asking git about a repository."""

import subprocess


def ask(folder: str, *arguments: str) -> bytes | None:
    """None if git is missing, or has no answer."""
    # A repository's config can name a program for git to run as its file monitor.
    command = ["git", "-c", "core.fsmonitor=false", "-C", folder, *arguments]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=30, check=True
        )
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
    return done.stdout
