"""Any order of syncs equals a rebuild, and no input crashes a parser.

GAUGED_FUZZ=100 runs a hundred times as many examples, from a random seed.
"""

import json
import os
import tempfile
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest import mock

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gauged.core.errors import GaugedError
from gauged.core.window import parse_window
from gauged.harnesses.claude_code import listings, memory, payloads
from gauged.harnesses.claude_code.settings import settings_file
from gauged.index.build.causes import names
from gauged.parsing import fingerprint, frontmatter, json_lines, markdown, outline, shell
from gauged.parsing.literals import literals_in
from gauged.parsing.rules.find import rules_in
from tests.index.test_reuse import OTHER, QUOTE
from tests.world import TABLES, World, put

TIMES = int(os.environ.get("GAUGED_FUZZ", "1"))
START = datetime(2026, 3, 1, tzinfo=UTC)


def examples(count):
    return settings(
        max_examples=count * TIMES,
        derandomize=TIMES == 1,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


@contextmanager
def another(world):
    inner = World(Path(tempfile.mkdtemp(dir=world.base)))
    with mock.patch.dict(os.environ, HOME=str(inner.user), GAUGED_HOME=str(inner.home.path)):
        yield inner


def history(world):
    """Sessions that depend on each other in every way that the index must resolve."""
    note = world.memory / "note.md"
    writer = world.session(at=START).skills({"ship": "Ships"}).prompt("go").write(note, QUOTE)
    writer.instructions({world.project / "CLAUDE.md": OTHER}).say("x " * 150).prompt("y " * 150)
    parent = world.session(at=START + timedelta(days=1)).system("Help.", {"Read": "r"}).prompt("go")
    parent.read(note, QUOTE).say(QUOTE).type_skill("ship").compact().read(note, QUOTE)
    subagent = parent.delegate("look").recall(note, QUOTE).say(OTHER)
    fork = parent.fork().prompt("aside").say(f"Again, {QUOTE}")
    second = fork.fork().prompt("further").call("Bash", command="cat a.md")
    old = world.session(at=START + timedelta(days=2), version="2.0.65").say(QUOTE).say(OTHER)
    return [writer, parent, subagent, fork, second, old]


def everything(world):
    return [{**world.json("show", table, "--all"), "selection": None} for table in TABLES]


@examples(12)
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(1, 6000), st.booleans()), max_size=14))
def test_any_split_and_order_of_appends_and_syncs_equals_a_rebuild(world, moves):
    with another(world) as inner:
        authors = [author.save() for author in history(inner)]
        whole = [author.path.read_bytes() for author in authors]
        for author in authors:
            author.path.unlink()
        lengths = [0] * len(authors)
        for number, more, then_sync in [*moves, *((n, 10**6, False) for n in range(len(authors)))]:
            lengths[number] += more
            put(authors[number].path, whole[number][: lengths[number]])
            if then_sync:
                inner.run("report", "--all")
        incremental = everything(inner)
        inner.run("sync", "--rebuild")

        assert everything(inner) == incremental
        assert len(incremental[TABLES.index("reuse")]["rows"]) == 4


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(st.characters(exclude_categories=()), max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["type", "text", "name", "path"]), inner, max_size=3)
    ),
    max_leaves=5,
)


def slots(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        yield from slots(inner) if isinstance(inner, dict | list) else ()


@examples(25)
@given(st.lists(st.tuples(st.integers(0, 10**6), JSON), min_size=30, max_size=30))
def test_no_value_in_any_field_of_a_transcript_breaks_a_command(world, changes):
    with another(world) as inner:
        authors = history(inner)
        places = [slot for author in authors for record in author.records for slot in slots(record)]
        for number, value in changes:
            container, key = places[number * 7919 % len(places)]
            container[key] = value
        for author in authors:
            author.save()

        assert inner.run("report", "--all").code == 0
        assert inner.run("report", "--all", "--format", "html").code == 0
        assert "A bug in gauged" not in inner.findings("fail")
        assert [inner.run("show", table, "--all").code for table in TABLES] == [0] * len(TABLES)


PIECES = [
    *"\n\n \t-:#@`'\"\\/[](){}<>|&;*$\0é日",
    "---\n",
    "<!--",
    "-->",
    "```",
    "a.md",
    "cat ",
    "<<E\n",
    "- s: ",
    "12",
    "&a",
    "!!",
    "`npm ci`",
    " or ",
    "\n# ",
    "a_b/c_d.py",
]
TEXT = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=30).map("".join)


@examples(400)
@given(TEXT)
def test_the_text_parsers_take_anything(text):
    block, body = frontmatter.split(text)
    assert text.endswith(body)
    assert all(
        isinstance(value, str | list) for value in frontmatter.fields(block or text).values()
    )
    assert len(markdown.without_comments(text)) <= len(text)
    assert all(path.startswith("/") for path in markdown.imports_in(text, "/p/a.md", "/h"))
    assert all(
        pointer.target.endswith(".md") for pointer in memory.ClaudeMemory().pointers(text, "/m")
    )
    assert all(item.text in text for item in listings.skill_items(text, None))
    assert all(shell.effects(text).reads)
    assert "".join(one.text for one in outline.sections(text)).split() == text.split()
    assert all(rule.line <= text.count("\n") + 1 for rule in rules_in(f"Never run {text}").rules)
    assert all(literal in text for literal in literals_in(text))
    assert names(f"{text} /p/a.md ", "/p/a.md")
    assert set(fingerprint.normal(QUOTE).split()) <= set(
        fingerprint.normal(f"{text}\n) {QUOTE}").split()
    )


@examples(300)
@given(
    st.binary(max_size=60) | JSON.map(lambda value: json.dumps(value).encode()), st.integers(1, 9)
)
def test_the_byte_parsers_take_anything_or_name_the_cause(world, data, step):
    chunks = [data[start : start + step] for start in range(0, len(data), step)]
    assert list(json_lines.split_lines(chunks)) == list(json_lines.split_lines([data]))
    assert all(isinstance(json.loads(record), dict) for record in json_lines.salvage(data)[0])
    with suppress(payloads.PayloadError):
        payloads.ClaudePayloads().digest(data, None, None)
    with suppress(GaugedError):
        settings_file.SettingsJson(put(world.settings, data))
    with suppress(GaugedError):
        parse_window(data.decode(errors="replace"), None, START)
