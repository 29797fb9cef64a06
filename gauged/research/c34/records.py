"""The folder of records that C34 is judged from. Every struct here is a stored format."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from gauged.core.errors import GaugedError
from gauged.core.text import clean, decode

DOCS = "docs"
INDEX = "index.json"
QUESTIONS = "questions.json"
RUNS = "runs.jsonl"
FREEZE = "freeze.json"

Count = Annotated[int, Meta(ge=0, le=10**15)]
Words = Annotated[str, Meta(pattern=r"\S")]
Author = Literal["model", "user"]
Record = TypeVar("Record")


class Arm(StrEnum):
    FLAT = "A"
    SEARCH = "B"
    INDEX = "C"
    ORACLE = "D"
    BOTH = "E"
    REWORDED = "F"

    @property
    def label(self) -> str:
        return _LABELS[self]

    @property
    def reads(self) -> bool:
        """Whether this arm has to find the document itself."""
        return self not in (Arm.FLAT, Arm.ORACLE)


_NAMES = ("flat", "search", "index", "oracle", "index+search", "other index")
_LABELS = dict(zip(Arm, _NAMES, strict=True))
JUDGED_ARMS = (Arm.SEARCH, Arm.INDEX, Arm.ORACLE)


class Document(Struct, omit_defaults=True):
    path: str
    stored_as: str
    bytes: Count
    sha256: str
    digest: str | None = None


class Index(Struct):
    files: list[Document]
    author_model: str | None = None
    authoring_tokens: Count | None = None
    text: str | None = None
    """The user's own index, which was shown in place of the digests."""
    other_text: str | None = None
    """The second wording, if two were compared."""


class Question(Struct):
    id: str
    set: Literal["confirmatory", "smoke", "unused"]
    question: str
    gold_file: str
    expected_answer: Words
    type: str = "lookup"
    scoring_rule: Literal["normalized_substring"] = "normalized_substring"
    flags: list[str] = []


class Tokens(Struct):
    input: Count
    cache_creation: Count
    cache_read: Count
    output: Count

    @property
    def marginal(self) -> int:
        return self.input + self.cache_creation + self.output

    @property
    def total(self) -> int:
        return self.marginal + self.cache_read


class Search(Struct):
    tool: str
    pattern: str | None = None
    path: str | None = None


class Attempt(Struct, kw_only=True):
    """What is recorded of any session, whether it answered a question or wrote one."""

    tokens: Tokens | None = None
    is_error: bool = False
    error_class: str | None = None
    error: str | None = None
    models: list[str] = []
    turns: Count | None = None
    started_at: float
    duration_s: float | None = None
    cost_usd: float | None = None
    claude_version: str | None = None


class Run(Attempt, kw_only=True):
    id: str
    arm: Arm
    set: str | None = None
    answer: str | None = None
    files_read: list[str] | None = None
    searches: list[Search] | None = None
    prompt_sha256: str | None = None


class Freeze(Struct):
    """What was fixed before the first run. The published records have none."""

    frozen_at: float
    sha256: dict[str, str]
    """The hashes of the index and the questions, by file name."""
    prompts: dict[Arm, str]
    """The arms to run, each with the hash of all that it is told but the question."""
    questions_by: Author
    digests_by: Author | None
    blind: bool | None
    """Whether the questions were written without sight of the digests."""
    schema_version: Literal[1] = 1


class Evidence(Struct):
    file: str
    bytes: int
    sha256: str


class Records(Struct):
    index: Index
    questions: list[Question]
    runs: list[Run]
    """In the order written. An error may be followed by another try."""
    freeze: Freeze | None
    stored: dict[str, bytes]
    """What lies under `docs/` now, by its name there."""
    manifest: list[Evidence]

    def texts(self) -> dict[str, str]:
        """The documents that are there, by path."""
        there = (file for file in self.index.files if file.stored_as in self.stored)
        return {file.path: decode(self.stored[file.stored_as]) for file in there}

    def confirmatory(self) -> list[Question]:
        return [question for question in self.questions if question.set == "confirmatory"]

    def answers(self) -> list[Run]:
        return [run for run in self.last_runs().values() if not run.is_error]

    def last_runs(self) -> dict[tuple[str, Arm], Run]:
        """By confirmatory question and arm: the answer, or else the last error."""
        wanted = {question.id for question in self.confirmatory()}
        errors_first = sorted(self.runs, key=lambda run: not run.is_error)
        return {(run.id, run.arm): run for run in errors_first if run.id in wanted}


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def load(folder: Path) -> Records:
    """Refuse records that cannot be scored. What only bars a verdict is left to the checks."""
    if missing := [name for name in (INDEX, QUESTIONS, RUNS) if not (folder / name).is_file()]:
        raise GaugedError(
            f"{folder} is not a folder of C34 records: it has no {', '.join(missing)}. "
            "To make one, or to finish it, run: gauged study run c34 --corpus DIR"
        )
    names = (INDEX, QUESTIONS, RUNS, FREEZE)
    data = {name: (folder / name).read_bytes() for name in names if (folder / name).exists()}
    index = parse(decode(data[INDEX]), Index, folder / INDEX)
    questions = parse(decode(data[QUESTIONS]), list[Question], folder / QUESTIONS)
    freeze = parse(decode(data[FREEZE]), Freeze, folder / FREEZE) if FREEZE in data else None
    _refuse_repeats((file.path for file in index.files), folder / INDEX)
    _refuse_repeats((question.id for question in questions), folder / QUESTIONS)
    runs = list(_runs(data[RUNS], folder / RUNS, {question.id for question in questions}))
    manifest = [Evidence(name, len(content), sha256(content)) for name, content in data.items()]
    return Records(index, questions, runs, freeze, stored_in(folder / DOCS), manifest)


def stored_in(docs: Path) -> dict[str, bytes]:
    files = (path for path in docs.rglob("*") if path.is_file() and path.name != ".DS_Store")
    return {path.relative_to(docs).as_posix(): path.read_bytes() for path in sorted(files)}


def parse(text: str, kind: type[Record], where: object) -> Record:
    try:
        # A reply that was cut short can end in half a character, which msgspec would refuse.
        whole = clean(json.dumps(json.loads(text), ensure_ascii=False))
        return msgspec.json.decode(whole, type=kind)
    except msgspec.DecodeError as error:
        cause = str(error).replace("`$.", "`").replace("`$", "`")
    except (ValueError, RecursionError) as error:
        cause = f"it is not JSON ({error})"
    raise GaugedError(f"{where} cannot be used: {cause}. Fix it and run the command again.")


def _parse_lines(data: bytes, kind: type[Record], path: Path) -> Iterator[tuple[str, Record]]:
    """Each record of a JSON Lines file, after the words that say where it is."""
    for number, line in enumerate(decode(data).split("\n"), 1):
        if line.strip():
            where = f"Line {number} of {path}"
            yield where, parse(line, kind, where)


def records_in(data: bytes, kind: type[Record], path: Path) -> list[Record]:
    return [record for _, record in _parse_lines(data, kind, path)]


def _runs(data: bytes, path: Path, questions: set[str]) -> Iterator[Run]:
    answered = set()
    for where, run in _parse_lines(data, Run, path):
        if run.id not in questions:
            raise GaugedError(f"{where} is a run of {run.id}, which {QUESTIONS} does not hold.")
        if not run.is_error:
            if run.answer is None or run.tokens is None:
                raise GaugedError(f"{where} is no error, so it needs `answer` and `tokens`.")
            if (run.id, run.arm) in answered:
                raise GaugedError(
                    f"{where} answers {run.id} in arm {run.arm} a second time. "
                    "Only an error may be run again: keep the first answer."
                )
            answered.add((run.id, run.arm))
        yield run


def _refuse_repeats(names: Iterable[str], path: Path) -> None:
    for name, times in Counter(names).items():
        if times > 1:
            raise GaugedError(f"{path} holds {name} {times} times. Keep one.")
