"""Locks are shared with the releases that took them with a bare flock."""

import fcntl
import stat

import pytest

from gauged.system import locks


def refuse():
    raise TimeoutError


def test_a_lock_and_a_bare_flock_exclude_each_other(tmp_path):
    path = tmp_path / "a.lock"
    with locks.locked(path), path.open() as other, pytest.raises(BlockingIOError):
        fcntl.flock(other, fcntl.LOCK_EX | fcntl.LOCK_NB)

    with path.open() as other:
        fcntl.flock(other, fcntl.LOCK_EX | fcntl.LOCK_NB)
        assert locks.is_locked(path)
        with pytest.raises(TimeoutError), locks.locked(path, refuse):
            pass
    assert not locks.is_locked(path)


def test_a_lock_file_is_private_and_keeps_what_its_holder_wrote(tmp_path):
    path = tmp_path / "a.lock"
    with locks.locked(path):
        path.write_text("123 host")
        with pytest.raises(TimeoutError), locks.locked(path, refuse):
            pass

        assert path.read_text() == "123 host"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_locking_does_not_bring_back_a_deleted_folder(tmp_path):
    with pytest.raises(FileNotFoundError), locks.locked(tmp_path / "gone/a.lock"):
        pass
