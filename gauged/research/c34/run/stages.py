"""C34 on the user's own documents: write the questions and the index, freeze, then run the arms."""

import asyncio
import signal
import tempfile
from pathlib import Path

from gauged.core.errors import GaugedError
from gauged.core.listener import Listener
from gauged.harnesses.claude_code.headless import Claude, Request
from gauged.research.c34 import records as c34_records
from gauged.research.c34.checks import edited_since_freeze
from gauged.research.c34.records import FREEZE, Arm, Question, Run
from gauged.research.c34.run import design, prompts
from gauged.research.c34.run.plan import LOCK, Trial, copy_documents, save
from gauged.research.c34.run.sessions import Job, Logs, Sessions, Task, Writing
from gauged.system import disk, locks, processes
from gauged.system.home import TRIAL_PREFIX


def resume(trial: Trial, claude: Claude, budget: float, jobs: int, listener: Listener) -> None:
    """Run what is left. A stop signal raises KeyboardInterrupt, and all that was done is kept."""

    def busy() -> None:
        raise GaugedError(f"The experiment in {trial.folder} is running in another process.")

    disk.make_private_folders(trial.folder.absolute())
    with (
        locks.locked(trial.folder / LOCK, busy),
        tempfile.TemporaryDirectory(prefix=TRIAL_PREFIX) as scratch,
    ):
        trial.plan.budget_usd = budget
        save(trial)
        logs = Logs(trial.folder)
        logs.repair()
        # The copy holds the documents alone, so no arm can come across a digest or an answer.
        copy = Path(scratch).resolve()
        copy_documents(trial.texts, copy)
        try:
            asyncio.run(_stages(trial, logs, Sessions(claude, copy, logs, budget, jobs, listener)))
        except asyncio.CancelledError:
            raise KeyboardInterrupt from None


def is_frozen(trial: Trial) -> bool:
    return (trial.folder / FREEZE).exists()


async def _stages(trial: Trial, logs: Logs, sessions: Sessions) -> None:
    task = asyncio.current_task()
    for ending in processes.stop_signals():
        # Under nohup, a hang-up is meant to be outlived.
        if task and signal.getsignal(ending) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(ending, task.cancel)
    if not is_frozen(trial):
        await _write(trial, logs, sessions)
        design.freeze(trial, logs)
    await sessions.run("Answers", _answer_jobs(trial, logs), logs.runs)


async def _write(trial: Trial, logs: Logs, sessions: Sessions) -> None:
    model, texts = trial.plan.writer_model, trial.texts

    def job(task: Task, path: str, request: Request) -> Job:
        return Job(request, Writing(task=task, path=path, started_at=0))

    while paths := design.needing_questions(trial, logs):
        jobs = [job("question", p, prompts.question_request(model, texts[p])) for p in paths]
        await sessions.run("Questions", jobs, logs.writings)
    design.require_questions(trial, logs)
    paths = design.needing_digests(trial, logs)
    jobs = [job("digest", p, prompts.digest_request(model, p, texts[p])) for p in paths]
    await sessions.run("Digests", jobs, logs.writings)


def _answer_jobs(trial: Trial, logs: Logs) -> list[Job]:
    """Question by question, so that whatever changes with time falls on all arms alike."""
    records = c34_records.load(trial.folder)
    if edited := edited_since_freeze(records):
        raise GaugedError(
            f"{trial.folder / edited[0]} has changed since the freeze. "
            "Restore it, or start afresh with --records DIR."
        )
    told = prompts.Prompts(trial.plan.model, records.index, trial.texts)
    hashes = {arm: told.sha256(arm) for arm in trial.plan.all_arms}
    if not records.freeze or hashes != records.freeze.prompts:
        raise GaugedError(
            f"The prompts would differ from those frozen in {trial.folder}: its plan was edited, "
            "or another version of gauged began it. Undo that, or start afresh with --records DIR."
        )

    def job(asked: Question, arm: Arm) -> Job:
        blank = Run(id=asked.id, arm=arm, set=asked.set, prompt_sha256=hashes[arm], started_at=0)
        return Job(told.request(arm, asked), blank)

    settled = logs.settled()
    planned = ((question, arm) for question in records.confirmatory() for arm in hashes)
    return [job(question, arm) for question, arm in planned if (question.id, arm) not in settled]
