"""What the demo's contexts start with: a system prompt, tools, MCP servers, skills and a plugin."""

import random
from collections.abc import Mapping
from pathlib import Path

from gauged.demo.script import Setup
from gauged.harnesses.claude_code.author import ThinkingAuthor, define_skill, install_plugin


class Boot:
    def __init__(self, root: Path, setup: Setup, rng: random.Random) -> None:
        def padded(text: str, least: int, most: int) -> str:
            return " ".join([text, *rng.choices(setup.guidance, k=rng.randint(least, most))])

        self._root, self._setup = root, setup
        self._prompt = padded("You work on the user's code, in a terminal.", 260, 260)
        self._tools = {name: padded(text, 25, 85) for name, text in setup.tools.items()}
        self._servers = {
            name: {
                f"mcp__{name}__{tool}": padded(f"{tool.replace('_', ' ').capitalize()}.", 10, 25)
                for tool in server.tools
            }
            for name, server in setup.servers.items()
        }
        plugin = setup.plugin.partition("@")[0]
        skills = setup.skills | {f"{plugin}:{n}": text for n, text in setup.plugin_skills.items()}
        self._skills = {name: padded(text, 4, 10) for name, text in skills.items()}
        self.skill_bodies = {name: padded(f"# {name}\n\n", 60, 140) for name in setup.skills}

    def install(self) -> None:
        """Put today's instructions, skills and plugin into the config folder."""
        plugin = install_plugin(self._root, self._setup.plugin)
        (self._root / "CLAUDE.md").write_text(self._setup.instructions, encoding="utf-8")
        for name in self._setup.plugin_skills:
            define_skill(plugin, name)
        for name in self._setup.skills.keys() - self._setup.removed_skills:
            define_skill(self._root, name)

    def load(self, context: ThinkingAuthor, days_ago: int, instructions: Mapping[str, str]) -> None:
        """Give a context the set-up as it was on that day."""
        setup, tools = self._setup, dict(self._tools)
        for name, server in setup.servers.items():
            if server.added_days_ago is None or days_ago <= server.added_days_ago:
                tools |= self._servers[name]
        removed = setup.removed_skills if days_ago <= setup.removed_days_ago else ()
        skills = {name: text for name, text in self._skills.items() if name not in removed}
        context.skills(skills).user_instructions(self._root / "CLAUDE.md", setup.instructions)
        context.instructions(instructions).system(self._prompt, tools)
