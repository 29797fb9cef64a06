"""Writing plugins and skills as Claude Code keeps them, for the demo and the tests."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gauged.harnesses.claude_code.settings.plugins import MANIFEST
from gauged.harnesses.switches import Switch, with_switches
from gauged.parsing.config_files import peek


def install_plugin(root: Path, key: str, entry: Mapping[str, Any] | None = None) -> Path:
    """Record and enable `NAME@MARKETPLACE`, and return its folder, which holds only a manifest."""
    name, _, market = key.partition("@")
    source, folder = root / "plugins/marketplaces" / market, root / "plugins/cache" / market / name
    for path, keys, value in (
        (folder / MANIFEST, ("name",), name),
        (root / "settings.json", ("enabledPlugins", key), True),
        (root / "plugins/installed_plugins.json", ("plugins", key), [{"installPath": str(folder)}]),
        (root / "plugins/known_marketplaces.json", (market, "installLocation"), str(source)),
        (source / ".claude-plugin/marketplace.json", ("plugins",), {"name": name, **(entry or {})}),
    ):
        switch = Switch(keys, value, is_member=path.name == "marketplace.json")
        _write(path, json.dumps(with_switches(peek(path), [switch])[0]))
    return folder


def define_skill(folder: Path, name: str, more: str = "", body: str = "Follow the steps.") -> Path:
    """In a config folder, a project's `.claude` or a plugin. `more` is lines of frontmatter."""
    return _write(folder / "skills" / name / "SKILL.md", f"---\nname: {name}\n{more}---\n{body}\n")


def _write(path: Path, text: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path
