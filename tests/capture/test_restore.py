"""Restoring whatever is whole, from wherever it is; with plans and tasks."""

import json
import os
import random
import shlex
import shutil
import signal
import subprocess
import sys

import pytest

from tests.evidence.test_crashes import QUIET, namespace  # noqa: F401
from tests.world import GAUGED, holders, not_on_macos, put, tree_of


def grown(world, session, turns):
    """Each turn becomes a segment."""
    for number in range(turns):
        session.say(f"turn {number}")
        world.run("sync")
    return session


def test_a_catalog_older_than_the_archive_hides_nothing(world):
    first = grown(world, world.session().prompt("hi"), 1)
    older = world.home.catalog.read_bytes()
    grown(world, first, 2)
    grown(world, world.session().prompt("later"), 1)
    expected = tree_of(world.root / "projects")
    world.sweep()
    world.home.catalog.write_bytes(older)

    world.run("archive", "restore", "--all")

    assert tree_of(world.root / "projects") == expected
    assert world.json("archive", "verify")["damage"] == []


def test_a_sync_with_an_older_catalog_overwrites_no_version(world):
    note = put(world.memory / "note.md", "one")
    world.run("sync")
    older = world.home.catalog.read_bytes()
    put(note, "two")
    world.run("sync")
    world.home.catalog.write_bytes(older)
    put(note, "three")
    world.run("sync")

    assert [world.archived(note, n) for n in (1, 2, 3)] == [b"one", b"two", b"three"]


def test_one_flipped_bit_at_the_end_of_20_mb_costs_only_its_block(world):
    rng, session = random.Random(0), world.session()
    for _ in range(100):
        session.prompt(rng.randbytes(100_000).hex())
    whole = session.save().path.read_bytes()
    world.run("sync")
    world.sweep()
    last = world.segments(session.path)[-1]
    last.write_bytes(
        last.read_bytes()[:-9] + bytes([last.read_bytes()[-9] ^ 1]) + last.read_bytes()[-8:]
    )

    [row] = world.json("archive", "restore", session.id)["rows"]

    end = whole.rindex(b"\n", 0, len(whole) - len(whole) % (128 << 10)) + 1
    assert session.path.read_bytes() == whole[:end]
    assert row["missing"] == [[end, len(whole)]]
    assert f"{end:,}" in row["result"]


@pytest.mark.parametrize("seed", range(4))
def test_a_flipped_bit_anywhere_gives_only_lines_of_the_original(world, seed):
    rng, session = random.Random(seed), world.session()
    for _ in range(300):
        session.prompt(rng.randbytes(2000).hex())
    lines = session.save().path.read_bytes().splitlines()
    world.run("sync")
    world.sweep()
    [segment] = world.segments(session.path)
    stored = bytearray(segment.read_bytes())
    stored[rng.randrange(len(stored) // 2, len(stored))] ^= 1
    segment.write_bytes(stored)

    world.fail("archive", "restore", session.id)

    restored = session.path.read_bytes().splitlines()
    assert restored[:100] == lines[:100]
    assert set(restored) < set(lines)


def test_a_restore_in_part_does_not_take_the_place_of_the_repaired_whole(world):
    session, copy = grown(world, world.session().prompt("hi"), 3), world.base / "backup"
    whole = session.path.read_bytes()
    world.run("archive", "backup", copy)
    world.sweep()
    world.segments(session.path)[1].write_bytes(b"rot")
    world.fail("archive", "restore", session.id)
    world.run("archive", "backup", copy, check=False)
    world.run("archive", "import", copy)

    assert "earlier restore in part" in world.fail("archive", "restore", session.id)
    for source in ([], ["--from", copy]):
        world.sweep()
        world.run("archive", "restore", session.id, *source)
        assert session.path.read_bytes() == whole


@pytest.mark.parametrize("damage", [os.unlink, lambda path: path.write_bytes(b"rot")])
@pytest.mark.parametrize("keeps_catalog", [True, False])
def test_the_lines_after_a_damaged_segment_come_back_too(world, damage, keeps_catalog):
    session = grown(world, world.session().prompt("hi"), 3)
    lines = session.path.read_bytes().splitlines(keepends=True)
    world.sweep()
    damage(world.segments(session.path)[1])
    if not keeps_catalog:
        world.home.catalog.unlink()

    assert "Not whole" in world.fail("archive", "restore", session.id)
    assert session.path.read_bytes() == b"".join(lines[:2] + lines[3:])


def test_a_memory_whose_last_version_is_damaged_comes_back_as_the_one_before(world):
    for text in ("one", "two"):
        note = put(world.memory / "note.md", text)
        world.run("sync")
    world.sweep()
    world.segments(note, 2)[0].write_bytes(b"rot")

    assert "generation 1" in world.fail("archive", "restore", "--all")
    assert note.read_text() == "one"


@pytest.mark.parametrize("lost", ["config.toml", "ledger.db", "all but the archive"])
def test_restore_list_and_verify_go_on_without_the_rest(world, lost):
    session = world.session().prompt("the title").say("ok")
    world.run("sync")
    expected = tree_of(world.root / "projects")
    world.sweep()
    if "." in lost:
        put(world.home.path / lost, "[archive]\nexclud = [oops")
    else:
        for path in set(world.home.path.iterdir()) - {world.home.archive}:
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    [row] = world.json("archive", "list")["rows"]
    assert (row["id"], row["title"], row["project"]) == (
        session.id,
        "the title",
        str(world.project),
    )
    assert world.json("archive", "verify")["ok"] == (lost != "ledger.db")
    world.run("archive", "restore", session.id[:8])
    assert tree_of(world.root / "projects") == expected


@pytest.mark.parametrize("state", ["read-only", "full"])
def test_a_read_only_or_full_data_folder(world, namespace, state):  # noqa: F811
    kept, secret = (world.session().prompt(word).say("ok") for word in ("kept", "persimmon"))
    world.run("sync")
    world.sweep()
    template = world.home.path.rename(world.base / "template")
    world.home.path.mkdir()
    home, gauged = shlex.quote(str(world.home.path)), shlex.join(GAUGED)
    fill = f"cat /dev/zero >{home}/filler 2>/dev/null || true"
    script = f"""
        mount -t tmpfs -o size=3m,mode=700 none {home}; cp -a {template}/. {home}
        {fill if state == "full" else f"mount -o remount,ro {home}"}
        {gauged} archive list; {gauged} archive verify; {gauged} archive restore {kept.id}
        {gauged} archive backup {world.base}/backup"""
    if state == "full":
        script += f"\n{gauged} archive forget {secret.id} --yes; rm {home}/filler"
    script += f"\ncp -a {home} {world.base}/after"
    done = subprocess.run([*namespace, script], capture_output=True, text=True, check=False)

    assert done.returncode == 0, done.stderr
    assert (kept.id[:8] in done.stdout, done.stdout.count("All is whole")) == (True, 2)
    assert b"kept" in kept.path.read_bytes()
    assert bool(holders(world.base / "after", "persimmon")) == (state != "full")


@pytest.mark.parametrize("old_home_stays", [True, False])
@pytest.mark.parametrize("how", ["restored", "copied by hand"])
def test_a_data_folder_under_a_new_home(world, old_home_stays, how):
    kept, deleted, forgotten = (world.memory / f"{name}.md" for name in ("a", "b", "c"))
    session = world.session().prompt("hi").read(kept, "kept").say("ok")
    for path in (kept, deleted, forgotten):
        put(path, f"text of {path.stem}")
    world.run("archive", "forget", forgotten, "--yes")
    deleted.unlink()
    before = world.json("archive", "list")["archive"]
    new, projects = world.beside("new"), tree_of(world.root / "projects")
    shutil.copytree(world.home.path, new.home.path)
    if not old_home_stays:
        shutil.rmtree(world.user)

    with new.at():
        if how == "restored":
            assert str(new.root) in new.run("archive", "restore", "--all").out
            del projects[str(forgotten.relative_to(world.root / "projects"))]
        else:
            for name, data in projects.items():
                put(new.root / "projects" / name, data)
        assert tree_of(new.root / "projects") == projects
        assert world.user.exists() == old_home_stays
        new.run("sync")
        assert new.json("archive", "list")["archive"] | {"folder": ""} == before | {"folder": ""}
        assert holders(new.home.path, "text of c") == []
        here = new.root / kept.relative_to(world.root)
        rows = {row["path"]: row for row in new.rows("memory") if row["exists"]}
        assert (list(rows), rows[str(here)]["reads"]) == ([str(here)], 1)

        put(here, "changed here")
        with (new.root / session.path.relative_to(world.root)).open("a") as file:
            print(json.dumps(session.say("more").records[-1]), file=file)
        assert (new.corpus()["sessions"], new.corpus()["requests"]) == (1, 3)
        [row] = (row for row in new.rows("memory") if row["exists"])
        assert (row["path"], row["versions"][-1]["chars"]) == (str(here), len("changed here"))


@pytest.mark.parametrize("has_unnamed_files", [True, False])
@not_on_macos
def test_a_killed_restore_leaves_no_text_behind(world, has_unnamed_files):
    session = world.session().prompt("hi").say("ok")
    world.run("sync")
    expected = tree_of(world.root / "projects")
    world.sweep()
    script = f"""
import os, signal, sys
from gauged.cli.main import main
{"" if has_unnamed_files else "del os.O_TMPFILE"}
os.link = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)
sys.argv = ["gauged", "archive", "restore", "--all"]
main()"""
    killed = subprocess.run([sys.executable, "-c", script], check=False, **QUIET)

    assert killed.returncode == -signal.SIGKILL
    assert len(tree_of(world.root / "projects")) == (not has_unnamed_files)
    world.run("archive", "restore", session.id)
    assert tree_of(world.root / "projects") == expected


class TestPlansAndTasks:
    def worked(self, world, word, cwd=None, **options):
        session = world.session(cwd, **options).prompt("plan it", slug=f"{word}-otter").say("ok")
        for name in (f"{word}-otter.md", f"{word}-otter-agent-a1b2c3d.md"):
            put(world.root / "plans" / name, f"{word} plan")
        put(world.root / f"tasks/{session.id}/1.json", f'{{"subject": "{word} task"}}')
        put(world.root / f"tasks/{session.id}/.lock", "")
        put(world.root / f"file-history/{session.id}/ab12@v1", f"{word} checkpoint")
        return session.save()

    @pytest.mark.parametrize("opted_in", [False, True])
    def test_they_come_back_with_their_session_and_checkpoints_only_if_asked(self, world, opted_in):
        put(world.home.config, f"[archive]\nrewind_checkpoints = {str(opted_in).lower()}")
        session = self.worked(world, "mango")
        expected = {
            name: data
            for name, data in tree_of(world.root).items()
            if not name.endswith(".lock") and (opted_in or "file-history" not in name)
        }
        self.worked(world, "other")
        world.run("sync")
        shutil.rmtree(world.root)

        world.run("archive", "restore", session.id)

        assert tree_of(world.root) == expected
        assert bool(holders(world.home.path, "mango checkpoint")) == opted_in
        assert world.corpus()["sessions"] == 2

    def test_they_are_excluded_and_forgotten_with_it(self, world):
        private = world.base / "work/private"
        put(world.home.config, f"[archive]\nrewind_checkpoints = true\nexclude = ['{private}']")
        self.worked(world, "lychee", private)
        put(world.root / "plans/of-no-known-session.md", "lychee")
        gone, _ = self.worked(world, "mango"), self.worked(world, "papaya")
        world.run("archive", "forget", gone.id, "--yes")
        put(world.root / "plans/mango-otter.md", "mango, revised")
        world.run("sync")

        assert holders(world.home.path, "lychee") + holders(world.home.path, "mango") == []
        assert world.archived(world.root / "plans/papaya-otter.md") == b"papaya plan"

    def test_a_plan_expires_with_its_session_and_no_sooner(self, world):
        put(world.home.config, "[archive]\nretention_days = 30")
        self.worked(world, "mango", days_ago=60)
        self.worked(world, "papaya")
        os.utime(world.root / "plans/papaya-otter.md", (0, 0))

        world.run("archive", "expire", "--yes")
        world.run("sync")

        assert holders(world.home.path, "mango") == []
        assert world.archived(world.root / "plans/papaya-otter.md") == b"papaya plan"
