"""Asking git about a repository."""

import os
import subprocess


def ask(folder: str, *arguments: str) -> bytes | None:
    """None if git is missing, or has no answer."""
    # A repository's config can name a program for git to run as its file monitor.
    command = ["git", "-c", "core.fsmonitor=false", "-C", folder, *arguments]
    # A partial clone must not go to the network, nor a git hook's variables name another clone.
    environment = {k: v for k, v in os.environ.items() if k not in ("GIT_DIR", "GIT_INDEX_FILE")}
    environment["GIT_NO_LAZY_FETCH"] = "1"
    try:
        done = subprocess.run(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=30,
            check=True,
        )
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
    return done.stdout
