"""What the first release installed and changed is taken over by this one, in place."""

import io
import json
import shutil
import subprocess
import tarfile

import pytest

import gauged
from gauged.daemon import control
from gauged.harnesses.claude_code.author import define_skill
from tests.install.test_packaging import borrowing
from tests.world import CHECKOUT, put, wait_for

FIRST_RELEASE = "b545080f7b721829cbebabcde01df8d9c580d907"
SETTINGS = b'{\n    "model": "opus",\n    "env": {"A": "1"}\n}\n'


@pytest.fixture
def first_release(world):
    command = ["git", "-C", CHECKOUT, "archive", FIRST_RELEASE]
    done = subprocess.run(command, capture_output=True, check=False)
    if done.returncode:
        pytest.skip("the git history is needed, back to the first release")
    with tarfile.open(fileobj=io.BytesIO(done.stdout)) as packed:
        packed.extractall(world.base / "release", filter="data")
    return world.base / "release"


def install(source, packages):
    """Lay the tree out as its wheel does, in place of whatever was installed."""
    staged = shutil.copytree(source / "gauged", packages / "staged")
    for name in ("hooks", "migrations", "config"):
        shutil.copytree(source / name, staged / name)
    if (packages / "gauged").exists():
        (packages / "gauged").rename(packages / "replaced")
    staged.rename(packages / "gauged")


def test_the_first_releases_hooks_daemon_and_applied_change_survive_an_upgrade(
    world, first_release
):
    environment = world.base / "venv"
    packages = borrowing(environment)

    def run(*arguments):
        command = [environment / "bin/python", "-m", "gauged", *arguments]
        done = subprocess.run(
            command, cwd=world.project, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    put(world.settings, SETTINGS)
    define_skill(world.root, "idle")
    for number in range(50):
        session = world.session(days_ago=1 + number / 5).prompt("hi")
        session.skills({"idle": "Cuts, signs and announces a release. " * 6}).say("ok").save()
    install(first_release, packages)
    run("install")
    run("advise")
    run("apply", "1", "--yes")
    world.hook("PreCompact")
    wait_for(lambda: world.ledger("SELECT * FROM events"))
    assert control.health(world.home)["version"] == "0.1.0"
    assert "idle" in json.loads(world.settings.read_text())["skillOverrides"]
    world.sweep()

    install(CHECKOUT, packages)
    world.hook("PreCompact")

    wait_for(lambda: (control.health(world.home) or {}).get("version") == gauged.__version__)
    wait_for(lambda: len(world.ledger("SELECT * FROM events")) == 2)
    assert len(world.rows("sessions")) >= 50
    assert json.loads(run("doctor", "--format", "json"))["ok"]
    world.run("undo", "--yes")
    assert "skillOverrides" not in json.loads(world.settings.read_text())
    world.run("uninstall")
    assert world.settings.read_bytes() == SETTINGS
    assert not control.is_running(world.home)
