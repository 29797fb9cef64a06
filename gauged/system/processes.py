"""Processes and signals: starting, detaching and stopping, and what the platform offers."""

import contextlib
import errno
import importlib.util
import os
import signal
import sys
import time
from collections.abc import Callable


def is_native_windows() -> bool:
    return importlib.util.find_spec("fcntl") is None


def has_screen() -> bool:
    """Without one, Python would open a text browser in the terminal."""
    named = ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY", "WSL_DISTRO_NAME")
    return sys.platform == "darwin" or any(map(os.environ.get, named))


def id_namespace() -> str:
    """Names the host or container whose process ids this process sees."""
    import socket

    with contextlib.suppress(OSError):
        return f"{socket.gethostname()} {os.readlink('/proc/self/ns/pid')}"
    # A Mac's host name changes with its network.
    return sys.platform


def lower_priority() -> None:
    os.nice(10)


def detach() -> None:
    """Leave the parent's process group, to outlive its Ctrl-C and its terminal."""
    with contextlib.suppress(PermissionError):
        os.setsid()


def replace_with(command: list[str]) -> None:
    """Run another program as this process."""
    os.execv(command[0], command)


def stop_signals() -> tuple[signal.Signals, ...]:
    """Those that ask a process to stop: Ctrl-C, `kill` and a closed terminal."""
    return signal.SIGINT, signal.SIGTERM, signal.SIGHUP


def treat_kill_as_ctrl_c() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def stop(pid: int, has_stopped: Callable[[], bool]) -> bool:
    """Ask a process to stop, and kill it if it does not. Return whether it has stopped."""
    import psutil

    try:
        # psutil sends nothing to a later process that was given the same id.
        process = psutil.Process(pid)
        process.terminate()
        if wait_until(has_stopped, 10):
            return True
        process.kill()
    except psutil.NoSuchProcess:
        pass
    except psutil.AccessDenied:
        raise PermissionError(errno.EPERM, os.strerror(errno.EPERM)) from None
    return wait_until(has_stopped, 5)


def kill_group(pid: int) -> None:
    """Kill a child that was started in a session of its own, and all that it started."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(pid, signal.SIGKILL)


def wait_until(is_done: Callable[[], bool], timeout_s: float) -> bool:
    deadline = time.monotonic() + timeout_s
    while not is_done():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.03)
    return True
