"""Prometheus metrics from a real daemon."""

import contextlib
import os
import socket
import subprocess

import httpx
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.postgres import free_port
from gauged.daemon import control
from gauged.system import locks
from tests import hostile
from tests.world import GAUGED, put, wait_for


def scrape(port, **options):
    return httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False, timeout=30, **options)


def samples(port):
    families = text_string_to_metric_families(scrape(port).text)
    return {(s.name[7:], *s.labels.values()): s.value for f in families for s in f.samples}


@contextlib.contextmanager
def daemon(world):
    world.save()
    port = free_port()
    with subprocess.Popen([*GAUGED, "daemon", "--metrics-port", str(port)]) as process:
        try:
            wait_for(lambda: control.health(world.home))
            wait_for(lambda: ("unparsed_lines",) in samples(port), 60)
            yield port
        finally:
            process.terminate()


def test_the_metrics_are_the_reports_figures_with_no_name_in_them(world):
    hostile.write(world)
    put(world.root / "projects/p/torn.jsonl", '{"type":"user","message":{"content":"hi"}}\n{oops\n')

    with daemon(world) as port:
        found, text = samples(port), scrape(port).text
        assert scrape(port, headers={"Host": "example.test"}).status_code == 400

    assert found["week_sessions", "interactive"] == 3
    assert found["week_compactions",] == 3
    assert found["unparsed_lines",] == 1
    (boot,) = world.json("report")["boot"]["by_mode"]
    assert found["boot_tokens", "interactive"] == boot["typical_tokens"]
    assert ("boot_tokens", "headless") not in found
    assert hostile.SECRET not in text
    assert "/" not in text


def test_a_stalled_archive_shows_as_lag_and_an_unfinished_event_as_depth(world):
    world.session().prompt("hi").say("hello")

    with daemon(world) as port:
        assert samples(port)["archive_lag_seconds",] == 0
        with locks.locked(world.home.lock("archive")):
            late = world.session().prompt("hi").save().path
            os.utime(late, (late.stat().st_mtime - 500,) * 2)
            put(world.home.spool / "1-x.event", "gauged1 1-x cli 1\n{")
            stalled = samples(port)
        wait_for(lambda: samples(port)["archive_waiting_files",] == 0)

    assert stalled["archive_lag_seconds",] >= 500
    assert (stalled["archive_waiting_files",], stalled["spool_events",]) == (1, 1)


def test_a_taken_port_does_not_stop_the_recording(world):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        put(world.home.config, f"[metrics]\nport = {taken.getsockname()[1]}\n")

        world.run("install")

        assert world.run("daemon", "--check").code == 0
        assert "Cannot listen on 127.0.0.1" in world.findings("warn")
