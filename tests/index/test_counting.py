"""Requests, calls and sessions count once, however Claude Code repeats them."""

import copy
import subprocess

import pytest

from tests.world import put


def repeat_reply(session, **usage):
    """Write the last reply again, as the next line of the same message."""
    line = copy.deepcopy(session.records[-1])
    line["uuid"] += "-2"
    line["message"]["usage"] |= usage
    session.records.append(line)


@pytest.mark.parametrize(("first", "second"), [(3, 159), (159, 3)])
def test_the_largest_usage_of_a_reply_stands_even_if_it_comes_in_a_later_sync(world, first, second):
    session = world.session().prompt("hi").say("hello")
    session.records[-1]["message"]["usage"]["output_tokens"] = first
    world.run("sync")
    repeat_reply(session, output_tokens=second)

    assert (world.corpus()["requests"], world.corpus()["tokens"]["output"]) == (1, 159)


def test_a_reply_without_a_request_id_counts_once(world):
    session = world.session().prompt("hi").say("hello")
    del session.records[-1]["requestId"]
    repeat_reply(session)
    world.track(session.fork())

    assert world.corpus()["requests"] == 1


def test_unrelated_replies_that_share_an_id_behind_a_proxy_both_count(world):
    for _ in range(2):
        reply = world.session().prompt("hi").say("hello").records[-1]
        reply["message"]["id"] = "msg_001"
        del reply["requestId"]

    assert world.corpus()["requests"] == 2


def test_synthetic_replies_and_progress_of_no_subagent_are_not_requests(world):
    session = world.session().prompt("hi").say("hello")
    session.record("progress", data={"message": copy.deepcopy(session.records[-1])})
    session.say("No response requested.").records[-1]["message"]["model"] = "<synthetic>"

    assert world.corpus()["requests"] == 1


@pytest.mark.parametrize("fork_first", [False, True])
def test_a_fork_repeats_none_of_its_parents_actions(world, fork_first):
    parent = world.session().prompt("go").read("/a.md").type_skill("ship").compact().say("ok")
    fork = parent.fork().prompt("other way").read("/b.md")
    if fork_first:
        path, saved = parent.path, parent.save().path.read_bytes()
        path.unlink()
        fork.save()
        world.run("sync")
        put(path, saved)
    world.track(fork)

    corpus = world.corpus()
    assert [corpus[n] for n in ("sessions", "requests", "reads", "compactions")] == [2, 3, 2, 1]
    reads = {row["path"]: row["session"] for row in world.rows("reads")}
    assert reads == {"/a.md": parent.id, "/b.md": fork.id}
    assert world.by_name("skills")["ship"]["typed"] == 1


def test_a_fork_that_zeroed_its_copy_costs_the_parent_no_tokens(world):
    parent = world.session().prompt("go").say("a long answer " * 20)
    before = world.corpus()["tokens"]
    fork = world.track(parent.fork())
    fork.records[-1]["message"]["usage"] = dict.fromkeys(fork.records[-1]["message"]["usage"], 0)
    parent.prompt("and then")

    assert world.corpus()["tokens"] == before


def test_a_fork_starts_when_its_own_life_does(world):
    parent = world.session(days_ago=40).prompt("go").say("ok")
    fork = world.track(parent.fork())
    fork.at = world.session().at
    fork.prompt("again").say("ok")

    (row,) = world.rows("sessions", "--since", "7d")
    assert (row["id"], row["forked"], row["requests"]) == (fork.id, True, 1)
    assert row["started_at"][:16] == fork.records[2]["timestamp"][:16]


def test_files_without_a_conversation_and_orphan_subagents_are_not_sessions(world):
    put(world.root / "projects/p/empty.jsonl", "")
    put(world.root / "projects/p/titles.jsonl", '{"type":"summary","summary":"A title"}\n')
    parent = world.session()
    orphan = parent.delegate("look").say("found").save()
    parent.save().path.unlink()

    corpus = world.corpus()
    assert (corpus["sessions"], corpus["subagents"], corpus["requests"]) == (0, 1, 1)
    assert world.archived(orphan.path) == orphan.path.read_bytes()


def test_side_chains_in_the_oldest_transcripts_are_subagents(world):
    session = world.session(version="1.0.110", entrypoint=None).prompt("go")
    for _ in range(2):
        start = len(session.records)
        session.prompt("look").read("/a.md")
        for record in session.records[start:]:
            record["isSidechain"] = True
        session.records[start]["parentUuid"] = None

    assert (world.corpus()["subagents"], world.corpus()["reads"]) == (2, 2)


@pytest.mark.parametrize(
    ("entrypoint", "first_line", "mode"),
    [
        ("cli", None, "interactive"),
        ("sdk-cli", None, "headless"),
        ("something-new", None, "unknown"),
        (None, "queue-operation", "headless"),
        (None, "file-history-snapshot", "interactive"),
        (None, None, "unknown"),
    ],
)
def test_modes(world, entrypoint, first_line, mode):
    session = world.session(entrypoint=entrypoint)
    session.records += [{"type": first_line}] * bool(first_line)
    session.prompt("hi")

    assert [row["mode"] for row in world.rows("sessions")] == [mode]


def test_skill_use_by_the_model_and_by_typing_is_counted_apart(world):
    session = world.session().skills({"ship": "Ships it", "idle": "Does nothing"})
    session.prompt("go").invoke_skill("ship").say("ok").type_skill("ship").type_skill("hidden")
    session.prompt("<command-name>/compact</command-name>")
    session.prompt("<local-command-stdout>Compacted</local-command-stdout>")
    session.prompt("Why does <command-name>/idle</command-name> appear here?")

    rows = {r["name"]: (r["offered"], r["invoked"], r["typed"]) for r in world.rows("skills")}
    assert rows == {"ship": (1, 1, 1), "idle": (1, 0, 0), "hidden": (0, 0, 1)}


def test_a_skill_is_not_called_unoffered_where_no_listing_is_on_record(world):
    world.session(version="2.0.65").type_skill("ship")

    assert world.by_name("skills")["ship"]["offered"] is None


def test_projects_come_from_the_records_and_not_from_the_lossy_folder_name(world):
    for cwd in ("/w/a_b", "/w/a-b"):
        world.session(cwd).prompt("hi")

    assert {row["project"] for row in world.rows("sessions")} == {"/w/a_b", "/w/a-b"}


def test_worktrees_belong_to_their_repository_even_after_they_are_removed(world):
    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", *identity, *arguments], cwd=world.project, check=True)

    worktree = world.base / "work/app-fix"
    git("init", "-q")
    git("commit", "-q", "--allow-empty", "-m", "start")
    git("worktree", "add", "-q", worktree)
    for cwd in (
        world.project,
        world.project / "src",
        worktree,
        world.project / ".claude/worktrees/x",
    ):
        world.session(cwd).prompt("hi")
    world.run("sync")
    git("worktree", "remove", worktree)
    world.run("sync", "--rebuild")

    assert [row["project"] for row in world.rows("sessions")] == [str(world.project)] * 4
