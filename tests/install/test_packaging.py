"""gauged works when it is installed, not only in its checkout."""

import os
import shutil
import site
import subprocess
import sys
import tarfile
import venv
from pathlib import Path

from packaging.version import Version

from gauged.daemon import control
from tests.world import CHECKOUT, commit, git, put, wait_for

BUILT = shutil.ignore_patterns("__pycache__", "_version.py")


def borrowing(environment):
    """Make a virtual environment with this one's dependencies, and return its site-packages."""
    venv.create(environment, symlinks=True)
    packages = environment / "lib/python{}.{}/site-packages".format(*sys.version_info)
    # A folder named here does not bring its editable installs.
    put(packages / "borrowed.pth", "\n".join(site.getsitepackages()))
    return packages


def copy_to(source):
    for name in ("gauged", "hooks", "migrations", "config"):
        shutil.copytree(CHECKOUT / name, source / name, ignore=BUILT)
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, source)
    return source


def build(kind, source):
    script = f"from setuptools import build_meta; build_meta.build_{kind}('dist')"
    subprocess.run([sys.executable, "-c", script], cwd=source, check=True, capture_output=True)
    return next(source.glob("dist/*"))


def version_of(source):
    command = [sys.executable, "setup.py", "--version"]
    return Version(subprocess.check_output(command, cwd=source, text=True).split()[-1])


def test_each_commit_has_a_higher_version_whatever_the_tags_the_clock_and_the_depth(
    world, monkeypatch
):
    source, shallow = copy_to(world.base / "source"), world.base / "shallow"

    def committed(day):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{day}T12:00:00Z")
        return commit(source)

    first = version_of(committed("2027-03-02"))
    git(source, "tag", "v9.0")
    with_a_slow_clock = version_of(committed("2027-03-01"))
    git(world.base, "clone", "--depth=1", committed("2027-03-03").as_uri(), shallow)

    assert (first.public, first.local[0]) == ("0.2.20270302120000.1", "g")
    assert Version("0.1.0") < first < Version(with_a_slow_clock.public) < version_of(shallow)


def test_an_sdist_keeps_its_version_and_a_copy_without_git_has_the_bare_one(world):
    source = commit(copy_to(world.base / "source"))
    sdist = build("sdist", source)
    with tarfile.open(sdist) as packed:
        packed.extractall(world.base, filter="data")
    shutil.rmtree(source / ".git")

    kept = version_of(world.base / sdist.name.removesuffix(".tar.gz"))
    assert sdist.name == f"gauged-{kept}.tar.gz"
    assert version_of(source) == Version("0.2") < kept


def test_a_built_wheel_installs_hooks_and_starts_its_own_daemon(world):
    """It is built from a plain copy of the tree, which lies inside someone else's repository."""
    source, environment = copy_to(world.base / "other/source"), world.base / "a venv"
    commit(source.parent)
    wheel = build("wheel", source)
    packages = borrowing(environment)
    shutil.unpack_archive(wheel, packages, "zip")
    shipped = {path.name for path in (packages / "gauged").rglob("*")}
    for name in ("gauged", "hooks", "migrations", "config"):
        assert {p.name for p in (source / name).rglob("*.*") if p.suffix != ".pyc"} <= shipped
    shutil.rmtree(source)
    world.session().prompt("hi").say("hello").save()

    def gauged(*arguments):
        command = [environment / "bin/python", "-m", "gauged", *arguments]
        return subprocess.run(
            command, cwd=world.project, check=True, capture_output=True, text=True
        )

    assert "1 session" in gauged("install").stdout
    assert "DEMO" in gauged("report", "--demo").stdout
    assert "<style>:root" in gauged("report", "--format", "html").stdout
    assert "c28b" in gauged("study", "status").stdout
    assert Path(gauged("experiment", "arm").stdout.strip()).is_relative_to(packages)
    gauged("daemon", "--stop")
    world.hook("SessionStart", source="startup")
    assert wait_for(lambda: control.health(world.home))["version"] == "0.2"
    assert os.fspath(environment) in world.home.launcher.read_text()

    # An upgrade under the running daemon: it becomes the new version by itself.
    put(packages / "gauged/_version.py", 'VERSION = "99.0"')
    (packages / "gauged/__init__.py").touch()
    world.hook("PreCompact")
    wait_for(lambda: (control.health(world.home) or {}).get("version") == "99.0")
    wait_for(lambda: len(world.ledger("SELECT * FROM events")) == 2)
