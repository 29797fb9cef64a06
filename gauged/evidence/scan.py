"""Finding the source files under a watched folder."""

import os
import stat
from collections.abc import Iterator


def scan(tree: str, problems: dict[str, str]) -> Iterator[tuple[str, os.stat_result]]:
    """Yield every regular file, through symbolic links. Note what is unreadable in `problems`."""
    pending = [tree]
    entered = {os.path.realpath(tree)}
    while pending:
        folder = pending.pop()
        try:
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        except FileNotFoundError:
            continue
        except OSError as error:
            problems[folder] = error.strerror or "unreadable"
            continue
        try:
            # By descriptor, so that the kernel does not walk the whole path for each file.
            for entry in list(os.scandir(descriptor)):
                path = f"{folder}/{entry.name}"
                try:
                    if entry.is_dir():
                        if not entry.is_symlink() or _leads_somewhere_new(path, entered):
                            pending.append(path)
                    elif stat.S_ISREG((status := entry.stat()).st_mode):
                        yield path, status
                except FileNotFoundError:
                    continue
                except OSError as error:
                    problems[path] = error.strerror or "unreadable"
        finally:
            os.close(descriptor)


def _leads_somewhere_new(link: str, entered: set[str]) -> bool:
    """A link to a folder above one already entered would loop, or take in the whole disk."""
    target = os.path.realpath(link)
    inside = target.rstrip("/") + "/"
    here = os.path.realpath(os.path.dirname(link))
    if any(f"{folder}/".startswith(inside) for folder in (*entered, here)):
        return False
    entered.add(target)
    return True
