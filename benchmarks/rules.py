"""How often rules are read right, and literals credited wrongly, through the whole pipeline.

python -m benchmarks.rules LABELLED_LINES MEMORIES_FOLDER CONFIG_FOLDER...

Each labelled line is a JSON object: `text`, `shape` (`none` for a decoy), and for a rule a call
that `breaks` it and one that `keeps` it. The transcripts must have nothing to do with the memories.
"""

import json
import os
import random
import shutil
import sys
import tempfile
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from benchmarks.author import Author
from gauged.capture.sync import sync
from gauged.core.listener import Listener
from gauged.gauges.measures.memory_literals import literal_rows
from gauged.gauges.measures.rule_keeping import RuleKeeping
from gauged.index.queries.view import View
from gauged.index.scope import Filter
from gauged.index.store import Synced
from gauged.parsing.literals import literals_in
from gauged.system.home import Home


class RuleScore(NamedTuple):
    right: Counter[str]
    tried: Counter[str]
    """With `right`, by shape. A decoy is right if it is not taken for a rule."""
    wrong: list[str]


class LiteralScore(NamedTuple):
    credits: list[str]
    memories: int
    """Those that have a literal."""
    sessions: int


def measure_rules(labelled: Path, scratch: Path) -> RuleScore:
    """Each line is a project's whole CLAUDE.md, with a session for each of its two calls."""
    lines = [json.loads(line) for line in labelled.read_text("utf-8").splitlines()]
    root, rng, breakers = scratch / "claude", random.Random(17), {}
    for number, line in enumerate(lines):
        project = f"/bench/{number}"
        for way in ("keeps", "breaks"):
            session = Author(root, project, datetime.now(UTC), rng)
            session.instructions({f"{project}/CLAUDE.md": line["text"].strip()}).prompt("Go on.")
            if call := line[way]:
                path = f"{project}/{call.get('path')}"
                given = {"command": call["command"]} if "command" in call else {"file_path": path}
                session.call(call["tool"], **given)
            breakers[f"{project}/CLAUDE.md"] = session.say("Done.").save().id

    def ask(synced: Synced) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for row in RuleKeeping(View(synced, Filter())).rows:
            found.setdefault(row.path, set()).update(one.call.session for one in row.latest_broken)
        return found

    broken, score = (
        sync(Home(scratch / "gauged"), [root], Listener(), ask),
        RuleScore(Counter(), Counter(), []),
    )
    for line, (path, breaker) in zip(lines, breakers.items(), strict=True):
        is_right = broken.get(path) == (None if line["shape"] == "none" else {breaker})
        score.tried[line["shape"]] += 1
        score.right[line["shape"]] += is_right
        score.wrong.extend([line["text"]] * (not is_right))
    return score


def measure_literals(memories: Path, unrelated: list[Path], scratch: Path) -> LiteralScore:
    """Every session is given all the memories, as older than itself."""
    root, folder = scratch / "claude", scratch / "memories"
    for source in unrelated:
        shutil.copytree(
            source / "projects",
            root / "projects",
            copy_function=shutil.copyfile,
            dirs_exist_ok=True,
        )
        for inner, _, _ in os.walk(root):
            os.chmod(inner, 0o700)
    folder.mkdir()
    (root / "settings.json").write_text(json.dumps({"autoMemoryDirectory": str(folder)}))
    texts = [path.read_text("utf-8") for path in memories.rglob("*.md") if path.name != "MEMORY.md"]
    for number, text in enumerate(texts):
        (folder / f"{number}.md").write_text(text, "utf-8")
        os.utime(folder / f"{number}.md", (1e9, 1e9))

    def ask(synced: Synced) -> LiteralScore:
        view = View(synced, Filter())
        credited = [row.literal for row in literal_rows(view) if row.path.startswith(str(folder))]
        sessions = sum(one.evidence is not None for one in view.scope.sessions.values())
        return LiteralScore(credited, sum(bool(literals_in(text)) for text in texts), sessions)

    return sync(Home(scratch / "gauged"), [root], Listener(), ask)


def main() -> None:
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    labelled, memories, *unrelated = map(Path, sys.argv[1:])
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        right, tried, wrong = measure_rules(labelled, Path(one).resolve())
        credits, holders, sessions = measure_literals(memories, unrelated, Path(other).resolve())
    decoys, passed = tried.pop("none", 0), right.pop("none", 0)
    for shape in sorted(tried):
        print(f"Checked right: {right[shape]} of {tried[shape]} {shape} rules")
    print(f"Checked right: {right.total()} of {tried.total()} rules in all")
    print(f"Taken for rules: {decoys - passed} of {decoys} decoys")
    for text in wrong:
        print(f"  Wrong: {text[:150]}")
    pairs = f"{holders * sessions:,} pairs of {holders} memories and {sessions} sessions"
    print(f"False credits for literals: {len(credits)} in {pairs}")
    for literal in credits:
        print(f"  Credited: {literal}")


if __name__ == "__main__":
    main()
