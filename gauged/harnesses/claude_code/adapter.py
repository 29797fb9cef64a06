"""Claude Code, as the registry offers it."""

import functools
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from gauged.harnesses.boots import BootRules
from gauged.harnesses.claude_code import hosts, layout, leftovers, records
from gauged.harnesses.claude_code.memory import ClaudeMemory
from gauged.harnesses.payloads import Payloads
from gauged.harnesses.protocol import FileInfo, Harness, as_root
from gauged.harnesses.reader import Reader

if TYPE_CHECKING:
    from gauged.harnesses.hooks import Hooks
    from gauged.harnesses.switches import Switches


class ClaudeCode(Harness):
    name = "claude_code"
    title = "Claude Code"
    tree_names = ("projects", layout.PLANS, layout.TASKS, layout.CHECKPOINTS)
    root_variable = "CLAUDE_CONFIG_DIR"
    what_is_archived = "transcript, tool result, plan, task and memory"
    account_file = ".claude.json"
    days_kept = 30
    instruction_files, instruction_part = "CLAUDE.md", "CLAUDE.md, rules"
    checkpoint_tree = layout.CHECKPOINTS
    resume_command = "claude --resume"
    memory = ClaudeMemory()

    own_roots = staticmethod(hosts.own_roots)
    other_roots = staticmethod(hosts.other_roots)
    windows_roots = staticmethod(hosts.windows_roots)
    place_of = staticmethod(hosts.place_of)
    folders_opened_in = staticmethod(hosts.folders_opened_in)
    classify = staticmethod(layout.classify)
    sessions_listed_in = staticmethod(layout.sessions_listed_in)
    transcripts_of = staticmethod(layout.transcripts_of)
    claims_in = staticmethod(layout.slugs_in)
    claim_for = staticmethod(layout.slug_of)
    lies_apart = staticmethod(layout.lies_apart)
    signed_texts_in = staticmethod(records.signed_thinking_in)
    project_folder = staticmethod(layout.project_folder)
    project_folder_name = staticmethod(layout.folder_name)
    home_in_folder_name = staticmethod(layout.home_in_folder_name)
    places_with_text = staticmethod(leftovers.places_with_text)
    leftovers = staticmethod(leftovers.of_sessions)
    working_folders = staticmethod(records.working_folders)

    def current_root(self) -> Path:
        return as_root(os.environ.get(self.root_variable) or "~/.claude")

    def has_conversation(self, chunks: Iterable[bytes]) -> bool:
        return records.first_message_in(chunks) is not None

    def identify(self, file: FileInfo, chunks: Iterable[bytes]) -> FileInfo:
        named = (record.session_id for record in records.records_in(chunks))
        return file._replace(session=next(filter(None, named), None))

    # A command that finds nothing new needs none of the rest, so each is imported on first use.

    def reader(self, session: str) -> Reader:
        from gauged.harnesses.claude_code.transcript import ClaudeReader

        return ClaudeReader(session)

    @functools.cached_property
    def payloads(self) -> Payloads:  # type: ignore[override]
        from gauged.harnesses.claude_code.payloads import ClaudePayloads

        return ClaudePayloads()

    @functools.cached_property
    def boots(self) -> BootRules:  # type: ignore[override]
        from gauged.harnesses.claude_code.reconstruct import ClaudeBoots

        return ClaudeBoots()

    def hooks(self) -> "type[Hooks]":
        from gauged.harnesses.claude_code.settings.hooks import ClaudeHooks

        return ClaudeHooks

    def switches(self) -> "Switches":
        from gauged.harnesses.claude_code.settings.switches import ClaudeSwitches

        return ClaudeSwitches()


HARNESS = ClaudeCode()
