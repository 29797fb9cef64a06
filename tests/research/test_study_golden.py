"""Each registered study's figures, pinned. If one moves, the analyser's version must rise.

To pin a new version, raise `ANALYSER` and run these tests with GAUGED_PIN=1. The figures of a
version that is pinned already are never written over.
"""

import json
import os
import random
import subprocess
from pathlib import Path

import pytest

from gauged.harnesses.claude_code.author import project_folder
from tests.index.test_agent_memory import prompt_with, stores_of
from tests.index.test_properties import another
from tests.research.planted import (
    SPECS,
    catalog,
    dated,
    explored,
    memories,
    notes,
    passage,
    session,
)
from tests.world import put

GOLDEN = Path(__file__).parent / "golden"


def planted(world):
    """Every route that a study counts, and the inputs on which analysers have differed."""
    rng, skills = random.Random(5), catalog(12)
    files = memories(world, indexed=6, orphans=4)
    docs = [dated(p, p.read_text()) for kind in ("rich", "sparse") for p in notes(world, kind, 5)]
    for number in range(60):
        entrypoint = rng.choice(["cli", "cli", "cli", "sdk-cli", "claude-desktop-3p"])
        one = session(world, on=1 + number, skills=skills, entrypoint=entrypoint)
        memory, note = rng.choice(files[:3] + files[-2:]), rng.choice(docs[:3] + docs[-2:])
        if rng.random() < 0.3:
            one.read(memory, memory.read_text())
        if rng.random() < 0.2:
            one.say(f"I recall that {passage(memory.stem)}.")
        if rng.random() < 0.3:
            one.call("Grep", str(note) * (number % 2), pattern="note").read(note)
        if rng.random() < 0.1:
            one.edit(note, "A", "The")
        if rng.random() < 0.4:
            (one.invoke_skill if number % 4 else one.type_skill)(rng.choice(sorted(skills)[:7]))
        if rng.random() < 0.1:
            one.delegate("look it up").read(files[3]).say("done")
    for drive in "Cc":
        session(world, on=3, cwd=f"{drive}:\\code\\app")
    linked, real = world.base / "work/linked", world.base / "work/notes"
    dated(real / "queue.md", passage("queue"))
    put(project_folder(world.root, str(linked)) / "empty", "").with_name("memory").symlink_to(real)
    for number in range(12):
        session(world, on=1 + 5 * number, cwd=linked).read(real / "queue.md", passage("queue"))


@pytest.mark.parametrize("history", ["planted", "public", "working"])
def test_the_studies_give_their_pinned_figures(world, request, history):
    planted(world) if history == "planted" else request.getfixturevalue(history)

    results = {spec.stem: explored(world, spec.stem) for spec in sorted(SPECS.glob("*.toml"))}

    lines = [
        f"{name} {json.dumps(figure)}\n"
        for study, result in results.items()
        for name, figure in figures(study, result)
    ]
    pinned = GOLDEN / f"{history}-analyser-{results['c26']['analyser']}.txt"
    if os.environ.get("GAUGED_PIN") and not pinned.exists():
        put(pinned, "".join(lines))
    assert lines == pinned.read_text().splitlines(keepends=True)


def test_agents_stores_move_no_figure(world):
    """The stores hold what the studies count elsewhere: memories, an index, reads and quotes."""
    planted(world)
    before = {spec.stem: explored(world, spec.stem) for spec in sorted(SPECS.glob("*.toml"))}
    for store in stores_of(world, "reviewer"):
        dated(store / "MEMORY.md", "- [A memory](m0.md)\n")
        dated(store / "m0.md", passage("m0"))
        dated(store / "own.md", passage("own"))

    assert sum("agent-memory" in row["path"] for row in world.rows("memory")) == 6
    for study, result in before.items():
        assert [*figures(study, explored(world, study))] == [*figures(study, result)]


def test_to_a_study_an_agents_memory_is_an_ordinary_file(world):
    """The same history twice: with a store, and with a plain folder in its place."""

    def figures_with(parent):
        with another(world) as inner:
            store, quoted = inner.project / parent / "reviewer", memories(inner, indexed=3)[0]
            index = f"- [Own](own.md) {passage(quoted.stem)}"
            dated(store / "MEMORY.md", index)
            for command in (["init"], ["add", "."]):
                subprocess.run(["git", "-C", inner.project, *command], check=True)
            for number in range(45):
                agent = session(inner, on=1 + number).delegate("review", "reviewer")
                agent.system(prompt_with(store, index, is_memory="memory" in parent), {})
                agent.say(passage(quoted.stem)).read(store / "own.md", passage("own"))
                agent.write(store / f"new{number % 2}.md", passage("new"))
            studies = [spec.stem for spec in sorted(SPECS.glob("*.toml"))]
            return [one for name in studies for one in figures(name, explored(inner, name))]

    assert figures_with(".claude/agent-memory") == figures_with(".claude/plain")


def figures(study, result):
    yield f"{study} left out", [result["excluded"], result["uncovered"]]
    yield f"{study} passed", {one["id"]: one["passed"] for one in result["predictions"]}
    for mode, measures in {"judged": result["measures"], **result["strata"]}.items():
        for name, figure in measures.items():
            if figure["value"] is not None:
                yield f"{study} {mode} {name}", [figure[key] for key in ("value", "hits", "out_of")]
