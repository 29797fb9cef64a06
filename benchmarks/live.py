"""gauged while sessions grow, and the scripts that Claude Code waits for."""

import contextlib
import json
import os
import signal
import statistics
import subprocess
import threading
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from benchmarks import processes
from benchmarks.bench import GAUGED, Bench, Result, in_turns, ratio
from benchmarks.corpus import LongSession
from gauged.daemon import control

_TURN_EVERY_S, _FOLLOWED_S = 5, 60
_LARGE_MB = 30
_LOCAL = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextlib.contextmanager
def _long_sessions(bench: Bench, count: int, megabytes: int) -> Iterator[list[LongSession]]:
    sessions = [LongSession(bench.root, project, megabytes) for project in range(count)]
    try:
        bench.gauged("sync")
        yield sessions
    finally:
        for session in sessions:
            session.author.path.unlink()
        bench.gauged("archive", "forget", *(one.author.id for one in sessions), "--yes")


def new_turn(bench: Bench) -> Result:
    with _long_sessions(bench, 1, 100) as [session]:

        def after_a_turn() -> float:
            session.take_a_turn()
            return bench.gauged("report").cpu_seconds

        cpu = in_turns({"new": after_a_turn, "none": lambda: bench.gauged("report").cpu_seconds})
    found, more = ratio(cpu["new"], cpu["none"], 1.5, "CPU s"), cpu["new"] - cpu["none"]
    return Result(f"{found.measured}, {more:.2f} s more", found.met or more <= 0.15)


@contextlib.contextmanager
def _growing(bench: Bench, sessions: list[LongSession]) -> Iterator[None]:
    """Each takes a turn every few seconds, with a hook event if the hooks are installed."""
    stop = threading.Event()

    def grow() -> None:
        began, turns = time.monotonic(), 0
        while not stop.wait(began + turns * _TURN_EVERY_S / len(sessions) - time.monotonic()):
            (session := sessions[turns % len(sessions)]).take_a_turn()
            turns += 1
            last = session.author.records[-1]["message"]["content"]
            if bench.home.hook.exists() and isinstance(last, list):
                event = {
                    "hook_event_name": "PreToolUse",
                    "session_id": session.author.id,
                    "transcript_path": str(session.author.path),
                    "cwd": session.cwd,
                    "tool_name": "Bash",
                    "tool_use_id": last[0]["tool_use_id"],
                }
                subprocess.run(
                    [bench.home.hook], input=json.dumps(event).encode(), env=bench.env, check=True
                )

    (thread := threading.Thread(target=grow)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@contextlib.contextmanager
def _dashboard(bench: Bench) -> Iterator[str]:
    command = [*GAUGED, "dashboard", "--no-open"]
    with subprocess.Popen(
        command, env=bench.env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as served:
        try:
            assert served.stdout
            yield served.stdout.readline().decode().strip()
        finally:
            served.terminate()


def _page_seconds(url: str) -> float:
    """The median, with a second between pages as for someone who reads them."""
    times = []
    for _ in range(15):
        time.sleep(1)
        began = time.perf_counter()
        _LOCAL.open(url).read()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def ten_sessions(bench: Bench) -> tuple[Result, Result]:
    """A dashboard page with and without the daemon, and the daemon by itself."""
    with _long_sessions(bench, 10, _LARGE_MB) as sessions, _dashboard(bench) as url:
        idle = _page_seconds(url)
        with _growing(bench, sessions):
            alone = ratio(_page_seconds(url), idle, 2)
        with bench.installed() as pid:
            idle = _page_seconds(url)
            with _growing(bench, sessions):
                helped, sizes = ratio(_page_seconds(url), idle, 2), []

                def watch() -> None:
                    for _ in range(_FOLLOWED_S):
                        time.sleep(1)
                        sizes.append(processes.family_mb(pid))

                share = processes.cpu_share(pid, watch)
            lag = statistics.median(_lag_seconds(bench, session) for session in sessions)
    page = Result(
        f"{helped.measured}; without the daemon {alone.measured}", helped.met and alone.met
    )
    measured = f"{share:.1%}, {max(sizes):.0f} MB; a turn shows after {lag:.1f} s"
    return page, Result(measured, share <= 0.15 and max(sizes) <= 150)


def _lag_seconds(bench: Bench, session: LongSession) -> float:
    """From a turn until the session's status line is written again."""
    time.sleep(1)
    line = bench.home.status / session.author.id
    before, began = line.stat().st_ctime_ns, time.monotonic()
    session.take_a_turn()
    while line.stat().st_ctime_ns == before and time.monotonic() - began < 30:
        time.sleep(0.02)
    return time.monotonic() - began


def idle_daemon(bench: Bench) -> Result:
    with bench.installed() as pid:
        # Long enough to take in one periodic scan.
        share, size = processes.cpu_share(pid, lambda: time.sleep(305)), processes.resident_mb(pid)
    return Result(f"{share:.2%}, {size:.0f} MB", size <= 90 and share <= 0.005)


def scripts(bench: Bench) -> tuple[Result, Result]:
    """The status line script, and the hook at its slowest: with the daemon up, hung or down."""
    session, empty = LongSession(bench.root, 0, 1).author, bench.user / "empty"
    empty.write_text("#!/bin/sh\nexit 0\n")
    empty.chmod(0o700)
    event = {"session_id": "s", "hook_event_name": "PreToolUse", "tool_input": {"text": "x" * 1000}}

    def paired(script: Path, tail: str, given: object) -> tuple[float, float]:
        pairs = [
            [_script_ms(bench, f"'{one}'{tail}", given) for one in (script, empty)]
            for _ in range(150)
        ]
        ours, floor = (statistics.median(times) for times in zip(*pairs, strict=True))
        return ours, floor

    def hook() -> tuple[float, float]:
        return paired(bench.home.hook, " 2>/dev/null || true", event)

    with bench.installed() as pid:
        bench.gauged("statusline", "--install")
        # Claude Code's own is about this long.
        status = {"session_id": session.id, "more": "x" * 1200}
        if not subprocess.check_output(
            [bench.home.status_script], input=json.dumps(status).encode()
        ):
            raise RuntimeError("the status line is empty, so its time would mean nothing")
        line, hooks = paired(bench.home.status_script, "", status), [hook()]
        os.kill(pid, signal.SIGSTOP)
        try:
            hooks.append(hook())
        finally:
            os.kill(pid, signal.SIGCONT)
        control.stop(bench.home)
        hooks.append(hook())
    session.path.unlink()
    return ratio(*line, 2, "ms"), ratio(*max(hooks, key=lambda pair: pair[0] / pair[1]), 1.75, "ms")


def _script_ms(bench: Bench, command: str, given: object) -> float:
    """Run as Claude Code runs it. The pause lets the last run's post finish, as a session would."""
    payload = json.dumps(given).encode()
    time.sleep(0.03)
    began = time.perf_counter()
    subprocess.run(
        ["/bin/sh", "-c", command], input=payload, env=bench.env, capture_output=True, check=True
    )
    return (time.perf_counter() - began) * 1000
