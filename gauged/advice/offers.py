"""The items that a config folder still offers, and how many sessions could have used each."""

import functools
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import Struct

from gauged.core.items import Key
from gauged.core.steps import PLUGIN, SERVER, Kind, Mode
from gauged.core.window import DAY_MS
from gauged.harnesses.dependencies import Candidate
from gauged.harnesses.switches import Switches
from gauged.index.queries.contents import Contents, Entry
from gauged.index.queries.ever_used import Names
from gauged.index.queries.starts import Start
from gauged.index.queries.use import offered_in


class Saving(Struct, frozen=True):
    """What a change saves in each boot."""

    chars: int
    tokens: int


@dataclass(slots=True)
class Offer:
    """A skill, an agent, an MCP server or a plugin."""

    key: Key
    starts: int = 0
    """The starts that held it."""
    entries: set[Entry] = field(default_factory=set)
    plugin: str | None = None
    mode: str = Mode.UNKNOWN
    """The mode that it is judged in. Modes are never pooled, and interactive comes first."""
    sessions: int = 0
    days: int = 0
    latest: Start = field(init=False)
    """The last start in that mode that held it."""


class Offers:
    """Of one config folder. A set of its starts, oldest first, is a bit mask."""

    def __init__(
        self, contents: Contents, root: Path, switches: Switches, begun: list[Start], names: Names
    ) -> None:
        self.starts, self.root, self.switches = begun, root, switches
        self._contents, self._names = contents, names
        self.config = functools.cache(functools.partial(switches.config, root))
        self._modes: dict[str, int] = defaultdict(int)
        self._projects: dict[str | None, int] = defaultdict(int)
        bundles: dict[int, int] = defaultdict(int)
        for number, start in enumerate(begun):
            self._modes[start.boot.mode] |= 1 << number
            self._projects[start.boot.project] |= 1 << number
            for bundle in start.bundles:
                bundles[bundle] |= 1 << number
        self._listings = 0
        self.by_key: dict[Key, Offer] = {}
        for entry, mask in offered_in(contents, bundles).items():
            if entry.kind != Kind.TOOL:
                self._listings |= mask
                self._add(entry, mask)
        for offer in self.by_key.values():
            offer.mode = next(mode for mode in Mode if offer.starts & self._modes[mode])
            judged = offer.starts & self._modes[offer.mode]
            first = begun[(judged & -judged).bit_length() - 1]
            offer.sessions, offer.latest = judged.bit_count(), begun[judged.bit_length() - 1]
            offer.days = (offer.latest.at_ms - first.at_ms) // DAY_MS

    def current(self) -> Iterator[Offer]:
        """The offers that are still made: the latest start in their projects and mode held them."""
        in_projects = functools.cache(lambda mask: sum(self._projects_of(mask)))
        for offer in self.by_key.values():
            mode = self._modes[offer.mode]
            latest = (in_projects(offer.starts) & mode & self._listings).bit_length()
            if latest == (offer.starts & mode).bit_length():
                yield offer

    def _projects_of(self, mask: int) -> list[int]:
        """All the starts of each project that has one of these."""
        return [own for own in self._projects.values() if own & mask]

    def requests(self, mask: int) -> int:
        return sum(s.boot.requests for n, s in enumerate(self.starts) if mask >> n & 1)

    def parts(self, offer: Offer) -> list[Offer]:
        """A plugin's skills, agents and servers. Nothing else has parts."""
        kind, name = offer.key
        return [one for one in self.by_key.values() if kind == PLUGIN and one.plugin == name]

    def candidate(self, offer: Offer) -> Candidate:
        parts, latest = [part.key for part in self.parts(offer)], offer.latest
        return Candidate(*offer.key, offer.plugin, parts, latest.cwd, latest.boot.project)

    def is_local(self, offer: Offer) -> bool:
        """It belongs to one project: others were not offered it in the same days."""
        origins = {entry.origin for entry in offer.entries}
        if origins & {"user", "built-in", "managed"} or len(self._projects_of(offer.starts)) > 1:
            return False
        first = offer.starts & -offer.starts
        span = (1 << offer.starts.bit_length()) - first
        return "project" in origins or len(self._projects_of(span & self._listings)) > 1

    def saving(self, start: Start, gone: Collection[Entry]) -> tuple[Saving, bool]:
        """What this start would have been spared, and whether that is only a rough guess."""
        contents, model = self._contents, start.boot.model
        chars = tokens = 0.0
        is_rough = False
        for bundle in start.bundles:
            entries = [entry for entry in contents.entries(bundle) if entry.is_held]
            if not (going := [entry for entry in entries if entry in gone]):
                continue
            staying = [e for e in entries if e not in gone and e.kind != Kind.FRAMING]
            if staying:
                freed = sum(contents.listed_chars(entry.text) for entry in going)
            else:
                going, freed = entries, sum(contents.chars(entry.text) for entry in entries)
            refilled = self._refill(start, entries, staying)
            kept = max(0.0, 1 - refilled / freed) if freed else 0
            chars += kept * freed
            tokens += kept * sum(contents.tokens(entry.text, model) for entry in going)
            is_rough |= refilled > 0
        return Saving(round(chars), round(tokens)), is_rough

    def _refill(self, start: Start, entries: list[Entry], staying: list[Entry]) -> float:
        """In a listing that is over its budget, freed room goes to descriptions that were cut."""
        chars = self._contents.chars
        skills = [entry for entry in entries if entry.kind == Kind.SKILL]
        whole = [chars(entry.text) for entry in skills if not entry.form]
        listed = sum(chars(entry.text) for entry in skills)
        if not whole or listed < self.switches.full_listing_chars:
            return 0
        total, config = 0.0, self.config(start.boot.project)
        for entry in staying:
            if entry.form == "name_only" and not config.has_override(entry.name):
                versions = self.by_key[entry.kind, entry.name].entries
                known = [chars(version.text) for version in versions if not version.form]
                total += max(known, default=sum(whole) / len(whole)) - chars(entry.text)
        return total

    def _add(self, entry: Entry, mask: int) -> None:
        is_of_server = entry.kind not in (Kind.SKILL, Kind.AGENT)
        key = (SERVER, entry.owner or "") if is_of_server else (entry.kind, entry.name)
        plugin, boot = self._names.plugin_of(key), self.starts[mask.bit_length() - 1].boot
        # Only today's disk can tell a command in a subfolder from a plugin's skill.
        is_guess = plugin and not (is_of_server or entry.origin)
        if is_guess and self.config(boot.project).defines(entry.name):
            plugin = None
        for one in (key, (PLUGIN, plugin)) if plugin else (key,):
            offer = self.by_key.get(one) or self.by_key.setdefault(one, Offer(one))
            offer.starts |= mask
            offer.entries.add(entry)
        self.by_key[key].plugin = plugin or self.by_key[key].plugin
