"""The user's documents, and any index or questions that they bring."""

import csv
import io
import os
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Literal
from urllib.parse import quote

import msgspec
from msgspec import Struct

from gauged.core.errors import GaugedError
from gauged.core.text import decode, printable
from gauged.harnesses.claude_code.layout import INSTRUCTION_NAMES
from gauged.research.c34.records import Question, Words, parse, records_in

PLAN = "c34-plan.json"
"""It marks a folder of records, which holds the answers and so is never part of a corpus."""
SUFFIXES = (".md", ".markdown", ".mdx", ".rst", ".txt")


class _OwnQuestion(Struct):
    question: Words
    gold_file: Words
    expected_answer: Words
    id: str | int = ""
    set: Literal["confirmatory", "smoke", "unused", ""] = ""
    type: str = ""


class _OwnDigest(Struct):
    path: str
    digest: str


class _OwnIndex(Struct):
    files: list[_OwnDigest]


def gather(folder: Path, inputs: Collection[Path]) -> tuple[dict[str, str], Counter[str]]:
    """The texts in path order, and how many files were left out for each reason.

    `inputs` are the user's index and questions, which no arm may come across.
    """
    if not folder.is_dir():
        raise GaugedError(f"{folder} is not a folder. Give --corpus a folder of documents.")
    texts, left_out = {}, Counter[str]()
    for file in _files(folder):
        path = file.relative_to(folder).as_posix()
        if file.is_symlink() or not file.is_file():
            left_out["links or special files"] += 1
        elif any(file.samefile(given) for given in inputs):
            left_out["your index or questions"] += 1
        elif file.name in INSTRUCTION_NAMES:
            left_out["instructions to an agent"] += 1
        elif printable(path) != path:
            left_out["names that cannot be printed"] += 1
        elif "\0" in (text := decode(file.read_bytes())) or not text.strip():
            left_out["empty or not text"] += 1
        else:
            texts[path] = text
    if not texts:
        raise GaugedError(f"{folder} holds no document to use ({', '.join(SUFFIXES)}).")
    return dict(sorted(texts.items())), left_out


def _files(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise GaugedError(f"Cannot read {error.filename}: {error.strerror}.")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        if PLAN in names:
            folders.clear()
            continue
        folders[:] = [name for name in folders if name[0] != "." and name != "node_modules"]
        wanted = (name for name in names if name[0] != "." and name.lower().endswith(SUFFIXES))
        yield from (Path(parent, name) for name in wanted)


def index_of(digests: Mapping[str, str]) -> str:
    return "\n".join(f"{path} — {digests[path]}" for path in sorted(digests))


def read_index(file: Path, paths: Collection[str]) -> str:
    """Text is taken word for word. JSON is laid out as the `index.json` of a folder of records."""
    text = decode(file.read_bytes()).strip()
    if file.suffix.lower() == ".json":
        text = index_of({each.path: each.digest for each in parse(text, _OwnIndex, file).files})
    if not any(lines_about(path, text) for path in paths):
        raise GaugedError(
            f"{file} names none of the documents. Give each a line with its path inside the "
            f"corpus, such as: {min(paths)} — what it is about"
        )
    return text


def lines_about(path: str, index: str) -> str:
    """The lines of an index that name a document, by its path or as a [[wiki link]]."""
    spellings = f"{re.escape(path)}|{re.escape(quote(path))}"
    stem = re.escape(Path(path).stem)
    name = re.compile(rf"(?<![\w/.-])(\./)?({spellings})(?!\w)|\[\[{stem}[\]|#]")
    hints = (Path(path).stem, quote(path))
    likely = (line for line in index.split("\n") if any(hint in line for hint in hints))
    return " ".join(line for line in likely if name.search(line))


def read_questions(file: Path, paths: Collection[str]) -> list[Question]:
    questions: dict[str, Question] = {}
    for number, own in enumerate(_own_questions(file), 1):
        name = str(own.id) or f"q{number:03}"
        gold = posixpath.normpath(own.gold_file.strip().replace("\\", "/"))
        if name in questions:
            raise GaugedError(f"{file} has two questions with the id {name}.")
        if gold not in paths:
            raise GaugedError(
                f"Question {name} of {file} is about {gold}, which is not one of the documents. "
                f"Give its path inside the corpus, such as {min(paths)}."
            )
        part, kind = own.set or "confirmatory", own.type or "lookup"
        questions[name] = Question(name, part, own.question, gold, own.expected_answer, kind)
    if not any(question.set == "confirmatory" for question in questions.values()):
        raise GaugedError(f"{file} holds no question to ask.")
    return list(questions.values())


def _own_questions(file: Path) -> list[_OwnQuestion]:
    data = file.read_bytes()
    text = decode(data).strip()
    if text.startswith("["):
        return parse(text, list[_OwnQuestion], file)
    if text.startswith("{"):
        return records_in(data, _OwnQuestion, file)
    delimiter = max(",;\t", key=text.partition("\n")[0].count)
    table = csv.DictReader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        table.fieldnames = [name.strip().lower() for name in table.fieldnames or ()]
        rows = (row for row in table if any(row.values()))
        return [msgspec.convert(row, _OwnQuestion) for row in rows]
    except (csv.Error, msgspec.ValidationError) as error:
        raise GaugedError(
            f"Line {table.line_num} of {file} cannot be used: {error}. It takes JSON, or CSV "
            "with the columns question, gold_file and expected_answer."
        ) from None
