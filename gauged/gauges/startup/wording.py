"""A forecast in words: for a terminal, or for a pull request, which others can read."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator

from gauged.core import tokens, words
from gauged.core.output import (
    Alert,
    AlignedGrid,
    Block,
    Bullet,
    Column,
    Table,
    figure,
)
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
_SHOWN, _ROWS_TO_A_SECTION = 8, 4


def verdict(found: Forecast) -> str:
    total, limit = words.count(found.total_tokens, "token"), found.max_tokens or 0
    return f"{total} is {found.total_tokens - limit:,} over the limit of {limit:,}."


class Wording:
    """With `is_public`, nothing outside the checkout `top` is quoted or has its folders named."""

    def __init__(self, found: Forecast, top: str, *, is_public: bool) -> None:
        self._found, self._top, self._is_public = found, top, is_public

    def table(self) -> Table:
        found = self._found
        whose = "the repository's files" if found.project_only else "files"
        where = "" if self._is_public else f" in {words.path(found.folder)}"
        title = (
            f"A new session{where} loads {words.count(found.total_tokens, 'token')} from {whose}"
        )
        lead: list[str] = []
        if found.is_over:
            lead.append(Alert(verdict(found)))
        elif found.max_tokens is not None:
            lead.append(f"That is within the limit of {found.max_tokens:,}.")
        remarks = [*self._notes(), _built_in(found)]
        table = Table(found.rows, method=METHOD, remarks=remarks, title=title, body=self._body)
        if found.changes is None:
            sizes = figure("chars", lambda row: row.chars), figure("tokens", lambda row: row.tokens)
            columns = [Column("kind", _kind), Column("item", self._label), *sizes]
            empty = "No file, skill or agent would load."
            return table._replace(columns=columns, lead=lead, order="tokens", empty=empty)
        change = f"{found.change_tokens:+,} tokens, {found.change_chars:+,} characters"
        against = f"Against {found.against} ({(found.commit or '')[:8]})"
        lead.append(f"{against}: {change if found.changes else 'no change'}.")
        columns = [
            Column("change", lambda row: row.change),
            Column("kind", _kind),
            Column("item", self._changed),
            _change("chars", lambda row: row.change_chars),
            _change("tokens", lambda row: row.change_tokens),
        ]
        changes = found.changes
        return table._replace(rows=changes, columns=columns, lead=lead, order="tokens", empty="")

    def _body(self, table: Table) -> Iterator[Block]:
        """Each file has its sections under it or, where room is short, its largest."""
        found, grid = self._found, table.grid()
        style, blanks = (",", [""]) if found.changes is None else ("+,", ["", ""])
        most = table.limit and max(1, table.limit // _ROWS_TO_A_SECTION)
        lines = grid.rows[:1]
        for row, cells in zip(table.listed, grid.rows[1:], strict=True):
            lines.append(cells)
            is_divided = row.sections[1:] or found.changes is not None
            sections = row.sections if is_divided and self._may_quote(row.path) else []
            for one in sorted(sections, key=lambda one: -abs(one.tokens))[:most]:
                name = f"  § {words.clipped(one.name, 60)}"
                lines.append([*blanks, name, f"{one.chars:{style}}", f"{one.tokens:{style}}"])
        if found.changes is None:
            lines.append(["total", "", f"{found.total_chars:,}", f"{found.total_tokens:,}"])
        yield AlignedGrid(lines, grid.text_columns)

    def _changed(self, one: Change) -> str:
        was = f"{self._path(one.path_before)} → " if one.change == "renamed" else ""
        return was + self._label(one)

    def _notes(self) -> Iterator[str]:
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

    def _grouped(self, omissions: list[Omission], sentence: str) -> Iterator[str]:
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


def _change(title: str, amount: Callable[[Change], int]) -> Column:
    """A large cut ranks as high as a large addition."""
    return Column(title, lambda row: f"{amount(row):+,}", True, value=lambda row: abs(amount(row)))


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
