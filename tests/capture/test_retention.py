"""Only a routine expiry is made without a yes, and never by a command that reads."""

import contextlib
import os
import shutil
import sqlite3
import time
from unittest import mock

import pytest

from gauged.core.window import DAY_MS
from gauged.daemon import control
from tests.world import put, wait_for


def retain(world, days):
    put(world.home.config, f"[archive]\nretention_days = {days}")


def sessions(world, *ages):
    return [world.session(days_ago=age).prompt("hi").say("hello") for age in ages]


def held(world, some):
    return sum(bool(world.segments(session.path)) for session in some)


def waiting(world):
    found = world.json("report")["findings"]
    return " ".join(f"{f['message']} {f['run']}" for f in found if f["kind"] == "expiry_waits")


def days_ahead(days):
    return mock.patch(
        "gauged.core.clock.now_ms", return_value=int(time.time() * 1000) + days * DAY_MS
    )


@pytest.fixture
def recent(world):
    """Ten sessions within a retention of a year, whose first expiry had its yes."""
    some, _ = sessions(world, *range(10, 101, 10)), sessions(world, 400)
    retain(world, 365)
    world.run("archive", "expire", "--yes")
    return some


def test_the_first_expiry_waits_through_every_command_until_it_has_a_yes(world):
    some = sessions(world, 1, 10, 20, 30, 40)
    retain(world, 3)

    world.run("archive", "forget", "--before", "300d", "--dry-run")
    assert "4 of 5 sessions" in world.run("archive", "expire", "--dry-run").out
    assert "--yes" in world.fail("archive", "expire")
    for said in (world.run("sync").err, waiting(world), world.findings("warn")):
        assert "4 of 5 sessions" in said
        assert "gauged archive expire" in said
    assert held(world, some) == 5

    world.run("archive", "expire", "--yes")
    assert (held(world, some), held(world, some[:1]), waiting(world)) == (1, 1, "")
    assert "Nothing is" in world.run("archive", "expire").out


def test_a_routine_expiry_is_made_by_sync_and_by_no_command_that_reads(world, recent):
    old = sessions(world, 367)
    for command in ("report", "show sessions", "archive list", "archive expire --dry-run"):
        world.run(*command.split())
    world.run("archive", "forget", "--before", "30d", "--dry-run")
    assert (held(world, old), waiting(world)) == (1, "")

    assert "1 of 11 sessions" in world.run("sync", "--background").err
    assert (held(world, old), held(world, recent)) == (0, 10)


def test_the_daemon_makes_one_though_nothing_new_is_written(world, recent):
    old = sessions(world, 367)
    world.run("report")
    control.start(world.home)

    wait_for(lambda: not world.segments(old[0].path))
    assert held(world, recent) == 10


def test_a_shortened_retention_waits_however_little_it_takes(world, recent):
    retain(world, 95)
    world.run("sync")

    assert held(world, recent) == 10
    assert "shortened" in waiting(world)


def test_so_does_a_return_from_a_longer_one(world, recent):
    retain(world, 3650)
    old = sessions(world, 370)
    world.run("sync")
    retain(world, 365)
    world.run("sync")

    assert held(world, old) == 1


@pytest.mark.parametrize("days", [270, 730])
def test_a_clock_that_jumped_ahead_takes_nothing_even_once_sessions_follow_it(world, recent, days):
    sessions(world, 1 - days)
    with days_ahead(days):
        world.run("report")
        assert "clock" in world.run("sync").err
        assert "clock" in world.findings("warn")

    assert held(world, recent) == 10


def test_a_session_dated_by_a_clock_that_was_years_behind_waits(world, recent):
    misdated = sessions(world, 3000)

    assert "clock" in world.run("sync").err
    assert held(world, misdated) == 1


def test_unusually_many_wait(world, recent):
    old = sessions(world, 370, 371, 372)
    world.run("sync")

    assert held(world, old) == 3
    assert "unusually many" in waiting(world)


class TestMemories:
    @pytest.fixture
    def notes(self, world):
        """Written long ago and still in use. There is a session a day."""
        paths = [self.write(world.memory / f"m{number}.md", "good") for number in range(5)]
        sessions(world, *(age + 0.5 for age in range(8)))
        retain(world, 6)
        world.run("archive", "expire", "--yes")
        return paths

    def write(self, path, text):
        os.utime(put(path, text), (time.time() - 60 * 86400,) * 2)
        return path

    def pass_days(self, world, first, last):
        """With a session a day and a sync every other day. Return what the last one said."""
        for day in range(first, last + 1, 2):
            sessions(world, 1.5 - day, 0.5 - day)
            with days_ahead(day):
                said = world.run("sync").err
        return said

    def test_a_text_lasts_a_whole_retention_after_it_is_replaced_or_deleted(self, world, notes):
        notes[0].unlink()
        self.write(notes[1], "clobbered")
        world.run("sync")
        assert "now forgotten" in self.pass_days(world, 2, 4)
        assert [world.archived(path) for path in notes] == [b"good"] * 5

        said = self.pass_days(world, 7, 7)
        assert [world.archived(path) for path in notes] == [None] * 2 + [b"good"] * 3
        assert world.archived(notes[1], 2) == b"clobbered"
        assert [word for word in ("2 memories", "m0.md", "m1.md") if word not in said] == []

    def test_unusually_many_wait_and_are_named(self, world, notes):
        shutil.rmtree(world.memory)
        world.run("sync")
        self.pass_days(world, 2, 4)

        assert "unusually many" in self.pass_days(world, 7, 7)
        assert [world.archived(path) for path in notes] == [b"good"] * 5
        with days_ahead(7):
            assert "5 memories" in world.findings("warn")
            preview = world.run("archive", "expire", "--yes").out
        assert [path for path in notes if str(path) not in preview or world.archived(path)] == []

    def test_a_text_that_came_back_is_dated_anew(self, world, notes):
        notes[0].unlink()
        self.write(notes[1], "clobbered")
        world.run("sync")
        for path in notes[:2]:
            self.write(path, "good")
        world.run("report")
        notes[0].unlink()
        self.pass_days(world, 2, 4)
        self.pass_days(world, 7, 7)

        assert (world.archived(notes[0]), world.archived(notes[1])) == (b"good", None)
        assert world.archived(notes[1], 3) == b"good"

    def test_a_catalog_without_the_dates_starts_them_again(self, world, notes):
        notes[0].unlink()
        world.run("sync")
        with contextlib.closing(sqlite3.connect(world.home.catalog)) as db:
            db.execute("DROP TABLE outdated")

        assert "now forgotten" in self.pass_days(world, 2, 2)
        assert world.archived(notes[0]) == b"good"
