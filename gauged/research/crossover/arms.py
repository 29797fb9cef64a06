"""Arms as the user types them: ready-made ones, and overlay files of their own."""

import fnmatch
import json
import os
import sqlite3
from collections.abc import Iterator, Sequence
from functools import reduce
from pathlib import Path

from gauged.core.errors import GaugedError
from gauged.core.steps import Kind
from gauged.core.text import clean, decode
from gauged.harnesses.claude_code import layout
from gauged.harnesses.claude_code import overlay as overlays
from gauged.harnesses.claude_code.memory import loaded_index
from gauged.harnesses.claude_code.overlay import Overlay
from gauged.harnesses.claude_code.settings import switches
from gauged.harnesses.claude_code.settings.dependencies import RELIED_ON_SKILLS
from gauged.harnesses.claude_code.settings.settings_file import SettingsJson
from gauged.harnesses.switches import with_switches
from gauged.parsing import markdown
from gauged.research.crossover import launch
from gauged.research.crossover.compliance import Manifests
from gauged.research.crossover.record import Arm, Setup
from gauged.system.projects import project_of

UNCHANGED = "unchanged"
_PLAIN: dict[str, Overlay] = {
    UNCHANGED: {},
    "memory-on": overlays.MEMORY_ON,
    "memory-off": overlays.MEMORY_OFF,
    "index-off": overlays.index(""),
}
_CHOICES = (
    f"{', '.join(_PLAIN)}, index=FILE, hide-skills=NAME,NAME, plugin-off=NAME@MARKETPLACE, "
    "exclude=FILE, or a settings file"
)


def _memory_folder(db: sqlite3.Connection, project: str) -> str:
    """The memory folder of the project's latest session that had one."""
    query = """SELECT memory_folder FROM sessions WHERE project = ? AND memory_folder NOT NULL
        ORDER BY started_ms DESC LIMIT 1"""
    if not (found := db.execute(query, (project,)).fetchone()):
        raise GaugedError(
            f"A wording replaces one project's memory index, and no session in {project} is known "
            "to have had one. Name the project with --project."
        )
    return str(found[0])


def arm_of(parts: Sequence[str], manifests: Manifests) -> Arm:
    """Merge the parts into one overlay. With no parts, the user's settings stay as they are."""
    overlay: Overlay = reduce(overlays.merged, (_overlay_of(p, manifests) for p in parts), {})
    return Arm(clean(" + ".join(parts)) or UNCHANGED, overlay)


def setup_of(db: sqlite3.Connection, control: Arm, treatment: Arm, project: str | None) -> Setup:
    """An arm that rewords the memory index limits it to one project: this folder's by default."""
    wordings = [overlays.index_of(arm.overlay) for arm in (control, treatment)]
    if not any(wordings):
        return Setup(control, treatment, project)
    project = project or project_of(os.getcwd())
    index_file = f"{_memory_folder(db, project)}/{layout.INDEX_NAME}"
    index = launch.index_text(index_file)
    if None in wordings and markdown.without_comments(index).strip() in wordings:
        raise GaugedError(f"The wording is the same as {index_file}, so the arms would not differ.")
    lines = [line for text in (index, *wordings) for line in (text or "").split("\n")]
    known = sorted({launch.line_key(line) for line in lines if line.strip()})
    return Setup(control, treatment, project, index_file, known)


def warnings(setup: Setup, manifests: Manifests) -> Iterator[str]:
    """Warn if recent sessions suggest that the arms will hardly differ, or not measurably."""
    arms = (setup.control.overlay, setup.treatment.overlay)
    differences = overlays.removals(arms[0]) ^ overlays.removals(arms[1])
    if not differences and not setup.index_file and arms[0] != arms[1]:
        yield "Boot manifests cannot tell these arms apart, so compliance will be unknown."
    recent = manifests.by_session.values()
    reached = sum(any(manifests.holds(one, removal) for removal in differences) for one in recent)
    if differences and reached < len(recent) / 2:
        hint = "" if setup.project else " --project limits the experiment to one project."
        yield (
            f"Only {reached:,} of {len(recent):,} recent sessions were seen to get what these arms "
            f"differ in. Sessions that never get it dilute any effect.{hint}"
        )


def _overlay_of(typed: str, manifests: Manifests) -> Overlay:
    if typed in _PLAIN:
        return _PLAIN[typed]
    name, _, value = typed.partition("=")
    if name == "hide-skills" and value:
        return _hidden_skills(manifests, value)
    makers = {"index": _wording, "plugin-off": _plugin_off, "exclude": _excluded}
    if name in makers and value:
        return makers[name](value)
    if not os.path.isfile(os.path.expanduser(typed)):
        raise GaugedError(f"{typed!r} is no file and no ready-made arm. An arm is: {_CHOICES}.")
    overlay = SettingsJson(Path(typed).expanduser()).settings
    if (text := json.dumps(overlay, ensure_ascii=False)) != clean(text):
        raise GaugedError(
            f"{typed} holds half a character: a lone \\ud800 to \\udfff. Take it out."
        )
    return overlay


def _wording(typed: str) -> Overlay:
    path = Path(typed).expanduser()
    if not path.is_file():
        raise GaugedError(f"index={typed}: there is no such file.")
    text = markdown.without_comments(decode(path.read_bytes())).strip()
    if not text or "\0" in text:
        raise GaugedError(f"{path} holds no text. For an arm with no index, use index-off.")
    if loaded_index(text) != text:
        raise GaugedError(f"{path} is longer than Claude Code loads of an index. Shorten it.")
    return overlays.index(text)


def _hidden_skills(manifests: Manifests, typed: str) -> Overlay:
    offered = sorted({entry.name for entry in manifests.entries if entry.kind == Kind.SKILL})
    names = []
    for pattern in (clean(part).strip().removeprefix("/") for part in typed.split(",")):
        if ":" in pattern:
            raise GaugedError(
                f"{pattern} comes with a plugin, and Claude Code does not hide those one by one. "
                f"Use plugin-off={pattern.partition(':')[0]}@MARKETPLACE."
            )
        matches = [name for name in fnmatch.filter(offered, pattern) if ":" not in name]
        matches = [name for name in matches if name == pattern or name not in RELIED_ON_SKILLS]
        # With no listing on record, a plain name has to be taken on trust.
        if not matches and (offered or not pattern or "*" in pattern):
            raise GaugedError(
                f"No recent session was offered a skill {pattern!r}. To list them, run: "
                "gauged show skills --since 30d"
            )
        names += matches or [pattern]
    return with_switches({}, map(switches.hiding_skill, names))[0]


def _plugin_off(typed: str) -> Overlay:
    name, _, marketplace = typed.partition("@")
    if not (name and marketplace):
        raise GaugedError(
            f"plugin-off={typed}: name it as NAME@MARKETPLACE, as `claude plugin list` does."
        )
    return with_switches({}, [switches.disabling_plugin(clean(typed))])[0]


def _excluded(typed: str) -> Overlay:
    path = Path(typed).expanduser()
    if path.is_file():
        return overlays.excluded(overlays.literal(clean(str(path.parent.resolve() / path.name))))
    if "*" not in typed:
        raise GaugedError(f"exclude={typed}: there is no such file.")
    return overlays.excluded(clean(typed if typed.startswith("**") else os.path.abspath(path)))
