"""A session that is read on from checkpoints gives the index that one whole reading gives."""

import contextlib
import random
import shutil
import sqlite3
from collections import Counter
from unittest import mock

import msgspec
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from gauged.index import tables
from gauged.index.build import desk
from gauged.index.timelines import ROLLED, timeline_of
from tests.gauges.test_profile import MOVES, act, start
from tests.index.test_properties import another, examples, history
from tests.index.test_reuse import QUOTE
from tests.world import put

# These hold no facts, or hold them in pieces that depend on when the syncs came.
NOT_COMPARED = "checkpoints checkpoint_pages undo meta items texts rollups timelines".split()  # noqa: SIM905


def facts(world):
    with contextlib.closing(sqlite3.connect(world.home.index)) as db:
        found = {
            row.table: sorted(db.execute(f"SELECT * FROM {row.table}"), key=str)
            for row in tables.TABLES
            if row.table not in NOT_COMPARED
        }
        for session, *_ in found["sessions"]:
            found[f"timeline {session}"] = msgspec.to_builtins(timeline_of(db, session))
        sums = Counter()
        for session, _, *terms, packed in db.execute("SELECT * FROM rollups"):
            for label, figures in ROLLED.decode(packed):
                sums.update({(session, *terms, label, n): one for n, one in enumerate(figures)})
        found["rollups"] = {key: total for key, total in sums.items() if total}
        found["missing"] = db.execute(
            "SELECT bundle FROM loads WHERE bundle NOT IN (SELECT bundle FROM items) UNION"
            " SELECT text FROM versions WHERE text NOT IN (SELECT hash FROM texts)"
        ).fetchall()
    return found


def assert_equals_a_rebuild(world):
    world.run("sync")
    incremental = facts(world)
    world.run("sync", "--rebuild")
    rebuilt = facts(world)

    assert incremental.keys() == rebuilt.keys()
    for name, rows in rebuilt.items():
        assert incremental[name] == rows, name


def grow(world, whole, rng, syncs):
    """Write the files in random pieces and a random order. Half the cuts are inside a line."""
    lengths = dict.fromkeys(whole, 0)
    step = 2 * sum(map(len, whole.values())) // syncs + 1
    while left := [path for path in whole if lengths[path] < len(whole[path])]:
        path = rng.choices(left, [len(whole[one]) - lengths[one] for one in left])[0]
        end = lengths[path] + rng.randint(1, step)
        if rng.random() < 0.5 or path.suffix != ".jsonl":
            end = whole[path].find(b"\n", end) + 1 or len(whole[path])
        lengths[path] = end
        put(path, whole[path][:end])
        world.run("sync")


def taken_back(world):
    world.save()
    whole = {path: path.read_bytes() for path in sorted(world.root.rglob("*.jsonl*"))}
    for path in whole:
        path.unlink()
    return whole


@settings(examples(8), phases=[Phase.generate])
@given(st.lists(MOVES, min_size=10, max_size=40), st.integers(0, 1000))
def test_any_moves_written_in_any_pieces_equal_a_rebuild(world, resumed, moves, seed):
    with another(world) as inner:
        session = start(inner).say("hi")
        for move in moves:
            session = act(inner, session, *move)
        grow(inner, taken_back(inner), random.Random(seed), syncs=25)

        assert_equals_a_rebuild(inner)


@settings(examples(4), phases=[Phase.generate])
@given(st.integers(0, 1000))
def test_so_do_sessions_that_share_records_and_memories(world, resumed, seed):
    with another(world) as inner:
        for author in history(inner):
            author.save()
        grow(inner, taken_back(inner), random.Random(seed), syncs=40)

        assert_equals_a_rebuild(inner)
        assert len(inner.rows("reuse")) == 4


@settings(examples(6), phases=[Phase.generate])
@given(st.integers(0, 1000))
def test_so_do_real_sessions(public, working, resumed, seed):
    rng = random.Random(seed)
    mains = working.root.glob("projects/*/????????-*.jsonl")
    main = rng.choice(sorted(path for path in mains if 100_000 < path.stat().st_size < 3_000_000))
    files = [main, *sorted(main.with_suffix("").rglob("*.json*"))]
    with another(working) as inner:
        folder = inner.root / "projects/real"
        whole = {folder / path.relative_to(main.parent): path.read_bytes() for path in files}
        grow(inner, whole, rng, syncs=20)

        assert_equals_a_rebuild(inner)
    assert resumed[True] > resumed[False]


def test_a_new_turn_is_all_that_is_read_and_its_hook_events_count_once(world, resumed):
    world.install_hooks_only()
    put(note := world.memory / "note.md", QUOTE)
    session = start(world, days_ago=-1).say("hi")
    for number in range(12):
        call = {
            "session_id": session.id,
            "tool_name": "Read",
            "tool_input": {"file_path": str(note)},
        }
        session.read(note, QUOTE).say(QUOTE if number == 9 else "done")
        call["tool_use_id"] = session.records[-3]["message"]["content"][0]["id"]
        world.hook("PreToolUse", **call)
        world.run("sync")
    size = session.path.stat().st_size
    session.prompt("more").say("yes")

    with mock.patch("gauged.evidence.segments.read", wraps=desk.segments.read) as read:
        assert world.corpus()["requests"] == 26
    assert [call.args[1].offset for call in read.call_args_list] == [size]
    assert (world.corpus()["tool_calls"], len(world.rows("reuse")), resumed[False]) == (12, 1, 0)
    assert_equals_a_rebuild(world)


def test_a_transcript_that_is_rewritten_or_copied_is_read_again(world, resumed):
    session = start(world).say("hi")
    for _ in range(3):
        session.read("/app/a.py").say("ok")
        world.run("sync")
    lines = session.path.read_bytes().splitlines(keepends=True)
    session.path.write_bytes(b"".join(lines[2:]))
    world.run("sync")
    shutil.copy(session.path, put(world.root / f"projects/moved/{session.path.name}", ""))
    session.say("after")

    assert_equals_a_rebuild(world)
    assert world.corpus()["requests"] == 8


def test_literals_sections_and_complaints_written_in_pieces_equal_a_rebuild(world, resumed):
    note, text = world.memory / "note.md", "Use `tools/ship_blue.sh`, then `tools/warm_up.sh`."
    world.session(days_ago=3).write(note, text)
    session = world.session().instructions({world.project / "CLAUDE.md": f"# Motto\n{QUOTE}"})
    for number in range(12):
        session.prompt("Go on.").call("Bash", "warm_up.sh", command=f"ls {number}")
        if number == 6:
            session.read(note, text).say(QUOTE).call("Bash", command="tools/warm_up.sh")
            session.call("Bash", "Exit code 1", failed=True, command="tools/ship_blue.sh")
    grow(world, taken_back(world), random.Random(3), syncs=30)

    assert_equals_a_rebuild(world)
    found = facts(world)
    assert [row[5] for row in found["literal_uses"]] == ["tools/ship_blue.sh"]
    assert (len(found["section_echoes"]), len(found["complaints"])) == (1, 1)
    assert resumed[True] > 10
