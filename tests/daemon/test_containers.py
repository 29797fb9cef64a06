"""The compose file as Compose reads it, and its commands run with no Docker engine.

The daemon gets namespaces of its own with the same read-only mounts, in place of a container.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gauged.daemon import control
from tests.rig.programs import CHECKOUT, INSTALLS, ISOLATE
from tests.world import wait_for


@pytest.fixture
def compose(world):
    program = shutil.which("docker-compose", path=f"{INSTALLS}/compose/bin:{os.environ['PATH']}")
    if not program:
        pytest.skip("docker-compose is needed to read the compose file")

    def read(*options, **variables):
        environment = {"HOME": str(world.user), "GAUGED_HOME": str(world.home.path)}
        environment |= {"GAUGED_USER": "1234:99", "GAUGED_CODE": str(world.project), **variables}
        command = [program, "--env-file", os.devnull, *options, "config", "--format", "json"]
        done = subprocess.run(
            command, cwd=CHECKOUT, env=environment, capture_output=True, text=True, check=False
        )
        return done.stderr if done.returncode else json.loads(done.stdout)["services"]

    return read


def test_the_compose_file_is_private_by_default(world, compose):
    services = compose("--profile", "team")

    assert list(compose()) == ["daemon"]
    assert services["daemon"]["user"] == "1234:99"
    assert "GAUGED_USER" in compose(GAUGED_USER="")
    mounts = {
        (v["source"], v["target"], v.get("read_only", False)) for v in services["daemon"]["volumes"]
    }
    expected = ((world.root, True), (world.project, True), (world.home.path, False))
    assert mounts == {(str(path), str(path), read_only) for path, read_only in expected}
    assert services["postgres"]["environment"]["POSTGRES_PASSWORD"] == ""
    for service in services.values():
        assert [port["host_ip"] for port in service["ports"]] == ["127.0.0.1"]
        assert service["healthcheck"]["test"]


def test_hooks_on_the_host_reach_the_contained_daemon_and_start_no_other(world, compose):
    if not shutil.which("unshare") or subprocess.run([*ISOLATE, "true"], check=False).returncode:
        pytest.skip("Linux namespaces are needed to stand in for a container")
    service = compose()["daemon"]
    world.run("install")
    world.run("install", "--no-daemon")
    assert not control.is_running(world.home)
    world.hook("SessionStart", source="startup", session_id="before")
    mounts = [
        shlex.join(["mount", "--bind", "--read-only", volume["source"], volume["target"]])
        for volume in service["volumes"]
        if volume.get("read_only")
    ]
    script = " && ".join([*mounts, f"exec {shlex.join(service['command'])}"])
    environment = service["environment"] | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    }
    contained = [
        *ISOLATE,
        "--mount",
        "--pid",
        "--fork",
        "--mount-proc",
        "--kill-child",
        "sh",
        "-c",
        script,
    ]

    def is_healthy():
        check = service["healthcheck"]["test"][1:]
        return (
            subprocess.run(check, env=environment, capture_output=True, check=False).returncode == 0
        )

    assert not is_healthy()
    with subprocess.Popen(contained, env=environment) as container:
        try:
            wait_for(is_healthy)
            # As where the socket cannot cross to the host.
            world.home.socket.unlink()
            world.hook("SessionStart", source="startup", session_id="during")
            transcript = world.session().prompt("hi").say("hello").save().path

            wait_for(lambda: world.archived(transcript) == transcript.read_bytes())
            wait_for(lambda: len(world.ledger("SELECT * FROM events")) == 2)
            assert "runs in a container" in world.fail("daemon", "--stop")
            world.run("install", "--no-daemon")
        finally:
            container.kill()
    wait_for(lambda: not control.is_running(world.home))
    assert world.corpus()["sessions"] == 3
    assert world.findings("fail") == ""
