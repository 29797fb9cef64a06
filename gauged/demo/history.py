"""Seven weeks of one made-up developer's sessions, written as Claude Code would write them."""

import os
import random
from datetime import datetime, timedelta
from pathlib import Path

from gauged.demo import prose
from gauged.harnesses.claude_code.author import Author, define_skill, install_plugin, project_folder

_DAYS = 49
_TOOLS = ("Agent", "Bash", "Edit", "Glob", "Grep", "Read", "Skill", "WebFetch", "Write")
_MCP_TOOLS = ("mcp__tracker__search", "mcp__tracker__comment")
_LATER_TOOLS = ("mcp__design__export", "mcp__design__inspect")


class _Setup:
    """What every session is given."""

    def __init__(self, rng: random.Random) -> None:
        self.prompt = prose.paragraph(rng, 100)
        self.tools = {name: prose.paragraph(rng, 30) for name in (*_TOOLS, *_MCP_TOOLS)}
        own = prose.names(rng, 24)
        self.favourites, self.deleted = own[:6], own[-7:]
        plugin = [f"seo-kit:{name}" for name in prose.names(rng, 18)]
        self.skills = {name: prose.paragraph(rng, rng.randint(3, 8)) for name in own + plugin}
        self.bodies = {name: prose.paragraph(rng, 20, "\n") for name in own}

    def change(self, hours_ago: int, rng: random.Random) -> None:
        """An MCP server is added three weeks ago, and some old skills are deleted this week."""
        if hours_ago == 21 * 24:
            self.tools |= {name: prose.paragraph(rng, 30) for name in _LATER_TOOLS}
        if hours_ago == 14 * 7:
            self.skills = {n: text for n, text in self.skills.items() if n not in self.deleted}


class _Project:
    def __init__(self, root: Path, name: str, rng: random.Random) -> None:
        self.cwd = f"/demo/{name}"
        self.instructions = prose.paragraph(rng, rng.randint(40, 120), "\n")
        self.files = {
            f"{self.cwd}/src/{file}.py": prose.paragraph(rng, rng.randint(20, 90), "\n")
            for file in prose.names(rng, 12)
        }
        self.folder = project_folder(root, self.cwd) / "memory"
        self.memories: dict[Path, str] = {}
        self.index = ""
        self.topics = prose.names(rng, 60)


def write_history(root: Path, now: datetime) -> None:
    rng = random.Random(7)
    setup = _Setup(rng)
    projects = [_Project(root, name, rng) for name in ("api", "web", "billing")]
    # A memory that bore a skill's name would count as calling for it.
    taken = {name.rpartition(":")[2] for name in setup.skills}
    for project in projects:
        project.topics = [f"{topic}-notes" if topic in taken else topic for topic in project.topics]
    plugin = install_plugin(root, "seo-kit@tools")
    for name in setup.skills:
        define_skill(plugin if ":" in name else root, name.rpartition(":")[2])
    for hours in range(_DAYS * 24, 0, -7):
        setup.change(hours, rng)
        project = rng.choice([projects[0], *projects])
        entrypoint = "sdk-cli" if rng.random() < 0.2 else "cli"
        if hours % 100 == 0:
            project.instructions += "\n" + prose.paragraph(rng, 8, "\n")
        began = now - timedelta(hours=hours)
        session = Author(root, project.cwd, began, rng, entrypoint=entrypoint)
        _boot(session.prompt(prose.sentence(rng)), setup, project)
        _work(session, setup, project, rng)
        _use_memory(session, project, rng)
        session.say(prose.paragraph(rng, 3)).save()


def _boot(context: Author, setup: _Setup, project: _Project) -> None:
    texts = {f"{project.cwd}/CLAUDE.md": project.instructions}
    if project.index:
        texts[str(project.folder / "MEMORY.md")] = project.index.strip()
    context.skills(setup.skills).instructions(texts).system(setup.prompt, setup.tools)


def _work(session: Author, setup: _Setup, project: _Project, rng: random.Random) -> None:
    paths = rng.sample(sorted(project.files), rng.randint(2, 6))
    session.call("Grep", "\n".join(paths[:2]), pattern="retry")
    for path in paths:
        session.read(path, project.files[path])
    session.edit(paths[-1], "queue", "worker").call("Bash", "12 passed", command="make test")
    if rng.random() < 0.4:
        name = rng.choice(setup.favourites)
        use = session.type_skill if name in setup.favourites[:2] else session.invoke_skill
        use(name, setup.bodies[name])
    if rng.random() < 0.2:
        session.call(_MCP_TOOLS[0], prose.paragraph(rng, 6), query="open bugs")
    if rng.random() < 0.25:
        subagent = session.delegate(prose.sentence(rng))
        _boot(subagent, setup, project)
        subagent.read(paths[0], project.files[paths[0]]).say(prose.sentence(rng))
    if rng.random() < 0.2:
        _boot(session.side_call("compact").compact(prose.paragraph(rng, 12)), setup, project)
        for path in paths[:2]:
            session.read(path, project.files[path])


def _use_memory(session: Author, project: _Project, rng: random.Random) -> None:
    if project.memories and rng.random() < 0.3:
        path, text = rng.choice(sorted(project.memories.items()))
        (session.read if rng.random() < 0.6 else session.recall)(path, text)
        session.say(f"From my notes: {text.splitlines()[-1]}")
    if rng.random() < 0.35:
        topic = project.topics.pop()
        path, index = project.folder / f"{topic}.md", project.folder / "MEMORY.md"
        project.memories[path] = f"---\nname: {topic}\n---\n" + prose.paragraph(rng, 4, "\n")
        _save(session.write(path, project.memories[path]), path, project.memories[path])
        if rng.random() < 0.8:
            before, project.index = project.index, project.index + f"- [{topic}]({path.name})\n"
            _save(session.write(index, project.index, before or None), index, project.index)


def _save(session: Author, path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    os.utime(path, (session.at.timestamp(),) * 2)
