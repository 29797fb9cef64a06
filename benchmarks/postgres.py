"""A real PostgreSQL in a scratch folder, on loopback, for the team's benchmark and tests."""

import contextlib
import glob
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path


def programs() -> Path | None:
    """Debian keeps the server's programs off the PATH."""
    found = [shutil.which("initdb"), *glob.glob("/usr/lib/postgresql/*/bin/initdb")]
    return next((Path(path).resolve().parent for path in found if path), None)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextlib.contextmanager
def running(folder_of_programs: Path) -> Iterator[str]:
    """Yield its address, with a password, up to the name of a database."""
    # It refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    password, port = secrets.token_hex(12), free_port()
    with tempfile.TemporaryDirectory(prefix="gauged-postgres-") as folder:
        Path(folder, "password").write_text(password)
        for path in (folder, f"{folder}/password") if user else ():
            shutil.chown(path, user or "")

        def run(program: str, *arguments: str) -> None:
            command = [str(folder_of_programs / program), "--pgdata=data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run(
            "initdb",
            "--username=team",
            "--pwfile=password",
            "--auth=scram-sha-256",
            "--no-sync",
            "--encoding=UTF8",
            "--no-locale",
        )
        options = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        run("pg_ctl", "start", "--log=log", f"--options={options}")
        try:
            yield f"postgresql://team:{password}@127.0.0.1:{port}"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")
