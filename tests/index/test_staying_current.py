"""What is read again after a change, and what a reader sees meanwhile."""

import ast
import contextlib
import os
import re
import shutil
import sqlite3
import subprocess
import threading
from unittest import mock

from gauged.capture.survey import Watched
from gauged.capture.sync import sync
from gauged.core.listener import Listener
from gauged.daemon import control
from gauged.evidence import segments
from gauged.evidence.scan import scan
from gauged.index.build import desk
from gauged.index.version import meaning_of, without_prose
from gauged.system import locks
from tests.index.test_properties import history
from tests.index.test_resuming import assert_equals_a_rebuild
from tests.index.test_reuse import QUOTE
from tests.world import CHECKOUT, GAUGED, put, wait_for

SECRET = "hunter2-marmalade"


def indexed_by_sync(world):
    return int(re.search(r"(\d+) sessions? indexed", world.run("sync").err)[1])


def requests_in_index(world):
    with contextlib.closing(sqlite3.connect(world.home.index)) as db:
        return db.execute("SELECT count(*) FROM requests").fetchone()[0]


@contextlib.contextmanager
def reading_sessions():
    """Yield the names of the sessions that are read from their start meanwhile."""
    names, read_whole = [], desk.read_whole

    def noted(evidence, *arguments, **options):
        names.append(evidence.name)
        return read_whole(evidence, *arguments, **options)

    with mock.patch.object(desk, "read_whole", noted):
        yield names


def test_a_first_sync_neither_reads_back_nor_syncs_each_file(public):
    with (
        mock.patch.object(segments, "read_at", wraps=segments.read_at) as read_back,
        mock.patch.object(os, "fsync", wraps=os.fsync) as one_file_synced,
        mock.patch("gauged.index.build.indexing._COMMIT_EVERY_S", 3600),
    ):
        public.run("sync")

    # But for the few sessions that forks or a reuse send round again.
    sources = [path for path in public.root.rglob("*") if path.is_file()]
    assert read_back.call_count < len(sources) / 5
    assert one_file_synced.call_count < len(sources) / 5
    assert all(public.archived(path) == path.read_bytes() for path in sources)


def test_the_version_follows_the_builders_code_and_not_its_comments_or_the_reports(world):
    package = shutil.copytree(CHECKOUT / "gauged", world.base / "gauged")
    before = meaning_of(package)

    def after(name, old, new):
        text = (package / name).read_text()
        assert old in text
        (package / name).write_text(text.replace(old, new, 1))
        return meaning_of(package)

    assert after("index/build/rewrites.py", "import words", "import words  # a comment\n") == before
    assert after("index/build/rewrites.py", "How long the cache", "For how long it") == before
    assert after("index/queries/profile.py", "tokens / 2", "tokens / 3") == before
    assert after("index/build/rewrites.py", "2048", "2049") != before
    changed = meaning_of(package)
    assert after("harnesses/claude_code/tools.py", '"PowerShell"', '"Other"') != changed


def test_nothing_but_prose_is_left_out_of_the_version():
    for path in (CHECKOUT / "gauged").rglob("*.py"):
        tree, kept = ast.parse(path.read_text()), "".join(without_prose(path.read_text()).split())
        prose = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        for node in ast.walk(tree):
            if (
                isinstance(node, ast.Constant)
                and isinstance(node.value, str)
                and id(node) not in prose
            ):
                words = re.findall(r"(?<![\\\w])[A-Za-z]{4,}", node.value)
                assert all(word in kept for word in words), (path, node.lineno)
            elif isinstance(node, ast.Name):
                assert node.id in kept, (path, node.lineno)


def test_what_a_killed_first_sync_left_staged_is_removed_and_copied_again(world):
    session = world.session().prompt(SECRET).say("hi").save()
    script = (
        "import os, gauged.evidence.archive as archive, gauged.cli.main as cli\n"
        "archive.Archive.enter = lambda *_: os._exit(9)\n"
        "cli.main()"
    )
    assert (
        subprocess.run(
            [GAUGED[0], "-c", script, "sync"], capture_output=True, check=False
        ).returncode
        == 9
    )
    assert [path.parent.name for path in world.home.archive.rglob("*") if path.is_file()] == [
        ".staged-intake"
    ]

    assert world.corpus()["requests"] == 1
    assert [path for path in world.home.archive.rglob("*") if path.is_file()] == world.segments(
        session.path
    )


def test_a_new_memory_folder_costs_only_the_sessions_that_touched_it(world):
    note = put(world.user / "notes/memory/note.md", QUOTE)
    reader = world.session().read(note, QUOTE).say(QUOTE)
    world.session(cwd="/other").prompt("hi").say("hello")
    world.run("sync")
    folder = str(note.parent)
    with reading_sessions() as names:
        third = world.session(cwd="/third").instructions({f"{folder}/MEMORY.md": "- a note"})
        third.prompt("go").say("hello")
        world.run("sync")

    assert set(names) == {reader.id, third.id}
    assert world.rows("memory")[0]["reads"] == 1
    assert_equals_a_rebuild(world)


def test_a_forget_reads_only_its_forks_again_and_leaves_the_text_in_no_file(world, resumed):
    writer, parent, _, fork, *_ = (author.save() for author in history(world))
    secret = world.session(days_ago=0.001).instructions({world.project / "CLAUDE.md": SECRET})
    for _ in range(3):
        secret.prompt(SECRET).read(f"/app/{SECRET}.md", SECRET * 900).say(SECRET)
        world.run("report")
    world.run("install")
    wait_for((world.home.status / secret.id).exists)
    holders = [
        row
        for row in world.home.path.rglob("*")
        if row.is_file() and SECRET.encode() in row.read_bytes()
    ]
    assert holders

    with reading_sessions() as names:
        world.run("archive", "forget", secret.id, parent.id, "--yes")

    assert fork.id in names
    assert writer.id not in names
    for path in filter(lambda one: one.is_file(), world.home.path.rglob("*")):
        with contextlib.suppress(FileNotFoundError):
            assert SECRET.encode() not in path.read_bytes(), path
    control.stop(world.home)
    with contextlib.closing(sqlite3.connect(world.home.index)) as db:
        bodies = [segments.decompress(body) for (body,) in db.execute("SELECT body FROM texts")]
    assert bodies
    assert not any(SECRET.encode() in body for body in bodies)
    assert_equals_a_rebuild(world)


def test_a_report_does_not_wait_for_another_indexer_and_says_what_it_lacks(world):
    session = world.session().prompt("go").say("one")
    world.run("sync")

    with locks.locked(world.home.lock("index")):
        assert "Another gauged" not in world.run("report").err
        session.say("two")
        behind = world.run("report", "--format", "json")
    assert "up to 1 session may be out of date" in behind.err
    assert world.archived(session.path) == session.path.read_bytes()
    assert (requests_in_index(world), world.corpus()["requests"]) == (1, 2)


def test_nor_does_it_wait_for_the_archive(world):
    session = world.session().prompt("go").say("one")
    world.run("sync")
    session.say("two")

    with locks.locked(world.home.lock("archive")):
        assert "the latest turns may be missing" in world.run("report").err
    assert world.corpus()["requests"] == 2


def test_it_leaves_much_work_to_a_daemon_and_does_it_itself_without_one(world):
    world.session().prompt("go").say("one")
    world.run("sync")
    world.session().prompt("go").say("two").save()

    def requests(watched):
        def count(synced):
            return synced.db.execute("SELECT count(*) FROM requests").fetchone()[0]

        return sync(
            world.home, [world.root], Listener(), count, only_reads=True, watched=lambda: watched
        )

    with mock.patch("gauged.capture.sync._LEFT_TO_THE_DAEMON_BYTES", 10):
        assert [requests(Watched([str(world.root / "projects")], [])), requests(None)] == [1, 2]


def test_a_reader_keeps_its_snapshot_and_holds_up_no_other_reader_or_indexer(world):
    session = world.session().prompt("go").say("one").save()
    is_reading, may_finish, counts = threading.Event(), threading.Event(), []

    def slowly(synced):
        for _ in range(2):
            counts.append(synced.db.execute("SELECT count(*) FROM requests").fetchone()[0])
            is_reading.set()
            may_finish.wait(60)

    arguments = world.home, [world.root], Listener(), slowly
    reader = threading.Thread(target=sync, args=arguments, kwargs={"only_reads": True})
    reader.start()
    try:
        is_reading.wait(60)
        session.say("two").save()
        other = subprocess.run(
            [*GAUGED, "report", "--explain"], capture_output=True, timeout=50, check=True
        )
    finally:
        may_finish.set()
        reader.join()

    assert (b"2 requests" in other.stdout, other.stderr, counts) == (True, b"", [1, 1])


def test_the_daemon_keeps_a_live_session_indexed(world):
    session = world.session(days_ago=0.001).prompt("go").say("one").save()
    world.run("install")
    for count in (2, 3):
        session.say("more").save()
        wait_for(lambda count=count: requests_in_index(world) == count)

    assert indexed_by_sync(world) == 0


def test_a_report_that_trusts_the_daemon_still_sees_new_turns_and_what_lies_behind_a_link(world):
    session = world.session().prompt("go").say("one").save()
    (world.base / "elsewhere").mkdir()
    world.memory.symlink_to(world.base / "elsewhere")
    world.run("install")
    wait_for(lambda: control.get(world.home, "/watched")["trees"])
    put(world.base / "elsewhere/note.md", QUOTE)
    session.say("two").save()
    wait_for(lambda: world.archived(session.path) == session.path.read_bytes())

    with (
        mock.patch("gauged.capture.collect.SCANNED_ANYWAY", 0),
        mock.patch("gauged.capture.survey.scan", side_effect=scan) as scanned,
    ):
        assert (world.corpus()["requests"], len(world.rows("memory"))) == (2, 1)
    assert [call for call in scanned.call_args_list if os.path.exists(call.args[0])] == []
