"""Running the user's own `claude -p`, with their login and nothing else of theirs.

`--bare` is not used, because it also drops a subscription's login. Credentials are Claude Code's
to find: it inherits the environment, and is given the path of any settings file unread.
"""

import asyncio
import os
import shutil
import subprocess
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

from msgspec import Struct

from gauged.core.errors import GaugedError
from gauged.harnesses.claude_code.headless_reply import Failure, Reply, read_reply
from gauged.system import processes

READ = ("Read",)
SEARCH = ("Glob", "Grep", *READ)
TIMEOUT_S = 600

_ISOLATION = (
    # No instructions, memory, skills, plugins or hooks.
    "--safe-mode",
    # No settings files, whose `language` is an instruction and whose permissions would let a Read
    # out of the working folder.
    "--restricted",
    "--strict-mcp-config",
    "--disable-slash-commands",
    "--no-session-persistence",
)
_ENVIRONMENT = {
    # Otherwise `@path` in a document's text would pull that file into the prompt.
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    "DISABLE_AUTOUPDATER": "1",
}
# What a session sets for its children, in case gauged is run from inside one.
_OF_A_PARENT = ("CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_SSE_PORT")


class Request(Struct):
    model: str
    system: str
    prompt: str
    tools: tuple[str, ...] = ()


class Claude(Struct):
    program: str
    settings: Path | None

    async def ask(self, request: Request, folder: Path, most_dollars: float) -> Reply:
        """One session in `folder`. Cancelling it ends the session."""
        command = [self.program, "-p", "--output-format", "stream-json", "--verbose", *_ISOLATION]
        command += ["--model", request.model, "--system-prompt", request.system]
        command += ["--permission-mode", "dontAsk", "--max-budget-usd", f"{most_dollars:.9f}"]
        command += ["--settings", os.path.abspath(self.settings)] if self.settings else []
        command += ["--tools", ",".join(request.tools)]
        pipes: dict[str, Any] = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE}
        # Ctrl-C must reach gauged alone, or a session cut short could pass for an answer.
        process = await asyncio.create_subprocess_exec(
            *command, cwd=folder, env=_environment(), start_new_session=True, **pipes
        )
        try:
            async with asyncio.timeout(TIMEOUT_S):
                stdout, stderr = await process.communicate(request.prompt.encode())
        except TimeoutError:
            return Reply(f"no answer within {TIMEOUT_S} seconds", Failure.OUTAGE)
        finally:
            if process.returncode is None:
                processes.kill_group(process.pid)
                await process.wait()
        return read_reply(stdout, stderr, request.tools, folder)


def find(name: str, settings: Path | None) -> Claude:
    """The program, once it has shown that it can keep a session apart from the user's setup."""
    found, env = shutil.which(os.path.expanduser(name)), _environment()
    if not found:
        raise GaugedError(
            f"{name} is not a program that can be run. Name Claude Code with --claude PROGRAM."
        )
    try:
        usage = subprocess.run(
            [found, "--help"], env=env, stdin=DEVNULL, capture_output=True, timeout=60, check=False
        ).stdout
    except subprocess.TimeoutExpired:
        raise GaugedError(f"{found} --help did not answer. Is it Claude Code?") from None
    if lacking := [flag for flag in _ISOLATION if flag.encode() not in usage]:
        raise GaugedError(
            f"{found} does not know {', '.join(lacking)}, so your own instructions and settings "
            "could not be kept out. Update Claude Code, or name another with --claude PROGRAM."
        )
    return Claude(os.path.abspath(found), settings)


def _environment() -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in _OF_A_PARENT}
    return inherited | _ENVIRONMENT
