"""Each channel, cause and decoy, produced by the real Claude Code."""

import json
import os

import pytest

from tests.index.test_reuse import OTHER, QUOTE, channels, memory
from tests.rig import Claude, call, say
from tests.rig.marked import add_mcp_server
from tests.world import put


def read(path):
    return call("Read", file_path=str(path))


def test_each_channel_is_named_and_no_decoy_is_a_return(world, claude):
    path = memory(world)
    source = put(world.project / "ops.py", f"# {QUOTE}\n")
    world.install_hooks_only()
    expected = {
        claude.run("look it up", read(path), say(QUOTE)): "pull",
        claude.run("use the shell", call("Bash", command=f"head -5 {path}"), say(QUOTE)): "pull",
        claude.run(f"is this right: {QUOTE}", say(f"Yes, {QUOTE}")): "user",
        claude.run(f"check @{path}", say(QUOTE)): "user",
        claude.run("from nowhere", say(QUOTE)): None,
        claude.run("in the source", read(source), say(QUOTE)): None,
        claude.run(
            "rewrite it",
            read(path),
            call("Edit", file_path=str(path), old_string="Deploy", new_string="Ship"),
            say(QUOTE),
        ): None,
    }
    expected[claude.run("branch", say("Nothing new."), resume=next(iter(expected)), fork=True)] = (
        None
    )
    hook = {"hooks": [{"type": "command", "command": f"cat {path}"}]}
    overlay = put(world.base / "overlay.json", json.dumps({"hooks": {"UserPromptSubmit": [hook]}}))
    expected[claude.run("by a hook", say(QUOTE), flags=["--settings", str(overlay)])] = "push"
    put(world.memory / "MEMORY.md", f"- [Deploy](deploy.md): {QUOTE}\n")
    world.run("sync")
    expected[claude.run("by the index", say(QUOTE))] = "push"

    found = {(row["session"], row["name"], row["channel"]) for row in world.rows("reuse")}
    assert found == {
        (run.session, str(path), channel) for run, channel in expected.items() if channel
    }
    assert channels(world) == {"pull": 2, "push": 2, "user": 2}
    (row,) = world.rows("memory")
    assert (row["reads"], row["edit_reads"], row["index"]) == (2, 1, "listed")


@pytest.mark.parametrize("version", ["2.1.358", "2.1.168"])
def test_each_cause_of_a_read_and_each_tier_is_named(world, version):
    claude = Claude(world.user, world.project, version)
    files = {
        name: put(world.project / name, "text\n")
        for name in ("hit.py", "asked.py", "linked.py", "edited.py", "guess.py")
    }
    note = memory(world, text="Start from linked.py.")
    put(world.memory / "MEMORY.md", f"- [Deploy](deploy.md): {OTHER}\n")
    instructions = put(world.project / "CLAUDE.md", "Be brief.\n")
    world.install_hooks_only()
    claude.run(
        "please look at asked.py",
        read(files["asked.py"]),
        read(note),
        read(files["linked.py"]),
        call("Glob", pattern="hit*"),
        call("Bash", command="sed -n 1p hit.py"),
        read(files["edited.py"]),
        call("Edit", file_path=str(files["edited.py"]), old_string="text", new_string="more"),
        read(files["guess.py"]),
        read(instructions),
        say(OTHER),
    )

    assert [
        (os.path.basename(r["path"]), r["tier"], r["cause"], r["kind"]) for r in world.rows("reads")
    ] == [
        ("asked.py", "T2", "prompt", "tool"),
        ("deploy.md", "T1", "boot", "tool"),
        ("linked.py", "T2", "link", "tool"),
        ("hit.py", "T2", "search", "shell"),
        ("edited.py", "T2", "edit", "tool"),
        ("guess.py", "T2", "none", "tool"),
        ("CLAUDE.md", "T0", "none", "tool"),
    ]
    assert [(row["kind"], row["channel"]) for row in world.rows("reuse")] == [
        ("memory_index", "push")
    ]


def test_a_written_memory_a_pushed_rule_a_compaction_and_a_memory_server(world, claude):
    add_mcp_server(world)
    put(world.home.config, '[memory]\nstores = ["notes"]\n')
    put(world.project / "src/CLAUDE.md", f"{OTHER}\n")
    code = put(world.project / "src/a.py", "print('hello')\n" * 50)
    tools = ["--allowedTools", "mcp__notes"]
    first = claude.run(
        "work",
        call("Write", file_path=str(world.memory / "new.md"), content=QUOTE),
        call("mcp__notes__remember", text="the spare key is under the third flower pot"),
        read(code),
        say(f"{QUOTE}. {OTHER}."),
        flags=tools,
    )
    claude.run("/compact", resume=first)
    claude.run("again", read(code), resume=first)
    claude.run("ask the server", call("mcp__notes__recall"), flags=tools)

    document = world.json("show", "memory")
    (row,) = document["rows"]
    assert (row["written_by"], row["status"], len(row["versions"])) == (first.session, "too new", 1)
    assert set(row["reuse"].values()) == {0}
    (store,) = document["stores"]
    assert (store["writes"], store["retrievals"], store["came_back"]["hits"]) == (1, 1, 1)
    (push,) = world.rows("pushes")
    assert (push["path"], push["reused"]["headless"]["hits"]) == (
        str(world.project / "src/CLAUDE.md"),
        1,
    )
    (compaction,) = world.rows("compaction")
    assert [file["path"] for file in compaction["read_again"]] == [str(code)]
