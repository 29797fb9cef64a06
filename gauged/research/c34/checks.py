"""Checks that the records are complete and sound enough for a verdict."""

import re
from collections.abc import Iterator, Mapping

from msgspec import Struct

from gauged.harnesses.claude_code.headless_reply import Failure
from gauged.research.c34.records import FREEZE, JUDGED_ARMS, Attempt, Freeze, Records, Run, sha256
from gauged.research.c34.rules import SCORED_FLOOR
from gauged.research.c34.scoring import Scores, is_valid

VALID_FLOOR = 115
VOIDING = ("blind", "frozen_first")
_DISTURBED = re.compile("drift|outage|budget", re.IGNORECASE)
_NEED_A_FREEZE = (*VOIDING, "frozen_files", "prompt", "finished")


class Check(Struct):
    name: str
    passed: bool | None
    """None when the records do not say."""
    finding: str


def is_settled(attempt: Attempt | None) -> bool:
    """Whether it need not be tried again: it was answered, or its request was rejected."""
    return attempt is not None and (not attempt.is_error or attempt.error_class == Failure.REJECTED)


def edited_since_freeze(records: Records) -> list[str]:
    hashes = {each.file: each.sha256 for each in records.manifest}
    frozen = records.freeze.sha256 if records.freeze else {}
    return [name for name in frozen if hashes.get(name) != frozen[name]]


def check(records: Records, texts: Mapping[str, str], scores: Scores) -> Iterator[Check]:
    answers = records.answers()
    scored = ", ".join(f"{arm.label} {len(scores[arm])}" for arm in JUDGED_ARMS)
    is_enough = all(len(scores[arm]) >= SCORED_FLOOR for arm in JUDGED_ARMS)
    yield Check("scored", is_enough, f"Scored answers: {scored}. Each arm needs {SCORED_FLOOR}.")
    valid = sum(is_valid(question, texts) for question in records.questions)
    said = f"Questions whose answer stands in their document: {valid}. It takes {VALID_FLOOR}."
    yield Check("valid_questions", valid >= VALID_FLOOR, said)
    yield _corpus(records)
    unread = sum(run.arm.reads and run.files_read is None for run in answers)
    yield Check("read_records", not unread, f"Answers without a record of their reads: {unread}.")
    models = sorted({model for run in answers for model in run.models or ["none recorded"]})
    same = len(models) <= 1 and all(run.models for run in answers)
    yield Check("model", same, f"One model must give every answer. Found: {', '.join(models)}.")
    errors = (run.error_class or "" for run in records.last_runs().values() if run.is_error)
    cut = sum(bool(_DISTURBED.search(error)) for error in errors)
    yield Check("undisturbed", not cut, f"Runs lost to drift, an outage or the budget: {cut}.")
    if records.freeze:
        yield from _against_freeze(records, records.freeze, answers)
    else:
        yield from (Check(name, None, f"No {FREEZE}.") for name in _NEED_A_FREEZE)


def _corpus(records: Records) -> Check:
    listed = {file.stored_as: file.sha256 for file in records.index.files}
    found = {name: sha256(data) for name, data in records.stored.items()}
    faults = {
        "missing": listed.keys() - found.keys(),
        "not listed": found.keys() - listed.keys(),
        "changed": {name for name in listed.keys() & found.keys() if listed[name] != found[name]},
    }
    named = [f"{len(names)} {how} (first: {min(names)})" for how, names in faults.items() if names]
    state = ", ".join(named) or "all match their hashes"
    return Check("corpus", not named, f"Of {len(listed)} documents, {state}.")


def _against_freeze(records: Records, freeze: Freeze, answers: list[Run]) -> Iterator[Check]:
    sight = {True: "without", False: "with", None: "with or without"}[freeze.blind]
    yield Check("blind", freeze.blind, f"The questions were written {sight} sight of the digests.")
    early = sum(run.started_at < freeze.frozen_at for run in records.runs)
    yield Check("frozen_first", not early, f"Runs that began before the freeze: {early}.")
    edited = edited_since_freeze(records)
    named = ", ".join(edited) or "nothing"
    yield Check("frozen_files", not edited, f"Changed since the freeze: {named}.")
    other = sum(run.prompt_sha256 != freeze.prompts.get(run.arm) for run in answers)
    yield Check("prompt", not other, f"Answers to a prompt other than the frozen one: {other}.")
    runs = records.last_runs()
    planned = [(question.id, arm) for question in records.confirmatory() for arm in freeze.prompts]
    done = sum(is_settled(runs.get(key)) for key in planned)
    yield Check("finished", done == len(planned), f"Runs done: {done} of {len(planned)} planned.")
