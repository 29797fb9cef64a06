"""`gauged archive backup`."""

import errno
import json
import shutil
import stat
from unittest import mock

import pytest

from gauged.capture.merging import Merger
from tests.capture.test_scrub import SECRET, leaky
from tests.world import holders, put, tree_of


@pytest.fixture
def copy(world):
    return world.base / "drive/backup"


def segments_in(folder):
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in folder.rglob("*.zst")}


def restored_from(world, folder):
    target = world.base / "restored"
    shutil.rmtree(target, ignore_errors=True)
    world.run("archive", "restore", "--all", "--from", folder, "--to", target)
    return tree_of(target / "projects")


def test_it_copies_only_what_is_new_and_is_private(world, copy):
    session = world.session().prompt("hi").say("one")
    put(world.memory / "note.md", "first")
    assert world.json("archive", "backup", copy)["new_files"] == 2
    before = segments_in(copy)
    session.say("two")
    put(world.memory / "note.md", "second")

    done = world.json("archive", "backup", copy)

    assert (done["new_files"], done["grown_files"], done["already_held"]) == (1, 1, 1)
    assert before.items() < segments_in(copy).items()
    assert restored_from(world, copy) == tree_of(world.root / "projects")
    assert "nothing new" in world.run("archive", "backup", copy).out
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (copy, *copy.rglob("*"))} == {0}


def test_reading_a_backup_does_not_change_it(world, copy, monkeypatch):
    session = world.session().prompt("hi").say("ok")
    world.run("archive", "backup", copy)
    world.session().prompt("not in the backup")
    before = tree_of(copy)

    world.run("archive", "import", copy)
    monkeypatch.setenv("GAUGED_HOME", str(copy))
    assert [row["id"] for row in world.json("archive", "list")["rows"]] == [session.id]
    world.run("archive", "verify")
    world.run("archive", "restore", "--all")

    assert tree_of(copy) == before


def test_a_copy_of_it_is_a_whole_data_folder(world, copy):
    leaky(world)
    world.run("study", "register")
    before = world.corpus(), world.ledger("SELECT * FROM events"), world.json("study", "status")
    world.run("archive", "backup", copy)
    world.sweep()
    shutil.rmtree(world.home.path)
    shutil.copytree(copy, world.home.path)

    assert (world.corpus(), world.ledger("SELECT * FROM events")) == before[:2]
    assert len(world.json("study", "status")["rows"]) == len(before[2]["rows"])
    world.session().prompt("and life goes on")
    assert world.json("archive", "backup", copy)["new_files"] == 1


def test_the_next_one_carries_scrubs_and_forgets(world, copy):
    leaky(world)
    gone = world.session().prompt("durian").say("ok")
    note = put(world.memory / "note.md", "guava")
    world.hook("PreCompact", session_id=gone.id)
    world.run("archive", "backup", copy)
    gone.say("and more, which the backup never had")
    put(note, "guava, again")
    world.scrub(SECRET)
    world.run("archive", "forget", gone.id, note, "--yes")
    assert all(holders(copy, text) for text in (SECRET, "durian", "guava"))

    assert world.json("archive", "backup", copy)["removed_files"] == 2

    assert [holders(copy, text) for text in (SECRET, "durian", "guava", gone.id)] == [[]] * 4
    assert len(segments_in(copy)) == len(segments_in(world.home.path))


def test_it_carries_an_expiry_and_takes_the_session_again_when_that_goes_on(world, copy):
    old = world.session(days_ago=60).prompt("durian")
    world.run("archive", "backup", copy)
    old.say("ok")
    put(world.home.config, "[archive]\nretention_days = 30")
    world.run("archive", "expire", "--yes")
    world.run("archive", "backup", copy)
    assert holders(copy, "durian") == []

    old.prompt("back again")
    for _ in range(2):
        world.run("archive", "backup", copy)
    assert restored_from(world, copy) == tree_of(world.root / "projects")


def test_damage_in_either_copy_is_mended_from_the_other_and_loss_is_not_mirrored(world, copy):
    first, second = (world.session().prompt(word).say("ok") for word in ("one", "two"))
    world.run("archive", "backup", copy)
    expected = tree_of(world.root / "projects")
    world.sweep()
    next(copy.rglob(f"{first.id}*.zst")).write_bytes(b"rot")
    world.segments(second.path)[0].unlink()

    assert world.json("archive", "backup", copy)["repaired"] == 1
    assert restored_from(world, copy) == expected
    assert world.json("archive", "import", copy)["repaired"] == 1
    assert restored_from(world, world.home.path) == expected

    shutil.rmtree(world.home.archive)
    world.home.catalog.unlink()
    put(first.path, json.dumps({"type": "user", "message": {"content": "another text"}}))
    world.run("archive", "backup", copy)
    world.run(
        "archive", "restore", "--all", "--from", copy, "--to", world.base / "b", "--generation", "1"
    )
    assert tree_of(world.base / "b/projects") == expected


def test_what_it_cannot_read_is_named_and_the_rest_is_copied(world, copy):
    damaged, _ = (world.session().prompt(word) for word in ("one", "two"))
    world.run("sync")
    world.sweep()
    world.segments(damaged.path)[0].write_bytes(b"rot")

    done = world.json("archive", "backup", copy)

    assert (done["ok"], done["damaged"], done["new_files"]) == (False, [str(damaged.path)], 1)


def test_folders_that_it_would_harm_are_refused(world, copy):
    world.session().prompt("hi")
    other = world.beside("other")
    with other.at():
        other.session().prompt("theirs")
        other.run("archive", "backup", copy)
    photos = put(world.base / "photos/cat.jpg", "cat").parent
    causes = {
        copy: "another data folder",
        photos: "holds other things",
        other.home.path: "holds other things",
        world.home.path / "inside": "cannot lie in",
        world.root / "projects/inside": "cannot lie in",
    }
    for folder, cause in causes.items():
        before = tree_of(folder)
        assert cause in world.fail("archive", "backup", folder)
        assert tree_of(folder) == before


def test_a_backup_that_never_finished_is_not_called_whole(world):
    world.session().prompt("hi")
    copy = world.base / "backup"
    full = OSError(errno.ENOSPC, "No space left on device")
    with mock.patch.object(Merger, "add", side_effect=full):
        assert f"{copy} did not finish: No space" in world.fail("archive", "backup", copy)

    assert "never finished" in world.fail("archive", "verify", "--from", copy)
    assert "never finished" in world.run("archive", "import", copy).err
    world.run("archive", "backup", copy)
    assert "last completed" in world.run("archive", "verify", "--from", copy).err


def test_an_older_backup_restores_nothing_that_was_scrubbed_or_forgotten_since(world):
    kept = world.session().prompt("my key is hunter22")
    gone = world.session().prompt("durian", slug="calm-otter")
    put(world.root / "plans/calm-otter.md", "durian")
    note = put(world.memory / "note.md", "durian")
    world.run("archive", "backup", copy := world.base / "backup")
    world.scrub("hunter22")
    world.run("archive", "forget", gone.id, note, "--yes")

    world.run("archive", "restore", "--all", "--from", copy, "--to", target := world.base / "to")

    assert list(tree_of(target).values()) == [kept.path.read_bytes().replace(b"hunter22", b"*" * 8)]


def test_a_string_that_was_completed_between_two_backups_is_masked_in_the_copy(world):
    session = world.session().prompt("hi")
    path, copy = session.path.with_suffix("") / "tool-results/a.txt", world.base / "backup"
    world.scrub("hunter22-and-more")
    for text in ("key: hunter22-and", "key: hunter22-and-more."):
        put(path, text)
        assert world.json("archive", "backup", copy)["ok"]

    assert holders(copy, "hunter22") == []
