"""A forecast in words: for a terminal, or for a pull request, which others can read."""

import os
from collections import defaultdict
from collections.abc import Iterator

from gauged.core import tokens, words
from gauged.core.output import Alert, AlignedGrid, Block, Bullet, Heading, Paragraph, spaced
from gauged.core.steps import INSTRUCTION_KINDS, Kind
from gauged.gauges.startup.built_in import BuiltIn
from gauged.gauges.startup.changes import Change
from gauged.gauges.startup.forecast import Forecast
from gauged.gauges.startup.sizes import Row
from gauged.harnesses.startup import Omission

METHOD = (
    "Sizes include what the harness writes round each item. Tokens are estimates from default "
    f"weights, the same on every machine: median error {words.percent(tokens.FALLBACK_ERROR)}."
)
_SHOWN = 8


def verdict(found: Forecast) -> str:
    total, limit = words.count(found.total_tokens, "token"), found.max_tokens or 0
    return f"{total} is {found.total_tokens - limit:,} over the limit of {limit:,}."


class Wording:
    """With `is_public`, nothing outside the checkout `top` is quoted or has its folders named."""

    def __init__(self, found: Forecast, top: str, *, is_public: bool) -> None:
        self._found, self._top, self._is_public = found, top, is_public

    def blocks(self) -> list[Block]:
        found = self._found
        whose = "the repository's files" if found.project_only else "files"
        where = "" if self._is_public else f" in {words.path(found.folder)}"
        total = words.count(found.total_tokens, "token")
        lead: list[Block] = [Heading(f"A new session{where} loads {total} from {whose}")]
        if found.is_over:
            lead.append(Alert(verdict(found)))
        elif found.max_tokens is not None:
            lead.append(f"That is within the limit of {found.max_tokens:,}.")
        table = self._rows() if found.changes is None else self._changes(found.changes)
        return spaced(lead, table, self._notes(), [_built_in(found), Paragraph(METHOD, "dim")])

    def _rows(self) -> Iterator[Block]:
        found, grid = self._found, [["kind", "item", "chars", "tokens"]]
        for row in sorted(found.rows, key=lambda row: row.kind == Kind.FRAMING):
            grid.append([_kind(row), self._label(row), f"{row.chars:,}", f"{row.tokens:,}"])
            grid += self._sections(row, ",") if row.sections[1:] else []
        grid.append(["total", "", f"{found.total_chars:,}", f"{found.total_tokens:,}"])
        yield AlignedGrid(grid, (0, 1)) if found.rows else "No file, skill or agent would load."

    def _changes(self, changes: list[Change]) -> Iterator[Block]:
        found = self._found
        against = f"Against {found.against} ({(found.commit or '')[:8]})"
        if not changes:
            yield f"{against}: no change."
            return
        yield f"{against}: {found.change_tokens:+,} tokens, {found.change_chars:+,} characters."
        grid = [["change", "kind", "item", "chars", "tokens"]]
        for one in changes:
            was = f"{self._path(one.path_before)} → " if one.change == "renamed" else ""
            sizes = f"{one.change_chars:+,}", f"{one.change_tokens:+,}"
            grid.append([one.change, _kind(one), was + self._label(one), *sizes])
            grid += [["", *cells] for cells in self._sections(one, "+,")]
        yield AlignedGrid(grid, (0, 1, 2))

    def _sections(self, row: Row | Change, style: str) -> list[list[str]]:
        return [
            ["", f"  § {words.clipped(s.name, 60)}", f"{s.chars:{style}}", f"{s.tokens:{style}}"]
            for s in row.sections
            if self._may_quote(row.path)
        ]

    def _notes(self) -> Iterator[Block]:
        found = self._found
        yield from self._grouped(found.cut, "Cut: {}: {}.")
        for repeat in found.loaded_twice[:_SHOWN]:
            files = " and ".join(map(self._path, dict.fromkeys(repeat.paths)))
            example = f", such as: {repeat.example}" if self._may_quote(repeat.paths[1]) else "."
            yield Bullet(f"Loaded twice: {words.count(repeat.lines, 'line')} of {files}{example}")
        if more := len(found.loaded_twice[_SHOWN:]):
            yield Bullet(f"Loaded twice: lines of {words.count(more, 'more pair')} of files.")
        if found.garbled:
            files = words.listing([*map(self._path, found.garbled)], _SHOWN)
            yield Bullet(f"Garbled: {files}. The harness reads only UTF-8, so save it as that.")
        yield from self._grouped(found.waiting, "Not counted: {}, waiting for a path in {}")
        yield from self._grouped(found.left_out, "Not loaded: {}: {}.")

    def _grouped(self, omissions: list[Omission], sentence: str) -> Iterator[Block]:
        by_reason = defaultdict(list)
        for one in omissions:
            if self._may_quote(one.path) or omissions is self._found.cut:
                by_reason[one.reason].append(self._label(one))
        for reason, labels in by_reason.items():
            yield Bullet(sentence.format(words.listing(labels, _SHOWN), reason))

    def _label(self, one: Row | Change | Omission) -> str:
        if one.kind == Kind.FRAMING:
            return f"introduction to the {one.name}"
        if one.kind in INSTRUCTION_KINDS or one.kind == "settings":
            return self._path(one.path)
        if isinstance(one, Omission):
            return f"{one.kind} {one.name}"
        return f"{one.name} ({one.origin})"

    def _path(self, path: str | None) -> str:
        if path and path.startswith(f"{self._top}/"):
            return os.path.relpath(path, self._top if self._is_public else self._found.folder)
        return f"…/{words.last_part(path)}" if self._is_public else words.path(path)

    def _may_quote(self, path: str | None) -> bool:
        if not (self._is_public and path):
            return True
        return path.startswith(f"{self._top}/") and ".local." not in os.path.basename(path)


def _kind(row: Row | Change) -> str:
    return row.kind.replace("_", " ")


def _built_in(forecast: Forecast) -> str:
    found: BuiltIn = forecast.built_in
    unknown = ", ".join(part.name for part in found.parts if part.tokens is None)
    lead = "Not in the total or the limit"
    if not found.observed_at:
        return f"{lead}, and unknown until gauged has a session that records them: {unknown}."
    known = [
        f"{p.name} {p.tokens:,}{'+' * (not p.is_whole)}"
        for p in found.parts
        if p.tokens is not None
    ]
    where = "" if found.is_same_project else ", in another project"
    source = f"as on {words.day(found.observed_at)} with version {found.version}{where}"
    if found.tokens is None:
        end = f" Unknown: {unknown}." if unknown else ""
    else:
        end = f" With those, about {words.short(found.tokens + forecast.total_tokens)}."
    return f"{lead}, in tokens {source}: {', '.join(known)}.{end}"
