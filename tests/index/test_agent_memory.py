"""Agents' stores are memory folders, which only the sessions that ran the agent could use."""

import subprocess
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.index.test_properties import START, another, everything, examples
from tests.index.test_resuming import facts
from tests.index.test_reuse import OTHER, QUOTE
from tests.rig.script import call, delegate, say
from tests.world import put

SCOPES = ("user", "project", "local")
NAMES = ("agent-memory", "app/agent-memory", "app/agent-memory-local")


def stores_of(world, agent, cwd=None):
    """In the order of `SCOPES`."""
    inner = (cwd or world.project) / ".claude"
    parents = world.root / "agent-memory", inner / "agent-memory", inner / "agent-memory-local"
    return [parent / agent for parent in parents]


def prompt_with(store, index, *, is_memory=True):
    heading = "# Persistent Agent Memory" if is_memory else "# Notes"
    return f"{heading}\n\nYou have a memory system at `{store}/`.\n\n## MEMORY.md\n\n{index}"


def define(world, agent, scope):
    text = f"---\nname: {agent}\ndescription: Reviews\nmemory: {scope}\n---\nReview.\n"
    put(world.root / "agents/reviewer.md", text)


def by_path(world, *options):
    return {row["path"]: row for row in world.rows("memory", *options)}


@pytest.mark.parametrize("kind", range(3), ids=SCOPES)
def test_a_real_agent_writes_a_memory_and_a_later_one_reads_it(world, claude, kind):
    define(world, "reviewer", SCOPES[kind])
    store = stores_of(world, "reviewer")[kind]
    note, index = store / "queue.md", store / "MEMORY.md"
    first = [
        call("Write", file_path=str(note), content=QUOTE),
        call("Write", file_path=str(index), content="- [Queue](queue.md)\n"),
    ]
    claude.run("one", delegate("learn", *first, agent="reviewer"))
    claude.run("two", delegate("no store"))
    steps = call("Read", file_path=str(note)), say(QUOTE)
    later = claude.run("three", delegate("recall", *steps, agent="reviewer"))

    assert any("[Queue](queue.md)" in str(request["system"]) for request in later.requests)
    (row,) = world.rows("memory")
    assert (row["path"], row["index"], row["status"]) == (str(note), "listed", "returned")
    assert (row["later_sessions"], row["reads"], row["reuse"]["pull"]) == (1, 1, 1)
    assert (row["written_evidence"], row["exists"]) == ("observed", True)
    assert world.archived(note) == QUOTE.encode()
    name = f"{NAMES[kind]}/reviewer/queue.md"
    assert name in world.run("show", "memory").out
    assert world.json("why", name)["path"] == str(note)
    loads = world.json("why", index)["figures"][0]
    assert (loads["name"], loads["value"]) == ("Loads", 1)


def test_a_real_session_run_as_an_agent_keeps_its_own_index_apart(world, claude):
    define(world, "code.review", "user")
    index = put(world.root / "agent-memory/code-review/MEMORY.md", f"- {QUOTE}\n- [B](b.md)\n")
    put(index.with_name("b.md"), "Listed by the agent.")
    put(world.memory / "MEMORY.md", "- [A](a.md)\n")
    unused = put(stores_of(world, "code-review")[1] / "a.md", "In another scope.")
    own = put(world.memory / "a.md", OTHER)
    claude.run("go", say(QUOTE), flags=["--agent", "code.review"])

    rows = by_path(world)
    assert rows[str(index)]["reuse"]["push"] == 1
    assert [rows[str(path)]["later_sessions"] for path in (index, own, unused)] == [1, 1, 0]
    assert sum(row["lines"] for row in world.rows("pointers")) == 1


@pytest.mark.parametrize("version", ["2.1.242", "2.1.358"])
def test_a_real_agent_in_a_worktree_has_a_store_of_its_own(world, claude, version):
    tree = world.base / "work/branch"
    git = ["git", "-C", world.project, "-c", "user.name=a", "-c", "user.email=a@example.com"]
    for command in (["init"], ["commit", "--allow-empty", "-m", "a"], ["worktree", "add", tree]):
        subprocess.run([*git, *command], check=True, capture_output=True)
    define(world, "reviewer", "project")
    main, branch = (stores_of(world, "reviewer", cwd)[1] for cwd in (world.project, tree))
    files = [put(main / "MEMORY.md", f"- {OTHER}"), put(branch / "MEMORY.md", f"- {QUOTE}")]
    run = replace(claude, cwd=tree, version=version).run("go", delegate("look", agent="reviewer"))

    sent = str([request["system"] for request in run.requests])
    assert (str(branch) in sent, str(main) in sent) == (True, False)
    rows = by_path(world, "--project", "app")
    assert [rows[str(file)]["later_sessions"] for file in files] == [0, 1]
    assert {row["project"] for row in rows.values()} == {str(world.project)}


def test_only_sessions_that_ran_the_agent_could_have_used_its_store(world):
    files = [store / "a.md" for store in stores_of(world, "kit-reviewer")]
    writer = world.session(days_ago=9).prompt("go").delegate("learn", "kit:reviewer")
    for file in files:
        writer.write(put(file, QUOTE), QUOTE)
    world.session(days_ago=8).prompt("go").say("No agent.")
    world.session(days_ago=7).prompt("go").delegate("look", "tester").say("Another agent.")
    world.session(days_ago=6).prompt("go").delegate("look", "kit:reviewer").read(files[1], QUOTE)
    world.session(world.base / "work/shop", days_ago=5).prompt("go").delegate("a", "kit:reviewer")
    without = world.session(days_ago=4).prompt("go").delegate("look", "kit:reviewer")
    without.system("Its memory is switched off.", {}).say("ok")

    rows = by_path(world)
    assert [rows[str(file)]["later_sessions"] for file in files] == [2, 1, 1]
    assert [rows[str(file)]["project"] for file in files] == [None, *[str(world.project)] * 2]
    assert [*by_path(world, "--project", "shop")] == [str(files[0])]
    assert [row["tier"] for row in world.rows("reads")] == ["T1"]


def test_comments_count_towards_the_cut_of_an_agents_index(world):
    store = stores_of(world, "reviewer")[0]
    put(store / "MEMORY.md", "<!--\n" + "note\n" * 200 + "-->\n- [A](a.md)\n")
    note = put(store / "a.md", QUOTE)

    assert by_path(world)[str(note)]["index"] == "cut"


def test_a_config_folder_that_is_a_link_gives_one_row(world):
    real = world.root.rename(world.base / "dotfiles")
    world.root.symlink_to(real)
    note = put(world.root / "agent-memory/reviewer/a.md", QUOTE)
    world.session(days_ago=2).prompt("go").delegate("learn", "reviewer").write(note, QUOTE)
    world.session().prompt("go").delegate("look", "reviewer").read(note, QUOTE)

    (row,) = world.rows("memory")
    assert (row["path"], row["exists"]) == (str(note.resolve()), True)
    assert (row["reads"], row["later_sessions"]) == (1, 1)


def test_a_projects_own_folder_of_that_name_holds_no_memories(world):
    file = put(world.project / "agent-memory/docs/a.md", QUOTE)
    world.session().prompt("go").read(file, QUOTE)

    assert world.rows("memory") == []


@examples(8)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(1, 3000), st.booleans()), max_size=10))
def test_any_order_of_appends_and_syncs_equals_a_rebuild(world, resumed, moves):
    with another(world) as inner:
        store = stores_of(inner, "reviewer", inner.project / "sub")[1]
        note, index = put(store / "a.md", QUOTE), f"- [A](a.md) {OTHER}"
        first, second = (inner.session(at=START.replace(day=n)).prompt("go") for n in (1, 2))
        writer = first.delegate("learn", "reviewer").prompt("here", cwd=str(inner.project / "sub"))
        writer.write(note, QUOTE).write(store / "MEMORY.md", index)
        reader = second.delegate("look", "reviewer").system(prompt_with(store, index), {})
        reader.say(OTHER).read(note, QUOTE).say(QUOTE)
        authors = [author.save() for author in (first, second, writer, reader)]
        whole, lengths = [author.path.read_bytes() for author in authors], [0] * 4
        for author in authors:
            author.path.unlink()
        for number, more, then_sync in [*moves, *((n, 10**6, False) for n in range(4))]:
            lengths[number] += more
            put(authors[number].path, whole[number][: lengths[number]])
            if then_sync:
                inner.run("report", "--all")
        incremental = everything(inner), facts(inner)
        inner.run("sync", "--rebuild")

        assert (everything(inner), facts(inner)) == incremental
        assert sorted(row["channel"] for row in inner.rows("reuse")) == ["pull", "push"]
        assert inner.archived(note) == QUOTE.encode()
