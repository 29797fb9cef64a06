"""What a code-mode script printed, and which part of that came from which of its calls."""

import json
from collections.abc import Sequence
from typing import Any

from gauged.harnesses.codex import records
from gauged.parsing import json_lines

_PROBES, _PROBE_CHARS, _LEAST_CHARS = 40, 80, 6


def parts_of(output: list[records.Part] | records.Text | str | None) -> list[str]:
    """A script often prints a tool's whole result, as JSON. This undoes the escapes."""
    texts = []
    for text in filter(None, (part.text for part in records.parts_of(output))):
        value = json_lines.decode(dict[str, Any], text.encode()) if text[0] == "{" else None
        is_result = value and ("chunk_id" in value or isinstance(value.get("content"), list))
        texts.append("\n".join(json_lines.strings_in(value, ("type",))) if is_result else text)
    return texts


def starts(text: str, outputs: Sequence[str]) -> dict[int, int]:
    """By its number, where each output that was printed begins in the text, in that order.

    A script can print any part of an output, and Codex cuts the middle of a long text.
    """
    found: dict[int, int] = {}
    for number, output in enumerate(outputs):
        probes = _probes_of(output)
        others = [other for other in outputs if other != output]
        own = [probe for probe in probes if not any(probe in other for other in others)]
        forms = (form for probe in own or probes for form in (probe, _escaped(probe)))
        places = [at for at in map(text.find, forms) if at >= 0]
        at = min(places, default=-1)
        # Equal outputs follow each other.
        while at in found:
            at = text.find(text[at : at + _LEAST_CHARS], at + 1)
        if at >= 0:
            found[at] = number
    return {found[at]: at for at in sorted(found)}


def _probes_of(output: str) -> list[str]:
    """Lines from all over it."""
    pieces = [
        line.strip()[:_PROBE_CHARS] for line in output.split("\n") if any(map(str.isalnum, line))
    ]
    pieces = [piece for piece in pieces if len(piece) >= _LEAST_CHARS] or pieces
    return [*pieces[:: len(pieces) // _PROBES + 1], *pieces[-1:]]


def _escaped(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]
