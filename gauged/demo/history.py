"""Seven weeks of one made-up developer's sessions, written as Claude Code would write them."""

import random
from datetime import UTC, datetime, time, timedelta
from pathlib import Path

from gauged.demo.boot import Boot
from gauged.demo.codebase import Codebase
from gauged.demo.memories import MemoryFolder
from gauged.demo.script import Session, load_script
from gauged.demo.work import Work
from gauged.harnesses.claude_code.author import ThinkingAuthor, project_folder


def write_history(root: Path, now: datetime) -> None:
    """Write a config folder at `root`, and nothing outside it."""
    script, rng = load_script(), random.Random(7)
    boot = Boot(root, script.setup, rng)
    boot.install()
    projects = {}
    for name, project in script.projects.items():
        cwd = f"/demo/{name}"
        if project.is_on_disk:
            # Only a project that exists can be seen to have lost a file.
            (folder := root / "demo" / name).mkdir(parents=True)
            cwd = str(folder)
        code = Codebase(cwd, project, script.languages[project.language], rng)
        memory = MemoryFolder(project_folder(root, cwd) / "memory", script.memories, now)
        projects[name] = code, memory
    sessions = script.short_sessions + script.sessions
    for session in sorted(sessions, key=lambda one: (-one.days_ago, one.hour)):
        code, memory = projects[session.project]
        entrypoint = "sdk-cli" if session.is_headless else "cli"
        author = ThinkingAuthor(
            root, code.cwd, _start(session, now, rng), rng, entrypoint=entrypoint
        )
        Work(session, author, boot, code, memory, rng).play()


def _start(session: Session, now: datetime, rng: random.Random) -> datetime:
    """Days are local, as the report's are, so that its week holds the same work at any hour."""
    late = timedelta(minutes=rng.uniform(0, 25))
    if not session.days_ago:
        return now.astimezone(UTC) - timedelta(hours=1) + late
    day = now.astimezone().date() - timedelta(days=session.days_ago)
    return (datetime.combine(day, time.min) + timedelta(hours=session.hour) + late).astimezone(UTC)
