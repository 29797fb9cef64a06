"""The real daemon, over its socket."""

import asyncio
import json
import logging
import os
import shutil
import stat
import subprocess

import httpx
import pytest
import structlog

from gauged.daemon import control, logs
from gauged.system import sockets
from gauged.system.home import Home
from tests.world import GAUGED, put, wait_for

EVENT = {"session_id": "s1", "hook_event_name": "PreCompact"}


@pytest.fixture
async def client(world):
    world.run("install")
    with sockets.short_address(world.home.socket) as address:
        transport = httpx.AsyncHTTPTransport(uds=address)
        async with httpx.AsyncClient(
            transport=transport, base_url="http://localhost", timeout=30
        ) as opened:
            yield opened


async def test_it_answers_on_a_socket_that_only_its_owner_can_reach(world, client):
    assert (await client.get("/health")).json()["status"] == "ok"
    assert (await client.get("/version")).json()["version"] in world.run("--version").out
    await client.post("/events", json=EVENT)
    world.session().prompt("hi")
    world.run("sync")

    paths = [world.home.path, *world.home.path.rglob("*")]
    assert world.home.socket in paths
    assert [path for path in paths if stat.S_IMODE(path.lstat().st_mode) & 0o077] == []


async def test_an_event_counts_once_whether_posted_or_spooled_or_both(world, client):
    bodies = [f"gauged1 n{n} cli 1\n{json.dumps(EVENT)}\nend\n" for n in range(20)]
    for number, body in enumerate(bodies):
        put(world.home.spool / f"n{number}.event", body)
    answers = await asyncio.gather(*(client.post("/events", content=b) for b in bodies * 2))

    assert {answer.status_code for answer in answers} == {200}
    assert world.corpus()["compactions"] == 20


async def test_a_bad_post_gets_a_4xx_that_names_the_cause(world, client):
    async def endless():
        for _ in range(70):
            yield b" " * (1 << 20)

    cases = [
        (b"{oops", 400, "not a JSON object"),
        (b"[" * 100_000, 400, "nested too deeply"),
        (b'{"hook_event_name": "PreCompact", "session_id": 7}', 400, "session_id"),
        (b" " * (65 << 20), 413, "64 MiB"),
        (endless(), 413, "64 MiB"),
    ]
    for body, code, cause in cases:
        answer = await client.post("/events", content=body)
        assert answer.status_code == code
        assert cause in answer.json()["detail"]
    assert world.ledger("SELECT * FROM events") == []
    assert "refused since it started: 5" in world.findings("warn")


def test_an_event_that_cannot_be_spooled_still_arrives_by_post(world):
    world.run("install")
    shutil.rmtree(world.home.spool)
    world.hook("PreCompact", trigger="auto")

    assert wait_for(lambda: world.ledger("SELECT name FROM events")) == [("PreCompact",)]


def test_only_one_runs_per_data_folder(world):
    world.run("install")
    second = subprocess.run(
        [*GAUGED, "daemon"], capture_output=True, text=True, timeout=60, check=False
    )

    assert second.returncode == 1
    assert "already runs" in second.stderr
    assert control.health(world.home)


def test_the_watcher_archives_every_kind_of_file_as_it_grows(world):
    world.run("install")
    session = world.session().prompt("hi").save()
    wait_for(lambda: world.archived(session.path) == session.path.read_bytes())

    subagent = session.delegate("look").say("found")
    session.save()
    result = put(session.path.with_suffix("") / "tool-results/big.txt", b"\x00\xff binary")
    note = put(world.memory / "note.md", "first")
    for path in (session.path, subagent.path, result, note):
        wait_for(lambda path=path: world.archived(path) == path.read_bytes())

    put(note, "first, and more")
    wait_for(lambda: world.archived(note, generation=2) == b"first, and more")
    assert world.archived(note) == b"first"


def test_the_foreground_daemon_works_in_a_folder_too_deep_for_a_socket_name(world, monkeypatch):
    world.home = Home(world.base / ("deep" * 40))
    monkeypatch.setenv("GAUGED_HOME", str(world.home.path))
    world.install_hooks_only()
    with subprocess.Popen([*GAUGED, "daemon"], stderr=subprocess.PIPE, text=True) as daemon:
        try:
            wait_for(lambda: control.health(world.home))
            world.home.spool.rmdir()
            world.hook("PreCompact")
            wait_for(lambda: control.health(world.home)["posts"]["accepted"])
        finally:
            daemon.terminate()
        assert "event=stopped" in daemon.stderr.read()

    assert daemon.returncode == 0
    assert not world.home.socket.exists()


def test_it_exits_when_its_data_folder_is_deleted(world):
    with subprocess.Popen([*GAUGED, "daemon"], stderr=subprocess.DEVNULL) as daemon:
        try:
            wait_for(lambda: control.health(world.home))
            world.home.path.rename(world.base / "trash")
            assert daemon.wait(30) == 0
        finally:
            daemon.kill()

    assert not world.home.path.exists()


def test_logs_are_json_lines_that_rotate(world):
    world.home.prepare()
    logs.configure(world.home, also_stderr=False)
    for _ in range(60):
        structlog.get_logger().info("filler", text="x" * 100_000)
    logging.basicConfig(level=logging.WARNING, handlers=[logging.NullHandler()], force=True)

    assert sorted(os.listdir(world.home.logs)) == [
        "daemon.log",
        *(f"daemon.log.{n}" for n in "123"),
    ]
    assert (
        json.loads((world.home.logs / "daemon.log").read_text().splitlines()[0])["event"]
        == "filler"
    )
