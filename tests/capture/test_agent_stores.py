"""Agents' stores are archived, restored, excluded and forgotten like other memory folders."""

import shutil
from datetime import UTC, datetime, timedelta

import time_machine

from tests.index.test_agent_memory import stores_of
from tests.world import put, wait_for


def notes_in(world, cwd=None):
    """One in each kind of store. No transcript names them."""
    world.session(cwd).prompt("go").say("ok")
    return [put(store / "a.md", "first") for store in stores_of(world, "reviewer", cwd)]


def kept(world, files):
    return [world.archived(file) is not None for file in files]


def configure(world, line):
    put(world.home.config, f"[archive]\n{line}\n")


def test_every_version_is_kept_verified_and_restored(world):
    notes = notes_in(world)
    world.run("sync")
    for note in notes:
        put(note, "second text")
    world.run("sync")
    for note in notes:
        shutil.rmtree(note.parents[1])

    assert [world.archived(note, 1) for note in notes] == [b"first"] * 3
    assert world.json("archive", "verify")["files"] == 1 + 6
    held = [row for row in world.json("archive", "list")["rows"] if row["kind"] == "memory"]
    assert sorted(row["project"] or "" for row in held) == ["", *[str(world.project)] * 2]
    world.run("archive", "restore", "--all", "--to", world.base / "new")
    assert (world.base / "new/agent-memory/reviewer/a.md").read_text() == "second text"
    world.run("archive", "restore", "--all")
    assert [note.read_text() for note in notes] == ["second text"] * 3


def test_nothing_but_a_stores_markdown_is_kept(world):
    notes = notes_in(world)
    beside = (".env", ".git/a.md", "../README.md", "../../agents/a.md", "../../settings.local.json")
    others = [put((note.parent / name).resolve(), "{}") for note in notes for name in beside]
    wide = world.base / "work/cloned"
    others.append(put(wide / "docs/a.md", "text"))
    put(wide / ".claude/empty", "").with_name("agent-memory").symlink_to(wide)
    world.session(wide).prompt("go")
    world.run("sync")

    assert not any(kept(world, others))
    assert sorted(row["path"] for row in world.rows("memory")) == sorted(map(str, notes))


def test_an_excluded_project_or_store_stays_out(world):
    notes = notes_in(world)
    world.run("sync")
    configure(world, f'exclude = ["{world.project}", "~/.claude/agent-memory/private"]')
    new = [put(note.with_name("b.md"), "new") for note in notes]
    new.append(put(world.root / "agent-memory/private/b.md", "new"))
    world.run("sync")

    assert kept(world, new) == [True, False, False, False]


def test_forgetting_a_project_takes_its_own_stores_only(world):
    notes, others = notes_in(world), notes_in(world, world.base / "work/shop")
    at_home = notes_in(world, world.user)
    for project in (world.project, world.user):
        world.run("archive", "forget", "--project", project, "--yes")
    world.run("sync")

    assert kept(world, notes) == [True, False, False]
    # In the home folder, the project's store is the user's.
    assert kept(world, at_home) == [True, True, False]
    assert kept(world, others) == [True] * 3
    assert str(world.project) not in str(world.ledger("SELECT body FROM journal"))


def test_retention_takes_a_replaced_text_and_leaves_the_current_one(world):
    notes = notes_in(world)
    configure(world, "retention_days = 30")
    world.run("sync")
    for note in notes:
        put(note, "second text")
    world.run("sync")
    with time_machine.travel(datetime.now(UTC) + timedelta(days=40)):
        world.run("archive", "expire", "--yes")

    assert kept(world, notes) == [False] * 3
    assert [world.archived(note, 2) for note in notes] == [b"second text"] * 3
    world.run("archive", "forget", "--project", world.project, "--yes")
    assert [world.archived(note, 2) for note in notes] == [b"second text", None, None]


def test_the_daemon_finds_and_watches_a_store_that_is_made_while_it_runs(world):
    world.run("install")
    world.hook("PreCompact")
    wait_for(lambda: world.ledger("SELECT 1 FROM projects"))
    notes = [put(store / "a.md", "first") for store in stores_of(world, "reviewer")]
    wait_for(lambda: all(kept(world, notes)))
    for note in notes:
        put(note.with_name(".draft"), "second text").replace(note)

    assert wait_for(lambda: all(world.archived(note, 2) == b"second text" for note in notes))
