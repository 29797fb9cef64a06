"""Install changes only its own entries, and uninstall takes only those away."""

import json
import os
import stat
import sys
from unittest import mock

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlmodel import SQLModel

from gauged.daemon import control
from gauged.evidence import orm
from tests.world import put

EVENTS = {"SessionStart", "PreToolUse", "PostToolUse", "PreCompact"}
THEIRS = """{
\t"futureKey": {"naïve": [1, 2.5, null]},
\t"hooks": {
\t\t"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "lint"}]}],
\t\t"Stop": []
\t}
}"""


@pytest.fixture
def no_daemon():
    with mock.patch.object(control, "start", return_value={"pid": 0}):
        yield


def test_install_archives_hooks_starts_and_reports_and_uninstall_keeps_the_data(world):
    session = world.session(days_ago=90).prompt("hi").say("hello")
    put(world.settings, THEIRS)
    installed = world.run("install")

    assert "outlive" in installed.err
    assert "1 session, " in installed.out
    assert world.archived(session.path) == session.path.read_bytes()
    assert world.run("doctor").code == 0
    assert world.findings("warn") == ""
    pid = control.health(world.home)["pid"]
    world.run("install")
    assert control.health(world.home)["pid"] == pid

    world.run("uninstall")
    world.sweep()
    assert world.settings.read_text() == THEIRS
    assert not control.is_running(world.home)
    assert world.corpus()["sessions"] == 1


@pytest.mark.usefixtures("no_daemon")
class TestSettings:
    def test_other_keys_and_hooks_stay_and_a_backup_is_kept(self, world):
        put(world.settings, THEIRS)
        world.run("install")
        once = world.settings.read_bytes()
        world.run("install")

        before, after = json.loads(THEIRS), json.loads(once)
        assert set(after["hooks"]) == EVENTS | {"Stop"}
        assert after["futureKey"] == before["futureKey"]
        assert after["hooks"]["PreToolUse"][0] == before["hooks"]["PreToolUse"][0]
        assert world.settings.read_bytes() == once
        assert [path.read_text() for path in world.home.backups.iterdir()] == [THEIRS]

    def test_uninstall_keeps_what_was_added_since_even_inside_its_own_group(self, world):
        world.run("install")
        settings = json.loads(world.settings.read_text())
        mine = {"type": "command", "command": "echo gauged"}
        settings["hooks"]["PreCompact"][0]["hooks"].append(mine)
        put(world.settings, json.dumps({**settings, "model": "opus"}))
        world.run("uninstall")

        left = {"hooks": {"PreCompact": [{"hooks": [mine]}]}, "model": "opus"}
        assert json.loads(world.settings.read_text()) == left

    def test_a_dry_run_shows_the_diff_and_writes_nothing(self, world):
        put(world.settings, THEIRS)
        world.session().prompt("hi")

        assert '+\t\t"SessionStart": [' in world.run("install", "--dry-run").out
        assert world.settings.read_text() == THEIRS
        assert not world.home.path.exists()

    @pytest.mark.parametrize(
        ("content", "cause"),
        [
            (b'{"a": 1,\n}', "comma"),
            (b'{\n// mine\n"a": 1}', "no comments"),
            (b"[]", "JSON object"),
            (b'{"hooks": []}', '"hooks"'),
            (b'{"hooks": {"PreToolUse": {}}}', "hooks.PreToolUse"),
            (b'{"a": 1, "a": 2}', "twice"),
            (b'{"a": NaN}', "NaN"),
            (b'{"a": "caf\xe9"}', "not UTF-8"),
            ('{"a": 1}'.encode("utf-16"), "UTF-16"),
            (b"[" * 100_000, "nested"),
        ],
        ids=lambda value: value if isinstance(value, str) else "",
    )
    def test_what_cannot_be_parsed_is_refused_untouched_but_history_is_archived(
        self, world, content, cause
    ):
        put(world.settings, content)
        session = world.session().prompt("hi")

        assert cause in world.fail("install")
        assert world.settings.read_bytes() == content
        assert world.archived(session.path)

    @pytest.mark.parametrize(
        "content", [b"", b"\n\n", b'\xef\xbb\xbf{\r\n  "a": "\\udc80"\r\n}\r\n']
    )
    def test_files_as_people_save_them_keep_their_style(self, world, content):
        put(world.settings, content)
        world.run("install")

        written = world.settings.read_bytes()
        assert set(json.loads(written)["hooks"]) == EVENTS
        assert written.startswith(content[:19].strip())
        world.run("uninstall")
        assert world.settings.read_bytes() == content

    def test_it_writes_through_a_chain_of_links_and_keeps_the_mode(self, world):
        target = put(world.base / "dotfiles/claude.json", "{}")
        target.chmod(0o640)
        store = world.base / "store"
        store.mkdir()
        (store / "link.json").symlink_to(target)
        store.chmod(0o555)
        world.settings.symlink_to(store / "link.json")

        world.run("install")
        assert set(json.loads(target.read_text())["hooks"]) == EVENTS
        world.run("uninstall")
        assert os.readlink(world.settings) == str(store / "link.json")
        assert (target.read_text(), stat.S_IMODE(target.stat().st_mode)) == ("{}", 0o640)

    @pytest.mark.parametrize("text", ['{"hooks":{"PreToolUse":[]},"a":1.10}', '{"hooks":{}}'])
    def test_uninstall_gives_back_empty_keys_too_even_under_a_newer_format(self, world, text):
        put(world.settings, text)
        world.install_hooks_only()
        put(world.home.format, "99")
        world.run("uninstall")

        assert world.settings.read_text() == text

    def test_the_report_notices_that_the_hooks_have_gone(self, world):
        world.install_hooks_only()
        assert "gauged install" not in world.run("report").out
        put(world.settings, "{}")
        assert "gauged install" in world.run("report").out

    def test_a_read_only_target_is_refused(self, world):
        put(world.settings, "{}").chmod(0o444)

        assert "read-only" in world.fail("install")
        assert world.settings.read_text() == "{}"

    def test_a_read_only_folder_is_refused_unless_this_user_can_write_to_it(self, world):
        put(world.settings, "{}").parent.chmod(0o555)

        if os.geteuid() == 0:
            world.run("install")
            assert set(json.loads(world.settings.read_text())["hooks"]) == EVENTS
            world.run("uninstall")
        else:
            assert f"{world.root} is read-only" in world.fail("install")
        assert world.settings.read_text() == "{}"

    def test_several_config_folders_go_in_together_and_out_one_by_one(self, world):
        work = world.user / ".claude-work"
        work.mkdir()
        world.run("install", "--config-dir", world.root, "--config-dir", work)
        assert "The daemon stays" in world.run("uninstall", "--config-dir", world.root).err

        assert json.loads(world.settings.read_text()) == {}
        assert set(json.loads((work / "settings.json").read_text())["hooks"]) == EVENTS
        world.run("uninstall")
        assert json.loads((work / "settings.json").read_text()) == {}

    @pytest.mark.parametrize(
        ("key", "value"), [("cleanupPeriodDays", 0), ("disableAllHooks", True)]
    )
    def test_settings_that_stop_the_record_are_warned_of_and_left_alone(self, world, key, value):
        put(world.settings, json.dumps({key: value}))

        assert key in world.run("install").err
        assert key in world.findings("fail")
        assert json.loads(world.settings.read_text())[key] == value

    def test_doctor_notices_hooks_that_vanished_or_point_at_another_python(self, world):
        world.run("install")
        with mock.patch.object(sys, "executable", "/another/python"):
            assert "start-daemon" in world.findings("fail")
        put(world.settings, "{}")

        assert "lacks gauged's SessionStart" in world.findings("fail")
        assert "Fix: gauged install" in world.run("doctor", check=False).out
        assert world.run("doctor", check=False).code == 1


def test_doctor_before_install_says_what_to_run_and_creates_nothing(world):
    assert "gauged install" in world.findings("fail")
    assert not world.home.path.exists()


def test_the_migrations_build_the_tables_that_the_models_describe(world):
    world.run("sync")
    with orm.engine(world.home.ledger).connect() as connection:
        assert orm.Event.__tablename__ in SQLModel.metadata.tables
        assert compare_metadata(MigrationContext.configure(connection), SQLModel.metadata) == []
