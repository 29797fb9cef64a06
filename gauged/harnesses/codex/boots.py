"""What Codex records of a boot, and the settings that make one smaller."""

import os
from collections.abc import Sequence

from gauged.core.boots import Boot
from gauged.core.steps import SERVER, Kind
from gauged.harnesses.boots import BootRules, Taken
from gauged.harnesses.codex import today
from gauged.harnesses.codex.memory import SUMMARY
from gauged.harnesses.codex.setup import Setup
from gauged.harnesses.startup import Startup
from gauged.system.files import Files

_IN_MESSAGES = (Kind.INSTRUCTION, Kind.SKILL)
_WITH_TOOLS = (Kind.TOOL, Kind.MCP_INSTRUCTIONS, Kind.AGENT, Kind.HOOK)
"""The versions that record the tools also label a hook's output."""


class CodexBoots(BootRules):
    when_cut = {  # noqa: RUF012
        Kind.INSTRUCTION: "Raise project_doc_max_bytes in its config.toml, or shorten the file."
    }
    when_unused = {  # noqa: RUF012
        Kind.SKILL: "For each, add [[skills.config]] with its name and enabled = false to Codex's "
        "config.toml.",
        SERVER: "Set mcp_servers.NAME.enabled = false in Codex's config.toml.",
        Kind.AGENT: "Set agents.enabled = false in Codex's config.toml.",
        Kind.MEMORY: "Set memories.use_memories = false in Codex's config.toml.",
    }
    parts_of = {  # noqa: RUF012
        Kind.AGENT: {
            (Kind.REMINDER, "multi_agent_role"),
            (Kind.REMINDER, "multi_agent_mode"),
            *((Kind.TOOL, f"{verb}_agent") for verb in ("spawn", "wait", "interrupt", "close")),
            *((Kind.TOOL, name) for name in ("followup_task", "list_agents", "send_message")),
        },
        Kind.MEMORY: {(Kind.FRAMING, "memory"), (Kind.MEMORY_INDEX, SUMMARY)},
    }

    def records(self, version: str | None, kind: Kind) -> bool:
        return kind in _IN_MESSAGES

    def complete(
        self, boot: Boot, snapshots: Sequence[Taken], *, subagent: bool, agent_type: str | None
    ) -> None:
        """Every boot has messages from Codex, so one without any is not on record."""
        kinds = {item.kind for held in boot.held if held.since == 0 for item in held.bundle.items}
        boot.unknown += [] if Kind.SYSTEM_PROMPT in kinds else [Kind.SYSTEM_PROMPT]
        boot.unknown += [] if Kind.TOOL in kinds else _WITH_TOOLS
        boot.unknown += [] if kinds - {Kind.SYSTEM_PROMPT} else _IN_MESSAGES

    def startup(self, root: str, cwd: str, files: Files, *, is_shared: bool = False) -> Startup:
        return today.startup(Setup(root, os.path.realpath(cwd), files, is_shared=is_shared))
