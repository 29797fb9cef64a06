"""gauged works when it is installed, not only in its checkout."""

import os
import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

from gauged.daemon import control
from tests.world import put, wait_for

CHECKOUT = Path(__file__).parents[2]


def test_a_built_wheel_installs_hooks_and_starts_its_own_daemon(world):
    source, environment = world.base / "source", world.base / "a venv"
    for name in ("gauged", "hooks", "migrations", "config"):
        shutil.copytree(CHECKOUT / name, source / name)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, source)
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    venv.create(environment, symlinks=True)
    packages = environment / "lib/python{}.{}/site-packages".format(*sys.version_info)
    shutil.unpack_archive(next(source.glob("dist/*.whl")), packages, "zip")
    # The dependencies are borrowed. A folder named here does not bring its editable installs.
    put(packages / "borrowed.pth", "\n".join(site.getsitepackages()))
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

    assert "1 interactive" in gauged("install").stdout
    assert "DEMO" in gauged("report", "--demo").stdout
    assert "<style>:root" in gauged("report", "--format", "html").stdout
    assert "c28b" in gauged("study", "status").stdout
    assert Path(gauged("experiment", "arm").stdout.strip()).is_relative_to(packages)
    gauged("daemon", "--stop")
    world.hook("SessionStart", source="startup")
    before = wait_for(lambda: control.health(world.home))["version"]
    assert os.fspath(environment) in world.home.launcher.read_text()

    # An upgrade under the running daemon: it becomes the new version by itself.
    marker = packages / "gauged/__init__.py"
    marker.write_text(marker.read_text().replace(before, "99.0"))
    world.hook("PreCompact")
    wait_for(lambda: (control.health(world.home) or {}).get("version") == "99.0")
    wait_for(lambda: len(world.ledger("SELECT * FROM events")) == 2)
