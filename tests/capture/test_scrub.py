"""`gauged archive scrub`, and `forget` for one memory."""

import json
import os
import pty
import random
import subprocess
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gauged.evidence.masks import Masks, scrub_of
from tests.index.test_properties import examples
from tests.world import GAUGED, holders, put, tree_of, wait_for

SECRET = "Zq7kLm93xVb2Tn8w"
STARS = "*" * len(SECRET)


def leaky(world):
    """The secret, in every kind of place that gauged copies from."""
    world.install_hooks_only()
    put(world.project / "CLAUDE.md", f"The token is {SECRET}.")
    session = world.session().prompt(f"use {SECRET} please", slug="calm-otter").say("Noted, pear.")
    session.call("Bash", f"TOKEN={SECRET}", command=f"echo {SECRET}").delegate(SECRET).say("ok")
    put(session.path.with_suffix("") / "tool-results/big.txt", f"a\n{SECRET}\nb")
    put(world.memory / "keys.md", f"key: {SECRET}\n")
    put(world.memory / "wide.md", f"key: {SECRET}\n".encode("utf-16"))
    put(world.root / "plans/calm-otter.md", f"1. Use {SECRET}")
    put(world.root / f"tasks/{session.id}/1.json", json.dumps({"subject": SECRET}))
    put(world.root / "history.jsonl", json.dumps({"display": SECRET}))
    put(world.home.spool / "junk.event", f"not an event {SECRET}\nend\n")
    os.utime(world.home.spool / "junk.event", (0, 0))
    where = {"session_id": session.id, "transcript_path": str(session.save().path)}
    world.hook("SessionStart", source="startup", **where)
    world.hook("PreToolUse", tool_name="Read", tool_input={"file_path": f"/{SECRET}"}, **where)
    world.run("sync")
    return session


def test_it_is_in_no_file_and_all_else_stays(world):
    session, before = leaky(world), world.corpus()
    sources = tree_of(world.root)
    assert {"ledger.db", "index.db"} < set(holders(world.home.path, SECRET))

    said = world.scrub(SECRET)

    assert holders(world.home.path, SECRET) == []
    assert SECRET not in said.out + said.err
    assert world.archived(session.path) == session.path.read_bytes().replace(
        SECRET.encode(), STARS.encode()
    )
    assert world.archived(world.memory / "wide.md").decode("utf-16") == f"key: {STARS}\n"
    assert (world.corpus(), world.found("pear")) == (before, [session.id])
    assert world.json("archive", "verify")["ok"]
    assert tree_of(world.root) == sources
    assert "rotate" in said.out
    named = {line.strip() for line in said.out.partition("still hold it")[2].split("\n")}
    holding = {
        name for name, data in sources.items() if SECRET.encode() in data.replace(b"\0", b"")
    }
    assert {str(world.root / name) for name in holding} <= named
    assert (str(world.settings) in named, str(world.project / "CLAUDE.md") in named) == (
        False,
        True,
    )


def test_no_sync_repair_or_import_brings_it_back_and_nothing_is_archived_twice(world):
    session = leaky(world)
    copy = world.base / "copy"
    world.run("archive", "backup", copy)
    world.scrub(SECRET)

    session.prompt(f"again: {SECRET}").say("ok")
    world.track(session.fork())
    put(world.memory / "keys.md", f"A new first line.\nkey: {SECRET}\n")
    where = {"session_id": session.id, "transcript_path": str(session.path)}
    world.hook("SessionStart", source="resume", **where)
    world.run("sync")
    world.segments(session.path)[0].write_bytes(b"rot")
    assert world.json("archive", "verify")["damage"][0]["repaired"]
    world.home.catalog.unlink()
    world.run("sync", "--rebuild")
    for name, data in tree_of(world.root / "projects").items():
        put(world.base / "laptop/projects" / name, data + f"\n{SECRET}\n".encode())
    for folder in (copy, world.base / "laptop"):
        world.run("archive", "import", folder)

    assert holders(world.home.path, SECRET) == []
    assert world.segments(session.path, 2) == []
    assert len(world.archived(session.path)) == session.path.stat().st_size


def test_a_running_daemon_masks_what_comes_later(world):
    session = leaky(world)
    world.run("install")
    world.scrub(SECRET)
    session.prompt(f"again: {SECRET}").say("The end.").save()
    world.hook("SessionStart", session_id=session.id, transcript_path=str(session.path))

    wait_for(lambda: b"The end." in world.archived(session.path))
    world.run("uninstall")
    world.run("sync")
    assert holders(world.home.path, SECRET) == []


@pytest.mark.parametrize(
    "secret",
    ['pa"ss\\word/1', "pässwörd-密码🔑", "4111111111111111", "a<b>&c d\te", "nope-not-this\\"],
)
def test_escaped_forms_go_too_and_every_record_stays_json(world, secret):
    session = world.session().prompt(f"line\n{secret}\n").say("ok")
    session.call("Bash", json.dumps({"inner": secret}), command="env").save()
    with session.path.open("a") as file:
        print(
            json.dumps({"type": "x", "text": secret, "pin": 4111111111111111}, ensure_ascii=False),
            file=file,
        )

    world.scrub(secret)

    held = world.archived(session.path)
    assert len(held) == session.path.stat().st_size
    decoded = str([json.loads(line) for line in held.splitlines()])
    for form in (secret, repr(secret)[1:-1], repr(json.dumps(secret)[1:-1])[1:-1]):
        assert form not in decoded
    assert world.corpus()["requests"] == 2


@examples(300)
@given(st.text(min_size=6, max_size=12), st.text(max_size=5), st.text(max_size=5), st.data())
def test_masked_json_is_json_of_the_same_length(secret, before, after, data):
    line = json.dumps(
        {"a": before + secret + after, "b": [secret]}, ensure_ascii=data.draw(st.booleans())
    )
    # A string can also match by chance, beginning or ending inside an escape.
    start = data.draw(st.integers(7, len(line) - 8))
    masked = Masks([scrub_of([secret, line[start : start + 7]])]).apply(line.encode())

    assert len(masked) == len(line.encode())
    json.loads(masked)


def test_a_string_across_two_segments(world):
    session = world.session().prompt(f"use {SECRET}").save()
    whole = session.path.read_bytes()
    put(session.path, whole[: whole.index(SECRET.encode()) + 5])
    world.run("sync")
    put(session.path, whole)

    assert "found 1 time" in world.scrub(SECRET).out
    os.utime(session.path)
    world.run("sync")

    assert len(world.segments(session.path)) == 2
    assert world.archived(session.path) == whole.replace(SECRET.encode(), STARS.encode())
    assert world.segments(session.path, 2) == []


@pytest.mark.parametrize("is_a_transcript", [True, False])
def test_a_string_that_a_later_write_completes_is_masked_whole(world, is_a_transcript):
    session = world.session().prompt(f"{SECRET} and {SECRET}.").save()
    path = session.path if is_a_transcript else session.path.with_suffix("") / "tool-results/a.txt"
    whole = session.path.read_bytes()
    put(path, whole[:5])
    world.scrub(SECRET)
    for end in (whole.rindex(SECRET.encode()) + 14, len(whole)):
        put(path, whole[:end])
        world.run("sync")

    assert world.archived(path) == whole.replace(SECRET.encode(), STARS.encode())
    assert holders(world.home.path, SECRET[:14]) + world.segments(path, 2) == []
    world.segments(path)[1].write_bytes(b"rot")
    assert world.json("archive", "verify")["ok"]


def test_a_copy_that_was_cut_short_goes_too_now_and_later(world):
    session = world.session().prompt(f"My key is {SECRET}").say(f"Not {SECRET[:12]}, though.")
    session.record("last-prompt", lastPrompt=f"My key is {SECRET[:14]}…")
    session.call("Bash", f"Preview:\n{SECRET[:13]}\n...", command="env")

    assert "2 of them cut short" in world.scrub(SECRET).out
    session.record("last-prompt", lastPrompt=f"My key is {SECRET[:14]}…")
    world.run("sync")

    assert holders(world.home.path, SECRET[:13]) == []
    assert f"Not {SECRET[:12]}, though.".encode() in world.archived(session.path)
    assert world.corpus()["unparsed_lines"] == 0


def test_so_does_the_label_that_a_running_session_has_yet_to_write(world):
    session = world.session().prompt("word\n" * 37 + SECRET)
    world.scrub(SECRET)

    session.record("last-prompt", lastPrompt="word " * 37 + f"{SECRET[:15]}…")
    world.run("sync")

    assert holders(world.home.path, SECRET[:10]) == []


def test_a_terminal_takes_every_line_of_a_paste_and_shows_none(world):
    world.session().prompt(f"{SECRET} and hunter22").save()
    keyboard, terminal = pty.openpty()
    command = [*GAUGED, "archive", "scrub", "--yes"]
    with subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=subprocess.PIPE) as run:
        assert b"paste" in run.stderr.readline()
        os.write(keyboard, f"{SECRET}\r\rhunter22".encode())
        time.sleep(0.5)
        os.write(keyboard, b"\r\r")
        run.communicate()
    shown = os.read(keyboard, 1 << 16).decode()
    os.close(keyboard)
    os.close(terminal)

    assert ("(string 1, 2)" in shown, SECRET in shown) == (True, False)
    assert holders(world.home.path, SECRET) + holders(world.home.path, "hunter22") == []


def test_the_preview_warns_of_signed_thinking_and_changes_nothing(world):
    signed, plain = world.session().prompt("go").think(SECRET), world.session().prompt(SECRET)
    signed.records[-1]["message"]["content"] = [
        {"type": "thinking", "thinking": f"it is {SECRET}", "signature": "c2ln"}
    ]

    preview = world.run("archive", "scrub", "--dry-run", stdin=SECRET.encode()).out
    warning = preview.partition("signed thinking")[2].partition("Claude Code's")[0]

    assert (signed.id in warning, plain.id in warning) == (True, False)
    assert "--yes" in world.fail("archive", "scrub", stdin=SECRET.encode())
    assert SECRET.encode() in world.archived(plain.path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_list_as_windows_saves_it(world, encoding):
    world.session().prompt(f"{SECRET} and hunter22")

    world.run("archive", "scrub", "-y", stdin=f"{SECRET} \r\n\r\nhunter22".encode(encoding))

    assert holders(world.home.path, SECRET) + holders(world.home.path, "hunter22") == []


@pytest.mark.parametrize(
    ("given_in", "cause"),
    [(b"\n", "nothing to scrub"), (b"abc", "under 6 bytes"), (b"caf\xe9 latin", "not UTF-8"),
     (b"input_tokens", "how records are built"), (b"assistant", "how records are built")],
)  # fmt: skip
def test_strings_that_would_do_harm_are_refused(world, given_in, cause):
    session = world.session().prompt("abc").say("ok")

    assert cause in world.fail("archive", "scrub", "--yes", stdin=given_in)
    world.run("sync")
    assert world.archived(session.path) == session.path.read_bytes()
    assert SECRET not in world.fail("archive", "scrub", SECRET)


def test_a_sessions_id_is_refused(world):
    session = world.session().prompt("hi")

    assert "such as" in world.fail("archive", "scrub", "--yes", stdin=session.id.encode())


def test_restore_and_session_say_when_the_file_there_still_holds_it(world):
    session, clean = world.session().prompt(SECRET), world.session().prompt("hi")
    world.scrub(SECRET)

    found = [world.json("session", one.id) for one in (session, clean)]
    assert [one["unscrubbed"] for one in found] == [str(session.path), None]
    assert found[0]["resume"][0] == f"gauged archive restore {session.id}"
    assert "still holds what was scrubbed" in world.fail("archive", "restore", session.id)


def test_uninstall_writes_no_mask_into_the_settings(world):
    put(world.settings, json.dumps({"env": {"KEY": SECRET}}))
    world.install_hooks_only()
    world.scrub(SECRET)
    assert holders(world.home.path, SECRET) == []

    world.run("uninstall")

    assert json.loads(world.settings.read_text()) == {"env": {"KEY": SECRET}}


def test_masks_find_what_a_plain_search_finds_in_any_range():
    rng = random.Random(0)
    data = b"".join(rng.choice([SECRET.encode(), b"Zq7kLm", b"Vb2Tn8w", b" "]) for _ in range(400))
    read = Masks([scrub_of([SECRET])]).over(lambda offset, length: data[offset : offset + length])
    expected = data.replace(SECRET.encode(), STARS.encode())

    for offset in range(0, len(data), 7):
        assert read(offset, 23) == expected[offset : offset + 23]


class TestForgettingAMemory:
    @pytest.mark.parametrize("typed", ["{path}", "keys.md", "--memory=keys", "--file={path}"])
    def test_all_its_versions_go_and_its_neighbours_stay(self, world, typed):
        world.session().prompt("hi")
        path, other = world.memory / "keys.md", put(world.memory / "other.md", "apricot")
        for text in (f"old {SECRET}", f"new {SECRET}"):
            put(path, text)
            world.run("sync")

        said = world.run("archive", "forget", typed.format(path=path), "--yes").out
        world.run("sync", "--rebuild")

        assert holders(world.home.path, SECRET) == []
        assert str(path) in said.partition("still hold it")[2]
        assert (world.archived(other), world.corpus()["sessions"]) == (b"apricot", 1)

    def test_sessions_that_hold_its_text_are_named_and_a_doubt_is_refused(self, world):
        path = put(world.memory / "keys.md", SECRET)
        put(world.root / "projects/-other/memory/keys.md", "another")
        reader = world.session().prompt("hi").read(path, SECRET)

        assert "fits 2" in world.fail("archive", "forget", "keys.md", "--yes")
        assert "No memory file fits" in world.fail("archive", "forget", "--memory", "nope", "--yes")
        assert reader.id in world.run("archive", "forget", path, "--dry-run").out

    def test_one_that_was_scrubbed_stays_forgotten(self, world):
        path = put(world.memory / "keys.md", f"plum {SECRET}")
        world.scrub(SECRET)
        world.run("archive", "forget", path, "--yes")
        os.utime(path)
        world.run("sync")

        assert holders(world.home.path, "plum") == []
