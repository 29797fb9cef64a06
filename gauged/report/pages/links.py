"""The dashboard's pages by the user's questions, and the links between them."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from gauged.core.output import Column
from gauged.core.steps import Kind
from gauged.gauges import Gauge, Topic
from gauged.gauges.measures.ranking import GROUPINGS
from gauged.report.pages.address import Address

_OWN_PAGES = {"advice": ("What to take out", Topic.STARTUP), "search": ("Search", Topic.SESSIONS)}
_FIRST_PAGES = ("profile", "boot", "memory", "sessions")
_OPTION = r" --all\b| --(?:by|harness|since|until|sort|limit) [\w-]+"
_COMMAND = re.compile(
    r"(?P<run>\b[Rr]un:? |\b[Ss]ee: )?`?gauged "
    rf"(?P<command>show \w+|why \d+|(?:profile|advise|report)\b)(?P<options>(?:{_OPTION})*)"
    r"(?![\w-]| --)`?"
    r"|(?P<here>run: gauged [a-z ]+ --(?:session ID|prompt))"
    r"|(?P<all>\badd --all\b)"
    r"|`(?P<code>[^`]+)`"
    r"|(?P<typed>gauged (?:apply|undo) \d+|gauged (?:doctor|sync|install|boot|study status)\b"
    r"(?: [A-Z]+\b| --[a-z]+ [\w-]+)*)"
)
_HINT = re.compile(r"(?:^|(?<=\. )) *[A-Z][^.]* --(?:session|item|boot|limit|lines|sort)\b[^.]*\.")


class Piece(NamedTuple):
    """A part of a sentence or a cell."""

    text: str
    url: str = ""
    is_code: bool = False


class Links:
    """Without an address there is no server, and every link is empty."""

    def __init__(self, gauges: Mapping[str, Gauge], address: Address | None = None) -> None:
        self._gauges, self.address = gauges, address
        pages = {
            name: (gauge.title or name.capitalize(), gauge.topic)
            for name, gauge in gauges.items()
            if gauge.measure
        } | _OWN_PAGES
        self.titles = {name: title for name, (title, _) in pages.items()}
        self.topics = {name: topic for name, (_, topic) in pages.items()}

    def by_topic(self) -> dict[Topic, list[str]]:
        """A topic opens on its first page."""
        found = {
            topic: sorted(
                (name for name, its in self.topics.items() if its is topic),
                key=lambda name: name not in _FIRST_PAGES,
            )
            for topic in Topic
        }
        return {topic: names for topic, names in found.items() if names}

    def within(self, **changed: Any) -> "Links":
        """For a part of a page that covers other sessions than the page does."""
        return Links(self._gauges, self.address and self.address.but(**changed))

    def to(self, name: str, **more: Any) -> str:
        return self.address.to(name, **more).url if self.address else ""

    def item(self, about: str | None) -> str:
        """It covers the sessions that this page does, so that their figures agree."""
        session = self.address.session if self.address else ""
        return self.to("why", item=about, session=session) if about else ""

    def session(self, name: str | None) -> str:
        return self.to("session", session=name) if name else ""

    def line(self, session: str, place: int | None) -> str:
        return self.to("line", session=session, place=place) if place and place > 0 else ""

    def cell(self, column: Column, row: Any) -> list[Piece]:
        text = column.cell(row) or ""
        if column.command:
            return self.prose(column.command(row) or "")
        url = ""
        if column.session:
            url = self.session(column.session(row))
        elif column.line:
            url = self.line(*column.line(row))
        elif column.about and (url := self.item(column.about(row))):
            url += "#body" if getattr(row, "kind", None) == Kind.SKILL_BODY else ""
        if column.has_code:
            return self.coded(text, url)
        return [Piece(text, url)] if text else []

    @staticmethod
    def coded(text: str, url: str = "") -> list[Piece]:
        """What stands between backticks is code."""
        return [Piece(part, url, n % 2 == 1) for n, part in enumerate(text.split("`")) if part]

    def method(self, text: str) -> list[Piece]:
        """Without its sentences on options for what the dashboard does at a click."""
        return self.prose(_HINT.sub("", text) if self.address else text)

    def prose(self, text: str) -> list[Piece]:
        """The gauges write for a terminal. A command that has a page becomes a link to it."""
        pieces, end = [], 0
        for found in _COMMAND.finditer(text):
            pieces += [Piece(text[end : found.start()]), *self._pieces(found)]
            end = found.end()
        return [piece for piece in (*pieces, Piece(text[end:])) if piece.text]

    def _pieces(self, found: re.Match[str]) -> Iterator[Piece]:
        if found["here"] and found["here"].endswith("--prompt"):
            yield Piece("open the prompt below.")
        elif found["here"] and self.address:
            yield Piece("click a session.")
        elif found["all"] and self.address:
            yield Piece("choose ")
            yield Piece("All history", self.address.but(days="all", page=1).url)
        elif found["command"] and (link := self._page_of(found["command"], found["options"])):
            yield Piece(("See " if found["run"][0].isupper() else "see ") if found["run"] else "")
            yield link
        elif found["command"]:
            yield Piece(found["run"] or "")
            yield Piece(f"gauged {found['command']}{found['options']}", is_code=True)
        else:
            yield Piece(found["code"] or found[0], is_code=bool(found["code"] or found["typed"]))

    def _page_of(self, command: str, options: str) -> Piece | None:
        """A command's `--since` and `--until` are the page's own period, which a link keeps."""
        if not self.address:
            return None
        verb, _, name = command.partition(" ")
        given = dict(re.findall(r"--(by|harness|sort) ([\w-]+)", options))
        if "--all" in options and verb != "advise":
            given["days"] = "all"
        if verb == "why":
            return Piece(f"Advice {name}", self.to("why", item=name))
        if verb == "report":
            widest = self.address.widened().to("overview").url
            return Piece("All history", widest) if "days" in given else None
        name = {"advise": "advice", "profile": "profile"}.get(verb, name)
        if name not in self.titles or given.get("by", "source") not in GROUPINGS:
            return None
        by = f", by {given['by']}" if "by" in given else ""
        return Piece(self.titles[name] + by, self.to(name, **given))
