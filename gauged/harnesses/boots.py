"""What a harness's versions record of a boot, and how the rest is worked out from a snapshot.

A snapshot is the files that could load into a session, copied when its first hook ran.
"""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import NamedTuple

from gauged.core.boots import Boot
from gauged.core.items import Key
from gauged.core.steps import INSTRUCTION_KINDS, Bundle, Item, Kind
from gauged.harnesses.payloads import HookEvent
from gauged.harnesses.startup import Startup
from gauged.system.files import Files

_ALWAYS_SENT = (Kind.SYSTEM_PROMPT, Kind.MCP_INSTRUCTIONS, Kind.HOOK)
_ALWAYS_SENT_FROM_FILES = (Kind.INSTRUCTION, Kind.SKILL, Kind.AGENT)


class NewSnapshot(NamedTuple):
    manifest: bytes
    """In the harness's own format, which is a stored one."""
    texts: dict[str, bytes]
    """The files, by the hashes that the manifest gives."""
    memory_folders: set[str]
    """Those that settings chose in place of the default one."""


class Stored(NamedTuple):
    """A snapshot in the ledger. Equal disks give equal ones, so it can key a cache."""

    manifest: str
    text: Callable[[str], str]
    """The manifest or a file, by its hash."""


class Taken(NamedTuple):
    """A stored snapshot, with the time and place of its hook event."""

    at_ms: int
    place: int
    stored: Stored


StartsBetween = Callable[[int, int], Iterable[tuple[HookEvent, Stored]]]
"""The snapshots of all sessions between two times, newest first."""


class BootRules:
    """By default nothing is copied, and what a transcript does not show is unknown."""

    when_cut: Mapping[str, str] = {}
    """By kind of item: what to do about one that the harness cuts without a word."""
    when_unused: Mapping[str, str] = {}
    """By kind of item: the setting that takes it out, for a harness that has no switches."""
    parts_of: Mapping[str, Container[Key]] = {}
    """For the kinds that such a setting takes out all at once: what else goes with them."""

    def records(self, version: str | None, kind: Kind) -> bool:
        """Does a transcript of this version without such an item prove that none was sent?"""
        return False

    def complete(
        self, boot: Boot, snapshots: Sequence[Taken], *, subagent: bool, agent_type: str | None
    ) -> None:
        """Add what the boot was given unrecorded, or mark it unknown. Oldest snapshot first."""
        at_start = [(held.bundle.items[0], held.pushed) for held in boot.held if held.since == 0]
        kinds = {item.kind for item, pushed in at_start if not pushed}
        seen = {Kind.INSTRUCTION if kind in INSTRUCTION_KINDS else kind for kind in kinds}
        # A tool that is sent whole, with its schema, has no `form`.
        if {Kind.TOOL, Kind.MCP_TOOL}.isdisjoint(i.kind for i, _ in at_start if i.form is None):
            boot.unknown.append(Kind.TOOL)
        unseen = (kind for kind in (*_ALWAYS_SENT, *_ALWAYS_SENT_FROM_FILES) if kind not in seen)
        boot.unknown += [kind for kind in unseen if not self.records(boot.version, kind)]

    def startup(self, root: str, cwd: str, files: Files, *, is_shared: bool = False) -> Startup:
        """What a session started in `cwd` now would load. With `is_shared`, only `files` count."""
        return Startup()

    def instructions_for(self, root: str, cwd: str, version: str | None) -> list[Item]:
        """Those of today's instruction files that this version, perhaps an old one, would load."""
        return []

    def take_snapshot(self, root: str, cwd: str, began_ms: int) -> NewSnapshot | None:
        return None

    def texts_named_in(self, manifest: bytes) -> set[str]:
        """The hashes of the files that a snapshot needs."""
        return set()

    def filed_elsewhere(self, first: Boot, starts: StartsBetween) -> list[Taken]:
        """Snapshots of a session's first boot that a hook filed under another session."""
        return []

    def waiting_rules(self, stored: Stored) -> Bundle:
        """The rules that load only once a path matches."""
        return Bundle(0, ())

    def memory_folder(self, stored: Stored) -> str | None:
        """The one that the session was given."""
        return None
