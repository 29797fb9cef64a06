"""C34 on the user's own documents: write the questions and the index, freeze, then run the arms."""

import asyncio
import signal
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from gauged.core.errors import GaugedError
from gauged.core.listener import Listener
from gauged.harnesses.claude_code.headless import Claude, Request
from gauged.research.c34 import records
from gauged.research.c34.records import Arm, Freeze, Index, Question, Run, sha256
from gauged.research.c34.rules import edited_since_freeze
from gauged.research.c34.run import prompts
from gauged.research.c34.run.corpus import lines_about
from gauged.research.c34.run.plan import LOCK, Plan, Trial, copy_documents, save, write_json
from gauged.research.c34.run.sessions import WRITINGS, Job, Logs, Sessions, Task, Writing
from gauged.research.c34.scoring import ANSWER_MARK, holds, marked, normalized
from gauged.system import disk, locks, processes
from gauged.system.home import TRIAL_PREFIX

_STUDY_BYTES = 2_000
_DEGENERATE_CHARS = 2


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
    return (trial.folder / records.FREEZE).exists()


async def _stages(trial: Trial, logs: Logs, sessions: Sessions) -> None:
    task = asyncio.current_task()
    for ending in processes.stop_signals():
        # Under nohup, a hang-up is meant to be outlived.
        if task and signal.getsignal(ending) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(ending, task.cancel)
    if not is_frozen(trial):
        await _write(trial, logs, sessions)
        _freeze(trial, logs)
    await sessions.run("Answers", _answer_jobs(trial, logs), logs.runs)


async def _write(trial: Trial, logs: Logs, sessions: Sessions) -> None:
    model, texts = trial.plan.writer_model, trial.texts

    def job(task: Task, path: str, request: Request) -> Job:
        return Job(request, Writing(task=task, path=path, started_at=0))

    while paths := needing_questions(trial, logs):
        jobs = [job("question", p, prompts.question_request(model, texts[p])) for p in paths]
        await sessions.run("Questions", jobs, logs.writings)
    require_questions(trial, logs)
    paths = needing_digests(trial, logs)
    jobs = [job("digest", p, prompts.digest_request(model, p, texts[p])) for p in paths]
    await sessions.run("Digests", jobs, logs.writings)


def _answer_jobs(trial: Trial, logs: Logs) -> list[Job]:
    """Question by question, so that whatever changes with time falls on all arms alike."""
    kept = records.load(trial.folder)
    if edited := edited_since_freeze(kept):
        raise GaugedError(
            f"{trial.folder / edited[0]} has changed since the freeze. "
            "Restore it, or start afresh with --records DIR."
        )
    told = prompts.Prompts(trial.plan.model, kept.index, trial.texts)
    hashes = {arm: told.sha256(arm) for arm in trial.plan.all_arms}
    if not kept.freeze or hashes != kept.freeze.prompts:
        raise GaugedError(
            f"The prompts would differ from those frozen in {trial.folder}: its plan was edited, "
            "or another version of gauged began it. Undo that, or start afresh with --records DIR."
        )

    def job(asked: Question, arm: Arm) -> Job:
        blank = Run(id=asked.id, arm=arm, set=asked.set, prompt_sha256=hashes[arm], started_at=0)
        return Job(told.request(arm, asked), blank)

    settled = logs.settled()
    planned = ((question, arm) for question in kept.confirmatory() for arm in hashes)
    return [job(question, arm) for question, arm in planned if (question.id, arm) not in settled]


def _candidates(trial: Trial) -> list[str]:
    """The documents to ask about, best first: those as long as the study's, then by salted hash."""
    files = [f for f in trial.plan.documents if prompts.body_of(trial.texts[f.path]).strip()]
    rank = _shuffling(trial.plan)
    files.sort(key=lambda file: (file.bytes < _STUDY_BYTES, rank(file.path)))
    return [file.path for file in files]


def questions_so_far(trial: Trial, logs: Logs) -> list[Question]:
    """The user's own, sampled, or those written so far whose answer stands in their document."""
    if trial.plan.questions:
        return _sampled(trial.plan, trial.plan.questions)
    written, found = logs.written("question"), list[Question]()
    for path in filter(written.__contains__, _candidates(trial)):
        reply = written[path].reply or ""
        asked, gold = marked(reply, prompts.QUESTION_MARK), marked(reply, ANSWER_MARK) or ""
        body = prompts.body_of(trial.texts[path])
        gold = gold if holds(body, gold) else gold.strip('"“” ')
        if asked and gold and holds(body, gold):
            seen = holds(body[: prompts.QUESTION_SOURCE_CHARS], gold)
            flags = [] if seen else ["outside_generation_slice"]
            name = f"q{len(found) + 1:03}"
            found.append(Question(name, "confirmatory", asked, path, gold, flags=flags))
    return found


def needing_questions(trial: Trial, logs: Logs) -> list[str]:
    """A question that is not valid is never asked for again: the next document takes its place."""
    if trial.plan.questions:
        return []
    written = logs.written("question")
    lacking = trial.plan.sample - len(questions_so_far(trial, logs))
    return [path for path in _candidates(trial) if path not in written][:lacking]


def require_questions(trial: Trial, logs: Logs) -> None:
    if not _candidates(trial):
        raise GaugedError("The documents hold nothing but frontmatter, so there is nothing to ask.")
    if not (questions_so_far(trial, logs) or needing_questions(trial, logs)):
        raise GaugedError(
            "No question was written whose answer stands in its document. The replies are in "
            f"{trial.folder / WRITINGS}. Start afresh with another --writer-model, or --questions."
        )


def needing_digests(trial: Trial, logs: Logs) -> list[str]:
    written = logs.written("digest")
    return [path for path in trial.texts if trial.plan.writes_digests and path not in written]


def index_so_far(trial: Trial, logs: Logs) -> Index:
    plan, written = trial.plan, logs.written("digest")
    lines = {path: " ".join((line.reply or "").split()) for path, line in written.items()}
    digests = {path: text[: prompts.DIGEST_CHARS] for path, text in lines.items()}
    models = sorted({model for line in written.values() for model in line.models})
    tokens = [line.tokens.total for line in written.values() if line.tokens]
    return Index(
        files=[replace(file, digest=digests.get(file.path)) for file in plan.documents],
        author_model=", ".join(models) or None,
        authoring_tokens=sum(tokens) if tokens else None,
        text=plan.index,
        other_text=plan.compare_index,
    )


def _freeze(trial: Trial, logs: Logs) -> None:
    plan, folder, index = trial.plan, trial.folder, index_so_far(trial, logs)
    asked = _flagged(questions_so_far(trial, logs), index, trial.texts)
    files = {records.INDEX: index, records.QUESTIONS: asked}
    for name, document in files.items():
        write_json(folder / name, document)
    told = prompts.Prompts(plan.model, index, trial.texts)
    frozen = Freeze(
        frozen_at=time.time(),
        sha256={name: sha256((folder / name).read_bytes()) for name in files},
        prompts={arm: told.sha256(arm) for arm in plan.all_arms},
        questions_by="user" if plan.questions else "model",
        digests_by="user" if plan.index else "model" if plan.writes_digests else None,
        # Whoever brought both may have had one in view when writing the other.
        blind=None if plan.questions and (plan.index or plan.compare_index) else True,
    )
    write_json(folder / records.FREEZE, frozen)


def _shuffling(plan: Plan) -> Callable[[str], str]:
    """A sort key that gives a random order, which is the same whenever the documents are."""
    salt = sha256("".join(file.sha256 for file in plan.documents).encode())
    return lambda name: sha256(f"{salt}{name}".encode())


def _sampled(plan: Plan, own: Sequence[Question]) -> list[Question]:
    offered = (question.id for question in own if question.set == "confirmatory")
    spare = set(sorted(offered, key=_shuffling(plan))[plan.sample :])
    return [replace(each, set="unused") if each.id in spare else each for each in own]


def _flagged(questions: list[Question], index: Index, texts: dict[str, str]) -> list[Question]:
    """With the study's flags, for answers that could be matched without finding the document."""
    listing = prompts.index_text(index)
    documents = [normalized(text) for text in texts.values()]
    golds = [normalized(question.expected_answer) for question in questions]
    flagged = []
    for question, gold in zip(questions, golds, strict=True):
        is_common = sum(gold in text for text in documents) > max(1, len(documents) / 2)
        is_part_of_another = sum(gold in other for other in golds) > 1
        flags = {
            "index_leak": holds(lines_about(question.gold_file, listing), gold),
            "scoring_degenerate": len(gold) <= _DEGENERATE_CHARS or is_common or is_part_of_another,
        }
        raised = [flag for flag, applies in flags.items() if applies]
        flagged.append(replace(question, flags=[*question.flags, *raised]))
    return flagged
