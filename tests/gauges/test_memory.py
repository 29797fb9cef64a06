"""The memory ledger, staleness, memory servers, compaction and tiers."""

import json
import os
import time

import pytest

from tests.index.test_reuse import OTHER, QUOTE, UNRECORDED, memory
from tests.world import put


def ledger(world, *options):
    return {os.path.basename(row["path"]): row for row in world.rows("memory", *options)}


def test_a_file_that_was_never_archived_has_its_versions_from_the_transcripts(world):
    path = world.memory / "gone.md"
    world.memory.mkdir(parents=True)
    writer = world.session(days_ago=20).write(path, "one")
    editor = world.session(days_ago=15).read(path, "one").edit(path, "one", "one two")
    world.session(days_ago=12).read(path, "one two three")
    world.session(days_ago=11).call(
        "Read", "File does not exist.", failed=True, file_path=str(path)
    )
    world.session("/elsewhere").prompt("hi")

    row = ledger(world, "--project", "app")["gone.md"]
    assert ledger(world, "--since", "7d")["gone.md"]["reads"] == 0
    assert (row["exists"], row["written_by"], row["written_evidence"]) == (
        False,
        writer.id,
        "observed",
    )
    assert [(v["chars"], v["evidence"]) for v in row["versions"]] == [
        (3, "observed"),
        (7, "observed"),
        (13, "first seen"),
    ]
    assert row["versions"][1]["session"] == editor.id
    assert [row[n] for n in ("later_sessions", "reads", "edit_reads", "failed_reads")] == [
        2,
        1,
        1,
        1,
    ]
    assert row["days_to_first_return"] == pytest.approx(8, abs=0.01)


def test_a_file_known_only_from_disk_is_marked_so_and_keeps_its_history_when_deleted(world):
    path = memory(world)
    world.run("sync")
    put(path, "shorter")
    world.run("sync")
    path.unlink()

    row = ledger(world)["deploy.md"]
    assert (row["exists"], row["written_by"], row["written_evidence"]) == (False, None, "file time")
    assert [version["evidence"] for version in row["versions"]] == ["file time"] * 2
    assert "0 of 0  deleted" in world.run("show", "memory").out


def test_a_file_is_too_new_until_it_has_had_the_days_and_the_sessions(world):
    for name, days in (("old.md", 45), ("young.md", 29), ("read.md", 45), ("edited.md", 45)):
        memory(world, name, name, days)
    world.session(days_ago=2).read(world.memory / "read.md", "read.md")
    world.session(days_ago=2).read(world.memory / "edited.md", "edited.md").edit(
        world.memory / "edited.md", "e", "E"
    )
    for _ in range(7):
        world.session().prompt("hi")
    assert ledger(world)["old.md"]["status"] == "too new"

    world.session().prompt("hi")
    world.session().prompt("hi")
    document = world.json("show", "memory", "--all")
    statuses = {os.path.basename(row["path"]): row["status"] for row in document["rows"]}
    assert statuses == {
        "old.md": "no return",
        "young.md": "too new",
        "read.md": "returned",
        "edited.md": "no return",
    }
    (returns,) = document["returns"]
    assert [
        (returns[n]["hits"], returns[n]["out_of"]) for n in ("by_read", "by_read_with_edits")
    ] == [(1, 3), (2, 3)]


@pytest.mark.parametrize(
    "filler", ["- a short line\n" * 196, f"- {'x' * 640}\n" * 46], ids=["lines", "bytes"]
)
@pytest.mark.parametrize(
    "saved",
    [str.encode, lambda t: t.replace("\n", "\r\n").encode("utf-16")],
    ids=["plain", "windows"],
)
def test_the_index_lists_cuts_or_orphans_each_file(world, filler, saved):
    for name in ("a b.md", "topics/b.md", "c.md", "cut.md", "orphan.md"):
        memory(world, name, name)
    lines = (
        "- [A](a%20b.md)\n- [B](.\\topics\\b.md#top)\n- [[c]] and "
        "[web](https://x.test/orphan.md)\n- [Dead](dead.md)\n"
    )
    put(world.memory / "MEMORY.md", saved(f"{lines}{filler}- [Cut](cut.md)\n"))

    document = world.json("show", "memory")
    states = {os.path.basename(row["path"]): row["index"] for row in document["rows"]}
    assert states == {
        "a b.md": "listed",
        "b.md": "listed",
        "c.md": "listed",
        "cut.md": "cut",
        "orphan.md": "orphan",
    }
    assert document["cut_indexes"][0]["entries"] == ["- [Cut](cut.md)"]
    assert [link["line"] for link in document["dead_links"]] == ["- [Dead](dead.md)"]
    assert "app/MEMORY.md: 1 entry" in world.run("show", "memory").out


def test_near_duplicates_are_paired(world):
    memory(world, "a.md", f"---\nname: a\n---\n{QUOTE}. {OTHER}.")
    memory(world, "b.md", f"# Note\n{QUOTE.upper()}. {OTHER}!")
    memory(world, "c.md", f"{QUOTE}. Then wait for the pager to stay quiet for a whole hour.")

    (pair,) = world.json("show", "memory")["near_duplicates"]
    assert list(map(os.path.basename, pair["paths"])) == ["a.md", "b.md"]


@pytest.mark.parametrize("where", ["settings", "transcript"])
def test_a_memory_folder_elsewhere_is_archived_and_followed(world, where):
    world.memory = world.base / "vault"
    path, secret = memory(world), put(world.memory / "id_rsa", "private")
    session = world.session()
    if where == "settings":
        put(world.settings, json.dumps({"autoMemoryDirectory": str(world.memory)}))
    else:
        files = [{"path": str(world.memory / "MEMORY.md"), "type": "AutoMem", "content": "- index"}]
        session.attach("instructions", "", files=files)
    session.read(path, path.read_text()).say(QUOTE)

    row = ledger(world)["deploy.md"]
    assert (row["later_sessions"], row["reads"], row["reuse"]["pull"]) == (1, 1, 1)
    assert (world.archived(path), world.archived(secret)) == (path.read_bytes(), None)


def test_a_worktree_shares_its_repositorys_memory(world):
    memory(world)
    world.session(world.project / ".claude/worktrees/fix", version=UNRECORDED).say(QUOTE)

    row = ledger(world, "--project", "app")["deploy.md"]
    assert (row["later_sessions"], row["reuse"]["unexplained"]) == (1, 1)


@pytest.mark.parametrize(
    ("command", "read"),
    [
        ("cat a.md 'b c.md'", ["a.md", "b c.md"]),
        ("cd docs && head -n 20 a.md | grep x", ["docs/a.md"]),
        ("sed -n '1,5p' a.md 2>/dev/null; tail -5 b.md", ["a.md", "b.md"]),
        ("cat > a.md <<'EOF'\ncat b.md\nEOF", []),
        ("cat a.md > b.md; sed -i s/x/y/ c.md; echo 'cat d.md'; cat $FILE *.md", []),
        (
            "cat a.md | wc -l; cat b.md | sort > c.md; cat d.md | grep -q x; cat e.md | sort",
            ["e.md"],
        ),
    ],
)
def test_plain_shell_reads_are_reads_of_a_marked_kind(world, command, read):
    world.session("/p").call("Bash", command=command)

    assert [(row["kind"], row["path"]) for row in world.rows("reads")] == [
        ("shell", f"/p/{p}") for p in read
    ]
    assert world.corpus()["reads"] == 0


def test_a_cause_must_name_the_very_file(world):
    session = world.session("/p").prompt("see old_a.py, lib/b.py, c.pyc and src/d.py.")
    for name in "abcd":
        session.read(f"/p/src/{name}.py")

    assert [row["cause"] for row in world.rows("reads")] == ["none", "none", "none", "prompt"]


def test_stale_texts_are_flagged_and_those_still_in_use_come_first(world):
    day = 86_400
    for name, days in (("changed.py", 5), ("steady.py", 50)):
        os.utime(put(world.project / "src" / name, "pass"), (time.time() - days * day,) * 2)
    memory(world, "idle.md", "See `src/changed.py` and src/steady.py, or example/path.py")
    used = memory(world, "used.md", "The entry point is src/gone.py.")
    memory(world, "rewritten.md", "new text", days_ago=3)
    memory(world, "MEMORY.md", "- [R](rewritten.md) old text\n- [U](used.md)")
    world.session(days_ago=30).read(world.project / "src/gone.py")
    for _ in range(2):
        world.session().read(used, used.read_text())

    stale = world.json("show", "memory")["stale"]
    assert [
        (os.path.basename(s["path"]), s["problem"], os.path.basename(s["target"]), s["uses_since"])
        for s in stale
    ] == [
        ("used.md", "vanished", "gone.py", 2),
        ("MEMORY.md", "target changed", "rewritten.md", 0),
        ("idle.md", "changed", "changed.py", 0),
    ]


def test_an_instruction_that_names_a_missing_file_is_flagged(world):
    path = put(world.project / "CLAUDE.md", "Run scripts/setup.sh first.")
    os.utime(path, (time.time() - 5 * 86_400,) * 2)
    put(world.project / "scripts/other.sh", "")
    world.session().instructions({path: path.read_text()}).prompt("hi").say("ok")

    (stale,) = world.json("show", "memory")["stale"]
    assert (stale["path"], stale["problem"], stale["uses_since"]) == (str(path), "missing", 1)


def test_a_memory_server_shows_writes_against_retrievals(world):
    world.session(days_ago=3).call(
        "mcp__kb__add_observations", items=[{"text": QUOTE}, {"text": OTHER}]
    )
    world.session().call("mcp__kb__searchNodes", json.dumps([f"Note:\n{QUOTE}"]), query="amber")
    world.session().call("mcp__kb__delete_entities", OTHER, names=[OTHER])
    assert world.json("show", "memory")["stores"] == []

    put(world.home.config, '[memory]\nstores = ["kb"]\n')
    (store,) = world.json("show", "memory")["stores"]
    assert (store["writes"], store["retrievals"]) == (1, 1)
    assert {text["text"]: text["came_back"] for text in store["texts"]} == {QUOTE: 1, OTHER: 0}


def test_compaction_counts_only_unchanged_files_as_read_again(world):
    big = "x" * 998
    session = world.session().prompt("go").read("/same", big).read("/edited", "old").read("/left")
    session.compact().read("/same", big).read("/same", big).read("/edited", "new").read("/fresh")

    (row,) = world.rows("compaction")
    assert {file["path"] for file in row["files_dropped"]} == {"/same", "/edited", "/left"}
    assert row["read_again"] == [{"path": "/same", "tokens": 400}]
    assert row["tokens_dropped"] == row["tokens_before"] - row["tokens_after"] > 0
    assert "1 unchanged file read again" in world.run("report", "--explain").out


def test_what_a_compaction_dropped_is_unknown_if_the_transcript_begins_with_it(world):
    world.session().compact().read("/a").say("done")

    (row,) = world.rows("compaction")
    assert (row["files_dropped"], row["read_again"]) == (None, None)


def test_window_waste_is_a_share_of_what_requests_carried(world):
    session = world.session().system("You help.", {"Read": "r", "Edit": "e", "Idle": "go " * 100})
    session.prompt("go").read("/a", "a" * 998).read("/a", "a" * 998).read("/b", "b" * 498)
    session.edit("/b", "b", "c").say("one").say("two")

    (waste,) = world.json("show", "compaction")["waste"]
    usage = world.corpus()["tokens"]
    assert (
        waste["repeated_results"]["out_of"]
        == usage["input"] + usage["cache_creation"] + usage["cache_read"]
    )
    # At the default 0.4 tokens a character, carried by four requests and by two.
    assert waste["repeated_results"]["tokens"] == 1000 * 0.4 * 4
    assert waste["superseded_results"]["tokens"] == 500 * 0.4 * 2
    idle = world.by_name("tools")["Idle"]
    assert waste["unused_tool_schemas"]["tokens"] == pytest.approx(6 * idle["tokens"], abs=3)


def test_tiers_count_objects_from_disk_and_never_pool_modes(world):
    path = memory(world)
    memory(world, "idle.md", "idle")
    notes = [put(world.project / f"docs/{n}.md", "text") for n in range(4)]
    session = world.session().instructions({world.project / "CLAUDE.md": OTHER}).skills({"s": "x"})
    session.prompt("go").read(path).read(notes[0]).read(notes[1]).edit(notes[1], "t", "T").say(
        OTHER
    )
    world.session(entrypoint="sdk-cli").prompt("go").read(notes[2])

    document = world.json("show", "tiers")
    rows = {
        (r["tier"], r["mode"]): (
            r["objects"],
            r["returned"]["hits"],
            r["returned_with_edits"]["hits"],
        )
        for r in document["rows"]
    }
    assert [rows[tier, "interactive"] for tier in ("T0", "T1", "T2")] == [
        (1, 1, 1),
        (3, 1, 1),
        (4, 1, 2),
    ]
    assert (rows["T2", "headless"], rows["T3", "interactive"][0]) == ((4, 1, 1), None)
    # The Wilson interval of 1 in 4, from a statistics package.
    returned = document["rows"][2]["returned"]
    assert (returned["low"], returned["high"]) == pytest.approx((0.0456, 0.6994), abs=1e-4)
    assert [p["policy"] for p in document["policies"]["headless"]] == [
        "residency",
        "paging",
        "promotion",
        "eviction",
        "validation",
    ]
    assert "compaction" not in world.run("show", "tiers").out


def test_residency_is_the_reports_share_of_boot_cost_with_forks_too(world):
    parent = world.session().system("You help. " * 200, {"Read": "r"}).prompt("go").say("one")
    world.track(parent.fork()).prompt("again").say("two").say("three")

    residency = world.json("show", "tiers")["policies"]["interactive"][0]
    report = world.json("report")
    sent = sum(report["corpus"]["tokens"][n] for n in ("input", "cache_creation", "cache_read"))
    assert residency["out_of"] == sent
    assert residency["hits"] == report["boot"]["carried"]["of_input"]["hits"] > 0.9 * sent


def test_tiers_that_no_session_recorded_are_unknown_and_not_zero(world):
    session = world.session(version="2.1.87").prompt("go")
    session.delegate("look around", "Explore").say("found it")
    session.say("done")

    rows = {row["tier"]: row for row in world.rows("tiers")}
    assert (rows["T0"]["objects"], rows["T0"]["tokens"], rows["T1"]["objects"]) == (None,) * 3


def test_a_commands_exit_code_does_not_speak_for_each_of_its_reads(world):
    path, gone = memory(world), world.memory / "gone.md"
    complaint = f"cat: {gone}: No such file or directory"
    both = f"Exit code 1\n{path.read_text()}{complaint}"
    world.session(days_ago=3).call("Bash", both, failed=True, command=f"cat {path} {gone}")
    world.session(days_ago=2).call("Bash", f"{complaint}\nok", command=f"cat {gone}; echo ok")
    assert [row["failed"] for row in world.rows("reads")] == [False, True, True]

    world.session().call("Bash", "none", command=f"cat {gone} 2>/dev/null || echo none")
    assert {name: row["reads"] for name, row in ledger(world).items()} == {"deploy.md": 1}


@pytest.mark.parametrize(
    "command", ["rm -f {}", "mv {} /tmp/a", "perl -pi -e s/a/b/ {}", "cp a {}"]
)
def test_a_session_that_goes_on_to_change_or_remove_a_memory_is_no_return(world, command):
    path = memory(world)
    world.session().read(path, path.read_text()).say(QUOTE).call(
        "Bash", command=command.format(path)
    )

    row = ledger(world)["deploy.md"]
    assert (row["reads"], row["edit_reads"], sum(row["reuse"].values())) == (0, 1, 0)
