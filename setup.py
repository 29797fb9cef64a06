"""How a commit gets its version. All else about the build is in pyproject.toml."""

import email
import subprocess
from datetime import UTC, datetime
from pathlib import Path

from setuptools import setup
from setuptools_scm import ScmVersion

ROOT = Path(__file__).parent


def commit_times() -> list[int]:
    """Empty unless this tree is a repository of its own, which git can read."""
    log = ["git", "--git-dir=.git", "log", "--no-show-signature", "--format=%ct"]
    try:
        done = subprocess.run(log, cwd=ROOT, capture_output=True, check=False)
    except OSError:
        return []
    return [int(line) for line in done.stdout.split()]


def version(found: ScmVersion) -> str:
    """0.2.TIME.COUNT+gHASH: the UTC time of the newest commit, and the number of commits.

    It needs no tag. The time comes first, because a shallow clone cannot count. The count orders
    commits that were made in one second, or by a clock that was behind.
    """
    if times := commit_times():
        newest = datetime.fromtimestamp(max(times), UTC)
        commit = found.format_with("{node}.dirty" if found.dirty else "{node}")
        return f"{found.tag}.{newest:%Y%m%d%H%M%S}.{len(times)}+{commit}"
    if (sdist := ROOT / "PKG-INFO").exists():
        return email.message_from_bytes(sdist.read_bytes())["Version"]
    return str(found.tag)


setup(use_scm_version={"version_scheme": version, "local_scheme": "no-local-version"})
