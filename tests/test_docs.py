"""The manual's links lead somewhere, and the commands in its code blocks exist."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

import click
import pytest

from gauged import gauges
from gauged.cli.main import _gauged
from gauged.research.c34.commands import c34
from tests.world import CHECKOUT

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").rglob("*.md"))]
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
# A command begins a line, or follows a shell operator or a YAML key. It ends at an operator, a
# comment, or the gap before a description.
COMMAND = re.compile(
    r"(?:^|[|&] |entry: ) *gauged (\S.*?)(?= {2}| [#|&<>]|$)",
    re.MULTILINE,
)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda p: str(p.relative_to(CHECKOUT)))


def prose(page: Path) -> str:
    return FENCED.sub("", page.read_text())


def anchors(page: Path) -> set[str]:
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page: Path) -> Iterator[tuple[Path, str]]:
    """The file and the anchor of each relative link."""
    without_code = re.sub(r"`[^`]*`", "", prose(page))
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", without_code):
        yield (page.parent / path).resolve() if path else page, anchor


def commands(text: str) -> Iterator[str]:
    """In a `console` block, only what follows a prompt is a command."""
    for language, block in FENCED.findall(text):
        typed = re.findall(r"^\$ (.*)", block, re.MULTILINE) if language == "console" else [block]
        yield from COMMAND.findall(re.sub(r"\\\n *", "", "\n".join(typed)))


def mistake(line: str) -> str | None:
    """Values are not converted, so placeholders such as ID pass."""
    command, arguments = _gauged, shlex.split(line)
    try:
        while isinstance(command, click.Group) and not arguments[0].startswith("-"):
            name, *arguments = arguments
            if not (command := command.get_command(click.Context(command), name)):
                return f"no command {name}"
        if command.name == "run" and "c34" in arguments:  # It has options of its own.
            command, arguments = c34, [one for one in arguments if one != "c34"]
        values, extra, _ = command.make_parser(click.Context(command)).parse_args([*arguments])
    except click.UsageError as error:
        return error.format_message()
    for one in command.params:
        value = values.get(one.name)
        is_choice = isinstance(one.type, click.Choice) and isinstance(value, str)
        if is_choice and value not in one.type.choices:
            return f"no {one.name} {value}"
    if command.name == "show" and not gauges.named(arguments[0]):
        return f"no table {arguments[0]}"
    return f"extra {extra}" if extra else None


@each_page
def test_every_link_and_anchor_resolves(page):
    broken = [
        f"{target}#{anchor}"
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]

    assert broken == []


def test_every_page_is_linked_from_another():
    linked = {target for page in PAGES for target, _ in links(page) if target != page}

    assert set(PAGES[1:]) - linked == set()


@each_page
def test_every_command_line_names_a_real_command_and_real_options(page):
    mistakes = {line: said for line in commands(page.read_text()) if (said := mistake(line))}

    assert mistakes == {}


@pytest.mark.parametrize(
    "line",
    ["reprot", "report --nope", "report week", "archive lose", "show nope", "profile --by nope"],
)
def test_a_wrong_command_line_is_noticed(line):
    page = f"```sh\ntrue && gauged {line}  # why\n```\n\n```console\n$ gauged {line}\n```\n"

    assert list(commands(page)) == [line, line]
    assert mistake(line)


def test_the_readme_has_the_test_command_that_ci_runs():
    command = re.search(r"^(python3 -m venv .*pytest)", (CHECKOUT / ".ci/run").read_text(), re.M)

    assert command[1] in PAGES[0].read_text().splitlines()
