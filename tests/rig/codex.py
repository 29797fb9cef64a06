"""Runs sessions of a pinned Codex in a scratch home, and the steps that its model can take."""

import functools
import json
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.rig.programs import API, CHECKOUT, in_sandbox, installed

CURRENT, OLD = "0.177.3", "0.142.2"
_SETTINGS = (
    'model_provider="rig"',
    f'model_providers.rig={{name="rig",base_url="{API}/v1",env_key="RIG_KEY",wire_api="responses"}}',
    "features.plugins=false",
    "analytics.enabled=false",
    "check_for_update_on_startup=false",
    'sandbox_mode="danger-full-access"',
    'approval_policy="never"',
)


def say(text, **more):
    return {"say": text, **more}


def shell(*commands, **more):
    """Only code mode can run several in one call."""
    return {"calls": [("exec_command", {"cmd": command}) for command in commands], **more}


def patch(*lines):
    return {"calls": [("apply_patch", "\n".join(["*** Begin Patch", *lines, "*** End Patch"]))]}


def mcp(server, tool, **arguments):
    return {"calls": [(f"mcp__{server}__{tool}", arguments)]}


def spawn(brief, *steps, forks=True, **given):
    """Start a subagent, and wait for it."""
    start = {"agent": "spawn", "forks": forks, "given": {"message": brief, **given}}
    return [{**start, "script": {brief: steps}}, {"agent": "wait"}]


@functools.cache
def program(version):
    packages = installed("@openai/codex", version) / "@openai"
    return str(next(packages.glob("codex-linux-*/vendor/*/bin/codex")))


@dataclass(frozen=True, eq=False)
class Run:
    session: str
    log: list
    """Every exchange with the API, in order: `request`, the reply's `items` and its `usage`."""


@dataclass(frozen=True)
class Codex:
    home: Path
    cwd: Path
    version: str = CURRENT

    @property
    def root(self):
        return self.home / ".codex"

    @property
    def cache_file(self):
        return self.home.parent / "responses-cache"

    def manage(self, *arguments):
        """Run a subcommand, such as `archive ID`."""
        return self._execute([*self._command(()), *arguments], {})["stdout"]

    def run(self, prompt, *steps, resume=None, fork=False, settings=()):
        """Send `prompt` and let the model answer with `steps`."""
        if fork and self.version == OLD:
            resume, fork = Run(self.ask_server("thread/fork", threadId=resume.session), []), False
        command = [*self._command(settings), "exec", "--json", "--skip-git-repo-check"]
        command += ["fork" if fork else "resume", resume.session] if resume else []
        outcome = self._execute([*command, prompt], {prompt: steps})
        return Run(json.loads(outcome["stdout"].partition("\n")[0])["thread_id"], outcome["log"])

    def compact(self, run, prompt, *steps):
        """Go on with a session, which is compacted first."""
        limit = run.log[-1]["usage"]["total_tokens"] - 1
        settings = [f"model_auto_compact_token_limit={limit}"]
        return self.run(prompt, *steps, resume=run, settings=settings)

    def ask_server(self, method, **parameters):
        """Do what only an editor or the terminal can, and return the thread's id."""
        client = [sys.executable, str(CHECKOUT / "tests/rig/app_client.py")]
        command = [*client, method, json.dumps(parameters), *self._command(()), "app-server"]
        return json.loads(self._execute(command, {})["stdout"])["thread"]["id"]

    def _command(self, settings):
        return [program(self.version), *(f"--config={one}" for one in (*_SETTINGS, *settings))]

    def _execute(self, command, script):
        self.root.mkdir(exist_ok=True)
        return in_sandbox(
            {
                "api": "responses",
                "exchange": (),
                "command": command,
                "cwd": str(self.cwd),
                "script": script,
                "cache": str(self.cache_file),
                "env": {"HOME": str(self.home), "PATH": "/usr/bin:/bin", "RIG_KEY": "dummy"},
            }
        )
