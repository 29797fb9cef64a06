"""A data folder written by the first release. It is never regenerated: every release must open it.

It holds a session in three segments and two generations, a subagent, a memory with two versions,
hook events, a snapshot, a tombstone, and an event that is still in the spool.
"""

import shutil
from pathlib import Path

from tests.world import put

FIXTURE = Path(__file__).parents[1] / "format1"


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
