"""`gauged boot` against the next request of the real Claude Code."""

import json
import re
import shutil
import time

import pytest

from gauged.harnesses import registry
from gauged.harnesses.claude_code.settings import layers
from gauged.system.files import Files
from tests.harnesses.test_reconstruction import Managed
from tests.rig import Claude
from tests.rig.marked import furnish, skill, text_of
from tests.world import commit, git, put

LISTINGS = {"skill": "with the Skill tool:\n\n", "agent": "for the Agent tool:\n"}


def defined(block, body="Body.\n"):
    return f"---\n{block}\n---\n{body}"


def put_all(folder, files, pattern="{}"):
    for name, text in files.items():
        put(folder / pattern.format(name), text)


def sent_by(claude):
    """Without the status of the repository, which changes with any file."""
    sent = text_of(claude.run("begin").requests[0])
    return re.sub(r"# gitStatus\n.*?</system-reminder>", "", sent, flags=re.DOTALL)


def listed(sent, kind):
    listing = re.split(r"\n\n(?:Today's date|When you launch)", sent.split(LISTINGS[kind])[1])[0]
    return set(re.findall(r"^- (.+?)(?: \(\S+\))?(?:: |$)", listing, re.MULTILINE))


class Trial:
    """Made before any file is there, so that it knows what is built in."""

    def __init__(self, world, claude):
        self.world, self.claude, self.bare = world, claude, sent_by(claude)

    def check(self, *, within=0):
        """The same files, skills and agents, with the same text and the same size."""
        sent, found = sent_by(self.claude), self.world.json("boot", self.claude.cwd)
        files = [row["path"] for row in found["rows"] if row["sections"]]
        assert sorted(files) == sorted(re.findall(r"^Contents of (/.+) \(.+\):$", sent, re.M))
        for kind in LISTINGS:
            names = {row["name"] for row in found["rows"] if row["kind"] == kind}
            assert names == listed(sent, kind) - listed(self.bare, kind)
        rules, root = registry.default().boots, str(self.world.root)
        loaded = rules.startup(root, str(self.claude.cwd), Files()).sent
        for item in (item for item, _ in loaded if item.kind != "framing"):
            quoted = "> " + item.text.replace("\n", "\n> ")
            text = quoted if item.kind == "memory_index" else item.text
            assert f"\n{text}\n" in sent.replace("\ud83d", "\ufffd")
        assert found["total_chars"] == pytest.approx(len(sent) - len(self.bare), abs=within)
        return found


@pytest.fixture
def trial(world, claude):
    return Trial(world, claude)


def test_every_source_of_context(world, claude, trial):
    furnish(world, claude)
    world.settings.write_text('{"enabledPlugins": {"kit@market": true}}')
    (world.user / ".claude.json").unlink()

    found = trial.check()
    assert len(found["rows"]) == 19
    assert {one["name"] for one in found["waiting"]} == {"listed.md", "sql.md"}
    assert {one["name"] for one in found["left_out"]} == {"AGENTS.md", "manual"}


def test_skills_and_commands_as_people_write_them(world, trial):
    blocks = {
        "long": f"description: {'x' * 2000}",
        "just-fits": f"description: {'x' * 1536}",
        "with-when": f"description: {'x' * 600}\nwhen_to_use: {'y' * 1200}",
        "emoji": f"description: a{'😀' * 1000}",
        "only-when": "when_to_use: whenever",
        "aliased": "name: other\ndescription: d",
        "titled": "name: My Skill\ndescription: d",
        "alias-taken": "name: long\ndescription: d",
        "waits": 'description: d\npaths: "src/**"',
        "waits-for-all": 'description: d\npaths: "**"',
        "folded": "description: >\n  one\n  two\n\n  three",
        "literal": "description: |\n  one\n  two\nwhen_to_use: |\n  w\n  x",
        "colon": "description: Use when: a # b\nmetadata:\n  a: b",
        "comment": "description: a #b",
        "list": "description: [a, b]",
        "broken": 'description: "q" and more',
        "dashes": "description: a --- b",
        "tags": 'description: a <b> & "c"',
        "manual": "description: d\ndisable-model-invocation: yes",
        "twin": "description: the project's",
        "bare": "description: d",
        "off": "description: d",
    }
    skills = {name: defined(block) for name, block in blocks.items()} | {
        "heading": "\n# A *heading*\n\nText",
        "prose": "z" * 300,
        "empty": "",
        "windows": "\ufeff" + defined("description: a: b").replace("\n", "\r\n"),
        "late": "\n" + defined("description: d"),
        "group/nested": defined("description: d"),
    }
    own = world.project / ".claude"
    put_all(own, skills, "skills/{}/SKILL.md")
    (own / "skills/z-link").symlink_to("colon")
    put(world.root / "skills/twin/SKILL.md", defined("description: the user's own"))
    commands = {"plain": "Do it\nnow", "long": "Hidden", "a/b": "", "k/SKILL": "K", "k/more": "M"}
    put_all(own, commands, "commands/{}.md")
    put(world.settings, '{"skillOverrides": {"bare": "name-only", "off": "off"}}')

    found = trial.check()
    assert {one["name"] for one in found["cut"]} == {"long", "with-when", "emoji"}
    assert [one["name"] for one in found["waiting"]] == ["waits"]


def test_agents_and_their_tools(world, trial):
    tools = [
        "tools: Read Grep",
        "tools:\n  - Read\n  - Bash(git add:*, x)",
        "disallowedTools: Write, Edit",
        "tools: Read, Write\ndisallowedTools: Write",
        "tools: Write\ndisallowedTools: Write",
        "tools: Read, *",
        "tools: []",
        "tools: Grep\nmemory: user",
    ]
    blocks = {f"a{n}": f"name: a{n}\ndescription: d\n{more}" for n, more in enumerate(tools)} | {
        "long": f"name: long\ndescription: {'x' * 5000}",
        "nameless": "description: d",
        "sub/deep": 'name: deep\ndescription: a\\nb <example>Context: x\\nuser: "y"</example>',
        "literal": "name: literal\ndescription: |\n  a\n  b",
        "broken": "name: broken\ndescription: Examples:\n\n<example>\nContext: x\n</example>",
        "twin": "name: twin\ndescription: the project's",
        "barred": "name: barred\ndescription: d",
    }
    put_all(world.project, {n: defined(b) for n, b in blocks.items()}, ".claude/agents/{}.md")
    put(world.root / "agents/twin.md", skill("twin", "user"))
    put(world.settings, '{"permissions": {"deny": ["Agent(barred)"]}}')

    left_out = {one["name"] for one in trial.check()["left_out"]}
    assert left_out == {"nameless", "broken", "twin", "barred"}


def test_instructions_as_people_save_link_and_import_them(world, trial):
    project, rules = world.project, world.project / ".claude/rules"
    texts = {
        "crlf": "a\r\nb\r\n\r\nc\r\n",
        "crlf-comment": "a\r\n<!-- c -->\r\nb\r\n",
        "bom": "\ufeff" + defined("x: y"),
        "utf-16": "ab\n".encode("utf-16"),
        "latin-1": "café".encode("latin-1"),
        "blank": "\n \n<!-- c -->\n",
        "comments": "a <!-- c --> b\n\n<!-- d --> e\n\n- x\n  <!-- f -->\n\n<!-- g\n\nh -->\n\n\nz",
        "fenced": "```\n<!-- kept -->\n```\n<!-- @../../unread.md -->\n<!-- open",
        "late": "\n" + defined("paths: src/**"),
        "all": defined('paths: "**"'),
        "waits": defined("paths: **/*.ts", "@../../of-a-rule.md"),
        "skip/a": "A",
        "deep/b-old": "B",
        "c-old": "C",
        "d": "D",
    }
    put_all(rules, texts, "{}.md")
    names = "a.txt b.png c.mdc plain e.md g.md h.md k.md in-tag.md é.md ../out.md".split()  # noqa: SIM905
    put_all(project, dict.fromkeys([*names, "unread.md", "of-a-rule.md", "AGENTS.md"], "T"))
    imports = "@a.txt @b.png @c.mdc @plain @e.md. (@g.md) (see @h.md), [@k.md](k.md) @é.md"
    more = "@../out.md @same.md @AGENTS.md @h1.md\n\n<note>\n@in-tag.md\n</note>\n"
    put(project / "CLAUDE.md", f"{imports} {more}")
    put_all(project, {n: f"Hop @h{n + 1}.md @CLAUDE.md" for n in range(1, 7)}, "h{}.md")
    (project / "same.md").symlink_to("a.txt")
    (project / ".claude/CLAUDE.md").symlink_to("../CLAUDE.md")
    (project / "CLAUDE.local.md").symlink_to(put(world.base / "private.md", "Mine"))
    (rules / "outside.md").symlink_to(put(world.base / "outside.md", "Outside"))
    (rules / "linked").symlink_to(put(project / "shared/rule.md", "Linked").parent)
    (rules / "link-old.md").symlink_to(put(project / "kept.md", "Excluded by its link"))
    patterns = ["**/skip/**", "**/rules/*-old.md", "**/{d,x}.md", ".claude/rules/all.md"]
    put(world.settings, json.dumps({"claudeMdExcludes": patterns}))

    before = trial.check()
    assert [one["name"] for one in before["cut"]] == ["h5.md"]
    approval = {str(project): {"hasClaudeMdExternalIncludesApproved": True}}
    put(world.user / ".claude.json", json.dumps({"projects": approval}))
    assert len(trial.check()["rows"]) == len(before["rows"]) + 2


@pytest.mark.parametrize(
    ("other", "text", "loads"),
    [
        ("CLAUDE.md", "", True),
        ("../CLAUDE.md", "T", False),
        ("CLAUDE.local.md", "T", False),
        (".claude/rules/a.md", "T", True),
        (".claude/rules/a.md", "Agents", False),
        (".claude/AGENTS.md", "T", True),
    ],
)
def test_agents_md_is_a_fallback(world, trial, other, text, loads):
    put_all(world.project, {"AGENTS.md": "Agents", other: text})
    put(world.root / "CLAUDE.md", "Mine")

    assert (str(world.project / "AGENTS.md") in str(trial.check()["rows"])) == loads


@pytest.mark.parametrize(
    ("text", "is_cut"),
    [
        (defined("x: y", "# M\r\n\r\n<!-- c -->\n- a\n"), False),
        ("".join(f"- {n} {'word ' * 20}\n" for n in range(205)), True),
        ("".join(f"- {n} {'x' * 600}\n" for n in range(50)), True),
        ("".join(f"- {n} {'é' * 200}\n" for n in range(250)), True),
        ("x" * 30_000, True),
    ],
    ids=["whole", "lines", "size", "both", "one line"],
)
def test_the_memory_index_and_its_warning(world, trial, text, is_cut):
    put(world.memory / "MEMORY.md", text)

    assert bool(trial.check()["cut"]) == is_cut


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"model": "claude-sonnet-4-5"},
        {"skillListingBudgetFraction": 0.005},
        {"skillListingMaxDescChars": 400, "skillOverrides": {"dataviz": "off"}},
        {"env": {"SLASH_COMMAND_TOOL_CHAR_BUDGET": "12000"}},
    ],
    ids=str,
)
def test_a_listing_over_its_budget(world, claude, settings):
    put(world.settings, json.dumps(settings))
    trial = Trial(world, claude)
    for n in range(120):
        text = ("x" if n % 5 else "語") * (n * 37 % 700)
        put(world.root / f"skills/s{n:03}/SKILL.md", skill(f"s{n:03}", text))
    used = {"s118": {"usageCount": 3, "lastUsedAt": int(time.time() * 1000)}}
    put(world.user / ".claude.json", json.dumps({"skillUsage": used}))

    # Two built-in skills may lose their descriptions too.
    forms = {row["name"]: row["form"] for row in trial.check(within=134)["rows"]}
    assert "name_only" in forms.values()
    assert forms["s118"] != "name_only"


def test_plugins(world, claude, trial):
    market, described = world.base / "market", defined("description: d")
    entries = [{"name": name, "source": f"./{name}"} for name in ("kit", "own", "solo")]
    entries.append({"name": "part", "source": "./", "strict": False, "skills": ["./skills/one"]})
    own = {"name": "own", "skills": "./more", "commands": ["./c/x.md"], "agents": ["./a/y.md"]}
    listing = {"name": "market", "owner": {"name": "test"}, "plugins": entries}
    plain = """kit/commands/sub/d own/more/m/SKILL own/skills/s/SKILL own/c/x own/commands/z own/a/y
        own/agents/w solo/SKILL skills/one/SKILL skills/two/SKILL"""
    put_all(market, dict.fromkeys(plain.split(), described), "{}.md")
    files = {
        ".claude-plugin/marketplace.json": json.dumps(listing),
        "own/.claude-plugin/plugin.json": json.dumps(own),
        "kit/skills/a/SKILL.md": defined("name: renamed\ndescription: d\npaths: src/**"),
        "kit/skills/undescribed/SKILL.md": "Body",
        "kit/agents/bare.md": "Body",
        "kit/agents/sub/o.md": defined("name: named\ndescription: a\\nb\ntools: Read"),
    }
    put_all(market, files)
    claude.manage("plugin", "marketplace", "add", str(market))
    for entry in entries:
        claude.manage("plugin", "install", f"{entry['name']}@market")
    loose = {".claude-plugin/plugin.json": '{"name": "loose"}', "skills/in/SKILL.md": described}
    put_all(world.root / "skills/loose", loose)

    assert len(trial.check()["rows"]) == 11


@pytest.mark.parametrize("folder", ["sub", ".claude/worktrees/inner", "../beside"])
def test_a_subfolder_and_worktrees(world, folder):
    project, cwd = world.project, (world.project / folder).resolve()
    commit(project)
    if folder != "sub":
        git(project, "worktree", "add", cwd)
    cwd.mkdir(exist_ok=True)
    trial = Trial(world, Claude(world.user, cwd))
    for n, place in enumerate((project.parent, project, cwd)):
        files = {
            "CLAUDE.md": "See @more.md",
            "more.md": "More",
            "CLAUDE.local.md": "Local",
            ".claude/rules/rule.md": "Rule",
            ".claude/skills/twin/SKILL.md": skill("twin", n),
            f".claude/skills/s{n}/SKILL.md": skill(f"s{n}", n),
        }
        put_all(place, files)
    put(project / ".claude/agents/critic.md", skill("critic", "main"))
    put(world.memory / "MEMORY.md", "- shared by worktrees")

    assert {"critic", "MEMORY.md"} <= {row["name"] for row in trial.check()["rows"]}


def test_managed_files(world, monkeypatch):
    managed = world.base / "etc/claude-code"
    put(managed / "managed-settings.json", "{}")
    claude = Managed(world.user, world.project)
    bare = sent_by(claude)
    monkeypatch.setattr(layers, "MANAGED_FOLDERS", [str(managed)])
    put_all(managed, {"CLAUDE.md": "File", "managed-settings.json": '{"claudeMd": "Key"}'})

    found = world.json("boot", world.project)
    assert found["total_chars"] - len(str(world.base)) == len(sent_by(claude)) - len(bare)


def test_it_predicts_each_edit_within_2_percent(world, claude, shared):
    project, own = world.project, world.project / ".claude"
    first, *others = sorted((shared / "rules-and-memories/instructions").iterdir())
    edits = [
        lambda: shutil.copyfile(first, project / "CLAUDE.md"),
        lambda: put(project / "CLAUDE.md", first.read_text() + "\nOne more line.\n"),
        lambda: put(own / "rules/a.md", "Short."),
        lambda: (own / "rules/a.md").rename(own / "rules/a-longer-name.md"),
        lambda: put(own / "rules/a-longer-name.md", defined("paths: src/**", "Short.")),
        lambda: put(own / "skills/s/SKILL.md", skill("s", "new")),
        lambda: put(own / "agents/a.md", skill("a", "new", "tools: Read\n")),
        lambda: put(own / "settings.json", '{"skillOverrides": {"s": "name-only"}}'),
        lambda: shutil.rmtree(own),
        *(lambda other=other: put(project / "CLAUDE.md", other.read_bytes()) for other in others),
        (project / "CLAUDE.md").unlink,
    ]
    size = len(sent_by(Claude(world.user, commit(project))))
    for edit in edits:
        edit()
        predicted = world.json("boot", project, "--against", "HEAD")["change_chars"]
        before, size = size, len(sent_by(claude))
        assert size != before
        assert predicted == pytest.approx(size - before, rel=0.02)
        commit(project)


def test_built_in_parts_come_from_the_latest_start_and_stay_out_of_the_total(world, claude):
    furnish(world, claude)
    without_history = world.json("boot", world.project)
    run = claude.run("begin")
    world.run("sync")

    found = world.json("boot", world.project)
    built_in = found["built_in"]
    assert (built_in["version"], built_in["session"]) == (claude.version, run.session)
    assert found["rows"] == without_history["rows"]
    assert all(part["chars"] for part in built_in["parts"])
    whole = found["total_chars"] + sum(part["chars"] for part in built_in["parts"])
    assert whole == pytest.approx(len(text_of(run.requests[0])), rel=0.03)
    assert f"with version {claude.version}" in " ".join(
        world.run("boot", world.project).out.split()
    )
