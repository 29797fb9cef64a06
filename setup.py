"""How a commit gets its version. All else about the build is in pyproject.toml."""

import subprocess
from datetime import UTC, datetime
from pathlib import Path

from setuptools import setup
from setuptools_scm import ScmVersion


def release(found: ScmVersion) -> str:
    """0.2.TIME.COUNT: the UTC time of the newest commit, then the number of commits.

    It needs no tag. The time comes first, because a shallow clone cannot count. The count orders
    commits that were made in one second, or by a clock that was behind.
    """
    log = ["git", "log", "--no-show-signature", "--ignore-missing", "--format=%ct", "HEAD", "--"]
    times = [int(line) for line in subprocess.check_output(log, cwd=Path(__file__).parent).split()]
    if not times:
        return str(found.tag)
    return f"{found.tag}.{datetime.fromtimestamp(max(times), UTC):%Y%m%d%H%M%S}.{len(times)}"


def commit(found: ScmVersion) -> str:
    if found.node is None:
        return ""
    return found.format_with("+{node}.dirty" if found.dirty else "+{node}")


setup(use_scm_version={"version_scheme": release, "local_scheme": commit})
