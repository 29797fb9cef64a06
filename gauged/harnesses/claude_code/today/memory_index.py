"""The memory index, quoted line by line, with the warning that a cut one gets."""

from pathlib import Path

from gauged.core import words
from gauged.core.steps import Item, Kind
from gauged.core.text import clean
from gauged.harnesses.claude_code import layout, memory
from gauged.harnesses.claude_code.settings import layers
from gauged.harnesses.claude_code.today import content
from gauged.harnesses.claude_code.today.setup import Setup, omission, preamble, prose, split

_PREAMBLE_CHARS, _HEADING_CHARS, _WARNING_CHARS = 27, 146, 138
_QUOTED_CHARS = 80


def load(setup: Setup) -> None:
    default = memory.default_folder(layout.tree_of(Path(setup.root)), setup.project)
    path = f"{layers.memory_folder(setup.layers) or default}/{layout.INDEX_NAME}"
    if not setup.files.is_file(path):
        return
    if not setup.has_memory:
        setup.leave_out(Kind.MEMORY_INDEX, layout.INDEX_NAME, path, "auto memory is switched off")
        return
    if not (whole := content.as_loaded(split(setup.text(path) or "")[1])):
        return
    kept = memory.loaded_index(whole)
    framing = prose(_HEADING_CHARS) + path + "> " * (kept.count("\n") + 1)
    if kept != whole:
        loss, quote = _loss(whole, kept)
        framing += prose(_WARNING_CHARS) + _size(whole) + loss + quote
        setup.found.cut.append(omission(Kind.MEMORY_INDEX, layout.INDEX_NAME, path, loss))
    setup.found.sent.append(preamble("memory", _PREAMBLE_CHARS))
    form = "cut" if kept != whole else None
    setup.send(Item(Kind.MEMORY_INDEX, layout.INDEX_NAME, kept, clean(path), form), framing)


def _size(whole: str) -> str:
    lines, size = whole.count("\n") + 1, f"{len(whole) / 1024:.1f}".removesuffix(".0") + "KB"
    if len(whole) <= memory.INDEX_CHARS:
        return f"{lines} lines (limit: {memory.INDEX_LINES})"
    if lines <= memory.INDEX_LINES:
        return f"{size} (limit: 24.4KB) — index entries are too long"
    return f"{lines} lines and {size}"


def _loss(whole: str, kept: str) -> tuple[str, str]:
    """What was cut, and the start of that as the warning quotes it."""
    if whole[len(kept)] != "\n":
        return f"everything after the first {len(kept)} characters of line 1 was cut off", ""
    lines, count = whole.split("\n"), kept.count("\n") + 1
    first = lines[count].strip()
    if (short := words.clipped(first, _QUOTED_CHARS)) != first:
        to_a_word = short.rpartition(" ")[0]
        short = f"{to_a_word}…" if len(to_a_word) > _QUOTED_CHARS // 2 else short
    loss = f"{len(lines) - count} of {len(lines)} lines were cut off, starting at line {count + 1}"
    return loss, f' ("{short}")' if first else ""
