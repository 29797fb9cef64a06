"""Recall and precision of reuse detection, through the whole pipeline, with seeded quotes.

python -m benchmarks.reuse DOCUMENTS_FOLDER CONFIG_FOLDER

The documents become memories. The config folder's transcripts must have nothing to do with them.
"""

import json
import os
import random
import re
import shutil
import sys
import tempfile
import textwrap
from collections import Counter, defaultdict
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from benchmarks.author import Author
from gauged.capture.sync import sync
from gauged.core.listener import Listener
from gauged.gauges.reuse import reuse
from gauged.index.scope import Filter, Scope
from gauged.system.home import Home

QUOTE_WORDS = 12
FORMATS: dict[str, Callable[[list[str]], str]] = {
    "verbatim": " ".join,
    "upper case": lambda words: " ".join(words).upper(),
    "markdown": lambda words: (
        "> - " + " ".join(f"**{w}**" if n % 3 else f"_{w}_" for n, w in enumerate(words))
    ),
    "no punctuation": lambda words: re.sub(r"[\W_]+", " ", " ".join(words)),
    "other punctuation": lambda words: (
        "\u201c" + ", ".join(words).replace("-", "\u2013") + "\u201d"
    ),
    "line numbers": lambda words: "\n".join(
        f"{n:>6}\t{line}"
        for n, line in enumerate(textwrap.wrap(" ".join(words), 30, break_long_words=False), 41)
    ),
}


class Score(NamedTuple):
    found: Counter[str]
    planted: Counter[str]
    false: Counter[str]
    tried: Counter[str]

    @property
    def recall(self) -> float:
        return self.found.total() / self.planted.total()

    @property
    def precision(self) -> float:
        return self.found.total() / (self.found.total() + self.false.total())


def _runs(text: str) -> set[tuple[str, ...]]:
    """The benchmark's own idea of a shared passage, apart from the code under test."""
    words = re.findall(r"[^\W_]+", text.lower())
    return {tuple(words[n : n + 8]) for n in range(len(words) - 7)}


def _quote(rng: random.Random, text: str) -> list[str]:
    body = re.sub(r"\A---\n.*?\n---\n", "", text, flags=re.DOTALL)
    words = [word for word in body.split() if re.search(r"[^\W_]", word)]
    start = rng.randrange(len(words) - QUOTE_WORDS)
    return words[start : start + QUOTE_WORDS]


def measure(documents: Path, unrelated: Path, scratch: Path, quotes: int = 1200) -> Score:
    rng = random.Random(34)
    root, folder = scratch / "claude", scratch / "memories"
    shutil.copytree(unrelated / "projects", root / "projects", copy_function=shutil.copyfile)
    for inner, _, _ in os.walk(root):
        os.chmod(inner, 0o700)
    folder.mkdir()
    (root / "settings.json").write_text(json.dumps({"autoMemoryDirectory": str(folder)}))
    paths = sorted(path for path in documents.rglob("*") if path.is_file())
    texts = {str(folder / f"{n}.md"): path.read_text("utf-8") for n, path in enumerate(paths)}
    holders: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for name, text in texts.items():
        Path(name).write_text(text, "utf-8")
        os.utime(name, (1e9, 1e9))
        for run in _runs(text):
            holders[run].add(name)

    score = Score(Counter(), Counter(), Counter(), Counter())
    truth: dict[str, tuple[str, str | None]] = {}
    while score.planted.total() < quotes:
        source = rng.choice(sorted(texts))
        words, form = _quote(rng, texts[source]), rng.choice(sorted(FORMATS))
        is_distinctive = all(holders[run] <= {source} for run in _runs(" ".join(words)))
        # This version records no push, so each quote must be found with no delivery to go by.
        session = Author(root, "/bench", datetime.now(UTC), rng, version="2.1.87").prompt("Go on.")
        session.say(f"As noted before:\n{FORMATS[form](words)}\nSo I will.").save()
        truth[session.id] = source, form if is_distinctive else None
        score.planted[form] += is_distinctive
        score.tried["a quote of a sibling document"] += 1

    def judge(session: str, name: str) -> None:
        source, form = truth.get(session, (None, None))
        if name != source:
            score.false["a quote of a sibling document" if source else "an unrelated session"] += 1
        elif form:
            score.found[form] += 1

    def ask(scope: Scope) -> None:
        for session, name in {
            (row.session, row.name) for row in reuse(scope) if row.kind == "memory"
        }:
            judge(session, name)
        sessions = sum(one.evidence is not None for one in scope.sessions.values())
        score.tried["an unrelated session"] = sessions - len(truth)

    sync(
        Home(scratch / "gauged"),
        [root],
        Listener(),
        lambda synced: ask(Scope.of(synced.db, Filter())),
    )
    return score


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        score = measure(Path(sys.argv[1]), Path(sys.argv[2]), Path(scratch).resolve())
    for form, planted in sorted(score.planted.items()):
        print(f"Found {score.found[form]} of {planted}: {form}")
    for decoy, tried in score.tried.items():
        print(f"Wrongly credited {score.false[decoy]} times in {tried}: {decoy}")
    print(f"Recall {score.recall:.2%}, precision {score.precision:.2%}")


if __name__ == "__main__":
    main()
