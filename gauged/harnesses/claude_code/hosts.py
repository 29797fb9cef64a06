"""The programs that run Claude Code: where they keep its history, and whether a person attends."""

import glob
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from gauged.core.steps import Mode
from gauged.harnesses.claude_code import layout
from gauged.harnesses.protocol import as_root
from gauged.parsing.config_files import peek
from gauged.system import paths

_WINDOWS_DATA = ("AppData", "AppData/Local/Packages/Claude_*/LocalCache")
_DESKTOP_DATA = ["Library/Application Support", ".config"]
_DESKTOP_DATA += [f"{data}/{kind}" for data in _WINDOWS_DATA for kind in ("Roaming", "Local")]
_DESKTOP_APPS = ("Claude", "Claude-3p")
_TASK_FOLDERS = ("local-agent-mode-sessions", "claude-code-sessions")
# Under an organisation and an account. Claude Desktop gives each task a config folder of its own.
_TASKS = ("*/*/*/.claude", "*/*/agent/*/.claude")
_XCODE = "Library/Developer/Xcode/CodingAssistant/ClaudeAgentConfig"
_INTERACTIVE = frozenset(
    """cli claude-vscode claude-jetbrains claude-desktop claude-desktop-3p local-agent local_agent
    remote_desktop remote_mobile remote_cowork ssh-remote""".split()  # noqa: SIM905
)
_HEADLESS = ("mcp", "claude-code-github-action", "remote_trigger", "remote_cowork_trigger")


def mode_of(entrypoint: str | None, attended: str | None = None) -> Mode:
    """`attended` is known to hooks only, and outranks the entry point."""
    if attended in ("0", "1"):
        return Mode.INTERACTIVE if attended == "1" else Mode.HEADLESS
    if entrypoint in _INTERACTIVE:
        return Mode.INTERACTIVE
    if entrypoint and (entrypoint.startswith("sdk-") or entrypoint in _HEADLESS):
        return Mode.HEADLESS
    return Mode.UNKNOWN


def own_roots(known: list[Path]) -> list[Path]:
    """Config folders that a program chose for this user: Cowork's, Xcode's and the XDG one.

    A Windows profile counts as the user's once one of the `known` config folders lies in it.
    """
    profiles = {found for root in known if (found := paths.windows_profile_of(str(root)))}
    home = glob.escape(os.path.expanduser("~"))
    patterns = [f"{home}/{_XCODE}", f"{home}/.config/claude"]
    for profile in (home, *map(glob.escape, profiles)):
        patterns += _task_patterns(f"{profile}/{data}" for data in _DESKTOP_DATA)
    if xdg := glob.escape(os.environ.get("XDG_CONFIG_HOME", "")):
        patterns += [f"{xdg}/claude", *_task_patterns([xdg])]
    return _with_history(patterns, known)


def other_roots(known: list[Path]) -> list[Path]:
    """Config folders that a person chose, and may keep apart on purpose, as in `~/.claude-work`."""
    home = glob.escape(os.path.expanduser("~"))
    return _with_history([f"{home}/.claude*", f"{home}/.config/claude?*"], known)


def windows_roots(known: list[Path]) -> list[Path]:
    """From WSL, the config folders on the Windows side."""
    patterns = []
    for profile in map(glob.escape, paths.windows_profiles()):
        patterns.append(f"{profile}/.claude")
        patterns += _task_patterns(f"{profile}/{data}" for data in _DESKTOP_DATA)
    return _with_history(patterns, known)


def is_task(root: Path) -> bool:
    """A task of Claude Desktop's. It reads none of the user's settings, so no hook runs in it."""
    return place_of(root) != root


def place_of(root: Path) -> Path:
    return next((folder for folder in root.parents if folder.name in _TASK_FOLDERS), root)


def task_record(root: Path) -> Path:
    """Claude Desktop's own file about a task."""
    return root.parent.with_name(f"{root.parent.name}.json")


def folders_opened_in(root: Path) -> list[str]:
    """The user's folders that a task worked on. Its records name only those of its sandbox."""
    folders = peek(task_record(root)).get("userSelectedFolders") if is_task(root) else None
    return [one for one in folders if isinstance(one, str)] if isinstance(folders, list) else []


def _task_patterns(data_folders: Iterable[str]) -> Iterator[str]:
    for data in data_folders:
        for app in (found for name in _DESKTOP_APPS for found in glob.glob(f"{data}/{name}")):
            for folder in _TASK_FOLDERS:
                yield from (f"{glob.escape(app)}/{folder}/{task}" for task in _TASKS)


def _with_history(patterns: Iterable[str], known: list[Path]) -> list[Path]:
    """The folders that fit, are not known, and hold a transcript."""
    found = {Path(folder) for pattern in patterns for folder in glob.glob(pattern)} - {*known}
    transcripts = {root: f"{glob.escape(layout.tree_of(root))}/*/*.jsonl" for root in found}
    roots = {as_root(root) for root in found if any(glob.iglob(transcripts[root]))} - {*known}
    if not roots:
        return []
    # Several config folders can share one history, through a link.
    seen = {os.path.realpath(layout.tree_of(root)) for root in known}
    by_tree = {os.path.realpath(layout.tree_of(root)): root for root in sorted(roots, reverse=True)}
    return sorted(root for tree, root in by_tree.items() if tree not in seen)
