"""The YAML block at the top of a Markdown file."""

import functools
import re

from gauged.core.text import clean

Fields = dict[str, str | list[str]]

_BLOCK = re.compile(r"\A\s*---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_PLAIN_LINES = re.compile(r"(?:[\w-]+: +[^\s\[{|>&*!'\"#][^\n#]*\n)*")
_MAX_YAML_CHARS = 32_000


def split(text: str) -> tuple[str, str]:
    """Return the block, empty if there is none, and the body."""
    found = _BLOCK.match(text)
    return (found[1], text[found.end() :]) if found else ("", text)


@functools.lru_cache(maxsize=2048)
def fields(block: str) -> Fields:
    """Read it as YAML. Descriptions often hold a stray colon, so fall back to reading by line."""
    if len(block) > _MAX_YAML_CHARS or _PLAIN_LINES.fullmatch(block):
        return fields_by_line(block)
    import yaml

    try:
        loaded = yaml.load(block, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        loaded = None
    if not isinstance(loaded, dict):
        return fields_by_line(block)
    found: Fields = {}
    for key, value in loaded.items():
        if isinstance(value, str):
            found[key] = clean(value)
        elif isinstance(value, list):
            found[key] = [clean(one) for one in value if isinstance(one, str)]
    return found


def fields_by_line(block: str) -> Fields:
    """Each line as `key: value`, as a program without a YAML parser reads it."""
    pairs = (line.partition(":") for line in block.split("\n"))
    return {key.strip(): value.strip().strip("\"'") for key, colon, value in pairs if colon}


def text_of(found: Fields, key: str) -> str:
    value = found.get(key, "")
    return value.strip() if isinstance(value, str) else ", ".join(value)
