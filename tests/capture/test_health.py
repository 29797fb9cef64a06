"""The report and doctor say when hooks are silent or archiving has stopped, and only then."""

import json
import os
import shutil
import time
from datetime import UTC, datetime

import pytest

from gauged.core import clock
from gauged.daemon import control
from gauged.harnesses.claude_code.settings import layers
from gauged.system import locks
from gauged.system.home import Home
from tests.rig import call
from tests.world import put, wait_for


def about(world, *kinds):
    found = world.json("report")["findings"]
    return [f"{f['message']} {f['run']} {f['names']}" for f in found if f["kind"].startswith(kinds)]


def on_hooks(world):
    """What doctor says, before any sync, and then the report."""
    checks = [c for c in world.json("doctor")["checks"] if c["name"] in ("hooks", "settings")]
    faults = [f"{c['finding']} {c['fix']}" for c in checks if c["status"] != "ok"]
    assert len(faults) in (0, len(checks))
    return faults, about(world, "hooks", "no_hooks")


def assert_both_name(world, *words):
    for (said,) in on_hooks(world):
        assert [word for word in words if str(word) not in said] == []


def new_session(world, cwd=None, *, heard=False):
    session = world.session(cwd, days_ago=0).prompt("hi").say("hello").save()
    if heard:
        world.hook("SessionStart", session_id=session.id, cwd=str(cwd or world.project))
    return session


def add_settings(path, **more):
    put(path, json.dumps((json.loads(path.read_text()) if path.exists() else {}) | more))


@pytest.fixture
def installed(world):
    world.run("install", "--no-daemon")
    return world


def test_history_from_before_the_install_raises_no_alarm_even_if_restored_or_still_open(world):
    still_open, restored = (world.session(days_ago=age).prompt("hi") for age in (0.01, 40))
    world.run("install")
    assert world.json("report")["findings"] == []

    still_open.prompt("more")
    restored.path.unlink()
    world.run("archive", "restore", restored.id)
    put(restored.path.with_name("bookkeeping.jsonl"), '{"type": "summary"}\n')
    assert on_hooks(world) == ([], [])


def test_a_session_without_events_warns_until_one_in_its_folder_has_them(installed):
    new_session(installed, heard=True)
    assert on_hooks(installed) == ([], [])

    new_session(installed)
    new_session(installed, installed.base / "other", heard=True)
    assert_both_name(installed, "without hook events", "claude doctor", installed.project)

    new_session(installed, heard=True)
    assert on_hooks(installed) == ([], [])


def test_a_call_without_events_warns_though_its_session_had_some(installed):
    put(installed.home.config, "[archive]\nexclude = ['payroll']")
    session = new_session(installed, heard=True).call("Bash", command="true")
    call_id = session.records[-1]["message"]["content"][0]["tool_use_id"]
    installed.hook("PreToolUse", session_id=session.id, tool_name="Bash", tool_use_id=call_id)
    installed.run("sync")
    session.call("Read", failed=True).prompt("no tool").say("none").call("Bash", command="true")
    session.records[-2]["cwd"] = "/w/payroll"
    assert on_hooks(installed) == ([], [])
    session.prompt("still no tool")
    assert on_hooks(installed) == ([], [])

    session.call("Bash", "x" * 2_000_000, command="true").call("Bash", command="true")
    assert_both_name(installed, "without hook events", installed.project)


def test_a_restore_does_not_bring_back_a_warning_that_has_ended(installed):
    silent = installed.session().prompt("hi", timestamp=datetime.now(UTC).isoformat())
    assert_both_name(installed, "without hook events")
    new_session(installed, heard=True)
    silent.path.unlink()
    installed.run("archive", "restore", silent.id)

    assert on_hooks(installed) == ([], [])


def test_a_session_that_was_open_through_a_new_install_raises_no_alarm(installed):
    session = new_session(installed, heard=True)
    installed.run("uninstall")
    installed.run("install", "--no-daemon")
    session.call("Bash", command="true")

    assert on_hooks(installed) == ([], [])


def test_a_real_resume_with_hooks_off_warns_and_then_says_when_that_was(installed, claude):
    settings = installed.project / ".claude/settings.json"
    first = claude.run("with hooks", call("Bash", command="true"))
    add_settings(settings, disableAllHooks=True)
    assert on_hooks(installed) == ([], [])

    claude.run("only talk", resume=first)
    assert_both_name(installed, "disableAllHooks", settings)
    claude.run("work", call("Bash", command="true"), resume=first)
    assert_both_name(installed, "disableAllHooks", settings)

    settings.unlink()
    assert_both_name(installed, f"last on {datetime.now().astimezone():%Y-%m-}", "next session")
    claude.run("with hooks again", resume=first)
    assert on_hooks(installed) == ([], [])


def test_sessions_that_are_excluded_forgotten_or_forked_raise_no_alarm(installed):
    put(installed.home.config, "[archive]\nexclude = ['payroll']")
    new_session(installed, "/w/payroll", heard=True)
    installed.run("archive", "forget", new_session(installed, "/w/b", heard=True).id, "--yes")
    parent = installed.session().prompt("hi", timestamp=datetime.now(UTC).isoformat()).save()
    installed.hook("SessionStart", session_id=parent.id)
    installed.hook("SessionStart", session_id=parent.id, source="resume")
    installed.track(parent.fork()).prompt("on")

    assert on_hooks(installed) == ([], [])


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("managed-settings.json", {"allowManagedHooksOnly": True}),
        ("managed-settings.d/10-hooks.json", {"disableAllHooks": True}),
        ("managed-settings.d/10-hooks.json", {"strictPluginOnlyCustomization": ["hooks"]}),
    ],
)
def test_a_managed_policy_is_named_at_once(world, monkeypatch, name, settings):
    monkeypatch.setattr(layers, "MANAGED_FOLDERS", [str(world.base / "managed")])
    path = put(world.base / "managed" / name, json.dumps(settings))

    assert str(path) in world.run("install", "--no-daemon").err
    assert_both_name(world, *settings, path, "administrator")


@pytest.mark.parametrize(
    ("file", "key", "value"),
    [
        ("work/app/.claude/settings.json", "disableAllHooks", True),
        ("work/app/.claude/settings.local.json", "disableAllHooks", True),
        ("home/.claude/settings.json", "cleanupPeriodDays", "30"),
        ("home/.claude/settings.json", "model", 4),
    ],
)
def test_a_setting_that_silences_the_real_program_is_named(installed, claude, file, key, value):
    claude.run("with hooks")
    assert on_hooks(installed) == ([], [])

    add_settings(installed.base / file, **{key: value})
    claude.run("without")
    assert_both_name(installed, key, installed.base / file)


@pytest.mark.parametrize("relocate", [shutil.move, shutil.copytree])
def test_a_moved_data_folder_is_named_and_install_mends_it(installed, monkeypatch, relocate):
    installed.home = Home(relocate(installed.home.path, installed.base / "moved"))
    monkeypatch.setenv("GAUGED_HOME", str(installed.home.path))
    new_session(installed)
    assert_both_name(installed, "gauged install")
    assert "moved" in about(installed, "hooks")[0]

    # The author dates a session's first line up to nine seconds ahead.
    later_ms = clock.now_ms() + 10_000
    monkeypatch.setattr(clock, "now_ms", lambda: later_ms)
    installed.run("install", "--no-daemon")
    assert on_hooks(installed) == ([], [])


def test_settings_that_are_no_longer_json_are_named(installed):
    put(installed.settings, installed.settings.read_text() + ",")

    assert_both_name(installed, installed.settings)


def test_new_sessions_in_a_config_folder_without_hooks_are_named(installed):
    installed.root = installed.user / ".config/claude"
    new_session(installed)
    installed.run("sync")

    assert_both_name(installed, "--config-dir", installed.root)


def test_a_stopped_daemon_is_named_once_it_misses_something_and_until_it_is_back(world):
    world.run("install")
    first = world.session().prompt("hi").save()
    wait_for(lambda: world.segments(first.path))
    control.stop(world.home)
    assert about(world, "archiving") == []

    time.sleep(0.05)
    world.session().prompt("missed")
    for _ in range(2):
        assert "is not running" in about(world, "archiving")[0]
    assert "Archiving has stopped" in world.findings("warn")
    world.run("install")
    assert about(world, "archiving") == []


def test_a_daemon_that_runs_and_fails_is_named(world):
    world.run("install")
    world.home.spool.rmdir()
    world.home.spool.touch()
    wait_for(lambda: control.health(world.home)["error"])
    wait_for(world.home.last_pass.read_text)
    world.home.spool.unlink()

    assert "failing" in about(world, "archiving")[0]


def test_a_daemon_that_holds_its_lock_and_has_not_looked_for_an_hour_is_named(installed):
    os.utime(put(installed.home.last_pass, ""), (time.time() - 3600,) * 2)
    time.sleep(0.05)
    installed.session().prompt("hi")

    with locks.locked(installed.home.lock("daemon")):
        assert "stuck" in about(installed, "archiving")[0]
