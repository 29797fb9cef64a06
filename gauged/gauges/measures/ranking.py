"""The rows of a profile: all that the requests carried, grouped one way and ranked."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from gauged.core import words
from gauged.core.privacy import Model, Own
from gauged.core.steps import SERVER, Kind
from gauged.gauges.measures.boot_parts import with_boot_items
from gauged.gauges.measures.stacks import COMMAND, Frame, OwnFrame, Stack, stacks
from gauged.index.queries import profile
from gauged.index.queries.profile import Part
from gauged.index.queries.use import Use
from gauged.index.queries.view import View
from gauged.system import paths


class Earlier(Struct):
    entered: int
    carried: int
    dollars: float | None


class ProfileRow(Struct):
    source: Own
    """The source of most of its tokens."""
    name: str | None
    """None for all that has no such thing as the rows are grouped by, or whose is unknown."""
    title: str | None
    """For a session."""
    entered: int
    carried: int
    share: float | None
    """Of all that was carried."""
    output: int
    dollars: float | None
    unpriced: int
    """The tokens that `dollars` leaves out."""
    blocks: int
    by_source: dict[Own, int]
    """What makes up `carried`."""
    item: str | None
    """The row's subject, as `gauged why` takes it."""
    listing: int | None = None
    """What its entries in the listings were carried as. That is not in `carried`."""
    previous: Earlier | None = None
    """In the period before. None if there is none to compare with."""


class _OwnRow(ProfileRow):
    name: Own | None


class _ModelRow(ProfileRow):
    name: Model | None


class _Group(NamedTuple):
    name: str | None
    item: str | None = None
    title: str | None = None
    row: type[ProfileRow] = ProfileRow


class Grouping(NamedTuple):
    group_of: Callable[[View, Part], _Group]
    parts: Callable[[View], list[Part]] = profile.parts
    rest: str = "?"
    """What to call the row with no name."""
    is_compared: bool = True
    is_of_blocks: bool = True
    """If not, it groups whole requests."""


def _item(kind: str, name: str | None) -> _Group:
    return _Group(name, name and f"{kind}:{name}")


def _tool(_: View, part: Part) -> _Group:
    label = part.label
    if label.tool and label.command:
        return _item(COMMAND, label.command)
    if label.server:
        return _item(Kind.MCP_TOOL, label.tool)
    return _item(Kind.TOOL, label.tool)._replace(row=_OwnRow if label.tool else ProfileRow)


def _file(view: View, part: Part) -> _Group:
    file = part.label.file
    spelt = file and view.once(_spellings).setdefault(paths.identity(file), file)
    return _Group(spelt, spelt)


def _spellings(_: View) -> dict[str, str]:
    """For each file of a view, the spelling that was met first. `_file` fills it."""
    return {}


def _session(view: View, part: Part) -> _Group:
    session = view.scope.sessions[part.session or 0]
    return _Group(session.name, title=session.title)


def _harness(view: View, part: Part) -> _Group:
    return _Group(view.scope.sessions[part.session or 0].harness, row=_OwnRow)


def _project(view: View, part: Part) -> _Group:
    return _Group(view.scope.sessions[part.session or 0].project)


_WHOLE = functools.partial(Grouping, is_of_blocks=False)
GROUPINGS = {
    "source": Grouping(
        lambda _, part: _Group(part.label.source.value, row=_OwnRow), profile.parts_by_source
    ),
    "tool": Grouping(_tool, rest="(not from a tool)"),
    "file": Grouping(_file, with_boot_items, "(not from one file)"),
    "server": Grouping(
        lambda _, p: _item(SERVER, p.label.tool and p.label.server), rest="(not from a server)"
    ),
    "skill": Grouping(lambda _, p: _item(Kind.SKILL, p.label.skill), rest="(not from a skill)"),
    "agent": _WHOLE(lambda _, p: _agent(p.runs_as), rest="(main conversations)"),
    "session": _WHOLE(_session, profile.parts_by_session, is_compared=False),
    "project": _WHOLE(_project, profile.parts_by_session),
    "harness": _WHOLE(_harness, profile.parts_by_session),
    "model": _WHOLE(lambda _, part: _Group(part.model, row=_ModelRow)),
    "day": _WHOLE(
        lambda _, part: _Group(str(part.day) if part.day else None, row=_OwnRow),
        profile.parts_in_detail,
        is_compared=False,
    ),
}


def _agent(name: str | None) -> _Group:
    return _Group(name, row=_OwnRow) if name == "unknown" else _item(Kind.AGENT, name)


def ranking(view: View, by: str, before: View | None = None) -> list[ProfileRow]:
    """The most carried first. Where some blocks belong to no group, their row is the last."""
    grouping, rows = GROUPINGS[by], list(_rows(view, by))
    if before and grouping.is_compared:
        earlier = {row.name: row for row in _rows(before, by)}
        # What is gone since has a row too, for its change.
        now = {row.name for row in rows}
        nothing = {"entered": 0, "carried": 0, "output": 0, "unpriced": 0, "blocks": 0}
        gone = (row for name, row in earlier.items() if rows and name not in now)
        rows += [replace(row, **nothing, share=0.0, dollars=0.0, by_source={}) for row in gone]
        for row in rows:
            old = earlier.get(row.name)
            row.previous = (
                Earlier(old.entered, old.carried, old.dollars) if old else Earlier(0, 0, 0.0)
            )
    if by in ("tool", "server", "skill"):
        listed = _listings(view)
        for row in rows:
            row.listing = listed.get(row.item or "")
    return sorted(
        rows,
        key=lambda row: (row.name is None and grouping.is_of_blocks, -row.carried, row.name or ""),
    )


def stacks_by(view: View, by: str) -> list[Stack]:
    """Each begins with its group. Its source, tool and file follow."""
    parts = view.once(with_boot_items if by in ("source", "file") else profile.parts_in_detail)
    return stacks(parts, functools.partial(_root, view, by))


def _root(view: View, by: str, part: Part) -> Frame | None:
    if by == "source":
        return None
    group = GROUPINGS[by].group_of(view, part)
    if group.name is None:
        return OwnFrame(GROUPINGS[by].rest)
    if by == "session":
        return Frame(words.session(group.name, group.title), session=group.name)
    return (OwnFrame if group.row is _OwnRow else Frame)(words.path(group.name), group.item)


def _rows(view: View, by: str) -> Iterator[ProfileRow]:
    grouping, parts = GROUPINGS[by], defaultdict(list)
    for part in view.once(grouping.parts):
        parts[grouping.group_of(view, part)].append(part)
    amounts = {group: profile.total(some) for group, some in parts.items()}
    whole = sum(amount.tokens for amount in amounts.values())
    for group, amount in amounts.items():
        sources = profile.grouped(parts[group], lambda part: part.label.source.value)
        by_source = sorted(((s, a.tokens) for s, a in sources.items()), key=lambda p: (-p[1], p[0]))
        if amount.tokens or amount.output or amount.dollars or any(n for _, n in by_source):
            yield group.row(
                source=by_source[0][0],
                name=group.name,
                title=group.title,
                entered=amount.entered,
                carried=amount.tokens,
                share=round(amount.tokens / whole, 6) if whole else None,
                output=amount.output,
                dollars=amount.dollars,
                unpriced=amount.unpriced,
                blocks=amount.blocks,
                by_source=dict(by_source),
                item=group.item,
            )


def _listings(view: View) -> dict[str, int]:
    found: dict[str, float] = defaultdict(float)
    for entry, cost in view.carried.items():
        for kind, name in view.once(Use).keys_of(entry):
            found[f"{kind}:{name}"] += cost.total
    return {item: round(tokens) for item, tokens in found.items()}
