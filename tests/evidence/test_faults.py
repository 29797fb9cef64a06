"""Transcripts, files and databases as they really go wrong."""

import json
import os
import sqlite3
import time
from contextlib import closing
from unittest import mock

import pytest

from gauged.daemon import control
from gauged.evidence.scan import scan
from gauged.parsing import json_lines
from gauged.system.home import Home
from tests.index.test_reuse import QUOTE, channels, memory
from tests.world import not_on_macos, put, wait_for


def line(number, text="hello"):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"m{number}", "content": [{"type": "text", "text": text}], "usage": usage}
    record = {"type": "assistant", "uuid": f"u{number}", "timestamp": "2026-01-02T03:04:05Z"}
    return json.dumps({**record, "message": message}).encode() + b"\n"


@pytest.fixture
def path(world):
    return world.root / "projects/p/s.jsonl"


def seen(world):
    corpus = world.corpus()
    return corpus["requests"], corpus["unparsed_lines"]


A, B, C = line(1), line(2), line(3)
FILES = {
    "spliced": (A[:70] + B + C, 2, 1),
    "two records on a line": (A.strip() + B, 2, 0),
    "NUL padding": (A + b"\0" * 300 + b"\n" + b"\0" * 9 + B, 2, 0),
    "NUL padding at the start": (b"\0" * 9 + A + B, 2, 0),
    "huge line": (A + line(2, "x" * 12_000_000) + C, 3, 0),
    "bookkeeping first": (b'{"type":"mode"}\n{"type":"novel","message":7}\n' + A, 1, 0),
    "no last newline": (A + B.strip(), 2, 0),
    "BOM, CRLF and blank lines": (
        b"\xef\xbb\xbf" + (A + b"\n  \n" + B).replace(b"\n", b"\r\n"),
        2,
        0,
    ),
    "UTF-16": ((A + B).decode().encode("utf-16"), 2, 0),
    "UTF-16 without a mark": ((A + B).decode().encode("utf-16-be"), 2, 0),
    "stray bytes": (A.replace(b"hello", b"caf\xe9") + B, 2, 0),
    "not records": (b"[1]\nnull\nwords\n" + A, 1, 3),
    "deep nesting": (b'{"type":"user","x":' + b"[" * 200_000 + b"]" * 200_000 + b"}\n" + A, 1, 1),
    "nesting within the limit": (
        A.replace(b"{", b'{"x":' + b"[" * 500 + b"]" * 500 + b",", 1),
        1,
        0,
    ),
    "absurd usage": (A.replace(b'_tokens": 1', b'_tokens": 1' + b"0" * 30) + B, 1, 1),
    "absurd time": (A.replace(b"2026-01-02", b"9999-99-99"), 1, 0),
}


@pytest.mark.parametrize("name", FILES)
def test_every_byte_is_archived_every_record_read_and_every_bad_line_counted(world, path, name):
    data, requests, unparsed = FILES[name]
    put(path, data)

    assert seen(world) == (requests, unparsed)
    assert world.archived(path) == data
    assert ("Lines not read" in world.findings("warn")) == bool(unparsed)


def test_a_line_over_the_limit_is_archived_counted_and_shown(world, path):
    put(path, A + b"x" * (json_lines.MAX_LINE_BYTES + 1) + b"\n" + B)

    assert seen(world) == (2, 1)
    assert f"(over the line limit), such as {path}:2" in world.findings("warn")
    assert world.archived(path) == path.read_bytes()


def test_unknown_record_types_and_files_that_yield_no_message_are_shown(world, path):
    put(path, b'{"type":"novel"}\n' * 2 + b'{"type":"attachment","attachment":{"type":"odd"}}\n')

    assert "No conversation was found in 1 archived transcript" in " ".join(
        world.run("report").out.split()
    )
    assert "novel (2), attachment/odd (1)" in world.findings("warn")


def test_a_session_that_trips_a_bug_is_named_and_hides_no_other(world):
    world.session().prompt("hi").say("hello")
    tripping = world.session().prompt("hi").call("Bash", command="ls")
    with mock.patch("gauged.parsing.shell.effects", side_effect=KeyError):
        assert world.corpus()["sessions"] == 1

    assert tripping.id in world.findings("fail")
    assert "gauged doctor" in " ".join(world.run("report").out.split())


def test_the_oldest_file_is_archived_first(world):
    world.run("sync")
    paths = [put(world.root / f"projects/p{n}/s{n}.jsonl", line(n)) for n in (2, 0, 1)]
    for days, source in zip((90, 60, 30), paths, strict=True):
        os.utime(source, (time.time() - days * 86_400,) * 2)
    one_at_a_time = mock.patch("gauged.evidence.archive._BATCH_FILES", 1)
    with (
        one_at_a_time,
        mock.patch("gauged.index.build.indexing._COMMIT_EVERY_S", -1),
        mock.patch("gauged.evidence.catalog.Catalog.saw", side_effect=OSError(5, "failed")),
    ):
        world.fail("sync")

    assert [bool(world.archived(source)) for source in paths] == [True, False, False]


def test_a_session_is_complete_without_any_event_for_its_end(world):
    world.install_hooks_only()
    session = world.session().prompt("hi").say("hello")
    world.hook("SessionStart", session_id=session.id, env={"CLAUDE_CODE_SESSION_ATTENDED": "1"})

    (row,) = world.rows("sessions")
    assert (row["requests"], row["mode"], row["ended_at"][:19]) == (
        1,
        "interactive",
        session.records[-1]["timestamp"][:19],
    )


def test_a_half_written_line_counts_once_it_is_whole(world, path):
    put(path, A + B[:50])
    assert seen(world) == (1, 0)
    put(path, A + B)
    assert seen(world) == (2, 0)


def test_a_lone_surrogate_is_archived_and_cleaned(world):
    session = world.session().prompt("\udcb2").read("/a\udcb2.md", "\udcb2").say("\udcb2 " * 20)
    session.instructions({"/p/CLAUDE.md": "\udcb2"})

    assert world.rows("reads")[0]["path"] == "/a\ufffd.md"
    assert b"\\udcb2" in world.archived(session.path)
    assert seen(world) == (2, 0)


def test_a_touch_changes_nothing(world, path):
    put(path, A)
    before = world.rows("sessions"), world.json("archive", "list")["rows"]
    os.utime(path, (time.time() + 86_400,) * 2)

    assert (world.rows("sessions"), world.json("archive", "list")["rows"]) == before


def test_a_moved_transcript_is_one_session_and_a_stub_replaces_nothing(world, path):
    put(path, A + b"junk\n")
    world.run("sync")
    path.unlink()
    put(world.root / "projects/q/s.jsonl", A + b"junk\n" + B)
    put(world.root / "projects/r/s.jsonl", '{"type":"mode"}\n')

    assert (world.corpus()["sessions"], *seen(world)) == (1, 2, 1)


@pytest.mark.parametrize("count", [3, 10, 12], ids=["shorter", "as long", "longer"])
def test_a_rewritten_file_keeps_both_generations_even_with_its_time_forged(world, path, count):
    first, second = (
        b"".join(map(line, numbers)) for numbers in (range(10, 20), range(50, 50 + count))
    )
    before = put(path, first).stat()
    world.run("sync")
    os.utime(put(path, second), ns=(before.st_atime_ns, before.st_mtime_ns))

    assert seen(world) == (10 + count, 0)
    assert (world.archived(path, 1), world.archived(path, 2)) == (first, second)
    world.sweep()
    world.run("archive", "restore", "s", "--generation", "1")
    assert path.read_bytes() == first


def test_small_segments_are_merged_once_a_file_is_cold(world, path):
    for count in range(1, 4):
        put(path, b"".join(map(line, range(count))))
        world.run("sync")
    assert len(world.segments(path)) == 3
    with mock.patch("gauged.evidence.archive._COLD_AFTER_NS", 0):
        world.run("sync")

    assert len(world.segments(path)) == 1
    assert world.archived(path) == path.read_bytes()


def test_a_merge_that_was_cut_short_doubles_nothing(world, path):
    for data in (A, A + B):
        put(path, data)
        world.run("sync")
    cold = mock.patch("gauged.evidence.archive._COLD_AFTER_NS", 0)
    with (
        cold,
        mock.patch("gauged.system.disk.sync_folder", side_effect=OSError(5, "Input/output error")),
    ):
        world.fail("sync")
    assert world.archived(path) == A + B + B

    world.run("sync", "--rebuild")
    assert (world.archived(path), seen(world)) == (A + B, (2, 0))
    assert world.json("archive", "verify")["ok"]


def test_two_links_to_each_other_make_no_loop_in_a_scan(world):
    expected = {str(put(world.root / f"projects/p{n}/s/a.jsonl", "")) for n in range(5)}
    for name, other in (("a", "b"), ("b", "a")):
        (world.base / name).mkdir()
        (world.base / name / "link").symlink_to(world.base / other)
    (world.root / "projects/p0/link").symlink_to(world.base / "a")

    found = [path for path, *_ in scan(str(world.root / "projects"), {})]

    assert sorted(found) == sorted(expected)


@not_on_macos
def test_odd_files_are_archived_or_passed_by(world, path):
    put(path, A)
    os.mkfifo(path.with_name("pipe.jsonl"))
    path.with_name("loop").symlink_to(world.base)
    path.with_name("dangling.jsonl").symlink_to("nowhere")
    odd = [
        put(path.with_name(name), B)
        for name in (os.fsdecode(b"caf\xe9.jsonl"), "n" * 249 + ".jsonl")
    ]
    linked = put(world.base / "dotfiles/note.md", "linked")
    path.with_name("memory").symlink_to(linked.parent)
    assert world.json("archive", "list")["archive"]["files"] == 4

    world.sweep()
    world.run("archive", "restore", "--all")
    assert [file.read_bytes() for file in (*odd, path.with_name("memory") / "note.md")] == [
        B,
        B,
        b"linked",
    ]


@pytest.mark.parametrize("name", ["index.db", "catalog.db"])
@pytest.mark.parametrize("start", [0, 4096], ids=["header", "pages"])
def test_a_corrupt_index_or_catalog_is_rebuilt_without_asking(world, path, name, start):
    put(path, A + B)
    world.run("sync")
    world.sweep()
    data = (world.home.path / name).read_bytes()
    put(world.home.path / name, data[:start] + b"\xaa" * (len(data) - start))

    assert seen(world) == (2, 0)


@pytest.mark.parametrize("kept", [0, 4096, None], ids=["header", "pages", "emptied"])
def test_a_corrupt_ledger_is_refused_and_never_overwritten(world, path, kept):
    put(path, A)
    world.install_hooks_only()
    data = world.home.ledger.read_bytes()
    broken = b"" if kept is None else data[:kept] + b"\xaa" * (len(data) - kept)
    put(world.home.ledger, broken)
    world.hook("PreCompact")

    for command in (["report"], ["sync", "--rebuild"], ["install"]):
        assert "is damaged" in world.fail(*command)
    assert "is damaged" in world.findings("fail")
    assert world.home.ledger.read_bytes() == broken
    world.home.ledger.rename(world.base / "aside.db")
    assert (world.corpus()["requests"], world.corpus()["compactions"]) == (1, 1)


def test_uninstall_works_even_with_a_corrupt_ledger(world):
    world.install_hooks_only()
    put(world.home.ledger, "garbage" * 1000)
    world.run("uninstall")

    assert "gauged" not in world.settings.read_text()


def test_data_from_a_newer_gauged_is_refused_untouched(world):
    world.run("sync")
    with closing(sqlite3.connect(world.home.ledger)) as db, db:
        db.execute("UPDATE alembic_version SET version_num = '9999'")
    assert "newer gauged" in world.fail("report")

    put(world.home.format, "2\n")
    world.home.index.unlink()
    assert "data format 2" in world.fail("report")
    assert not world.home.index.exists()


def test_a_spool_over_its_limit_stops_growing_and_counts_what_it_drops(world):
    world.install_hooks_only()
    du = put(world.base / "bin/du", "#!/bin/sh\nprintf '1048577\\tspool\\n'")
    du.chmod(0o700)
    world.hook("SessionStart", env={"PATH": str(du.parent)})
    wait_for((world.home.spool / "full").exists)
    assert world.hook("PreCompact").returncode == 0
    wait_for(lambda: "over 1 GiB or unwritable: 1" in world.findings("warn"))

    world.run("sync")
    world.hook("PreCompact")
    assert world.corpus()["compactions"] == 1


def test_paths_with_spaces_quotes_and_other_alphabets(world, monkeypatch):
    odd = world.base / 'it\'s "my" $HOME `x` 100% ?#é 日本'
    odd.mkdir()
    world.home, world.root = Home(odd / "data"), world.root.rename(odd / "claude")
    world.settings = world.root / "settings.json"
    monkeypatch.setenv("GAUGED_HOME", str(world.home.path))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(world.root))
    world.session(odd).prompt("hi")
    world.run("install")
    world.run("daemon", "--stop")
    world.hook("SessionStart", cwd=str(odd))

    wait_for(lambda: control.health(world.home))
    assert [row["project"] for row in world.rows("sessions")] == [str(odd)] * 2
    assert world.findings("fail") == ""
    world.run("uninstall")
    assert json.loads(world.settings.read_text()) == {}


def test_windows_paths_in_a_transcript(world):
    session = (
        world.session("C:\\work\\app").prompt("see src\\a.py").read("C:\\work\\app\\src\\a.py")
    )
    session.read("C:\\Users\\u\\.claude\\projects\\C--work-app\\memory\\note.md")

    assert [(row["tier"], row["cause"]) for row in world.rows("reads")] == [
        ("T2", "prompt"),
        ("T1", "none"),
    ]
    assert world.rows("memory")[0]["path"] == f"{world.root}/projects/C--work-app/memory/note.md"
    assert world.corpus("--project", "app")["sessions"] == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_config_and_frontmatter_as_windows_saves_them(world, encoding):
    def saved(text):
        return text.replace("\n", "\r\n").encode(encoding)

    put(world.home.config, saved("\n[memory]\njudge_after_sessions = 2\n\n"))
    other = "these eight words stand only in the frontmatter"
    memory(world, text=saved(f"\n---\ndescription: {other}\n---\n{QUOTE}\n"))
    world.session(version="2.1.87").say(QUOTE)
    world.session(version="2.1.87").say(other)

    assert channels(world) == {"unexplained": 1}
    assert "2 later sessions" in world.json("show", "memory")["method"]
