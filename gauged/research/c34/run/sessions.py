"""Running sessions a few at a time, within the budget, and logging each as a line of JSON."""

import asyncio
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from gauged.core.errors import GaugedError
from gauged.core.listener import Listener
from gauged.harnesses.claude_code.headless import Claude, Request
from gauged.harnesses.claude_code.headless_reply import Failure, Reply
from gauged.research.c34.records import RUNS, Arm, Attempt, Run, Search, Tokens, records_in
from gauged.research.c34.rules import is_settled
from gauged.research.c34.scoring import answer_in

WRITINGS = "writing.jsonl"
PAUSES_S = (1, 5)
"""The wait before each retry. Claude Code has by then tried the request again itself."""
_MOST_REJECTED = 5
_MODEL_DRIFT = "model_drift"
_INTERRUPTED = "interrupted"
_NOTICES = 10
_ADVICE = {
    Failure.OUTAGE: "Claude Code kept failing: {said}\nOnce that has passed,",
    Failure.ACCESS: "Claude Code was refused: {said}\nIf the model's name is wrong, start afresh "
    "with --records DIR.\nIf a settings file holds the login, add --claude-settings FILE.\n"
    "Check the login and its credit, then",
    Failure.ISOLATION: "A session was not set up as asked: {said}.\nA managed policy or a wrapper "
    "around Claude Code can do that. Once it is put right,",
    Failure.REJECTED: "Request after request was rejected: {said}\nOnce it is put right,",
    _MODEL_DRIFT: "The model changed: {said}. That reply is not used.\nOnce the first is back,",
}
Task = Literal["question", "digest"]


class Writing(Attempt, kw_only=True):
    """A stored format."""

    task: Task
    path: str
    reply: str | None = None


class Logs:
    """The sessions that wrote the questions and digests, and those that answered."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._whole = {name: _whole_lines(folder / name) for name in (WRITINGS, RUNS)}
        self.writings = records_in(self._whole[WRITINGS], Writing, folder / WRITINGS)
        self.runs = records_in(self._whole[RUNS], Run, folder / RUNS)

    def repair(self) -> None:
        """Create each file, or end it with a whole line."""
        for name, whole in self._whole.items():
            with (self._folder / name).open("ab") as file:
                file.truncate(len(whole))
                file.write(b"\n" if whole[-1:] not in b"\n" else b"")

    def record(self, blank: Writing | Run, reply: Reply, error: str | None, began: float) -> None:
        line = msgspec.structs.replace(
            blank,
            tokens=Tokens(**reply.tokens) if reply.tokens else None,
            is_error=error is not None,
            error_class=error,
            error=reply.text if error else None,
            models=reply.models,
            turns=reply.turns,
            started_at=began,
            duration_s=round(time.time() - began, 1),
            cost_usd=reply.dollars,
            claude_version=reply.version,
        )
        if isinstance(line, Writing):
            line.reply = None if error else reply.text
            self.writings.append(line)
        else:
            line.answer = None if error else answer_in(reply.text)
            line.files_read, line.searches = reply.reads, [Search(**s) for s in reply.searches]
            self.runs.append(line)
        with (self._folder / (RUNS if isinstance(line, Run) else WRITINGS)).open("ab") as file:
            file.write(msgspec.json.encode(line) + b"\n")
            file.flush()
            os.fsync(file.fileno())

    def spent(self) -> float:
        """A lower bound: a session that was cut short reports no cost."""
        return sum(line.cost_usd or 0 for line in (*self.writings, *self.runs))

    def written(self, task: Task) -> dict[str, Writing]:
        done = (line for line in self.writings if line.task == task and is_settled(line))
        return {line.path: line for line in done}

    def settled(self) -> set[tuple[str, Arm]]:
        return {(run.id, run.arm) for run in self.runs if is_settled(run)}


def _whole_lines(path: Path) -> bytes:
    """A crash can cut the last line short. That session is then run again."""
    data = path.read_bytes() if path.exists() else b""
    last = data.rpartition(b"\n")[2]
    try:
        msgspec.json.decode(last)
    except ValueError:
        return data.removesuffix(last)
    return data


class StoppedError(GaugedError):
    """The experiment ended early, and can be resumed."""


class Job(NamedTuple):
    request: Request
    blank: Writing | Run
    """Its line in the log, before the outcome of a session is filled in."""


class Sessions:
    def __init__(
        self, claude: Claude, copy: Path, logs: Logs, budget: float, jobs: int, listener: Listener
    ) -> None:
        self._claude, self._copy, self._logs = claude, copy, logs
        self._budget, self._jobs, self._listener = budget, jobs, listener
        self._stop: str | None = None
        self._models: list[str] = []
        self._rejected = 0

    async def run(self, label: str, jobs: Sequence[Job], earlier: Sequence[Attempt]) -> None:
        """They must get the model that the `earlier` ones got. On a stop, running ones finish."""
        if not jobs:
            return
        self._models = next((line.models for line in earlier if not line.is_error), [])
        self._listener.notice(f"{label}: {len(jobs):,} to go.")
        waiting, done = iter(jobs), 0

        async def work(advance: Callable[[int], None]) -> None:
            nonlocal done
            for job in waiting:
                if not await self._settle(job):
                    return
                done += 1
                advance(1)
                if done == len(jobs) or not done % max(5, len(jobs) // _NOTICES):
                    spent = f"${self._logs.spent():,.2f} spent"
                    self._listener.notice(f"{label}: {done:,} of {len(jobs):,}, {spent}.")

        with self._listener.progress(label, len(jobs)) as advance:
            try:
                async with asyncio.TaskGroup() as group:
                    for _ in range(self._jobs):
                        group.create_task(work(advance))
            except* OSError as failures:
                raise failures.exceptions[0] from None
        if self._stop and done < len(jobs):
            raise StoppedError(self._stop)
        self._stop = None

    async def _settle(self, job: Job) -> bool:
        """Run a job, trying outages again. Return whether it is done, rightly answered or not."""
        for pause in (0, *PAUSES_S):
            await asyncio.sleep(pause)
            if self._stop or self._logs.spent() >= self._budget:
                return self._halt(Failure.BUDGET)
            reply, error = await self._attempt(job)
            if error != Failure.OUTAGE:
                break
        if error not in (None, Failure.REJECTED):
            return self._halt(str(error), reply.text)
        self._rejected = self._rejected + 1 if error else 0
        if self._rejected >= _MOST_REJECTED:
            self._halt(Failure.REJECTED, reply.text)
        return True

    async def _attempt(self, job: Job) -> tuple[Reply, str | None]:
        began = time.time()
        try:
            left = self._budget - self._logs.spent()
            reply = await self._claude.ask(job.request, self._copy, left)
        except asyncio.CancelledError:
            self._logs.record(
                job.blank, Reply("cut short, at an unknown cost"), _INTERRUPTED, began
            )
            raise
        error: str | None = reply.failure
        if not error:
            self._models = self._models or reply.models[:1]
            if reply.models != self._models:
                error = _MODEL_DRIFT
                reply.text = f"it was {self._models[0]}, and is {', '.join(reply.models)}"
        self._logs.record(job.blank, reply, error, began)
        return reply, error

    def _halt(self, error: str, said: str = "") -> bool:
        if error == Failure.BUDGET:
            reason = (
                f"The budget of ${self._budget:,.2f} is used up: ${self._logs.spent():,.2f} is "
                "spent.\nTo go on, run the same command with a higher --budget."
            )
        else:
            reason = f"{_ADVICE[error].format(said=said)} run the same command again to go on."
        self._stop = self._stop or reason
        return False
