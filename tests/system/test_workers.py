"""A large first sync is spread over worker processes, and gives what one process would."""

import os
import signal
from unittest import mock

import pytest

from gauged.core.errors import GaugedError
from gauged.system import workers
from tests.index.test_reuse import QUOTE, memory

TABLES = ("sessions", "boot", "skills", "memory", "reads", "reuse")


@pytest.fixture
def pool(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    monkeypatch.setattr(workers, "_WORTH_BYTES", 0)


def square_and_process(number):
    return number * number, os.getpid()


def die(_):
    os.kill(os.getpid(), signal.SIGKILL)


def test_results_come_in_order_from_other_processes(pool):
    spread = workers.Workers()
    try:
        done = list(spread.map(square_and_process, range(200), total_bytes=1))
    finally:
        spread.close()

    assert [square for square, _ in done] == [n * n for n in range(200)]
    assert os.getpid() not in {pid for _, pid in done}


def test_a_killed_worker_is_named_as_the_cause(pool):
    spread = workers.Workers()
    with pytest.raises(GaugedError, match="A worker process was killed"):
        list(spread.map(die, range(20), total_bytes=1))
    spread.close()


def test_an_index_built_by_workers_equals_one_built_alone(world, request):
    path = memory(world)
    for number in range(20):
        session = world.session(days_ago=3 - number / 10).skills({"deploy": "Ships it."})
        session.prompt(f"task {number}").read(path, path.read_text()).say(QUOTE)
    world.track(session.fork()).prompt("go on").say("Done.")
    alone = {table: world.rows(table) for table in TABLES}

    request.getfixturevalue("pool")
    # Workers import the code afresh, so this breaks only work that stays in this process.
    with mock.patch("gauged.parsing.fingerprint.normal", side_effect=KeyError):
        world.run("sync", "--rebuild")

    assert {table: world.rows(table) for table in TABLES} == alone
    assert (len(alone["sessions"]), len(alone["reads"]), len(alone["reuse"])) == (21, 20, 20)
