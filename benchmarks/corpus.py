"""A seeded history with the proportions of real ones.

python -m benchmarks.corpus CONFIG_FOLDER [SCALE]

Scale 1 is 1 GB: 2,300 sessions over 90 days, in 150 projects with 450 memories and 160 skills.
A larger scale has more sessions in the same days and projects. As in public transcripts, there
are about 90 requests a megabyte, 7% of the bytes are the agent's own, and zstd makes it 4 times
smaller. One session in five quotes a memory.
"""

import base64
import functools
import itertools
import os
import random
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Self

from benchmarks.author import Author
from gauged.harnesses.claude_code.author import project_folder

SESSIONS, PROJECTS, MEMORIES_EACH, SKILLS, DAYS = 2300, 150, 3, 160, 90
_SYLLABLES = [a + b for a in "bcdfghklmnprstvw" for b in ("a", "e", "i", "o", "u", "er", "in")]
_JOINTS = [" "] * 16 + ["\n", "\n    ", ", ", ". ", "(", ") ", " = ", "_", ".", '"', ": ", " 42 "]


class Prose:
    """Words as frequent as a language's, in phrases that recur as they do in code."""

    def __init__(self, seed: object, phrases: int) -> None:
        self.rng = rng = random.Random(str(seed))
        self._phrases = [self.fresh(rng.randint(8, 45)) for _ in range(phrases)]

    def fresh(self, chars: int) -> str:
        words, weights = _vocabulary()
        count = chars // 7 + 1
        drawn = self.rng.choices(words, cum_weights=weights, k=count)
        return "".join(
            itertools.chain(*zip(drawn, self.rng.choices(_JOINTS, k=count), strict=True))
        )

    def familiar(self, chars: int) -> str:
        return "".join(self.rng.choices(self._phrases, k=chars // 27 + 1))

    def size(self, mean: int) -> int:
        return round(mean * self.rng.lognormvariate(-0.5, 1))


@functools.cache
def _vocabulary() -> tuple[list[str], list[float]]:
    rng = random.Random(0)
    words = ["".join(rng.choices(_SYLLABLES, k=rng.randint(1, 4))) for _ in range(20_000)]
    return words, list(itertools.accumulate(1 / rank for rank in range(2, len(words) + 2)))


@functools.cache
def _setup() -> tuple[str, dict[str, str], dict[str, str], dict[str, str]]:
    prose = Prose("setup", 0)
    tools = {name: prose.fresh(1500) for name in ("Agent", "Bash", "Edit", "Grep", "Read", "Skill")}
    skills = {f"skill-{number}": prose.fresh(90) for number in range(SKILLS)}
    return prose.fresh(7000), tools, skills, {name: prose.fresh(3000) for name in skills}


class _Verbose(Author):
    """Adds the bulk that real records carry and gauged does not read."""

    def record(self, kind: str, sent: str = "", **fields: Any) -> Self:
        fields = {
            "userType": "external",
            "gitBranch": "main",
            "slug": "quiet-amber-otter",
            **fields,
        }
        if kind == "assistant":
            usage = fields["message"]["usage"]
            written = usage["cache_creation_input_tokens"]
            usage |= {
                "server_tool_use": {"web_search_requests": 0, "web_fetch_requests": 0},
                "cache_creation": {
                    "ephemeral_1h_input_tokens": 0,
                    "ephemeral_5m_input_tokens": written,
                },
                "service_tier": "standard",
            }
            if self._rng.random() < 0.7:
                signature = base64.b64encode(self._rng.randbytes(300)).decode()
                block = {"type": "thinking", "thinking": "", "signature": signature}
                super().record(
                    kind, **{**fields, "message": {**fields["message"], "content": [block]}}
                )
        elif kind == "user" and self._rng.random() < 0.9:
            self.records.append(
                {"type": "last-prompt", "lastPrompt": sent[:200], "sessionId": self.id}
            )
        return super().record(kind, sent, **fields)


def take_a_step(context: Author, prose: Prose, cwd: str) -> None:
    path, chance = f"{cwd}/src/file_{prose.rng.randrange(40)}.py", prose.rng.random()
    if chance < 0.2:
        context.read(path, prose.familiar(prose.size(7500)))
    elif chance < 0.35:
        old, new = prose.familiar(prose.size(500)), prose.fresh(prose.size(1200))
        context.edit(path, old, new, before=prose.familiar(prose.size(11_000)))
    elif chance < 0.45:
        context.call("Grep", f"{path}:1:{prose.familiar(prose.size(900))}", pattern="x")
    elif chance < 0.87:
        output, command = prose.familiar(prose.size(1300)), prose.fresh(prose.size(330))
        context.call("Bash", output, detail={"stdout": output}, command=command)
    else:
        context.say(prose.fresh(prose.size(1700)) + " \u2014 done.").prompt(prose.fresh(120))


class LongSession:
    """One of about this many megabytes, which compacts now and then, ends now, and can go on."""

    def __init__(self, root: Path, project: int, megabytes: int) -> None:
        self.cwd, self._prose = f"/work/project-{project}", Prose((project, time.time()), 3000)
        steps = megabytes * 130
        began = datetime.now(UTC) - timedelta(seconds=16 * steps)
        self.author = author = _Verbose(
            root, self.cwd, began, self._prose.rng, model="claude-opus-4-6"
        )
        (system, tools, skills, _), (instructions, _) = _setup(), _project_texts(root, project)
        author.prompt("Work on it.")
        while not author.path.exists() or author.path.stat().st_size < megabytes * 10**6:
            author.compact(self._prose.fresh(3000)).skills(skills)
            author.instructions(instructions).system(system, tools)
            for _ in range(200):
                take_a_step(author, self._prose, self.cwd)
            author.save()

    def take_a_turn(self) -> None:
        self.author.at = max(self.author.at, datetime.now(UTC))
        take_a_step(self.author, self._prose, self.cwd)
        self.author.save()


def write_session(root: Path, project: int, number: int, at: datetime) -> Author:
    cwd, prose = f"/work/project-{project}", Prose((project, number), 3000)
    rng, (instructions, memories) = prose.rng, _project_texts(root, project)
    system, tools, skills, bodies = _setup()
    version = rng.choice(("2.1.358", "2.1.168", "2.1.168"))
    model = rng.choice(("claude-opus-4-6", "claude-sonnet-4-6", "claude-haiku-4-5"))
    entrypoint = rng.choice(("cli", "cli", "sdk-cli"))
    session = _Verbose(root, cwd, at, rng, version=version, entrypoint=entrypoint, model=model)

    def boot(context: Author) -> Author:
        context.skills(skills)
        return (
            context.instructions(instructions).system(system, tools)
            if version == "2.1.358"
            else context
        )

    def work(context: Author, steps: int) -> None:
        for _ in range(steps):
            take_a_step(context, prose, cwd)

    work(boot(session.prompt(prose.fresh(300))), prose.size(29) + 1)
    if rng.random() < 0.15:
        name = f"skill-{min(SKILLS - 1, int(rng.expovariate(0.1)))}"
        session.invoke_skill(name, bodies[name])
    if rng.random() < 0.2:
        path, text = rng.choice(sorted(memories.items()))
        session.read(path, text).say(f"My notes say: {text[300:420]}")
    if rng.random() < 0.05:
        work(boot(session.compact(prose.fresh(3000))), 8)
    while rng.random() < 0.44:
        work(boot(session.delegate(prose.fresh(400))), prose.size(9) + 1)
    session.say(prose.fresh(300)).save()
    os.utime(session.path, (session.at.timestamp(),) * 2)
    return session


@functools.cache
def _project_texts(root: Path, project: int) -> tuple[dict[str, str], dict[str, str]]:
    prose, cwd = Prose(project, 0), f"/work/project-{project}"
    folder = project_folder(root, cwd) / "memory"
    memories = {f"{folder}/note-{n}.md": prose.fresh(2000) for n in range(MEMORIES_EACH)}
    index = "\n".join(f"- [Note {n}](note-{n}.md)" for n in range(MEMORIES_EACH))
    return {f"{cwd}/CLAUDE.md": prose.fresh(5000), f"{folder}/MEMORY.md": index}, memories


def _write_project(root: Path, scale: float, now: datetime, project: int) -> None:
    instructions, memories = _project_texts(root, project)
    for name, text in (*memories.items(), list(instructions.items())[1]):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, "utf-8")
        os.utime(name, ((now - timedelta(days=DAYS + 1)).timestamp(),) * 2)
    rng = random.Random(project)
    for number in range(project, round(SESSIONS * scale), PROJECTS):
        write_session(root, project, number, now - timedelta(days=rng.uniform(0.1, DAYS)))


def write_short_sessions(root: Path, count: int) -> None:
    """Of a few steps each, as scripts that run Claude Code leave them, in ten projects."""
    prose, now = Prose("short", 3000), datetime.now(UTC)
    for number in range(count):
        cwd, at = f"/work/project-{number % 10}", now - timedelta(days=prose.rng.uniform(1, DAYS))
        session = _Verbose(root, cwd, at, prose.rng, entrypoint="sdk-cli").prompt(prose.fresh(300))
        for _ in range(3):
            take_a_step(session, prose, cwd)
        os.utime(session.save().path, (session.at.timestamp(),) * 2)


def write_corpus(root: Path, scale: float) -> None:
    """The same bytes every time, but for the dates, which end today."""
    write = functools.partial(_write_project, root, scale, datetime.now(UTC))
    with ProcessPoolExecutor() as pool:
        list(pool.map(write, range(PROJECTS)))


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    write_corpus(Path(sys.argv[1]).resolve(), float(sys.argv[2]) if sys.argv[2:] else 1)
