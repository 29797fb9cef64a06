"""Data folders that releases wrote. They are never regenerated: every release must open them.

`data` holds a session in three segments and two generations, a subagent, a memory with two
versions, hook events, a snapshot, a tombstone, and an event that is still in the spool.
`two-machines` has the ledger's fourth revision.
"""

import shutil
from pathlib import Path

from tests.world import holders, put

FIXTURE = Path(__file__).parents[1] / "format1"
SCRUBBED = "hunter2-correct-horse"


def test_format_1_opens_whole(world):
    shutil.copytree(FIXTURE / "data", world.home.path)

    corpus = world.corpus()
    counted = ("sessions", "subagents", "requests", "reads", "compactions", "unparsed_lines")
    assert [corpus[name] for name in counted] == [2, 1, 5, 1, 1, 0]
    assert world.json("archive", "verify")["ok"]
    assert world.ledger("SELECT DISTINCT harness FROM roots") == [("claude_code",)]
    (row,) = world.rows("memory")
    assert [version["chars"] for version in row["versions"]] == [5, 6]
    boot = {row["name"]: row for row in world.rows("boot", "--session", "kept")}
    assert (boot["CLAUDE.md"]["evidence"], boot["CLAUDE.md"]["chars"]) == ("reconstructed", 9)

    target = world.base / "restored"
    world.run("archive", "restore", "kept", "--generation", "1", "--to", target)
    assert (
        next(target.glob("projects/*/kept.jsonl")).read_bytes()
        == (FIXTURE / "kept.jsonl").read_bytes()
    )

    put(world.root / "projects/p/forgotten.jsonl", '{"type":"user","message":{"content":"hi"}}\n')
    assert world.corpus()["sessions"] == 2


def test_a_folder_with_an_import_a_scrub_a_plan_and_a_task_opens_whole(world):
    shutil.copytree(FIXTURE / "two-machines", world.home.path)

    corpus = world.corpus()
    assert (corpus["sessions_by_machine"], corpus["requests"]) == ({"this": 1, "laptop": 1}, 3)
    assert world.json("archive", "verify")["ok"]
    assert world.ledger("SELECT name, machine FROM events") == [("SessionStart", "laptop")]
    assert len(world.found("oil hinges", "--machine", "laptop")) == 1

    world.run("archive", "restore", "--all")
    restored = {path.name: path.read_text() for path in world.root.rglob("*.*") if path.is_file()}
    assert [restored[name] for name in ("calm-otter.md", "1.json", "note.md")] == [
        "# Sand it", '{"subject": "Sand it"}', "A laptop's note"
    ]  # fmt: skip

    world.session().prompt(f"It is still {SCRUBBED}").say("ok")
    assert world.corpus()["sessions"] == 3
    assert holders(world.home.path, SCRUBBED) == []
