"""Installs a pinned Claude Code from npm and runs sessions of it in a scratch home."""

import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from filelock import FileLock

CURRENT = "2.1.358"
CHECKOUT = Path(__file__).parents[2]
INSTALLS = Path(os.environ.get("GAUGED_RIG") or CHECKOUT / ".rig")
ISOLATE = ["unshare", "--net"] + (
    [] if os.geteuid() == 0 else ["--map-current-user", "--keep-caps"]
)
KEY = "sk-ant-dummy-key-for-a-scripted-api"
TOOLS = "Read,Write,Edit,Grep,Glob,Bash,Skill,Agent,Task,ToolSearch"


@functools.cache
def program(version):
    """Return the command that runs this version, installing it on first use."""
    node, npm = shutil.which("node"), shutil.which("npm")
    if not (node and npm):
        pytest.skip("node and npm are needed to install the real Claude Code")
    if not shutil.which("unshare") or subprocess.run([*ISOLATE, "true"], check=False).returncode:
        pytest.skip("Linux network namespaces are needed to keep Claude Code on loopback")
    prefix = INSTALLS / version
    prefix.mkdir(parents=True, exist_ok=True)
    with FileLock(prefix / "install.lock"), tempfile.TemporaryDirectory() as home:
        if not (prefix / "package-lock.json").exists():
            flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--prefix", str(prefix)]
            package = f"@anthropic-ai/claude-code@{version}"
            subprocess.run(
                [npm, "install", *flags, package], env={**os.environ, "HOME": home}, check=True
            )
    packages = prefix / "node_modules/@anthropic-ai"
    native = sorted(packages.glob("claude-code-linux-*/claude"))
    return [str(native[0])] if native else [node, str(packages / "claude-code/cli.js")]


@dataclass(frozen=True, eq=False)
class Run:
    session: str
    log: list
    """Every exchange with the API, in order: `request`, the reply's `blocks` and its `usage`."""

    @property
    def requests(self):
        """What the model was shown. Side calls, which offer no tools, are left out."""
        return [entry["request"] for entry in self.log if entry["request"].get("tools")]

    @property
    def tool_results(self):
        found = {}
        for request in self.requests:
            for message in request["messages"]:
                for block in message["content"]:
                    if isinstance(block, dict) and block["type"] == "tool_result":
                        found[block["tool_use_id"]] = block
        return list(found.values())


@dataclass(frozen=True)
class Claude:
    home: Path
    cwd: Path
    version: str = CURRENT

    @property
    def cache_file(self):
        """The API's prompt cache, which lasts from run to run."""
        return self.home.parent / "prompt-cache"

    def manage(self, *arguments):
        """Run a subcommand, such as `plugin install`."""
        return self._execute([*program(self.version), *arguments], {}, {})["stdout"]

    def run(self, prompt, *steps, resume=None, fork=False, flags=(), env=None):
        """Send `prompt` and let the model answer with `steps`."""
        command = [*program(self.version), "-p", prompt, "--output-format", "json"]
        command += ["--permission-mode", "default"]
        command += ["--resume", resume.session] if resume else []
        command += ["--fork-session"] if fork else []
        outcome = self._execute([*command, *flags, "--allowedTools", TOOLS], {prompt: steps}, env)
        return Run(json.loads(outcome["stdout"])["session_id"], outcome["log"])

    def on_a_terminal(self, session, script, *exchange):
        """An interactive session. Return its run, and what it drew, without blanks."""
        state = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [KEY[-20:]]},
            "projects": {str(self.cwd): {"hasTrustDialogAccepted": True}},
        }
        (self.home / ".claude.json").write_text(json.dumps(state))
        command = [*program(self.version), "--session-id", session, "--permission-mode", "default"]
        outcome = self._execute([*command, "--allowedTools", TOOLS], script, {}, exchange)
        return Run(session, outcome["log"]), outcome["stdout"]

    def _execute(self, command, script, env, exchange=()):
        job = {
            "exchange": exchange,
            "command": command,
            "cwd": str(self.cwd),
            "script": script,
            "cache": str(self.cache_file),
            "env": {
                "HOME": str(self.home),
                "PATH": "/usr/bin:/bin",
                "ANTHROPIC_API_KEY": KEY,
                "DISABLE_AUTOUPDATER": "1",
                "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
                **(env or {}),
            },
        }
        sandbox = subprocess.run(
            [*ISOLATE, sys.executable, CHECKOUT / "tests/rig/sandbox.py"],
            input=json.dumps(job),
            env={"HOME": str(self.home), "PATH": os.environ["PATH"]},
            capture_output=True,
            text=True,
            check=False,
        )
        assert sandbox.returncode == 0, sandbox.stderr
        outcome = json.loads(sandbox.stdout)
        assert outcome["code"] == 0, outcome["stdout"] + outcome["stderr"]
        return outcome
