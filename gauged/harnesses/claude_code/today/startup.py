"""Putting together what a new session would be given."""

from gauged.core.steps import Kind
from gauged.harnesses.claude_code.today import agents, definitions, memory_index, skills
from gauged.harnesses.claude_code.today.instructions import Instructions
from gauged.harnesses.claude_code.today.setup import Setup
from gauged.harnesses.startup import Startup


def of(setup: Setup) -> Startup:
    Instructions(setup).load()
    memory_index.load(setup)
    plugins = list(definitions.plugins_of(setup))
    skills.load(setup, definitions.of(setup, plugins, "skill", "command"))
    agents.load(setup, definitions.of(setup, plugins, "agent"))
    setup.found.built_in |= {(Kind.SKILL, name) for name in skills.BUILT_IN}
    setup.found.built_in |= {(Kind.AGENT, name) for name in agents.BUILT_IN}
    setup.found.model = "claude-opus-5"
    return setup.found
