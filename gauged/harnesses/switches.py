"""The optional part of a harness that advice needs: settings that take an item out of the boot."""

import copy
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from msgspec import Struct
from msgspec.structs import replace

from gauged.core.errors import GaugedError
from gauged.core.items import Key
from gauged.harnesses.edits import SettingsFile
from gauged.parsing.config_files import Settings, value_at

if TYPE_CHECKING:
    from gauged.harnesses.dependencies import Dependencies, History


class Switch(Struct, frozen=True, omit_defaults=True):
    """One value in a settings file. It is stored in the journal, so that it can be undone."""

    keys: tuple[str, ...]
    value: Any
    is_member: bool = False
    """`keys` name a list, and the value is added to it."""
    replaced: tuple[Any, ...] = ()
    """Once it is set: the value that was there, if any."""
    empty_depth: int = 0
    """Once it is set: how many of the keys led to an object or list that was there and empty."""


class Plugin(NamedTuple):
    key: str
    """Its name as the settings spell it."""
    is_on: bool
    is_local: bool
    """The project's own settings decide, and would outrank the user's."""


class Config(Protocol):
    """The settings in force today, for one config folder and one project."""

    user_file: Path

    def local_file(self, kind: str) -> Path | None:
        """For this user and project. None if that is gone, or such a switch is ignored there."""

    def is_set(self, switch: Switch) -> bool: ...

    def has_override(self, skill: str) -> bool:
        """Whether the user has already chosen how this skill is listed."""

    def defines(self, skill: str) -> bool:
        """Whether a skill whose name looks like a plugin's is the user's or the project's own."""

    def plugin(self, name: str) -> Plugin | None:
        """None if no settings file names it."""


class Switches(Protocol):
    harness: str
    """Its harness's name."""
    built_in_agents: frozenset[str]
    full_listing_chars: int
    """A skill listing shorter than this has had no description cut to fit its budget."""

    def load(self, path: Path) -> SettingsFile: ...

    def peek(self, path: Path) -> Settings:
        """For looking only: empty if the file cannot be read."""

    def owns(self, path: Path) -> bool:
        """Whether a file that the journal names is one of this harness's settings files."""

    def project_of(self, path: Path) -> str | None:
        """The project whose settings file this is. None for a user's, in the config folder."""

    def config(self, root: Path, project: str | None) -> Config: ...

    def hiding(self, kind: str, name: str) -> Switch | None:
        """None if no setting does it. `SERVER` stops a server; `MCP_TOOL` hides only its tools."""

    def item_of(self, switch: Switch) -> Key | None:
        """What the switch takes away."""

    def denies(self, switch: Switch) -> bool:
        """Whether it is a deny rule, which open sessions obey at once."""

    def is_heeded(self, kind: str, version: str | None, *, in_subfolder: bool) -> bool:
        """Whether a version obeys the switch. `in_subfolder`: of the project whose file has it."""

    def dependencies(self, root: Path, history: "History") -> "Dependencies": ...

    def counts(self, root: Path) -> Iterator[tuple[str, str, int, float]]:
        """Kind, name, uses and last use (ms) by its own counters. May raise `UnreadableError`."""

    def checked_in(self, paths: Iterable[str], read: Callable[[str], str]) -> Iterator[Key]:
        """The items that a repository's files define. `paths` are relative to the repository."""


def is_set(settings: Settings, switch: Switch) -> bool:
    found = value_at(settings, switch.keys)
    if switch.is_member:
        return isinstance(found, list) and switch.value in found
    return bool(found == switch.value)


def with_switches(settings: Settings, switches: Iterable[Switch]) -> tuple[Settings, list[Switch]]:
    """Return the new settings, and each switch that changed them with what it replaced."""
    changed, done = copy.deepcopy(settings), []
    for switch in switches:
        if is_set(changed, switch):
            continue
        holder: Any = changed
        path = switch.keys if switch.is_member else switch.keys[:-1]
        empty_depth = 0
        for depth, key in enumerate(path, 1):
            kind = list if switch.is_member and depth == len(path) else dict
            empty_depth = depth if value_at(settings, path[:depth]) == kind() else empty_depth
            holder = holder.setdefault(key, kind())
            if not isinstance(holder, kind):
                shape = "a list" if kind is list else "an object"
                raise GaugedError(
                    f'"{".".join(path[:depth])}" in the settings is not {shape}. '
                    "Nothing was changed. Fix it and run the command again."
                )
        replaced: tuple[Any, ...] = ()
        if switch.is_member:
            holder.append(switch.value)
        else:
            replaced = (holder[switch.keys[-1]],) if switch.keys[-1] in holder else ()
            holder[switch.keys[-1]] = switch.value
        done.append(replace(switch, replaced=replaced, empty_depth=empty_depth))
    return changed, done


def without_switches(settings: Settings, switches: Iterable[Switch]) -> Settings:
    """Keep values that the user has changed since. Drop the containers that were added."""
    changed = copy.deepcopy(settings)
    for switch in switches:
        if not is_set(changed, switch):
            continue
        path = switch.keys if switch.is_member else switch.keys[:-1]
        holder = value_at(changed, path)
        if switch.is_member:
            holder.remove(switch.value)
        elif switch.replaced:
            holder[switch.keys[-1]] = switch.replaced[0]
        else:
            del holder[switch.keys[-1]]
        for depth in range(len(path), switch.empty_depth, -1):
            if not value_at(changed, path[:depth]):
                del value_at(changed, path[: depth - 1])[path[depth - 1]]
    return changed
