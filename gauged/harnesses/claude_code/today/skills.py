"""The skill listing: an entry for each skill and command, shortened to fit a budget."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from gauged.core import clock, tokens
from gauged.core.steps import Kind
from gauged.core.text import width_of
from gauged.core.window import DAY_MS
from gauged.harnesses.claude_code.settings import state_file
from gauged.harnesses.claude_code.today.definitions import Definition
from gauged.harnesses.claude_code.today.setup import Setup, awaited_paths, is_true, omission, string
from gauged.parsing.config_files import UnreadableError

BUILT_IN = {
    "dataviz": 1436,
    "update-config": 690,
    "keybindings-help": 228,
    "code-review": 1060,
    "simplify": 176,
    "fewer-permission-prompts": 163,
    "loop": 336,
    "claude-api": 1170,
    "workflow-authoring": 230,
    "run": 361,
    "plugin-authoring": 255,
    "init": 59,
    "security-review": 71,
}
"""The widths of their descriptions, which take up part of the budget."""
_LOSE_THEIRS_FIRST = ("init", "security-review")
_HIDDEN = ("off", "user-invocable-only")
_MAX_DESCRIPTION_CHARS = 1536
_MAX_FIRST_LINE_CHARS = 100


def load(setup: Setup, definitions: Iterable[Definition]) -> None:
    overrides = setup.merged("skillOverrides")
    most = int(_number(setup.setting("skillListingMaxDescChars")) or _MAX_DESCRIPTION_CHARS) or 1
    named = _by_name(setup, definitions)
    taken = {*named, *BUILT_IN}
    entries, wholes = {}, {}
    for name, one in _listed(setup, named):
        wholes[name] = _description(one)
        alias = string(one.fields, "name") if one.role == "skill" else ""
        alias = f"{one.plugin}:{alias}" if alias and one.plugin else alias
        label = f"{name} ({alias})" if re.fullmatch(r"\S+", alias) and alias not in taken else name
        taken.add(alias)
        is_bare = not one.plugin and overrides.get(name) == "name-only"
        entries[name] = f"- {name}" if is_bare else f"- {label}: {_shortened(wholes[name], most)}"
    # What each description adds to a listing of bare names. The budget is spent in columns.
    extras = {name: width_of(entry) - width_of(f"- {name}") for name, entry in entries.items()}
    budget = _budget(setup)
    room = budget + 1 - sum(width_of(f"- {name}") + 1 for name in entries)
    for name, chars in BUILT_IN.items() if not setup.setting("disableBundledSkills") else ():
        if name not in named and overrides.get(name) not in _HIDDEN:
            extra = 0 if overrides.get(name) == "name-only" else len(": ") + min(chars, most)
            room -= len(f"- {name}\n") + (0 if name in _LOSE_THEIRS_FIRST else extra)
    use = _use(setup) if sum(extras.values()) > room else {}
    for name in sorted(entries, key=lambda name: -use.get(name, 0)):
        reason = None
        if extras[name] and extras[name] > room:
            entries[name] = f"- {name}"
            reason = f"only the name is listed, as the listing is over its {budget:,} characters"
        elif extras[name]:
            room -= extras[name]
            if _shortened(wholes[name], most) != wholes[name]:
                reason = f"its description of {len(wholes[name]):,} characters is cut at {most:,}"
        form = "name_only" if entries[name] == f"- {name}" else reason and "cut"
        setup.send(named[name].item(Kind.SKILL, name, entries[name], form), "\n")
        if reason:
            setup.found.cut.append(omission(Kind.SKILL, name, named[name].path, reason))


def _by_name(setup: Setup, definitions: Iterable[Definition]) -> dict[str, Definition]:
    named: dict[str, Definition] = {}
    for one in definitions:
        if (first := named.setdefault(one.name, one)) is not one:
            reason = f"a {first.scope} {first.role} has the same name"
            setup.leave_out(Kind.SKILL, one.name, one.path, reason)
    return named


def _listed(setup: Setup, named: dict[str, Definition]) -> Iterator[tuple[str, Definition]]:
    overrides = setup.merged("skillOverrides")
    for name, one in named.items():
        is_described = string(one.fields, "description") or string(one.fields, "when_to_use")
        if is_true(one.fields.get("disable-model-invocation")):
            setup.leave_out(Kind.SKILL, name, one.path, "it has disable-model-invocation")
        elif one.plugin and not is_described:
            setup.leave_out(Kind.SKILL, name, one.path, "a plugin's skill needs a description")
        elif not one.plugin and overrides.get(name) in _HIDDEN:
            setup.leave_out(Kind.SKILL, name, one.path, "skillOverrides hides it")
        elif not one.plugin and one.role == "skill" and (patterns := awaited_paths(one.fields)):
            setup.found.waiting.append(omission(Kind.SKILL, name, one.path, patterns))
        else:
            yield name, one


def _description(one: Definition) -> str:
    """Without one of its own, it gets the first line of its body."""
    first = re.sub(r"^#+\s+", "", one.body.strip().partition("\n")[0].strip())
    if len(first) > _MAX_FIRST_LINE_CHARS:
        first = f"{first[: _MAX_FIRST_LINE_CHARS - 3]}..."
    default = "Skill" if one.role == "skill" else "Custom command"
    text = string(one.fields, "description").strip() or first or default
    if when := string(one.fields, "when_to_use"):
        text += f" - {when}"
    return re.sub(r"[\x00-\x1f]", " ", text).replace("<", "&lt;").replace(">", "&gt;")


def _shortened(text: str, most: int) -> str:
    """JavaScript counts an emoji as two characters."""
    units = text.encode("utf-16-le")
    if len(units) <= 2 * most:
        return text
    return units[: 2 * most - 2].decode("utf-16-le", "replace") + "…"


def _budget(setup: Setup) -> int:
    """In characters: a hundredth of the model's window, unless a setting says otherwise."""
    model = str(setup.env.get("ANTHROPIC_MODEL") or setup.setting("model") or "")
    is_older = re.search(r"-\d", model) and tokens.scale_of(model) == 1
    window_chars = 3_000_000 if not is_older else 4_000_000 if "[1m]" in model else 800_000
    share = _number(setup.setting("skillListingBudgetFraction")) or 0.01
    return int(_number(setup.env.get("SLASH_COMMAND_TOOL_CHAR_BUDGET")) or window_chars * share)


def _use(setup: Setup) -> dict[str, float]:
    """Skills that were used often and lately keep their descriptions."""
    scores = {}
    with contextlib.suppress(UnreadableError):
        for kind, name, count, at_ms in (
            () if setup.is_shared else state_file.counts(Path(setup.root))
        ):
            if kind == Kind.SKILL:
                weeks = max(0, clock.now_ms() - at_ms) / (7 * DAY_MS)
                scores[name] = count * max(0.5**weeks, 0.1)
    return scores


def _number(value: object) -> float:
    return float(str(value)) if re.fullmatch(r"\d{1,12}(\.\d+)?", str(value)) else 0
