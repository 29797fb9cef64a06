"""Runs inside a fresh network namespace: serves the script and runs one command against it.

Reads a job as JSON on stdin and prints the outcome as JSON.
"""

import fcntl
import json
import socket
import struct
import subprocess
import sys
import threading

from api import ScriptedApi
from responses_api import ResponsesApi
from terminal import converse

APIS = {"messages": ScriptedApi, "responses": ResponsesApi}
SIOCSIFFLAGS = 0x8914
UP_LOOPBACK_RUNNING = 0x1 | 0x8 | 0x40


def main():
    job = json.load(sys.stdin)
    with socket.socket() as probe:
        fcntl.ioctl(probe, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", UP_LOOPBACK_RUNNING))
    api = APIS[job["api"]](job["script"], job["cache"])
    threading.Thread(target=api.serve_forever, daemon=True).start()
    address = f"http://127.0.0.1:{api.server_port}"
    env = {name: value.replace("@API@", address) for name, value in job["env"].items()}
    command = [word.replace("@API@", address) for word in job["command"]]
    if job["exchange"]:
        outcome = converse(command, job["cwd"], env, job["exchange"])
    else:
        done = subprocess.run(
            command,
            cwd=job["cwd"],
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        outcome = {"code": done.returncode, "stdout": done.stdout, "stderr": done.stderr}
    json.dump({**outcome, "log": api.log}, sys.stdout)


if __name__ == "__main__":
    main()
