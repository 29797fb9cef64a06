"""What costs most and returns least, and which setting would take it out of the boot?"""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from gauged.advice.needs import Keep, dependencies_in
from gauged.advice.offers import Offer, Offers, Saving
from gauged.core.items import Key
from gauged.core.privacy import Own
from gauged.core.rates import Rate, rate
from gauged.core.steps import PLUGIN, SERVER, Kind
from gauged.core.text import key_of
from gauged.evidence.places import Places
from gauged.harnesses.dependencies import NOT_FOUND, UNREADABLE, Obstacle
from gauged.harnesses.switches import Switch, with_switches
from gauged.index.queries.advice import recent_starts, refused
from gauged.index.queries.contents import Contents, Entry
from gauged.index.queries.ever_used import AMBIGUOUS, EverUsed
from gauged.parsing.config_files import UnreadableError

RECENT_DAYS = 90
_RECENT_SESSIONS = 1000
_WORTH_TOKENS = 25

HIDE_SKILLS, HIDE_TYPED, HIDE_AGENTS = "hide_skills", "hide_typed_skills", "hide_agents"
STOP_SERVER, HIDE_TOOLS, STOP_PLUGIN = "stop_server", "hide_server_tools", "stop_plugin"
HIDE_BUILT_IN = "hide_built_in_skills"
NO_SAVING, TOO_OLD, ASKED_FOR = "listing_over_budget", "version_too_old", "asked_for"


class Advised(Struct):
    kind: Own
    name: str
    uses: Rate
    """By the model, in the sessions that were offered it."""
    typed: int


class Advice(Struct):
    number: int
    action: Own
    items: list[Advised]
    mode: Own
    uses: Rate
    """Of the item that was offered in the fewest sessions. `high` bounds the rate of each."""
    saving: Saving
    is_rough: bool
    """The skill listing is over its budget, so cut descriptions will take up some of the room."""
    carried_tokens: int
    """The saving, times the requests of the recent sessions that were offered it."""
    project: str | None
    """Set if the change is for this project only."""
    file: str
    change: dict[str, object]
    """What is merged into that file."""
    denies: bool
    """The change is a deny rule or list, which open sessions obey at once."""


class Waiting(Struct):
    """Unused items of one kind with too little evidence, and how much the nearest still lacks."""

    kind: Own
    count: int
    mode: Own
    sessions: int
    more_sessions: int
    more_days: int
    names: list[str]


class Withheld(Struct, omit_defaults=True):
    """Unused, with evidence enough, and yet not advised against."""

    kind: Own
    names: list[str]
    reason: Own
    causes: list[str] = []
    """For each name, the file, part or plugin that stands in the way, if the reason has one."""


class Ranking(Struct):
    """All the advice, the largest saving first, and what is not advised on."""

    rows: list[Advice]
    waiting: list[Waiting]
    withheld: list[Withheld]
    sessions: int
    """Recent sessions whose start is on record."""

    def about(self, project: str | None) -> "Ranking":
        """Without what concerns only other projects."""
        rows = [row for row in self.rows if project is None or row.project in (None, project)]
        return replace(self, rows=rows)


@dataclass
class Plan:
    """A piece of advice, with what it takes to carry it out."""

    key: int
    """The same from one run to the next, whatever its rank."""
    action: str
    file: Path
    project: str | None
    offers: Offers
    chosen: list[Offer] = field(default_factory=list)
    switches: list[Switch] = field(default_factory=list)
    entries: set[Entry] = field(default_factory=set)
    advice: Advice = field(init=False)


class Adviser:
    """`keep` names what is to be left alone, beside what the user's config names."""

    def __init__(self, contents: Contents, keep: Iterable[str] = ()) -> None:
        self.contents, db, trees = contents, contents.db, contents.stores.trees
        self._limits = contents.stores.settings.advice
        self.keep = Keep(self._limits.keep, keep)
        self.used, begun = EverUsed(db, trees), recent_starts(db, RECENT_DAYS, _RECENT_SESSIONS)
        read = functools.partial(dependencies_in, contents, begun, set(self.used.evidence))
        self.dependencies = functools.cache(read)
        self._refused = refused(db, self.used.names)
        self._plans: dict[int, Plan] = {}
        self._early: dict[str, list[Offer]] = defaultdict(list)
        self._withheld: dict[Key, Obstacle] = {}
        is_elsewhere = Places(contents.stores).is_elsewhere
        for tree in sorted({one.tree for one in begun if one.tree and not is_elsewhere(one.tree)}):
            root, own = trees.root_of(tree), [start for start in begun if start.tree == tree]
            if switches := trees.harness_of(root).switches():
                self._consider(Offers(contents, root, switches, own, self.used.names))
        self.plans = sorted(self._worthwhile(), key=lambda p: (-p.advice.carried_tokens, p.key))
        for number, plan in enumerate(self.plans, 1):
            plan.advice.number = number
        rows, withheld = [plan.advice for plan in self.plans], _grouped(self._withheld)
        self.ranking = Ranking(rows, list(self._waiting()), withheld, len(begun))

    def withheld(self, key: Key) -> Withheld | None:
        """Why this is left alone. A plugin's skill goes only with the plugin."""
        keys = [one for one in self.used.names.with_owners(key) if one in self._withheld]
        return _grouped({keys[0]: self._withheld[keys[0]]})[0] if keys else None

    def _consider(self, offers: Offers) -> None:
        """Plugins first: the parts of one that can go whole need no advice of their own."""
        whole: set[str | None] = set()
        for offer in sorted(offers.current(), key=lambda one: (one.key[0] != PLUGIN, one.key)):
            kind, name = offer.key
            if offer.plugin in whole or not self._can_go(offers, offer):
                continue
            if offer.plugin and (kind == Kind.SKILL or self.keep.holds((PLUGIN, offer.plugin))):
                continue
            if offer.sessions < self._limits.min_sessions or offer.days < self._limits.min_days:
                self._early[kind].append(offer)
            elif not self._plan(offers, offer):
                continue
            if kind == PLUGIN:
                whole.add(name)

    def _can_go(self, offers: Offers, offer: Offer) -> bool:
        kind, name = offer.key
        is_built_in = any(entry.origin == "built-in" for entry in offer.entries)
        if kind == Kind.AGENT and (is_built_in or name in offers.switches.built_in_agents):
            return False
        parts = offers.parts(offer)
        if any(self.keep.holds(one.key) for one in (offer, *parts)):
            return False
        if all(self.used.evidence.get(one.key) in (None, AMBIGUOUS) for one in (offer, *parts)):
            return True
        return kind == Kind.SKILL and self.used.times_only_typed(offer.key) > 0

    def _plan(self, offers: Offers, offer: Offer) -> bool:
        """Add the item to a plan, or note why not. Return whether it is, or will be, off."""
        (kind, name), latest, entries = offer.key, offer.latest, offer.entries
        config, is_local = offers.config(latest.boot.project), offers.is_local(offer)
        switch: Switch | None
        if kind == PLUGIN:
            plugin = config.plugin(name)
            if plugin and not plugin.is_on:
                return True
            action, is_local = STOP_PLUGIN, bool(plugin and plugin.is_local)
            switch = offers.switches.hiding(PLUGIN, plugin.key) if plugin else None
        elif kind == Kind.SKILL and config.has_override(name):
            return False
        else:
            action, switch = self._switch(offers, offer)
            if not switch or config.is_set(switch):
                return False
            if action == HIDE_TOOLS:
                entries = {entry for entry in entries if entry.kind == Kind.MCP_TOOL}
        local = config.local_file(kind) if is_local else None
        in_subfolder = bool(local) and latest.cwd != latest.boot.project
        is_heeded = offers.switches.is_heeded(kind, latest.boot.version, in_subfolder=in_subfolder)
        obstacle = self._obstacle(offers, offer) if is_heeded else Obstacle(TOO_OLD)
        if obstacle or not switch:
            self._withheld[offer.key] = obstacle or Obstacle(NOT_FOUND)
            return False
        file, project = (local, latest.boot.project) if local else (config.user_file, None)
        key = key_of(action, file, project, name if kind in (PLUGIN, SERVER) else "")
        plan = self._plans.setdefault(key, Plan(key, action, file, project, offers))
        plan.chosen.append(offer)
        plan.switches.append(switch)
        plan.entries |= entries
        return True

    def _switch(self, offers: Offers, offer: Offer) -> tuple[str, Switch | None]:
        (kind, name), hiding = offer.key, offers.switches.hiding
        if kind == Kind.AGENT:
            return HIDE_AGENTS, hiding(kind, name)
        dependencies = self.dependencies(offers.root)
        if kind == Kind.SKILL:
            action = HIDE_TYPED if self.used.times_only_typed(offer.key) else HIDE_SKILLS
            is_built_in = dependencies.is_built_in_skill(offers.candidate(offer))
            return HIDE_BUILT_IN if is_built_in else action, hiding(kind, name)
        # Hiding only its tools leaves a server's resources working, and its instructions loaded.
        named = [entry.name for entry in offer.entries if entry.kind == Kind.MCP_INSTRUCTIONS]
        stop = hiding(SERVER, named[0]) if named and not dependencies.has_resources else None
        return (STOP_SERVER, stop) if stop else (HIDE_TOOLS, hiding(Kind.MCP_TOOL, name))

    def _obstacle(self, offers: Offers, offer: Offer) -> Obstacle | None:
        """The first reason not to hide an item that seems unused."""
        if self.used.unreadable:
            return Obstacle(UNREADABLE, self.used.unreadable[0])
        dependencies = self.dependencies(offers.root)
        if dependencies.unreadable:
            return dependencies.unreadable
        if self.used.evidence.get(offer.key) == AMBIGUOUS:
            return Obstacle(AMBIGUOUS)
        if offer.key in self._refused:
            return Obstacle(ASKED_FOR)
        try:
            return next(dependencies.before_hiding(offers.candidate(offer)), None)
        except UnreadableError as error:
            return dependencies.obstacle(UNREADABLE, str(error), error.path)

    def _worthwhile(self) -> Iterator[Plan]:
        for plan in self._plans.values():
            offers, chosen = plan.offers, plan.chosen
            latest = max((offer.latest for offer in chosen), key=lambda start: start.at_ms)
            saving, is_rough = offers.saving(latest, plan.entries)
            if saving.tokens < _WORTH_TOKENS:
                if is_rough:
                    self._withheld |= {offer.key: Obstacle(NO_SAVING) for offer in chosen}
                continue
            least = min(chosen, key=lambda offer: offer.sessions)
            typed = self.used.times_only_typed
            plan.advice = Advice(
                number=0,
                action=plan.action,
                items=[Advised(*o.key, rate(0, o.sessions), typed(o.key)) for o in chosen],
                mode=least.mode,
                uses=rate(0, least.sessions),
                saving=saving,
                is_rough=is_rough,
                carried_tokens=saving.tokens * offers.requests(least.starts),
                project=plan.project,
                file=str(plan.file),
                change=with_switches({}, plan.switches)[0],
                denies=any(map(offers.switches.denies, plan.switches)),
            )
            yield plan

    def _waiting(self) -> Iterator[Waiting]:
        for kind, early in sorted(self._early.items()):
            best = max(early, key=lambda offer: (offer.sessions, offer.days))
            more_sessions = max(0, self._limits.min_sessions - best.sessions)
            more_days = max(0, self._limits.min_days - best.days)
            names = sorted(offer.key[1] for offer in early)
            yield Waiting(
                kind, len(early), best.mode, best.sessions, more_sessions, more_days, names
            )


def _grouped(withheld: dict[Key, Obstacle]) -> list[Withheld]:
    groups: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for (kind, name), obstacle in sorted(withheld.items()):
        groups[kind, obstacle.reason][name] = obstacle.cause
    return [
        Withheld(kind, list(causes), reason, list(causes.values()) if any(causes.values()) else [])
        for (kind, reason), causes in groups.items()
    ]
