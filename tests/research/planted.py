"""Histories with planted rates, for the studies. Every one is registered at `REGISTERED`."""

import os
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest import mock

from gauged.harnesses.claude_code.author import project_folder
from tests.world import put

SPECS = Path(__file__).parents[2] / "config/studies"
REGISTERED = datetime(2025, 1, 1, tzinfo=UTC)
RICH = "---\ntype: guide\nscope: app\ntags: [a]\n---\nA note.\n"
INSUFFICIENT = "instrument-insufficient"


def day(number):
    return REGISTERED + timedelta(days=number)


def at_time(moment):
    return mock.patch("time.time_ns", return_value=round(moment.timestamp()) * 10**9)


def register(world, *arguments, at=REGISTERED):
    with at_time(at):
        return world.run("study", "register", *arguments)


def register_with_floors(world, name, *kept):
    """The shipped spec with only these of its floors, so that a small history can be judged."""
    before, floors, after = re.split(
        r"(?s)(?<=\[floors\]\n)(.*?\n)(?=\n)", (SPECS / f"{name}.toml").read_text(), maxsplit=1
    )
    lines = [line for line in floors.splitlines(keepends=True) if line.split()[0] in kept]
    assert len(lines) == len(kept)
    register(world, put(world.base / f"{name}.toml", before + "".join(lines) + after))


def session(world, on=1, cwd=None, skills=(), **options):
    """One that is not empty, begun so many days after the registration."""
    author = world.session(cwd, at=day(on), **options).prompt("go on")
    return (author.skills(skills) if skills else author).say("ok")


def catalog(count):
    """Entries of one length, so that a share of the skills is that share of the listing."""
    return {f"skill-{number:03}": "does a thing" for number in range(count)}


def dated(path, text, on=-1):
    put(path, text)
    os.utime(path, (day(on).timestamp(),) * 2)
    return path


def passage(name):
    return " ".join(f"{name}w{number}" for number in range(8))


def memories(world, indexed, orphans=0, cwd=None, on=-1):
    """Each holds `passage(its stem)`. The indexed come first."""
    folder = project_folder(world.root, str(cwd or world.project)) / "memory"
    names = [f"m{number}" for number in range(indexed + orphans)]
    dated(folder / "MEMORY.md", "".join(f"- [A memory]({n}.md)\n" for n in names[:indexed]), on)
    return [dated(folder / f"{name}.md", passage(name), on) for name in names]


def notes(world, kind, count, cwd=None):
    text = {
        "rich": RICH,
        "sparse": "A note.\n",
        "middling": "---\ntype: a\ntags: b\n---\nA note.\n",
    }
    return [put((cwd or world.project) / f"{kind}-{n}.md", text[kind]) for n in range(count)]


def judged(world, name, *options):
    return world.json("study", "run", name, *options)


def explored(world, name, *options):
    return judged(world, name, "--exploratory", *options)


def counts(result, *names, mode=None):
    """Each measure as (hits, out of), or as its value if it is no share."""
    figures = [(result["strata"][mode] if mode else result["measures"])[name] for name in names]
    found = [f["value"] if f["out_of"] is None else (f["hits"], f["out_of"]) for f in figures]
    return found if len(found) > 1 else found[0]


def outcome(result):
    """The verdict, with the failures of a revised one, and `?` if its rule did not foresee it."""
    if result["verdict"] != "revised":
        return result["verdict"]
    return f"revised {' '.join(result['failed'])}" + "?" * (not result["foreseen"])
