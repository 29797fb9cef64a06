"""Writing an archived file back out: byte for byte, over nothing, and only inside its target."""

import contextlib
import os
import tempfile

from gauged.evidence import segments
from gauged.evidence.archive import Archive
from gauged.evidence.catalog import File
from gauged.evidence.segments import DamagedError
from gauged.system import disk

RESTORED, ALREADY_THERE = "restored", "already there"


def restore(archive: Archive, file: File, tree: str) -> tuple[str, str]:
    """Put the file under `tree`. Return its path there, and what happened or why it did not.

    It gets today's time: with its old one, the harness's next sweep would take it again.
    """
    target = os.path.normpath(f"{tree}/{file.path.removeprefix(file.tree)}")
    if os.path.lexists(target):
        is_same = _is_same(archive, file, target)
        return target, ALREADY_THERE if is_same else "a different file is there, and was left alone"
    folder = os.path.dirname(target)
    if not f"{os.path.realpath(folder)}/".startswith(f"{os.path.realpath(tree)}/"):
        return target, "it would land outside the target folder"
    try:
        disk.make_private_folders(folder)
        _write_new(archive, file, target)
    except DamagedError:
        return target, "its copy is damaged; run: gauged archive verify"
    except OSError as error:
        return target, error.strerror or "it cannot be written"
    return target, RESTORED


def _is_same(archive: Archive, file: File, target: str) -> bool:
    with contextlib.suppress(OSError):
        if os.path.isfile(target) and os.path.getsize(target) == file.size:
            with open(target, "rb") as there:
                held = archive.catalog.segments(file)
                return all(segments.digest(there.read(s.length)) == s.xxh128 for s in held)
    return False


def _write_new(archive: Archive, file: File, target: str) -> None:
    with tempfile.NamedTemporaryFile(dir=os.path.dirname(target), prefix=disk.TEMPORARY) as draft:
        draft.writelines(archive.read(file))
        if draft.tell() != file.size:
            raise DamagedError(f"{file.path}: a segment is missing")
        draft.flush()
        os.fsync(draft.fileno())
        # Unlike a rename, a link fails if something took the name meanwhile.
        os.link(draft.name, target)
