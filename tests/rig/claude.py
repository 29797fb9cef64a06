"""Runs sessions of a pinned Claude Code in a scratch home."""

import functools
import json
import shutil
from dataclasses import dataclass
from pathlib import Path

from tests.rig.programs import API, in_sandbox, installed

CURRENT = "2.1.358"
KEY = "sk-ant-dummy-key-for-a-scripted-api"
TOOLS = "Read,Write,Edit,Grep,Glob,Bash,Skill,Agent,Task,ToolSearch"


@functools.cache
def program(version):
    """Return the command that runs this version, installing it on first use."""
    packages = installed("@anthropic-ai/claude-code", version) / "@anthropic-ai"
    native = sorted(packages.glob("claude-code-linux-*/claude"))
    return (
        [str(native[0])] if native else [shutil.which("node"), str(packages / "claude-code/cli.js")]
    )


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
            "api": "messages",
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
                "ANTHROPIC_BASE_URL": API,
            },
        }
        return in_sandbox(job)
