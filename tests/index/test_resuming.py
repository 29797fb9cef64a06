"""The pass over a session can stop at any line, be stored, and go on."""

import pickle

import msgspec

from gauged.capture.sync import sync
from gauged.core.listener import Listener
from gauged.index.build import sources
from gauged.index.build.manifests import SharedRows
from gauged.index.build.session import SessionPass
from gauged.index.tracking import tracking_of
from tests.gauges.test_profile import act, start


def evidence_of(world, names):
    def ask(synced):
        tracking = tracking_of(synced.stores)
        return [sources.evidence_of(synced.db, synced.stores, tracking, name) for name in names]

    return sync(world.home, [world.root], Listener(), ask)


def rows_of(evidence, lines_at_a_time):
    one_pass = SessionPass(evidence)
    for file in one_pass.stream.transcripts():
        lines = b"".join(file.chunks()).splitlines(keepends=True)
        for at in range(0, len(lines), lines_at_a_time):
            some = lines[at : at + lines_at_a_time]
            one_pass.read(
                [file._replace(start=file.start + at, chunks=lambda some=some: iter(some))]
            )
            one_pass = pickle.loads(pickle.dumps(one_pass))
    return [(row.table, msgspec.to_builtins(row)) for row in one_pass.rows(SharedRows())]


def test_a_pass_that_is_resumed_after_every_line_gives_the_same_rows(world):
    session = start(world).say("hi")
    for move in "say read think delegate rewind skill clear pause compact run zeroed".split():  # noqa: SIM905
        session = act(world, session, move, 1, [])

    for evidence in evidence_of(world, [row["id"] for row in world.rows("sessions")]):
        whole = rows_of(evidence, 10**9)
        assert rows_of(evidence, 1) == whole
        assert "timelines" in dict(whole)


def test_so_do_real_sessions(public):
    longest = sorted(public.rows("sessions"), key=lambda row: -row["requests"])[:8]

    for evidence in evidence_of(public, [row["id"] for row in longest]):
        assert rows_of(evidence, 7) == rows_of(evidence, 10**9)
