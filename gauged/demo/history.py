"""Seven weeks of one made-up developer's sessions, written as Claude Code would write them."""

import os
import random
from datetime import datetime, timedelta
from pathlib import Path

from gauged.harnesses.claude_code.author import Author, define_skill, install_plugin, project_folder

_DAYS = 49
_TOOLS = ("Agent", "Bash", "Edit", "Glob", "Grep", "Read", "Skill", "WebFetch", "Write")
_MCP_TOOLS = ("mcp__tracker__search", "mcp__tracker__comment")
_LATER_TOOLS = ("mcp__design__export", "mcp__design__inspect")
_VERBS = "check rebuild drain rotate pin retry migrate cache split flush validate restart".split()  # noqa: SIM905
_NOUNS = """queue schema token worker ledger bucket invoice route fixture replica session
    bundle cursor webhook manifest lockfile""".split()  # noqa: SIM905
_KINDS = "staging nightly stale shared signed legacy pending regional public local".split()  # noqa: SIM905
_LINKS = ("before you", "and then", "whenever you", "unless you", "but never", "after you")


class _Setup:
    """What every session is given."""

    def __init__(self, rng: random.Random) -> None:
        self.prompt = _paragraph(rng, 100)
        self.tools = {name: _paragraph(rng, 30) for name in (*_TOOLS, *_MCP_TOOLS)}
        own = _names(rng, 24)
        self.favourites, self.deleted = own[:6], own[-7:]
        plugin = [f"seo-kit:{name}" for name in _names(rng, 18)]
        self.skills = {name: _paragraph(rng, rng.randint(3, 8)) for name in own + plugin}
        self.bodies = {name: _paragraph(rng, 20, "\n") for name in own}

    def change(self, hours_ago: int, rng: random.Random) -> None:
        """An MCP server is added three weeks ago, and some old skills are deleted this week."""
        if hours_ago == 21 * 24:
            self.tools |= {name: _paragraph(rng, 30) for name in _LATER_TOOLS}
        if hours_ago == 14 * 7:
            self.skills = {n: text for n, text in self.skills.items() if n not in self.deleted}


class _Project:
    def __init__(self, root: Path, name: str, rng: random.Random) -> None:
        self.cwd = f"/demo/{name}"
        self.instructions = _paragraph(rng, rng.randint(40, 120), "\n")
        self.files = {
            f"{self.cwd}/src/{file}.py": _paragraph(rng, rng.randint(20, 90), "\n")
            for file in _names(rng, 12)
        }
        self.folder = project_folder(root, self.cwd) / "memory"
        self.memories: dict[Path, str] = {}
        self.index = ""
        self.topics = _names(rng, 60)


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
            project.instructions += "\n" + _paragraph(rng, 8, "\n")
        began = now - timedelta(hours=hours)
        session = Author(root, project.cwd, began, rng, entrypoint=entrypoint)
        _boot(session.prompt(_sentence(rng)), setup, project)
        _work(session, setup, project, rng)
        _use_memory(session, project, rng)
        session.say(_paragraph(rng, 3))
        if hours % (10 * 7) == 0:
            _debug_after_a_break(session.using(random.Random(hours)))
        session.save()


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
        session.call(_MCP_TOOLS[0], _paragraph(rng, 6), query="open bugs")
    if rng.random() < 0.25:
        subagent = session.delegate(_sentence(rng))
        _boot(subagent, setup, project)
        subagent.read(paths[0], project.files[paths[0]]).say(_sentence(rng))
    if rng.random() < 0.2:
        _boot(session.side_call("compact").compact(_paragraph(rng, 12)), setup, project)
        for path in paths[:2]:
            session.read(path, project.files[path])


def _debug_after_a_break(session: Author) -> None:
    for attempt in range(5):
        output = "".join(f"PASS src/case{attempt}{n}.test.ts ({n % 90} ms)\n" for n in range(700))
        session.call("Bash", output, command="npm test")
    session.say("One test still fails.").go_cold(timedelta(hours=2))
    session.prompt("Back again. Where were we?").say("At the one test that still fails.")


def _use_memory(session: Author, project: _Project, rng: random.Random) -> None:
    if project.memories and rng.random() < 0.3:
        path, text = rng.choice(sorted(project.memories.items()))
        (session.read if rng.random() < 0.6 else session.recall)(path, text)
        session.say(f"From my notes: {text.splitlines()[-1]}")
    if rng.random() < 0.35:
        topic = project.topics.pop()
        path, index = project.folder / f"{topic}.md", project.folder / "MEMORY.md"
        project.memories[path] = f"---\nname: {topic}\n---\n" + _paragraph(rng, 4, "\n")
        _save(session.write(path, project.memories[path]), path, project.memories[path])
        if rng.random() < 0.8:
            before, project.index = project.index, project.index + f"- [{topic}]({path.name})\n"
            _save(session.write(index, project.index, before or None), index, project.index)


def _save(session: Author, path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    os.utime(path, (session.at.timestamp(),) * 2)


def _sentence(rng: random.Random) -> str:
    """Each clause has a number, so that no two sentences share eight words by chance."""
    first, second = (
        f"{rng.choice(_VERBS)} the {rng.choice(_KINDS)} {rng.choice(_NOUNS)} v{rng.randrange(9000)}"
        for _ in range(2)
    )
    return f"{first.capitalize()} {rng.choice(_LINKS)} {second}."


def _paragraph(rng: random.Random, sentences: int, between: str = " ") -> str:
    return between.join(_sentence(rng) for _ in range(sentences))


def _names(rng: random.Random, count: int) -> list[str]:
    return rng.sample([f"{verb}-{noun}" for verb in _VERBS for noun in _NOUNS], count)
