"""Runs a command that starts Claude Code itself, against the API of `reader.py`."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass

from tests.rig.programs import CHECKOUT, ISOLATE

DUMMY_KEY = "sk-ant-dummy-key-for-a-scripted-api"


@dataclass(frozen=True)
class Reading:
    code: int
    out: str
    err: str
    log: list

    @property
    def requests(self):
        """Each with the `login` that it came with, and any `fault` that it met."""
        return [entry["request"] for entry in self.log]


def run_reading(command, cwd, env, faults=None, timeout=120):
    """`env` is all that the command gets, beside what keeps Claude Code quiet and quick to fail."""
    quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "CLAUDE_CODE_MAX_RETRIES": "0"}
    job = {
        "command": list(map(str, command)),
        "cwd": str(cwd),
        "env": {"PATH": "/usr/bin:/bin", **quiet, **{name: str(env[name]) for name in env}},
        "faults": faults or {},
        "timeout": timeout,
    }
    sandbox = subprocess.run(
        [*ISOLATE, sys.executable, CHECKOUT / "tests/rig/reader.py"],
        input=json.dumps(job),
        env={"HOME": str(env["HOME"]), "PATH": os.environ["PATH"]},
        capture_output=True,
        text=True,
        check=False,
    )
    assert sandbox.returncode == 0, sandbox.stderr
    return Reading(**json.loads(sandbox.stdout))
