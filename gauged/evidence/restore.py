"""Writing an archived file back out: all that is whole, over nothing, and inside its target."""

import contextlib
import os
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Raw

from gauged.evidence.content import Content, Span
from gauged.evidence.masks import Masks
from gauged.evidence.segments import DamagedError
from gauged.parsing import json_lines
from gauged.system import disk

RESTORED, ALREADY_THERE = "restored", "already there"
DAMAGED = "its copy is damaged; run: gauged archive verify"
DIFFERENT = "a different file is there, and was left alone"
_UNMASKED = "the file there still holds what was scrubbed; delete it, then restore again"
IN_PART_THERE = "an earlier restore in part is there; move it away, then restore again"


class Outcome(NamedTuple):
    result: str
    """What happened, or why nothing did."""
    is_written: bool = False
    missing: tuple[Span, ...] = ()
    """The bytes of the original that a file which was restored in part lacks."""


def restore(content: Content, tree: str, target: str, masks: Masks, *, has_lines: bool) -> Outcome:
    """It gets today's time: with its old one, the harness's next sweep would take it again."""
    if os.path.lexists(target):
        return Outcome(_compared(content, target, masks))
    folder = os.path.dirname(target)
    if not _is_inside(folder, tree):
        return Outcome("it would land outside the target folder")
    kept: list[Span] = []
    try:
        disk.make_private_folders(folder)
        disk.write_new(target, _whole(content, kept, has_lines=has_lines))
    except DamagedError:
        return Outcome(DAMAGED)
    except OSError as error:
        return Outcome(error.strerror or "it cannot be written")
    starts, ends = [0, *(one.end for one in kept)], [*(one.start for one in kept), content.size]
    missing = tuple(Span(*gap) for gap in zip(starts, ends, strict=True) if gap[0] < gap[1])
    spans = " and ".join(f"{start:,} to {end:,}" for start, end in missing)
    partly = f"restored in part: bytes {spans} are damaged or missing"
    return Outcome(partly if missing else RESTORED, True, missing)


def complete(content: Content, tree: str, target: str) -> bool:
    """Add the rest to a file that only begins this one, and say whether there was such a file."""
    with contextlib.suppress(OSError, DamagedError):
        size = os.path.getsize(target)
        there = Content.on_disk(target, size, Masks())
        if _is_inside(target, tree) and 0 < size < content.size and content.agrees_with(there):
            rest = content.read(Span(size, content.size))
            with open(target, "ab") as file:
                return file.tell() == size and bool(file.write(rest))
    return False


def _is_inside(path: str, tree: str) -> bool:
    return f"{os.path.realpath(path)}/".startswith(f"{os.path.realpath(tree)}/")


def _compared(content: Content, target: str, masks: Masks) -> str:
    if not (os.path.isfile(target) and os.path.getsize(target) == content.size):
        return DIFFERENT
    if content.agrees_with(Content.on_disk(target, content.size, Masks())):
        return ALREADY_THERE
    is_original = masks and content.agrees_with(Content.on_disk(target, content.size, masks))
    return _UNMASKED if is_original else DIFFERENT


def _whole(content: Content, kept: list[Span], *, has_lines: bool) -> Iterator[bytes]:
    """Every whole line, or without lines all up to the first damage. It notes them in `kept`."""
    at, rest, is_cut = 0, b"", False
    for offset, part in content.whole_parts():
        data = part
        if offset != at and not has_lines:
            break
        if offset != at:
            rest, is_cut = b"", True
        at = offset + len(data)
        if is_cut:
            first, line_break, others = data.partition(b"\n")
            is_record = json_lines.decode(dict[str, Raw], first) is not None
            data, is_cut = data if is_record else others, not (is_record or line_break)
        data = rest + data
        end = data.rfind(b"\n") + 1 if has_lines and at < content.size else len(data)
        rest = data[end:]
        if end:
            kept.append(Span(at - len(data), at - len(rest)))
            yield data[:end]
    if content.size and not kept:
        raise DamagedError("Nothing of it is whole.")
