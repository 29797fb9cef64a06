"""The real Codex, in two versions, against the log of the API that it talked to."""

import json
import random
import shutil
import sys
from dataclasses import replace

import pytest

from gauged.evidence.segments import zstd
from tests.harnesses.codex.checks import billed, counted, unexplained_share
from tests.index.test_resuming import assert_equals_a_rebuild, grow
from tests.rig.codex import CURRENT, OLD, mcp, patch, say, shell, spawn
from tests.rig.programs import CHECKOUT
from tests.world import commit, put

BOTH = pytest.mark.parametrize("version", [CURRENT, OLD])
LONG = "".join(f"line {number} of the notes on the retry queue\n" for number in range(300))


def rollout_of(codex, run):
    (path,) = codex.root.glob(f"*sessions/**/rollout-*{run.session}.jsonl*")
    return path


@BOTH
def test_totals_equal_the_apis_over_a_resume_a_fork_a_subagent_and_a_compaction(
    world, codex, version
):
    codex = replace(codex, version=version)
    put(world.project / "notes.md", LONG)
    child = spawn("look at the notes", shell("head -5 notes.md"), say("Seen."))
    first = codex.run("start", shell("cat notes.md", think="Hm. " * 90), *child, say("Started."))
    assert counted(world) == billed(first)
    resumed = codex.run("go on", say("Gone on."), resume=first)
    fork = codex.run("branch off", shell("tail notes.md"), say("Off."), resume=first, fork=True)
    compacted = codex.compact(resumed, "and again", say("Again."))

    corpus, rows = world.corpus(), {row["id"]: row for row in world.rows("sessions")}
    assert counted(world) == billed(first, resumed, fork, compacted)
    assert counted(world, "--session", fork.session) == billed(fork)
    assert (corpus["sessions"], corpus["subagents"], corpus["compactions"]) == (2, 1, 1)
    assert (corpus["side_calls"], corpus["reads"], corpus["tool_calls"]) == (1, 3, 5)
    assert not any(corpus["not_on_record"].values())
    assert [rows[run.session]["forked"] for run in (first, fork)] == [False, True]
    assert rows[first.session]["mode"] == "headless"
    assert rows[fork.session]["title"] == "branch off"
    _, child = world.json("session", first.session)["threads"]
    assert [turn["kind"] for turn in child["turns"]] == ["prompt", "tool", "reply"]
    assert first.session in world.fail("session", child["agent"])
    assert world.json("session", fork.session)["fork_of"] == first.session
    assert world.found("Started") == world.found("Seen") == [first.session]
    assert first.session in world.found("--exact", "Seen.")
    assert unexplained_share(world) < 0.02

    # A fork's first request carries its parent's turns, which are no part of its boot.
    boots = [world.json("profile", "--session", run.session)["rows"] for run in (first, fork)]
    own, inherited = (next(r for r in rows if r["source"] == "boot") for rows in boots)
    assert inherited["carried"] / 2 == pytest.approx(
        first.log[0]["usage"]["input_tokens"], rel=0.01
    )
    assert own["carried"] > inherited["carried"]


@BOTH
def test_reads_edits_skills_servers_and_rules_are_counted(world, codex, version):
    codex = replace(codex, version=version)
    put(world.project / "AGENTS.md", "# Tools\n\n- Never run `npm install`.\n")
    for folder, name in (("deploy", "deploy"), ("tidy", "tidy-up"), ("idle", "idle")):
        about = f"---\nname: {name}\ndescription: About {name}.\n---\nDo it."
        put(world.project / f".agents/skills/{folder}/SKILL.md", about)
    server = [str(CHECKOUT / "tests/rig/mcp_server.py"), str(world.base / "store")]
    settings = f"[mcp_servers.my-notes]\ncommand = '{sys.executable}'\nargs = {json.dumps(server)}"
    put(codex.root / "config.toml", settings)
    codex.run(
        "use $deploy",
        shell("cat .agents/skills/tidy/SKILL.md"),
        shell("cat missing.md"),
        patch("*** Add File: new.txt", "+a wholly new sentence"),
        mcp("my_notes", "remember", text="x"),
        shell("true || npm install"),
    )

    skills, tools = world.by_name("skills"), world.by_name("tools")
    assert [(skills[n]["typed"], skills[n]["read"]) for n in ("deploy", "tidy-up", "idle")] == [
        (1, 0),
        (0, 1),
        (0, 0),
    ]
    names = ("exec_command", "apply_patch", "mcp__my_notes__remember", "my_notes")
    assert [tools[name]["invoked"] for name in names] == [3, 1, 1, 1]
    assert [row["failed"] for row in world.rows("reads")] == [False, True]
    (rule,) = world.rows("rules")
    assert (rule["path"], rule["line"], rule["broken"]) == (str(world.project / "AGENTS.md"), 3, 1)
    assert [row["where"] for row in world.json("search", "wholly new")["rows"]] == ["tool_input"]


def test_one_script_is_as_many_calls_as_it_made_and_only_what_it_printed_was_read(world, codex):
    for name, text in (("long.md", LONG), ("short.md", "brief words\n"), ("unseen.md", "hidden\n")):
        put(world.project / name, text)
    quiet = 'await tools.exec_command({cmd: "cat unseen.md"}); text("ok");'
    codex.run("look", shell("cat short.md", "cat long.md"), shell("", code=quiet))

    assert world.corpus()["tool_calls"] == 3
    assert [row["path"].rpartition("/")[2] for row in world.rows("reads")] == [
        "short.md",
        "long.md",
    ]
    rows = world.json("profile", "--all", "--by", "file")["rows"]
    entered = {(row["name"] or "").rpartition("/")[2]: row["entered"] for row in rows}
    assert entered["long.md"] == pytest.approx(len(LONG) / 4, rel=0.1)
    assert entered["short.md"] < 150


@BOTH
def test_memory_reads_reuse_and_citations(world, codex, version):
    codex, store = replace(codex, version=version), codex.root / "memories"
    fact = "The staging queue drains only after the nightly ledger export has finished twice."
    put(codex.root / "config.toml", "[features]\nmemories = true\n")
    put(store / "memory_summary.md", "v1\nThe user works on queues.\n")
    put(store / "MEMORY.md", f"# Queues\n\n{fact}\n")
    cited = "<citation_entries>\nMEMORY.md:3-3|note=[queue]\n</citation_entries>"
    reply = f"{fact}\n<oai-mem-citation>\n{cited}\n</oai-mem-citation>"
    codex.run("why is it stuck", shell(f"cat {store}/MEMORY.md"), say(reply))

    rows = {row["path"]: row for row in world.rows("memory")}
    used, summary = rows[str(store / "MEMORY.md")], rows[str(store / "memory_summary.md")]
    assert (used["reads"], used["citations"], used["reuse"]["pull"], used["returns"]) == (
        1,
        1,
        1,
        1,
    )
    assert (summary["citations"], summary["index"], used["flags"]) == (0, "itself", [])
    figures = {one["name"]: one for one in world.json("why", store / "MEMORY.md")["figures"]}
    assert [line["line"] is not None for line in figures["Citations"]["lines"]] == [True]
    assert world.corpus()["not_on_record"]["background"] == 1
    assert "requests for titles or memories" in " ".join(
        world.run("report", "--explain").out.split()
    )


@BOTH
def test_a_deleted_fork_is_restored_with_what_it_needs_and_resumed(world, codex, version):
    codex = replace(codex, version=version)
    parent = codex.run("the first question", say("MARK-first-answer"))
    fork = codex.run("the second", say("MARK-second-answer"), resume=parent, fork=True)
    before = {path: path.read_bytes() for path in codex.root.glob("sessions/*/*/*/*")}
    world.run("sync")
    for run in (fork, parent):
        codex.manage("delete", "--force", run.session)
    assert not any(path.exists() for path in before)

    said = world.run("archive", "restore", fork.session).err
    again = codex.run("the third", resume=fork)

    assert f"codex resume {fork.session}" in said
    assert again.session == fork.session
    assert all(f"MARK-{n}-answer" in str(again.log[0]["request"]) for n in ("first", "second"))
    if version == CURRENT:
        assert rollout_of(codex, parent).read_bytes() == before[rollout_of(codex, parent)]
    assert counted(world) == billed(parent, fork, again)


def test_a_fork_whose_parent_is_forgotten_keeps_none_of_it_and_has_no_known_boot(world, codex):
    parent = codex.run("about the zanzibar rollout", say("Noted."))
    fork = codex.run("and then", say("Then."), resume=parent, fork=True)
    assert unexplained_share(world, "--session", fork.session) < 0.02

    world.run("archive", "forget", parent.session, "--yes")

    assert counted(world) == billed(fork)
    assert "zanzibar" not in world.run("session", fork.session).out
    assert world.found("zanzibar") == []
    assert unexplained_share(world) > 0.9
    assert world.json("report")["boot"]["carried"]["boots_unsized"] == 1
    assert "not in the archive" in world.run("archive", "restore", fork.session).err


def test_a_reverted_thread_is_one_session_and_both_of_its_branches_cost(world, codex):
    put(world.project / "notes.md", LONG)
    first = codex.run("keep this", say("Kept."))
    dropped = codex.run("drop this", shell("cat notes.md"), say("Dropped."), resume=first)
    records = map(json.loads, rollout_of(codex, first).read_text().splitlines())
    turns = [r["payload"]["turn_id"] for r in records if r["payload"].get("type") == "task_started"]
    codex.ask_server("thread/revert", threadId=first.session, beforeTurnId=turns[1])
    instead = codex.run("instead", say("Instead."), resume=first)
    fork = codex.run("branch", say("Branched."), resume=first, fork=True)

    assert counted(world) == billed(first, dropped, instead, fork)
    assert world.corpus()["sessions"] == 2
    assert unexplained_share(world) < 0.02
    (thread,) = world.json("session", first.session)["threads"]
    (rewind,) = (turn for turn in thread["turns"] if turn["kind"] == "rewind")
    assert [turn["text"] for turn in rewind["replaced"]] == ["drop this"]

    shutil.rmtree(codex.root / "sessions")
    world.run("archive", "restore", fork.session)
    assert "Instead." in str(codex.run("more", resume=fork).log[0]["request"])


def test_a_rollout_that_is_migrated_moved_and_compressed_is_the_same_session(world, codex):
    old = replace(codex, version=OLD)
    commit(world.project)
    runs = [old.run("one", shell("echo hi"), *spawn("help", say("Helped.")), say("One."))]
    runs.append(old.run("two", say("Two."), resume=runs[0]))
    old.ask_server("thread/rollback", threadId=runs[0].session, numTurns=1)
    runs.append(old.run("three", say("Three."), resume=runs[0]))

    def assert_counted_once():
        corpus = world.corpus()
        assert counted(world) == billed(*runs)
        assert (corpus["sessions"], corpus["subagents"], corpus["tool_calls"]) == (1, 1, 3)
        assert world.run("session", runs[0].session).out.count("One.") == 1

    assert_counted_once()
    codex.manage("migrate-rollouts", "--apply")
    assert_counted_once()
    codex.manage("archive", runs[0].session)
    assert_counted_once()
    assert world.json("report", "--all")["archive"]["only_here"] == 0
    codex.manage("unarchive", runs[0].session)
    plain = rollout_of(codex, runs[0])
    put(plain.with_suffix(".jsonl.zst"), zstd.compress(plain.read_bytes()))
    plain.unlink()
    assert_counted_once()
    restored = world.json("archive", "restore", runs[0].session)["rows"]
    assert {row["result"] for row in restored} == {"already there"}
    runs.append(codex.run("four", say("Four."), resume=runs[0]))
    assert_counted_once()
    world.run("sync", "--rebuild")
    assert_counted_once()


def test_a_rewrite_of_the_cache_is_found_with_its_cause(world, codex):
    first = codex.run("one", shell("echo hi"), say("One."))
    switched = codex.run("two", resume=first, settings=['model="gpt-6.1-terra"'])

    (row,) = world.rows("cache")
    assert switched.log[0]["usage"]["input_tokens_details"]["cached_tokens"] == 0
    assert (row["cause"], row["evidence"]) == ("model", "recorded")
    sizes = [run.log[at]["usage"]["input_tokens"] for run, at in ((first, -1), (switched, 0))]
    assert row["tokens"] == min(sizes)


@BOTH
def test_its_rollouts_written_in_any_pieces_equal_a_rebuild(world, codex, resumed, version):
    codex = replace(codex, version=version)
    put(world.project / "AGENTS.md", "Be brief.")
    child = spawn("help", shell("echo a"), say("Helped."))
    first = codex.run("one", shell("echo b"), shell("echo c"), *child, say("One."))
    fork = codex.run("two", shell("echo d"), shell("echo e"), resume=first, fork=True)
    last = codex.compact(first, "three", shell("echo f"))
    whole = {path: path.read_bytes() for path in sorted(codex.root.glob("sessions/*/*/*/*"))}
    shutil.rmtree(codex.root / "sessions")

    grow(world, whole, random.Random(1), syncs=60)

    assert_equals_a_rebuild(world)
    assert counted(world) == billed(first, fork, last)
    assert resumed[True]


def test_a_call_with_no_record_yet_is_taken_from_its_script_and_counts_once(world, codex):
    put(world.project / "AGENTS.md", "- Never run `npm install`.\n")

    def slow(command):
        given = json.dumps({"cmd": command, "yield_time_ms": 250})
        return shell("", code=f"text(await tools.exec_command({given}));")

    bad = patch("*** Update File: gone.txt", "@@", "-a", "+b")
    steps = (
        slow("sleep 1; echo late"),
        shell("sleep 1.5"),
        bad,
        slow("true || npm install; sleep 9"),
    )
    codex.run("go", *steps)

    tools = world.by_name("tools")
    assert world.corpus()["tool_calls"] == 4
    assert (tools["exec_command"]["invoked"], tools["apply_patch"]["invoked"]) == (3, 1)
    assert world.rows("rules")[0]["broken"] == 1


@pytest.mark.parametrize("late", [0, 1])
def test_a_command_whose_record_comes_after_its_output_counts_once(world, codex, late):
    """Codex writes the two from different threads, so a busy machine can swap them."""
    codex.run("go", shell("echo one"), shell("echo two"), shell("echo three"))
    (path,) = world.user.glob(".codex/sessions/**/*.jsonl")
    lines = path.read_text().splitlines(keepends=True)
    record = [line for line in lines if '"CommandExecution"' in line][late]
    lines.remove(record)
    output = [n for n, line in enumerate(lines) if '"custom_tool_call_output"' in line][late]
    lines.insert(output + 1, record)
    path.write_text("".join(lines))

    assert world.corpus()["tool_calls"] == 3
    assert world.by_name("tools")["exec_command"]["invoked"] == 3


def test_scripts_in_an_old_rollout_give_their_calls_after_a_migration_too(world, codex):
    put(world.project / "a.md", "Some words.\n")
    first = replace(codex, version=OLD).run("one", say("One."))
    settings = ['model="gpt-6.1-terra"']
    codex.run("two", shell("cat a.md", "cat gone.md"), resume=first, settings=settings)
    codex.manage("migrate-rollouts", "--apply")

    reads = [(row["path"].rpartition("/")[2], row["failed"]) for row in world.rows("reads")]
    assert reads == [("a.md", False), ("gone.md", True)]


def test_the_printed_commands_resume_a_session_that_codex_had_archived(world, codex):
    run = codex.run("one", say("MARK-answer"))
    codex.manage("archive", run.session)
    commands = f"codex unarchive {run.session} && codex resume {run.session}"
    assert world.json("session", run.session)["resume"][-1].endswith(commands)
    codex.manage("delete", "--force", run.session)

    assert commands in world.run("archive", "restore", run.session).err
    codex.manage("unarchive", run.session)
    assert "MARK-answer" in str(codex.run("two", resume=run).log[0]["request"])


RUN = "await tools.exec_command"


def test_a_call_that_a_script_only_mentions_is_none(world, codex):
    put(world.project / "AGENTS.md", "- Never run `npm install`.\n")
    banned = f'{RUN}({{cmd: "npm install"}})'
    scripts = [
        f"// {banned}\ntext('{banned}');",
        f"if (false) {{ {banned}; }}",
        f"throw new Error('no'); {banned};",
        f'for (const name of ["a", "b"]) text({RUN}({{cmd: "echo " + name}}));',
    ]
    codex.run("go", *(shell("", code=script) for script in scripts))

    tools = world.by_name("tools")
    assert (tools["exec_command"]["invoked"], tools["exec"]["invoked"]) == (2, 3)
    assert world.rows("rules")[0]["broken"] == 0


def test_a_file_is_read_if_any_of_it_was_printed_in_any_form(world, codex):
    files = {
        "package.json": json.dumps({"name": "the-shop", "private": True}, indent=2),
        "sliced.md": LONG,
        "unseen.py": '#!/usr/bin/env python\nprint("x")\n',
        "seen.py": '#!/usr/bin/env python\nprint("y")\n',
    }
    for name, text in files.items():
        put(world.project / name, text)
    scripts = [
        f'text(({RUN}({{cmd: "cat package.json"}})).output);',
        f'text(({RUN}({{cmd: "cat sliced.md"}})).output.split("\\n").slice(5, 40).join());',
        f'{RUN}({{cmd: "cat unseen.py"}});'
        f'text("is: " + JSON.stringify({RUN}({{cmd: "cat seen.py"}})));',
    ]
    codex.run("go", *(shell("", code=script) for script in scripts))

    read = [row["path"].rpartition("/")[2] for row in world.rows("reads")]
    assert read == ["package.json", "sliced.md", "seen.py"]
