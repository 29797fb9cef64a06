"""Types into a program on a pty, and gives back all that it drew."""

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios
import time

_ESCAPES = re.compile(r"\x1b\[[0-9;?<>=]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|\x1b.")
_MOST_S = 40


def converse(command, cwd, env, exchange):
    """Wait for each pattern, in what is drawn without its blanks, and then type its keys."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 160, 0, 0))
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    env = {**env, "TERM": "xterm-256color"}
    drawn, seen = b"", 0

    def text():
        return "".join(_ESCAPES.sub("", drawn.decode(errors="replace")).split())

    with subprocess.Popen(command, cwd=cwd, env=env, start_new_session=True, **streams) as program:
        try:
            for pattern, keys in exchange:
                deadline = time.monotonic() + _MOST_S
                while not (found := re.search(pattern, text()[seen:])):
                    if time.monotonic() > deadline:
                        return {"code": 1, "stdout": text(), "stderr": f"never drawn: {pattern}"}
                    if select.select([ours], [], [], 0.2)[0]:
                        drawn += os.read(ours, 1 << 16)
                seen += found.end()
                os.write(ours, keys.encode())
        finally:
            program.terminate()
            while program.poll() is None:
                if select.select([ours], [], [], 0.1)[0]:
                    os.read(ours, 1 << 16)
    return {"code": 0, "stdout": text(), "stderr": ""}
