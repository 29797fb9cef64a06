"""The agent listing: a line for each agent, with its tools."""

import re
from collections.abc import Iterable

from gauged.core.steps import Kind
from gauged.harnesses.claude_code.settings import switches
from gauged.harnesses.claude_code.today.definitions import Definition
from gauged.harnesses.claude_code.today.setup import Setup, string, strings

BUILT_IN = ("claude", "Explore", "general-purpose", "Plan", "statusline-setup")
_TOOL = re.compile(r"(?:[^\s,(]|\([^)]*\)?)+")
_FOR_MEMORY = ("Write", "Edit", "Read")
_PRECEDENCE = ("managed", "project", "user", "plugin")


def load(setup: Setup, definitions: Iterable[Definition]) -> None:
    denied = {name for layer in setup.settings for name in switches.denied_agents(layer)}
    named: dict[str, Definition] = {}
    for one in sorted(definitions, key=lambda one: _PRECEDENCE.index(one.scope)):
        name, description = string(one.fields, "name"), string(one.fields, "description")
        if one.plugin:
            name = f"{one.name.rpartition(':')[0]}:{name}" if name else one.name
            description = description.strip() or f"Agent from {one.plugin} plugin"
        else:
            description = description.replace("\\n", "\n")
        if not (name and description) or (":" in name and not one.plugin):
            reason = "it needs valid frontmatter with a description, and a name with no colon"
        elif name in denied:
            reason = "a deny rule names it"
        elif (first := named.setdefault(name, one)) is not one:
            reason = f"a {first.scope} agent has the same name"
        else:
            line = f"- {name}: {description} (Tools: {_tools(setup, one)})"
            setup.send(one.item(Kind.AGENT, name, line), "\n")
            continue
        setup.leave_out(Kind.AGENT, name or one.name, one.path, reason)


def _tools(setup: Setup, one: Definition) -> str:
    allowed, barred = (
        _TOOL.findall(",".join(strings(one.fields, key))) for key in ("tools", "disallowedTools")
    )
    if not allowed or "*" in allowed:
        return f"All tools except {', '.join(barred)}" if barred else "All tools"
    if setup.has_memory and one.fields.get("memory") in ("user", "project", "local"):
        allowed += [tool for tool in _FOR_MEMORY if tool not in allowed]
    return ", ".join(tool for tool in allowed if tool not in barred) or "None"
