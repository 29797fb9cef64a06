import os
import shutil
import tarfile
import time
from collections import Counter

import pytest

from gauged.daemon import control
from gauged.index.build import desk
from tests.rig import Claude
from tests.rig.codex import Codex
from tests.world import SHARED, World


@pytest.fixture(autouse=True)
def world(tmp_path, monkeypatch):
    """Every test gets a scratch home, whether it asks for one or not."""
    scratch = World(tmp_path.resolve())
    monkeypatch.setenv("HOME", str(scratch.user))
    monkeypatch.setenv("GAUGED_HOME", str(scratch.home.path))
    monkeypatch.setenv("TZ", "UTC")
    for name in (
        "CLAUDE_CONFIG_DIR",
        "CODEX_HOME",
        "GAUGED_TEAM_URL",
        "WSL_DISTRO_NAME",
        "WSL_INTEROP",
        "XDG_CONFIG_HOME",
        "XDG_DATA_HOME",
        "PYTHONDONTWRITEBYTECODE",
    ):
        monkeypatch.delenv(name, raising=False)
    time.tzset()
    yield scratch
    # A hook may have launched a daemon that has yet to take the lock.
    if scratch.home.launcher.exists():
        scratch.home.launcher.unlink()
        time.sleep(0.5)
    control.stop(scratch.home)


@pytest.fixture
def claude(world):
    return Claude(world.user, world.project)


@pytest.fixture
def codex(world):
    return Codex(world.user, world.project)


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip("the public data sets are not beside this checkout, in ../shared/data")
    return SHARED


@pytest.fixture
def public(world, shared):
    """Real transcripts of 40 versions, as the scratch home's history."""
    source = shared / "public-sessions/projects"
    shutil.copytree(source, world.root / "projects", copy_function=shutil.copyfile)
    for folder, _, _ in os.walk(world.root):
        os.chmod(folder, 0o700)
    return world


@pytest.fixture
def working(world, shared):
    """Weeks of real work in long sessions, as the scratch home's history."""
    with tarfile.open(shared / "working-histories/claude-code.tar.xz") as packed:
        packed.extractall(world.root, filter="data")
    return world


@pytest.fixture
def rollouts(world, shared):
    """72 real rollouts, as the scratch home's Codex history."""
    with tarfile.open(shared / "working-histories/codex.tar.xz") as packed:
        packed.extractall(world.user / ".codex", filter="data")
    return world


@pytest.fixture
def resumed(monkeypatch):
    """Pages are tiny, so that short sessions cross many. Counts the readings that went on."""
    monkeypatch.setattr("gauged.index.build.desk.CHECKPOINT_FROM_BYTES", 0)
    monkeypatch.setattr("gauged.index.build.context.PAGE_REQUESTS", 3)
    monkeypatch.setattr("gauged.index.build.context.MARGIN_REQUESTS", 2)
    monkeypatch.setattr("gauged.core.shelf.KEPT_AT_HAND", 1)
    monkeypatch.setattr("gauged.core.shelf.PAGE_ENTRIES", 4)
    outcomes, read_on = Counter(), desk.read_on

    def counted(*arguments):
        reading = read_on(*arguments)
        outcomes[reading is not None] += 1
        return reading

    monkeypatch.setattr(desk, "read_on", counted)
    return outcomes


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    # A machine can install all that a test needs, but a plain copy of the tree has no history.
    is_excused = "git history" in str(report.longrepr)
    if report.skipped and os.environ.get("GAUGED_NO_SKIPS") and not is_excused:
        report.outcome = "failed"
        report.longrepr = f"skipped where everything should be present: {report.longrepr}"
    return report
