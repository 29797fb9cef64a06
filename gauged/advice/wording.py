"""Advice and changes, in words."""

import json
import math
from collections.abc import Iterator, Sequence

from gauged.advice import adviser
from gauged.advice.adviser import Advice, Ranking, Waiting, Withheld
from gauged.advice.changes import Marker
from gauged.advice.offers import Saving
from gauged.core import words
from gauged.core.findings import Finding
from gauged.core.output import Block, Labelled, Line, Paragraph, Table, figure, spaced
from gauged.core.words import count, short
from gauged.harnesses import dependencies as need
from gauged.index.queries.ever_used import AMBIGUOUS

METHOD = (
    "Advice is given only on what has no use by any route in all history, apart from skills that "
    "are only ever typed. Chances are the fresh sessions of one mode that were offered it in the "
    f"last {adviser.RECENT_DAYS} days. The bound is the top of a 95% Wilson interval. Characters "
    "are exact, and tokens are estimates."
)
DENY_WARNING = (
    "This reaches open sessions at once: they lose what is denied, and as their tools change, "
    "each can rewrite its whole prompt cache at the cache-write price."
)
UNSEEN_WARNING = (
    "This applies to every project. gauged does not see use in what is excluded or forgotten, "
    "so check that you do not use it there."
)
UNDO_WARNING = "Open sessions get their tools back, and each can rewrite its whole prompt cache."
_NAMED = 5
_NOUNS = {"skill": "skill", "agent": "agent", "mcp_server": "MCP server", "plugin": "plugin"}
# For each action: what is advised, and what was then done.
_ACTIONS = {
    adviser.HIDE_SKILLS: ("Hide {} never used", "hid {}"),
    adviser.HIDE_TYPED: ("Unlist {} that you only type", "unlisted {}"),
    adviser.HIDE_BUILT_IN: ("Hide {} that the model never used", "hid {}"),
    adviser.HIDE_AGENTS: ("Hide {} never used", "hid {}"),
    adviser.STOP_SERVER: ("Turn off {}", "turned off {}"),
    adviser.HIDE_TOOLS: ("Hide the tools of {}", "hid the tools of {}"),
    adviser.STOP_PLUGIN: ("Turn off {}", "turned off {}"),
}
_EFFECTS = {
    adviser.HIDE_SKILLS: "They leave the model's listing, and still work if you type them.",
    adviser.HIDE_TYPED: "They leave the model's listing, and go on working when you type them.",
    adviser.HIDE_BUILT_IN: (
        "They come with Claude Code. They leave the model's listing, and still work when typed."
    ),
    adviser.HIDE_AGENTS: "Their files stay as they are.",
    adviser.STOP_SERVER: "It stays configured, and does not start.",
    adviser.HIDE_TOOLS: "The server still runs.",
    adviser.STOP_PLUGIN: "It stays installed. A plugin's skills cannot be hidden one by one.",
}
_WITHHELD = {
    need.WORKS_UNSEEN: "it has parts that gauged does not know, or whose use leaves no trace",
    need.RELIED_ON: "a setting, a hook or a text names it, and may need it",
    need.DEPENDENCY: "another plugin depends on it",
    need.MODEL_ONLY: "it cannot be typed, so once hidden nobody could run it",
    adviser.ASKED_FOR: "the model has asked for it, and was refused",
    need.UNREADABLE: "gauged cannot read a file that could show a need for it",
    need.NOT_FOUND: "gauged cannot tell which files define it, so not what it provides",
    need.UNDER_SKILLS: "it loads as a plugin from a skills folder",
    need.MANAGED: "managed settings decide about it",
    AMBIGUOUS: "ambiguous, since a name that was used fits this and something else",
    adviser.NO_SAVING: "the listing is over its budget, so other descriptions would fill the room",
    adviser.TOO_OLD: "your version of Claude Code may not heed the setting that would hide it",
}


def headline(advice: Advice) -> str:
    first, noun = advice.items[0], _noun(advice)
    is_group = first.kind in ("skill", "agent")
    subject = count(len(advice.items), noun) if is_group else f"{noun} {first.name}"
    where = f" in {words.last_part(advice.project)}" if advice.project else ""
    return _ACTIONS[advice.action][0].format(subject) + where


def nameless_headline(advice: Advice) -> tuple[str, str | None]:
    """With the words in it that stand for the name of its server or plugin."""
    if advice.items[0].kind in ("skill", "agent"):
        return _ACTIONS[advice.action][0].format(count(len(advice.items), _noun(advice))), None
    return _ACTIONS[advice.action][0].format(f"this {_noun(advice)}"), f"this {_noun(advice)}"


def done(chosen: Sequence[Advice]) -> str:
    """What applying this advice did. It names no item."""
    said = (_ACTIONS[one.action][1].format(count(len(one.items), _noun(one))) for one in chosen)
    return ", ".join(said)


def _noun(advice: Advice) -> str:
    is_built_in = advice.action == adviser.HIDE_BUILT_IN
    return "built-in skill" if is_built_in else _NOUNS[advice.items[0].kind]


def _sessions(number: int, mode: str) -> str:
    return count(number, "session" if mode == "unknown" else f"{mode} session")


def saving(saved: Saving) -> str:
    return f"{short(saved.tokens)} tokens a request ({count(saved.chars, 'character')})"


def details(advice: Advice, most_names: int | None = None) -> list[tuple[str, str]]:
    """The evidence, the saving and the exact change, each under a label."""
    typed = sum(item.typed for item in advice.items)
    sessions = _sessions(advice.uses.out_of, advice.mode)
    by_hand = f"Typed {count(typed, 'time')}; the model made " if typed else ""
    evidence = (
        f"{by_hand}0 uses in {f'at least {sessions} each' if len(advice.items) > 1 else sessions}: "
        f"a rate of at most {math.ceil((advice.uses.high or 1) * 1000) / 10}%."
    )
    carried = short(advice.carried_tokens)
    saves = f"{saving(advice.saving)}, which recent requests carried as {carried} tokens."
    if advice.is_rough:
        why = "The listing is over its budget, so cut descriptions will take up some room."
        saves = f"about {saves} {why}"
    lines = [("Evidence", evidence), ("Saves", saves)]
    if advice.items[0].kind in ("skill", "agent"):
        names = [item.name for item in advice.items]
        lines.insert(0, ("Which", words.listing(names, most_names or len(names))))
    lines += [("Change", _change(advice)), ("Then", _EFFECTS[advice.action])]
    return [*lines, ("Warning", DENY_WARNING)] if advice.denies else lines


def _change(advice: Advice) -> str:
    if not (change := advice.change):
        return "One setting, not shown here."
    overrides = change.get("skillOverrides")
    if isinstance(overrides, dict) and len(overrides) > 1:
        value = json.dumps(next(iter(overrides.values())))
        return f'In {words.path(advice.file)}, set each to {value} under "skillOverrides".'
    return f"Add to {words.path(advice.file)}: {json.dumps(change, ensure_ascii=False)}"


def needs(waiting: Waiting) -> str:
    lacking = {"more session": waiting.more_sessions, "more day": waiting.more_days}
    return " and ".join(count(number, noun) for noun, number in lacking.items() if number)


def remarks(ranking: Ranking, *, everything: bool = False) -> Iterator[str]:
    """What is not advised on, and why."""
    if not ranking.sessions:
        yield "No session's start is on record yet, so there is nothing to advise on."
    elif not (ranking.rows or ranking.waiting or ranking.withheld):
        yield (
            f"Nothing to advise. In {count(ranking.sessions, 'recent session')}, what could be "
            "hidden was used, costs next to nothing, or is not on record."
        )
    if ranking.waiting:
        most = max(ranking.waiting, key=lambda one: one.sessions)
        kinds = (
            f"{count(one.count, _NOUNS[one.kind])} "
            f"({words.listing(one.names, one.count if everything else _NAMED)})"
            for one in sorted(ranking.waiting, key=lambda one: -one.count)
        )
        yield f"Unused so far, in up to {_sessions(most.sessions, most.mode)}: {', '.join(kinds)}."
        nearest = min(ranking.waiting, key=lambda one: (one.more_sessions, one.more_days))
        yield (
            f"gauged advises on them after {needs(nearest)}, or sooner if you lower min_sessions "
            "and min_days under [advice] in config.toml. To judge for yourself, with a plugin's "
            "skills and agents listed one by one, run: gauged show unused --all"
        )
    for withheld in ranking.withheld:
        yield left_alone(withheld, len(withheld.names) if everything else 3)


def left_alone(withheld: Withheld, most: int = 3) -> str:
    names, causes = withheld.names, list(map(words.path, withheld.causes))
    reason = _WITHHELD[withheld.reason]
    if len(set(causes)) > 1:
        names = [f"{name} ({cause})" for name, cause in zip(names, causes, strict=True)]
    elif causes:
        reason += f" ({causes[0]})"
    lead = "Left alone" if withheld.reason == AMBIGUOUS else "Unused, but left alone"
    return f"{lead}: {_NOUNS[withheld.kind]} {words.listing(names, most)}; {reason}."


def entry(advice: Advice, limit: int | None = None) -> Iterator[Block]:
    yield Paragraph(f"{advice.number}. {headline(advice)}", "bold", hanging=3)
    for label, said in details(advice, limit and _NAMED * 3):
        yield Labelled(label, said, 10, "dim", indent=3)


def table(ranking: Ranking, findings: list[Finding], *, everything: bool) -> Table:
    def body(table: Table) -> list[Block]:
        first = table.listed[0].number
        steps = f"See the evidence: gauged why {first}    Make the change: gauged apply {first}"
        return spaced(*(entry(one, table.limit) for one in table.listed), [Line(steps)])

    columns = [
        figure("saves", lambda row: row.saving.tokens),
        figure("carried", lambda row: row.carried_tokens),
    ]
    said = list(remarks(ranking, everything=everything))
    lead = [*map(words.finding, findings)]
    return Table(ranking.rows, columns, METHOD, said, empty="", body=body, lead=lead)


def change(marker: Marker) -> str:
    """What changed, with the item's name if there is only one."""
    if len(marker.names) != 1:
        return marker.what
    name = words.last_part(marker.names[0])
    if marker.source != "noticed":
        return f"{marker.what} ({name})"
    where = f"{words.last_part(marker.project)}: " if marker.project else ""
    return f"{where}{name} {marker.what.rpartition(' ')[2]}"


def outcome(marker: Marker) -> str:
    predicted = f"predicted {words.signed(marker.predicted_tokens)}"
    if marker.measured_tokens is None:
        return f"{predicted}, not yet measured"
    return f"{predicted}, measured {words.signed(marker.measured_tokens)}"
