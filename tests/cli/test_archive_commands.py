"""List, verify, restore and forget."""

import io
import json
import os
import shutil
import time
from unittest import mock

import pytest

from gauged.capture import collect, forget
from gauged.core.listener import Listener
from gauged.evidence.stores import open_stores
from gauged.system import locks
from tests.index.test_reuse import memory
from tests.rig import call, delegate, say
from tests.world import holders, put, tree_of, wait_for

SECRET = "zebrafish"


def full_session(world, **options):
    session = world.session(**options).prompt("hi").say("hello")
    session.delegate("look").say("found")
    put(session.path.with_suffix("") / "tool-results/big.txt", b"\x00\xff big")
    return session.save()


def holders_of(world, text):
    return holders(world.home.path, text)


def test_list_shows_what_now_exists_only_here(world):
    kept, swept = full_session(world), full_session(world)
    memory(world)
    world.run("sync")
    swept.path.unlink()

    rows = {
        row["id"]: (row["files"], row["only_here"]) for row in world.json("archive", "list")["rows"]
    }
    assert rows == {kept.id: (3, 0), swept.id: (3, 1), str(world.memory): (1, 0)}
    out = world.run("archive", "list", "--only-here").out
    assert (swept.id[:8] in out, kept.id[:8] in out) == (True, False)


DAMAGE = {
    "flipped": lambda path: path.write_bytes(
        path.read_bytes()[:-9] + b"X" + path.read_bytes()[-8:]
    ),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-20]),
    "emptied": lambda path: path.write_bytes(b""),
    "deleted": lambda path: path.unlink(),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_verify_names_all_damage_and_repairs_what_still_has_a_source(world, damage):
    repairable, lost, whole = (world.session().prompt("hi").say("hello") for _ in range(3))
    assert "All is whole" in world.run("sync").out + world.run("archive", "verify").out
    lost.path.unlink()
    for session in (repairable, lost):
        DAMAGE[damage](world.segments(session.path)[0])
    world.run("sync", "--rebuild")
    assert [row["id"] for row in world.rows("sessions")] == [whole.id]
    assert "Damage in 2" in world.run("report").out
    assert "archive verify" in world.findings("fail")

    found = {d["path"]: d["repaired"] for d in world.json("archive", "verify")["damage"]}
    assert found == {str(repairable.path): True, str(lost.path): False}
    assert world.archived(repairable.path) == repairable.path.read_bytes()
    assert world.corpus()["sessions"] == 2
    assert world.run("archive", "verify", check=False).code == 1
    assert "damaged" in world.fail("archive", "restore", "--all")
    assert not lost.path.exists()


def test_verify_finds_a_gap_even_after_the_catalog_is_lost(world):
    session = world.session()
    for _ in range(3):
        session.prompt("more")
        world.run("sync")
    world.segments(session.path)[1].unlink()
    world.home.catalog.unlink()

    assert "are missing" in world.run("archive", "verify").out
    assert world.archived(session.path) == session.path.read_bytes()


def test_restore_brings_back_one_session_or_all_byte_for_byte(world):
    one, other = full_session(world, days_ago=90), full_session(world)
    memory(world)
    before = tree_of(world.root / "projects")
    world.run("sync")
    world.sweep()

    world.run("archive", "restore", one.id[:8])
    assert tree_of(world.root / "projects") == {
        n: data for n, data in before.items() if one.id in n
    }
    assert time.time() - one.path.stat().st_mtime < 3600
    assert not other.path.exists()
    world.run("archive", "restore", "--all", "--to", world.base / "elsewhere")
    assert tree_of(world.base / "elsewhere/projects") == before
    assert "3 already there" in world.run("archive", "restore", "--all").out
    assert world.corpus()["requests"] == 6


def test_restore_overwrites_nothing_and_never_leaves_its_target(world):
    session, target, outside = full_session(world), world.base / "target", world.base / "outside"
    folder = target / "projects" / session.path.parent.name
    put(folder / session.path.name, "mine")
    outside.mkdir()
    (folder / session.id).symlink_to(outside)

    said = world.fail("archive", "restore", "--all", "--to", target)
    assert ("different file" in said, "outside the target" in said) == (True, True)
    assert (folder / session.path.name).read_text() == "mine"
    assert tree_of(outside) == {}


def test_restore_leaves_a_deliberately_deleted_memory_deleted(world):
    deleted = memory(world, "wrong.md")
    memory(world, "right.md")
    world.run("sync")
    deleted.unlink()
    world.run("archive", "restore", "--all")

    assert not deleted.exists()


def test_a_rewritten_transcript_is_only_here_and_its_stub_is_not_what_comes_back(world):
    session = world.session().prompt("hi").say("hello").save()
    whole = session.path.read_bytes()
    world.run("sync")
    put(session.path, '{"type": "last-prompt"}\n')

    listed = world.json("archive", "list")
    assert (listed["rows"][0]["only_here"], listed["archive"]["only_here"]) == (1, 1)
    session.path.unlink()
    world.run("archive", "restore", session.id)
    assert session.path.read_bytes() == whole


def test_of_a_session_that_moved_and_went_on_only_the_later_copy_comes_back(world):
    session = full_session(world)
    world.run("sync")
    moved = session.path.parent.rename(session.path.parent.with_name("z-moved"))
    session.path = moved / session.path.name
    session.prompt("more").say("yes")

    world.run("archive", "restore", session.id, "--to", world.base / "out")
    assert tree_of(world.base / "out/projects") == tree_of(world.root / "projects")


def test_equal_memories_of_two_folders_elsewhere_both_come_back(world):
    for name in ("a", "b"):
        folder = put(world.base / f"mem-{name}/style.md", "the same").parent
        put(world.settings, json.dumps({"autoMemoryDirectory": str(folder)}))
        world.run("sync")

    assert "Restored 2" in world.run("archive", "restore", "--all", "--to", world.base / "out").out


def test_damage_that_verify_found_is_no_longer_called_safe(world):
    lost, _ = (world.session().prompt("hi").say("hello") for _ in range(2))
    world.run("sync")
    lost.path.unlink()
    DAMAGE["truncated"](world.segments(lost.path)[0])
    world.run("archive", "verify", check=False)

    assert "1 of 2 files safe" in world.run("report").out
    assert str(lost.path) in world.findings("fail")


def test_a_deleted_archive_is_noticed_and_filled_again_from_the_sources(world):
    session = world.session().prompt("hi").say("hello")
    world.run("sync")
    shutil.rmtree(world.home.archive)

    assert "damaged or missing" in world.findings("fail")
    # As the daemon would, before any sync.
    world.session().prompt("new").save()
    with open_stores(world.home) as stores:
        collect.collect(stores, Listener())
    assert "was emptied" in world.run("sync").err
    assert world.archived(session.path) == session.path.read_bytes()
    assert "was emptied" not in world.run("sync").err


def test_the_real_sweep_takes_an_aged_session_and_the_real_program_resumes_its_restore(
    world, claude
):
    put(world.project / "a.md", "alpha")
    aged = claude.run(
        f"remember {SECRET}", delegate("look", call("Read", file_path="a.md")), say("Noted.")
    )
    before = tree_of(world.root / "projects")
    for path in (world.root / "projects").rglob("*"):
        os.utime(path, (time.time() - 45 * 86_400,) * 2)
    world.run("install")
    (transcript,) = world.root.glob(f"projects/*/{aged.session}.jsonl")

    def sweep(unless):
        (world.root / ".last-cleanup").unlink(missing_ok=True)
        wait = f"for i in $(seq 60); do {unless} && break; sleep 0.5; done"
        claude.run("stay a while", call("Bash", command=wait))
        assert (world.root / ".last-cleanup").exists()

    swept = f"test -e {world.root}/.last-cleanup"
    sweep(unless=swept)
    assert not transcript.exists()
    world.run("archive", "restore", aged.session)
    sweep(unless=swept)

    assert before.items() <= tree_of(world.root / "projects").items()
    resumed = claude.run("what was it?", resume=aged)
    assert resumed.session == aged.session
    assert SECRET in json.dumps(resumed.requests[0])


class TestForget:
    def secret_session(self, world, cwd=None, **options):
        session = (
            world.session(cwd, **options).instructions({"/p/CLAUDE.md": SECRET}).prompt(SECRET)
        )
        session.read(f"/{SECRET}.md").say(f"The word is {SECRET}.").delegate(SECRET).say(SECRET)
        put(session.path.with_suffix("") / "tool-results/out.txt", SECRET)
        return session

    def test_the_text_is_in_no_file_and_nothing_brings_it_back(self, world):
        put(world.project / "CLAUDE.md", SECRET)
        world.run("install")
        session, kept = self.secret_session(world), world.session().prompt("hi").say("hello")
        hook = {"session_id": session.id, "transcript_path": str(session.path)}
        read = {"tool_name": "Read", "tool_input": {"file_path": f"/{SECRET}"}, **hook}
        world.hook("SessionStart", source="startup", **hook)
        world.hook("PreToolUse", **read)
        world.hook("PreToolUse", payload=f'{{"session_id": "{session.id}", "x": "{SECRET}'.encode())
        world.run("sync")
        assert {"index.db", "ledger.db"} < set(holders_of(world, SECRET))

        world.run("archive", "forget", session.id, "--yes")
        assert holders_of(world, SECRET) == holders_of(world, session.id) == []

        session.say(SECRET)
        world.hook("PreToolUse", **read)
        wait_for(lambda: not list(world.home.spool.iterdir()))
        world.run("sync", "--rebuild")
        assert [row["id"] for row in world.rows("sessions")] == [kept.id]
        assert holders_of(world, SECRET) == []
        assert session.path.exists()
        assert world.json("archive", "verify")["ok"]

    def test_it_previews_names_forks_and_does_nothing_unless_told_yes(self, world):
        parent = self.secret_session(world)
        fork = world.track(parent.fork()).prompt("on").say("ok")

        assert fork.id in world.run("archive", "forget", parent.id, "--dry-run").out
        assert "--yes" in world.fail("archive", "forget", parent.id)
        assert "Say what to forget" in world.fail("archive", "forget", "--yes", "--project", "")
        for answer, sessions in (("n\n", 2), ("y\n", 1)):
            typed = io.StringIO(answer)
            typed.isatty = lambda: True
            with mock.patch("sys.stdin", typed):
                world.run("archive", "forget", parent.id)
            assert world.corpus()["sessions"] == sessions

    def test_a_project_goes_with_its_memories_and_its_neighbour_stays(self, world):
        self.secret_session(world)
        path = memory(world, text=SECRET)
        neighbour = world.session(f"{world.project}-admin").prompt("hi")
        world.run("archive", "forget", "--project", "app", "--yes")
        os.utime(path)

        assert [row["id"] for row in world.rows("sessions")] == [neighbour.id]
        assert holders_of(world, SECRET) == []

    def test_a_name_or_a_folder_never_stands_for_another_project(self, world):
        world.session(world.base / "work").prompt("hi")
        world.session(f"{world.project}-admin").prompt("hi")

        assert "No project" in world.fail("archive", "forget", "--project", world.project, "--yes")
        assert "app-admin?" in world.fail("archive", "forget", "--project", "app", "--yes")
        assert world.corpus()["sessions"] == 2

    def test_a_project_with_only_memories_left_goes_by_its_path(self, world):
        memory(world, text=SECRET)

        assert world.memory.parent.name in world.run("archive", "list").out
        world.run("archive", "forget", "--project", world.project, "--yes")
        assert holders_of(world, SECRET) == []

    def test_what_is_shared_or_cannot_be_told_is_named_as_staying(self, world):
        for name in ("a_b", "a-b"):
            folder = world.session(f"/w/{name}").prompt("hi").path.parent
        shared = put(folder / "memory/note.md", "ours")
        stray = put(world.home.archive / "stray.0001.000000000000.zst", "no label")

        said = world.run("archive", "forget", "--project", "a_b", "--dry-run").out
        assert (str(shared) in said, str(stray) in said) == (True, True)

    def test_an_excluded_folders_memories_stay_out_once_its_transcripts_are_gone(self, world):
        put(world.home.config, f"[archive]\nexclude = ['{world.project.parent}']")
        memory(world, text=SECRET)

        assert "excluded" in world.run("report").out
        assert holders_of(world, SECRET) == []

    def test_before_a_date_keeps_what_went_on_after_it(self, world):
        self.secret_session(world, days_ago=40)
        memory(world, text=SECRET, days_ago=40)
        resumed = world.session(days_ago=40).prompt("hi")
        resumed.at = world.session().at
        resumed.prompt("back")

        assert "went on after" in world.run("archive", "forget", "--before", "30d", "--yes").out
        assert [row["id"] for row in world.rows("sessions")] == [resumed.id]
        assert holders_of(world, SECRET) == []

    def test_an_interrupted_forget_is_finished_by_the_next_sync(self, world):
        session = self.secret_session(world)
        with mock.patch.object(forget, "purge", side_effect=OSError(5, "Input/output error")):
            assert "Input/output" in world.fail("archive", "forget", session.id, "--yes")
        world.run("sync")

        assert holders_of(world, SECRET) == []

    @pytest.mark.parametrize("pattern", ["app", "{project}", "{project}/", "*/work/a?p"])
    def test_an_excluded_project_is_never_recorded_until_the_exclusion_is_lifted(
        self, world, pattern
    ):
        put(world.home.config, f"[archive]\nexclude = ['{pattern.format(project=world.project)}']")
        self.secret_session(world)
        self.secret_session(world, world.project / "src")
        memory(world, text=SECRET)
        world.session(f"{world.project}-admin").prompt("hi")
        world.install_hooks_only()
        world.hook("PreToolUse", tool_name="Read", tool_input={"file_path": SECRET})

        assert world.corpus()["sessions"] == 1
        assert holders_of(world, SECRET) == []
        world.home.config.unlink()
        assert world.corpus()["sessions"] == 3

    def test_a_retention_drops_old_sessions_and_keeps_live_memories(self, world):
        old = self.secret_session(world, days_ago=400)
        world.session().prompt("hi")
        path = memory(world, days_ago=400)
        assert world.corpus()["sessions"] == 2

        put(world.home.config, "[archive]\nretention_days = 90")
        assert "retention_days" in world.run("archive", "expire", "--yes").out
        assert (world.corpus()["sessions"], holders_of(world, SECRET)) == (1, [])
        assert world.archived(path) == path.read_bytes()
        old.at = world.session().at
        old.prompt("resumed")
        assert world.corpus()["sessions"] == 2


def test_doctor_does_not_wait_for_a_writer(world):
    world.run("sync")
    with locks.locked(world.home.lock("archive")):
        assert "Being written to" in world.findings("ok")
