"""A set-up in which every source of context holds a marker, and its comparison with a request."""

import contextlib
import json
import re
import sqlite3
import sys
from pathlib import Path

from gauged.evidence.segments import decompress
from tests.world import put


def skill(name, marker, more=""):
    return f"---\nname: {name}\ndescription: MARK-{marker}\n{more}---\nThe body of {name}.\n"


def add_mcp_server(world):
    script = Path(__file__).parent / "mcp_server.py"
    server = {"command": sys.executable, "args": [str(script), str(world.base / "store.txt")]}
    put(world.user / ".claude.json", json.dumps({"mcpServers": {"notes": server}}))


def furnish(world, claude, **settings):
    root, project = world.root, world.project
    files = {
        root / "CLAUDE.md": "MARK-user\n<!-- MARK-comment -->\n@~/.claude/more.md\n",
        root / "more.md": "MARK-user-import\n",
        root / "rules/all.md": "MARK-user-rule\n",
        project.parent / "CLAUDE.md": "MARK-ancestor\n",
        project / "CLAUDE.md": "MARK-project, see @docs/a.md but not `@docs/quoted.md`\n",
        project / "docs/a.md": "---\nnote: MARK-frontmatter\n---\nMARK-import\n@b.md\n",
        project / "docs/b.md": "MARK-second-hop\n",
        project / "docs/quoted.md": "MARK-quoted\n",
        project / "CLAUDE.local.md": "MARK-local\n",
        project / "AGENTS.md": "MARK-agents-md\n",
        project / ".claude/CLAUDE.md": "MARK-dot-claude\n",
        project / ".claude/rules/deep/style.md": "MARK-rule\n",
        project / ".claude/rules/listed.md": '---\npaths:\n  - "src/*.py"\n---\nMARK-listed-rule\n',
        project / ".claude/rules/sql.md": '---\npaths: "db/*.sql"\n---\nMARK-sql-rule\n',
        project / "src/CLAUDE.md": "MARK-nested\n",
        project / "src/a.py": "pass\n",
        project / "notes.md": "notes\n",
        world.memory / "MEMORY.md": "- [note](note.md) MARK-memory-index\n",
        world.memory / "note.md": "MARK-memory-body\n",
        root / "skills/mine/SKILL.md": skill("mine", "user-skill"),
        project / ".claude/skills/ours/SKILL.md": skill("ours", "project-skill"),
        project / ".claude/skills/manual/SKILL.md": skill(
            "manual", "manual", "disable-model-invocation: true\n"
        ),
        project / ".claude/commands/deploy.md": "---\ndescription: MARK-command\n---\nDeploy.\n",
        project / ".claude/agents/critic.md": skill("critic", "agent", "tools: Read\n"),
    }
    market = world.base / "market"
    listing = {
        "name": "market",
        "owner": {"name": "test"},
        "plugins": [{"name": "kit", "source": "./kit"}],
    }
    files |= {
        market / ".claude-plugin/marketplace.json": json.dumps(listing),
        market / "kit/.claude-plugin/plugin.json": '{"name": "kit", "version": "1.0.0"}',
        market / "kit/skills/audit/SKILL.md": skill("audit", "plugin-skill"),
        market / "kit/agents/scout.md": skill("scout", "plugin-agent"),
    }
    for path, text in files.items():
        put(path, text)
    add_mcp_server(world)
    hook = {"hooks": [{"type": "command", "command": "echo MARK-$(echo hook)"}]}
    put(world.settings, json.dumps({"hooks": {"SessionStart": [hook]}, **settings}))
    if not claude.version.startswith("1."):
        claude.manage("plugin", "marketplace", "add", str(market))
        claude.manage("plugin", "install", "kit@market")


def markers(text):
    return set(re.findall(r"MARK-([a-z0-9-]*[a-z0-9])", text))


def text_of(request):
    """All that a request shows the model."""
    tools = [tool for tool in request["tools"] if not tool.get("defer_loading")]
    parts = [json.dumps(tool, separators=(",", ":"), ensure_ascii=False) for tool in tools]
    parts += [block["text"] for block in request["system"] if "billing-header" not in block["text"]]
    for message in request["messages"]:
        content = message["content"]
        blocks = [{"text": content}] if isinstance(content, str) else content
        parts += [block.get("text") or json.dumps(block) for block in blocks]
    return "".join(parts)


class Manifest:
    """One boot as `gauged show boot` gives it, with the text behind each row's hash."""

    def __init__(self, world, session, boot):
        self.document = world.json("show", "boot", "--session", session, "--boot", boot)
        self.rows = self.document["rows"]
        self.unknown = {row["kind"] for row in self.rows if row["evidence"] == "unknown"}
        self.unknown.discard("unattributed")
        with contextlib.closing(sqlite3.connect(world.home.index)) as db:
            bodies = dict(db.execute("SELECT hash, body FROM texts"))
        for row in (*self.rows, *self.document["later"]):
            row["text"] = decompress(bodies[int(row["hash"], 16)]).decode() if row["hash"] else ""
        self.markers = markers("\n".join(row["text"] for row in self.rows))

    def row(self, name):
        (found,) = [
            r for r in self.rows if name == r["name"] or (r["path"] or "").endswith(f"/{name}")
        ]
        return found

    def assert_is(self, request):
        """Nothing extra, and nothing missing but what is declared unknown."""
        sent = text_of(request)
        expected = markers(sent)
        excused = {
            "tool": {"mcp-remember", "mcp-recall"},
            "mcp_instructions": {"mcp-instructions"},
            "hook": {"hook"},
        }
        for kind, names in excused.items():
            expected -= names - self.markers if kind in self.unknown else set()
        assert self.markers == expected, (self.markers - expected, expected - self.markers)
        for row in self.rows:
            if row["kind"] in ("instruction", "import", "rule") or (
                row["evidence"] == "observed"
                and row["kind"] in ("skill", "agent", "tool", "mcp_tool")
            ):
                assert row["text"] in sent, row
