"""Installing a pinned harness from npm, and running it with no network but loopback."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from filelock import FileLock

CHECKOUT = Path(__file__).parents[2]
INSTALLS = Path(os.environ.get("GAUGED_RIG") or CHECKOUT / ".rig")
ISOLATE = ["unshare", "--net"] + (
    [] if os.geteuid() == 0 else ["--map-current-user", "--keep-caps"]
)
API = "@API@"
"""In a job's command and environment, this stands for the scripted API's address."""


def installed(package, version):
    """The `node_modules` that holds it. It is installed on first use."""
    if not (shutil.which("node") and (npm := shutil.which("npm"))):
        pytest.skip(f"node and npm are needed to install {package}")
    if not shutil.which("unshare") or subprocess.run([*ISOLATE, "true"], check=False).returncode:
        pytest.skip(f"Linux network namespaces are needed to keep {package} on loopback")
    prefix = INSTALLS / version
    prefix.mkdir(parents=True, exist_ok=True)
    with FileLock(prefix / "install.lock"), tempfile.TemporaryDirectory() as home:
        if not (prefix / "package-lock.json").exists():
            flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--prefix", str(prefix)]
            subprocess.run(
                [npm, "install", *flags, f"{package}@{version}"],
                env={**os.environ, "HOME": home},
                check=True,
            )
    return prefix / "node_modules"


def in_sandbox(job):
    """Run a job of `sandbox.py`, which must succeed."""
    sandbox = subprocess.run(
        [*ISOLATE, sys.executable, CHECKOUT / "tests/rig/sandbox.py"],
        input=json.dumps(job),
        env={"HOME": job["env"]["HOME"], "PATH": os.environ["PATH"]},
        capture_output=True,
        text=True,
        check=False,
    )
    assert sandbox.returncode == 0, sandbox.stderr
    outcome = json.loads(sandbox.stdout)
    assert outcome["code"] == 0, outcome["stdout"] + outcome["stderr"]
    return outcome
