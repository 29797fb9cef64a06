"""The files that define plugins, skills and agents, and what in them gauged does not know."""

import functools
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from gauged.core.steps import Kind
from gauged.parsing import config_files, frontmatter
from gauged.parsing.config_files import Settings, children, files_under, json_at, text_at, value_at

UNDER_SKILLS = "skills-dir"
"""The marketplace of a plugin that loads because it lies in a `skills` folder."""
MANIFEST = ".claude-plugin/plugin.json"

_PATH_KEYS = {"skills": Kind.SKILL, "commands": Kind.SKILL, "agents": Kind.AGENT}
_MANIFEST_KEYS = frozenset(
    """$schema author category defaultEnabled dependencies description displayName homepage icon
    keywords license mcpServers metadata name repository source strict tags userConfig
    version""".split()  # noqa: SIM905
)
# These describe a skill or an agent, or apply only while it runs. `hooks` is left out on purpose.
_FRONTMATTER_KEYS = frozenset(
    """agent allowed-tools argument-hint arguments author background category color compatibility
    context description disable-model-invocation disallowed-tools disallowedTools effort
    hide-from-slash-command-tool homepage initialPrompt isolation keywords license maxTurns
    mcpServers memory metadata model name paths permissionMode shell skills tags title tools
    user-invocable version when_to_use""".split()  # noqa: SIM905
)
# Parts whose use is on record, and files that Claude Code does not load.
_KNOWN_FILES = re.compile(
    r"""skills | commands | agents | \.mcp\.json | \.claude-plugin(/(plugin|marketplace)\.json)?
    | .+\.(md|txt|png|jpe?g|gif|svg) | (LICEN[CS]E|NOTICE|README|COPYING).*
    | assets | docs? | examples? | references? | scripts | templates? | tests?
    | package(-lock)?\.json | node_modules | pyproject\.toml | [\w-]+\.lock
    | \.git(hub|ignore|attributes)? | \.editorconfig | \.DS_Store | \.in_use | \.orphaned_at
    # Code that runs only if a skill or a server of the plugin starts it.
    | (mcp-)?servers? | src | lib | dist | build | vendor | \.venv | __pycache__
    # Manifests for other programs, and what developers build and check with.
    | \.(codex|cursor)(-plugin)? | gemini-extension\.json | evals | __tests__ | fixtures
    | \.(vscode|idea|devcontainer|husky|changeset|circleci|gitmodules|gitkeep) | \.gitlab-ci\.yml
    | (GNUm|M|m)akefile | [Jj]ustfile | Dockerfile | (docker-)?compose\.ya?ml | CODEOWNERS
    | \.(prettier|eslint|markdownlint|shellcheck|npm|nvm|yarn|docker)(rc|ignore)?(\.\w+)?
    | (prettier|eslint|vitest|jest)\.config\.\w+ | [tj]sconfig(\.\w+)?\.json | biome\.jsonc?
    | pnpm-(lock|workspace)\.yaml | bun\.lockb | go\.(mod|sum) | Cargo\.toml | \.?ruff\.toml
    | setup\.(py|cfg) | (tox|pytest|mypy)\.ini | \.pre-commit-config\.yaml | \.env\.example
    | \.(python|node)-version | \.tool-versions | \.(pytest|ruff|mypy)_cache""",
    re.VERBOSE,
)


class Definition(NamedTuple):
    kind: str
    name: str
    path: Path
    block: str
    """Its frontmatter, as written."""
    is_broken: bool

    @property
    def extent(self) -> Path:
        """All that belongs to it: a skill's folder, or the one file."""
        return self.path.parent if self.path.name == "SKILL.md" else self.path

    @property
    def unknown_keys(self) -> list[str]:
        return sorted((_keys(self.block) or set()) - _FRONTMATTER_KEYS)

    @property
    def can_be_typed(self) -> bool:
        value = frontmatter.fields(self.block).get("user-invocable", "true")
        return str(value).lower() == "true"


class Install(NamedTuple):
    key: str
    """`NAME@MARKETPLACE`, as the settings spell it."""
    folders: list[Path]
    """Its copies, and its source in the marketplace, from where it can load too."""
    manifests: list[Settings]
    entry: Settings | None
    """What its marketplace says of it, which can add parts. None if that is not on this disk."""
    place: Path | None = None
    """The project's folder, if it loads from there."""

    @property
    def name(self) -> str:
        return self.key.partition("@")[0]

    @property
    def declarations(self) -> list[Settings]:
        return [*self.manifests, self.entry or {}]

    def needs(self, plugin: str) -> bool:
        for declared in self.declarations:
            needed = declared.get("dependencies")
            for one in needed if isinstance(needed, list | dict) else [needed]:
                if str(value_at(one, ("name",)) or one).partition("@")[0] == plugin:
                    return True
        return False

    def unknown_parts(self) -> list[str]:
        """Keys and files that are not known to be harmless."""
        found: set[str] = set()
        for declared in self.declarations:
            plain_paths = {key for key in _PATH_KEYS if _paths(declared.get(key)) is not None}
            found |= declared.keys() - _MANIFEST_KEYS - plain_paths
        for folder in self.folders:
            declared_folders = {path for _, path in self._declared(folder)}
            for path in (*children(folder), *children(folder / ".claude-plugin")):
                name = str(path.relative_to(folder))
                if not _KNOWN_FILES.fullmatch(name) and path not in declared_folders:
                    found.add(name)
            found.update(f"skills/{inner.name}" for inner in under_skills(folder))
        for definition in self.definitions():
            found.update(f"{key} in {definition.name}" for key in definition.unknown_keys)
            if definition.is_broken:
                found.add(f"unreadable frontmatter in {definition.name}")
        return sorted(found)

    def definitions(self) -> Iterator[Definition]:
        for folder in self.folders:
            yield from definitions_in(folder)
            if os.path.isfile(folder / "SKILL.md"):
                yield definition_at(folder / "SKILL.md", Kind.SKILL, self.name)
            for key, base in self._declared(folder):
                for path in files_under(base, (".md",)):
                    if path.name == "SKILL.md":
                        yield definition_at(path, Kind.SKILL, path.parent.name)
                    elif key != "skills":
                        yield definition_at(path, _PATH_KEYS[key], path.stem)

    def _declared(self, folder: Path) -> Iterator[tuple[str, Path]]:
        for declared in self.declarations:
            for key in _PATH_KEYS:
                yield from ((key, folder / path) for path in _paths(declared.get(key)) or ())


def installed(root: Path, switched_off: set[str]) -> Iterator[Install]:
    """The plugins from marketplaces, if their files are on disk."""
    record = root / "plugins/installed_plugins.json"
    plugins = json_at(record).get("plugins", {})
    if not isinstance(plugins, dict):
        raise config_files.UnreadableError(record, "is not in a form that gauged knows")
    markets = json_at(root / "plugins/known_marketplaces.json")
    catalog = functools.cache(lambda name: _catalog(value_at(markets, (name, "installLocation"))))
    for key in sorted(plugins.keys() - switched_off):
        name, _, market = key.partition("@")
        base, entries = catalog(market)
        entry = next((one for one in entries if value_at(one, ("name",)) == name), None)
        copies = plugins[key] if isinstance(plugins[key], list) else [plugins[key]]
        paths = [value_at(copy, ("installPath",)) for copy in copies]
        if entry and isinstance(entry.get("source"), str):
            paths.append(str(base / entry["source"]))
        folders = [Path(p) for p in paths if isinstance(p, str) and os.path.isdir(p)]
        if folders := list(dict.fromkeys(folders)):
            yield Install(key, folders, [json_at(f / MANIFEST) for f in folders], entry)


def under_skills(folder: Path) -> Iterator[Install]:
    """The plugins that load because they lie in this folder's `skills`."""
    for inner in children(folder / "skills"):
        if os.path.isdir(inner / ".claude-plugin"):
            manifest = json_at(inner / MANIFEST)
            name = manifest.get("name") or inner.name
            yield Install(f"{name}@{UNDER_SKILLS}", [inner], [manifest], {})


def _catalog(location: object) -> tuple[Path, list[Any]]:
    """The folder that a marketplace's sources are relative to, and its entries."""
    if not isinstance(location, str):
        return Path(), []
    path = Path(location)
    is_file = os.path.isfile(path)
    catalog = json_at(path if is_file else path / ".claude-plugin/marketplace.json")
    return path.parent.parent if is_file else path, config_files.list_at(catalog, "plugins")


def _paths(value: Any) -> list[str] | None:
    """None unless it is one path inside the plugin, or a list of them."""
    paths: list[Any] = value if isinstance(value, list) else [value]
    is_inside = all(isinstance(p, str) and not p.startswith("/") and ".." not in p for p in paths)
    return paths if is_inside else None


def definitions_in(folder: Path) -> Iterator[Definition]:
    """The skills, commands and agents of a config folder, a project's `.claude` or a plugin."""
    for skill in children(folder / "skills"):
        if os.path.isfile(skill / "SKILL.md"):
            yield definition_at(skill / "SKILL.md", Kind.SKILL, skill.name)
    for kind, base in ((Kind.SKILL, folder / "commands"), (Kind.AGENT, folder / "agents")):
        for path in files_under(base, (".md",)):
            place = path.parent if path.name == "SKILL.md" else path.with_suffix("")
            yield definition_at(path, kind, ":".join(place.relative_to(base).parts))


def definition_at(path: Path, kind: str, name: str) -> Definition:
    """An agent is listed by the name in its frontmatter, and a skill by where it lies."""
    text = text_at(path)
    block, body = frontmatter.split(text)
    is_unclosed = body == text and text.lstrip().startswith("---")
    if kind == Kind.AGENT:
        name = frontmatter.text_of(frontmatter.fields(block), "name") or name
    return Definition(kind, name, path, block, is_unclosed or _keys(block) is None)


@functools.lru_cache(maxsize=4096)
def _keys(block: str) -> set[str] | None:
    """Frontmatter's keys, or None. Claude Code forgives a stray colon in a one-line value."""
    lines = [line for line in block.split("\n") if line.strip() and not line.startswith("#")]
    keys = [line.partition(": ")[0] for line in lines]
    if all(key.replace("-", "_").isidentifier() and key not in lines for key in keys):
        return set(keys)
    import yaml

    try:
        loaded = yaml.load(block, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        return None
    return set(loaded) if isinstance(loaded, dict) else None
