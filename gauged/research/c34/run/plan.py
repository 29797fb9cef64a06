"""The design of a document experiment and its snapshot: made once, and kept to on resuming."""

import os
from collections import Counter
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from gauged.core.errors import GaugedError
from gauged.core.text import clean, decode
from gauged.research.c34.records import DOCS, Arm, Document, Question, parse, sha256, stored_in
from gauged.research.c34.result import PUBLISHED_QUESTIONS
from gauged.research.c34.run.corpus import PLAN, gather, read_index, read_questions
from gauged.system import disk

LOCK = ".lock"
ANSWERER = "claude-haiku-4-5"
WRITER = "claude-sonnet-5"
ARMS = (Arm.FLAT, Arm.SEARCH, Arm.INDEX, Arm.ORACLE, Arm.BOTH)
_READERS = {"index": read_index, "compare_index": read_index, "questions": read_questions}


class Plan(Struct):
    """A stored format. Only the budget ever changes."""

    corpus: str
    documents: list[Document]
    model: str = ANSWERER
    writer_model: str = WRITER
    arms: list[Arm] = msgspec.field(default_factory=lambda: list(ARMS))
    sample: int = PUBLISHED_QUESTIONS
    index: str | None = None
    compare_index: str | None = None
    questions: list[Question] | None = None
    budget_usd: float | None = None
    schema_version: Literal[1] = 1

    @property
    def all_arms(self) -> list[Arm]:
        return [*self.arms, Arm.REWORDED] if self.compare_index else self.arms

    @property
    def writes_digests(self) -> bool:
        return self.index is None and (Arm.INDEX in self.arms or Arm.BOTH in self.arms)


class Trial(Struct):
    """An experiment on the user's documents, new or resumed."""

    folder: Path
    plan: Plan
    texts: dict[str, str]
    """The snapshot, by path."""
    left_out: Counter[str]
    is_new: bool
    corpus_changed: bool = False


def prepare(folder: Path, corpus: Path, choices: dict[str, Any]) -> Trial:
    """A new experiment, or the one that `folder` holds. Nothing is written.

    `choices` are the options that set the fields of the same name. None leaves one to the plan.
    """
    texts, left_out = gather(corpus, [choices[name] for name in _READERS if choices[name]])
    where = clean(os.path.realpath(corpus))
    if not (folder / PLAN).exists():
        if folder.exists() and set(os.listdir(folder)) - {LOCK}:
            raise GaugedError(
                f"{folder} holds other files. Name a new or empty folder with --records DIR."
            )
        plan = Plan(where, [_listed(path, text) for path, text in texts.items()])
        plan = msgspec.structs.replace(plan, **_chosen(choices, texts))
        return Trial(folder, plan, texts, left_out, is_new=True)
    plan = parse(decode((folder / PLAN).read_bytes()), Plan, folder / PLAN)
    changed = any(_listed(file.path, texts.get(file.path, "")) != file for file in plan.documents)
    afresh = "To start afresh, name another folder with --records DIR."
    if changed and where != plan.corpus:
        raise GaugedError(f"{folder} holds an experiment on {plan.corpus}. {afresh}")
    snapshot = _snapshot(folder, plan, texts)
    for name, value in _chosen(choices, snapshot).items():
        if value != getattr(plan, name):
            raise GaugedError(
                f"The experiment in {folder} began with a different --{name.replace('_', '-')}. "
                f"To go on with it, leave that option out. {afresh}"
            )
    return Trial(folder, plan, snapshot, Counter(), is_new=False, corpus_changed=changed)


def save(trial: Trial) -> None:
    """The plan goes first: with it, a snapshot that was cut short can be completed."""
    if trial.is_new and (trial.folder / PLAN).exists():
        raise GaugedError(f"Another experiment has begun in {trial.folder}. Run the command again.")
    write_json(trial.folder / PLAN, trial.plan)
    if trial.is_new:
        disk.write_atomically(trial.folder / ".gitignore", b"*\n")
    copy_documents(trial.texts, trial.folder / DOCS)


def write_json(path: Path, document: object) -> None:
    disk.write_atomically(path, msgspec.json.format(msgspec.json.encode(document), indent=1), b"\n")


def copy_documents(texts: dict[str, str], folder: Path) -> None:
    for path, text in texts.items():
        target, data = folder / path, text.encode()
        if not target.exists() or target.read_bytes() != data:
            disk.make_private_folders(target.absolute().parent)
            target.write_bytes(data)


def _listed(path: str, text: str) -> Document:
    data = text.encode()
    return Document(path, path, len(data), sha256(data))


def _chosen(choices: dict[str, Any], texts: dict[str, str]) -> dict[str, object]:
    """The choices that were made, as fields of a `Plan`, with their files read."""
    made = {name: choices[name] for name in Plan.__struct_fields__ if choices.get(name) is not None}
    return made | {name: read(made[name], texts) for name, read in _READERS.items() if name in made}


def _snapshot(folder: Path, plan: Plan, current: dict[str, str]) -> dict[str, str]:
    """Each document as the plan hashed it, from the snapshot or else from the corpus."""
    stored, texts = stored_in(folder / DOCS), {}
    for file in plan.documents:
        if os.path.isabs(file.path) or ".." in Path(file.path).parts:
            raise GaugedError(f"{folder / PLAN} is damaged: {file.path} is outside the corpus.")
        copies = (stored.get(file.stored_as, b""), current.get(file.path, "").encode())
        whole = next((data for data in copies if sha256(data) == file.sha256), None)
        if whole is None:
            raise GaugedError(
                f"{folder / DOCS / file.stored_as} is not as it was when the experiment began, "
                "and nor is the original. Restore one, or start afresh with --records DIR."
            )
        texts[file.path] = whole.decode()
    return texts
