"""Codex, as the registry offers it."""

import functools
import os
import shlex
from pathlib import Path

from gauged.harnesses.boots import BootRules
from gauged.harnesses.codex import layout
from gauged.harnesses.codex.memory import CodexMemory
from gauged.harnesses.protocol import Harness, as_root
from gauged.harnesses.reader import Reader


class Codex(Harness):
    name = "codex"
    title = "Codex"
    root_variable = "CODEX_HOME"
    tree_names = (layout.SESSIONS, layout.ARCHIVED, layout.MEMORIES)
    what_is_archived = "rollout and memory"
    account_file = "auth.json"
    resume_command = "codex resume"
    instruction_files = instruction_part = "AGENTS.md"
    has_read_tool = False
    memory = CodexMemory()

    is_root = staticmethod(layout.is_root)
    classify = staticmethod(layout.classify)
    identify = staticmethod(layout.identify)
    transcript_id = staticmethod(layout.rollout_id)
    unpacked_path = staticmethod(layout.unpacked_path)
    base_of = staticmethod(layout.base_of)
    working_folders = staticmethod(layout.working_folders)
    signed_texts_in = staticmethod(layout.encrypted_in)
    leftovers = staticmethod(layout.leftovers)
    places_with_text = staticmethod(layout.places_with_text)

    def current_root(self) -> Path:
        return as_root(os.environ.get(self.root_variable) or "~/.codex")

    def command_to_resume(self, session: str, tree: str) -> str:
        root, name = self.root_of(tree), shlex.quote(session)
        is_usual = root in (None, self.current_root())
        there = "" if is_usual else f"{self.root_variable}={shlex.quote(str(root))} "
        verbs = ("unarchive", "resume") if tree.endswith(layout.ARCHIVED) else ("resume",)
        return " && ".join(f"{there}codex {verb} {name}" for verb in verbs)

    def project_of(self, cwd: str) -> str | None:
        from gauged.harnesses.codex.setup import project_of_worktree

        return project_of_worktree(cwd) if "/worktrees/" in cwd else None

    # A command that finds nothing new needs none of the rest, so each is imported on first use.

    def reader(self, session: str) -> Reader:
        from gauged.harnesses.codex.rollouts import CodexReader

        return CodexReader(session)

    @functools.cached_property
    def boots(self) -> BootRules:  # type: ignore[override]
        from gauged.harnesses.codex.boots import CodexBoots

        return CodexBoots()


HARNESS = Codex()
