"""The catalogs that a context is given: skills, agents, tools and MCP servers."""

import re

from gauged.core.steps import Item, Kind

# Without the listing's own names, a line of a description could pass for an entry.
_ENTRY = re.compile(r"- ([^\s:]+(?::[^\s:]+)*)(?:: |:?$)")
_SKILL_FILE = re.compile(r"/skills/([^/]+)/SKILL\.md$|claude/commands/(.+)\.md$")
_IN_SKILL = re.compile(
    r"(?:/plugins/(?:cache|marketplaces)/.{1,300}|\.claude[^/]{0,50})/skills/\w[\w.:-]*/(?=.)"
)
_PLUGIN_FOLDER = re.compile(r"/plugins/(?:cache/[^/]+|marketplaces/[^/]+/plugins)/([^/]+)/")


def skill_items(listing: str, names: list[str] | None) -> list[Item]:
    """Cut a listing into its entries, which can span lines or be a bare name."""
    entries: dict[str, list[str]] = {}
    waiting = dict.fromkeys(names or ())
    current: list[str] = []
    for line in listing.split("\n"):
        name = _name_in(line, waiting if names else None)
        if name and name not in entries:
            current = entries[name] = []
            waiting.pop(name, None)
        current.append(line)
    texts = {name: "\n".join(lines) for name, lines in entries.items()}
    forms = {name: "name_only" for name in texts if texts[name].rstrip(": \n") == f"- {name}"}
    return [Item(Kind.SKILL, name, text, form=forms.get(name)) for name, text in texts.items()]


def _name_in(line: str, names: dict[str, None] | None) -> str | None:
    if names is None:
        found = _ENTRY.match(line)
        return found[1] if found else None
    if not line.startswith("- "):
        return None
    head = line[2:].partition(": ")[0].rstrip(":")
    return next((name for name in (head, head.partition(" (")[0]) if name in names), None)


def agent_item(name: str, line: str, built_in: list[str] | None) -> Item:
    if built_in and name in built_in:
        return Item(Kind.AGENT, name, line, origin="built-in")
    plugin = name.partition(":")[0] if ":" in name else None
    return Item(Kind.AGENT, name, line, origin=plugin and "plugin", owner=plugin)


def skill_at(path: str) -> str | None:
    """The skill whose file this is."""
    found = _SKILL_FILE.search(path)
    if not found:
        return None
    plugin = _PLUGIN_FOLDER.search(path)
    skill, command = found.groups()
    name = skill or command.replace("/", ":")
    return f"{plugin[1]}:{name}" if plugin else name


def skill_holding(path: str) -> str | None:
    """The skill that this file is or comes with, as a reference or a script does."""
    folder = _IN_SKILL.search(path) if "/skills/" in path else None
    return skill_at(f"{folder[0]}SKILL.md" if folder else path)
