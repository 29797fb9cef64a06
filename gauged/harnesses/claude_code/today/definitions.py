"""The files that define skills, commands and agents: the user's, the project's and plugins'."""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from gauged.core.steps import Item, Kind
from gauged.core.text import clean
from gauged.harnesses.claude_code import candidates
from gauged.harnesses.claude_code.settings.plugins import MANIFEST, UNDER_SKILLS
from gauged.harnesses.claude_code.today.setup import UNREADABLE, Setup, split, string, strings
from gauged.parsing.config_files import Settings, list_at, table_at, value_at


class Definition(NamedTuple):
    role: str
    scope: str
    name: str
    """By where it lies, after its plugin's name."""
    path: str
    plugin: str | None
    fields: dict[str, Any]
    body: str

    def item(self, kind: Kind, name: str, text: str, form: str | None = None) -> Item:
        return Item(kind, name, text, clean(self.path), form, self.scope, self.plugin)


class Plugin(NamedTuple):
    name: str
    folder: str
    manifest: Settings
    entry: Settings
    """What its marketplace says of it."""


def of(setup: Setup, plugins: list[Plugin], *roles: str) -> Iterator[Definition]:
    """In the order of the listing, role by role, and plugins last. A file counts once."""
    places = [(role, None, *place) for role in roles for place in _own(setup, role)]
    of_plugins = [
        (role, plugin.name, "plugin", f"{plugin.name}:{name}", path)
        for role in reversed(roles)
        for plugin in plugins
        for name, path in _in_plugin(setup, plugin, role)
    ]
    seen = set()
    for role, plugin, scope, name, path in (*places, *of_plugins):
        if setup.files.is_file(path) and (key := (plugin, setup.files.real(path))) not in seen:
            seen.add(key)
            if (text := setup.text(path)) is None:
                setup.leave_out(role, name, path, UNREADABLE)
            else:
                yield Definition(role, scope, clean(name), path, plugin, *split(text))


def _own(setup: Setup, role: str) -> Iterator[tuple[str, str, str]]:
    folders = list(candidates.catalogs(setup.root, setup.cwd))
    if setup.worktree and not setup.files.is_folder(f"{setup.worktree}/.claude/{role}s"):
        folders.append(("project", f"{setup.project}/.claude"))
    for scope, folder in folders:
        if scope == "project" and folder == f"{setup.home}/.claude":
            break
        yield from ((scope, *found) for found in _under(setup, role, f"{folder}/{role}s"))


def _under(setup: Setup, role: str, folder: str) -> Iterator[tuple[str, str]]:
    for name, path in candidates.definitions(setup.files, role, folder):
        # Among commands, a folder with a SKILL.md is one skill.
        if role != "command" or not setup.files.is_file(f"{os.path.dirname(path)}/SKILL.md"):
            yield name, path
        elif path.endswith("/SKILL.md"):
            yield name.removesuffix(":SKILL"), path


def _in_plugin(setup: Setup, plugin: Plugin, role: str) -> Iterator[tuple[str, str]]:
    files, key = setup.files, f"{role}s"
    paths = [*strings(plugin.manifest, key), *strings(plugin.entry, key)]
    # Declared skills add to the usual folder, unless the marketplace's plugins all share that.
    shares_folder = key in plugin.entry and plugin.entry.get("source") in (".", "./")
    if not paths or (role == "skill" and not shares_folder):
        paths.insert(0, key)
    if paths == ["skills"] and not files.is_folder(f"{plugin.folder}/skills"):
        yield plugin.name, f"{plugin.folder}/SKILL.md"
    for path in (os.path.normpath(f"{plugin.folder}/{one}") for one in paths):
        name = os.path.basename(path)
        if role == "skill" and files.is_file(f"{path}/SKILL.md"):
            yield name, f"{path}/SKILL.md"
        elif path.endswith(".md"):
            yield name.removesuffix(".md"), path
        else:
            yield from _under(setup, role, path)


def plugins_of(setup: Setup) -> Iterator[Plugin]:
    switches = setup.merged("enabledPlugins")
    installed = setup.json(f"{setup.root}/plugins/installed_plugins.json")
    markets = setup.json(f"{setup.root}/plugins/known_marketplaces.json")
    for key in (key for key, is_on in switches.items() if is_on):
        name, _, market = key.partition("@")
        known = table_at(markets, market)
        location = string(known, "installLocation")
        listed = list_at(setup.json(f"{location}/.claude-plugin/marketplace.json"), "plugins")
        entry = table_at(next((one for one in listed if value_at(one, ("name",)) == name), None))
        copies = list_at(installed, "plugins", key) or [table_at(installed, "plugins", key)]
        copy = max(map(table_at, copies), key=lambda one: one.get("projectPath") == setup.project)
        folder = string(copy, "installPath")
        # From a marketplace that is a folder, a plugin loads in place, installed or not.
        if value_at(known, ("source", "source")) == "directory" and string(entry, "source"):
            folder = os.path.normpath(f"{location}/{entry['source']}")
        if folder and setup.files.is_folder(folder):
            manifest = setup.json(f"{folder}/{MANIFEST}")
            yield Plugin(string(manifest, "name") or name, folder, manifest, entry)
        elif market != UNDER_SKILLS:
            setup.leave_out("plugin", key, None, "it is enabled, but its files are not here")
    for folder in (
        f"{setup.root}/skills/{n}" for n in setup.files.names_in(f"{setup.root}/skills")
    ):
        name = string(manifest := setup.json(f"{folder}/{MANIFEST}"), "name")
        if name and switches.get(f"{name}@{UNDER_SKILLS}", True):
            # Its own SKILL.md is listed as the user's skill.
            yield Plugin(name, folder, manifest, {"skills": "skills"})
