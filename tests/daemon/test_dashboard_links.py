"""Links lead where they say, on real histories. GAUGED_LINKS=N follows N of each kind."""

import os
import re
from collections import Counter, deque
from urllib.parse import parse_qsl, urlsplit

import pytest

from gauged import gauges
from gauged.core import words
from gauged.report.pages.address import Address
from gauged.report.pages.links import Links
from tests.daemon.test_dashboard import at, dashboard, links

_OF_EACH_KIND = int(os.environ.get("GAUGED_LINKS", "1"))
_READ_PAGE = """() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const texts = (selector) => all(selector).map((one) => one.textContent.trim());
  return {
    title: document.title,
    covers: texts(".covers")[0],
    about: texts("h1, .covers, main > section:first-of-type > p").join(" "),
    current: texts("[aria-current], [aria-sort] > a"),
    notes: texts(".remark, .lead, .empty, .method, .alert, .worth").join(" "),
    chosen: Object.fromEntries(all(".selection select").map((one) => [one.name, one.value])),
    has_target: !location.hash || !!document.querySelector(":target"),
    width: document.documentElement.scrollWidth - innerWidth,
    links: [
      ...all("a[href]:not(.skip, [download])").map((one) => [
        one.getAttribute("href"),
        (one.querySelector("span")?.innerHTML.split("<small")[0].replaceAll("<wbr>", "")
          ?? one.textContent).trim(),
      ]),
      ...all("[data-more]").map((one) => [one.dataset.more, one.dataset.name]),
    ],
  };
}"""


def parts(address):
    found = urlsplit(address)
    return found.path[1:], dict(parse_qsl(found.query))


def letters(text):
    return re.sub(r"[\W_]", "", text).casefold()


def assert_is_about(shown, address, said):
    name, query = parts(address)
    assert shown["covers"]
    assert shown["has_target"]
    assert shown["width"] <= 0
    assert not re.search(r"gauged (show|profile|why|advise)\b|add --", shown["notes"])
    assert shown["chosen"] == {key: query.get(key, "") for key in shown["chosen"]}
    if "session" in query:
        assert words.session_id(query["session"]) in shown["covers"]
    if "sort" in query and said in ("Next", "Previous", "All sessions"):
        assert query["sort"] in [re.sub(r"\W+", "-", one).strip("-") for one in shown["current"]]
    elif said in ("Next", "Previous", "Earlier", "Later") or re.match("See all|Show all", said):
        return
    elif name == "why" and query["item"].isdigit():
        assert shown["title"].startswith(f"Advice {query['item']}: ")
        assert set(said.partition(":")[0].split()) <= set(re.split("[ :]", shown["title"]))
    elif name == "why":
        assert "It is not on record" not in shown["notes"]
        if said == "Widen to other sessions":
            return
        last = re.sub(r"( \(.*\)|\*)$", "", said).rstrip("/").rpartition("/")[2]
        assert letters(last) in letters(shown["about"]) or query["item"].rpartition(":")[2] in said
    elif name == "line":
        number = re.search(r"(?:^line |\.jsonl:)(\d+)$", said)
        assert shown["title"].startswith(f"Line {number[1]} " if number else "Line ")
    elif name in ("session", "conversation") and "place" not in query:
        assert said in shown["current"] or all(
            letters(part) in letters(shown["about"]) for part in said.split(" (", 1)
        )
    elif name != "conversation":
        assert said in shown["current"] or said in shown["title"]


def kind_of(link, here):
    name, query = parts(link)
    if "table" in query:
        return "sort" in query, "page" in query
    if name in ("why", "session", "line", "conversation"):
        return here, name, "#" in link, query.get("item", "").isdigit()
    return name, "by" in query


def follow_links(page, url, start):
    waiting, seen, kinds = deque(start), set(), Counter()
    faults, followed = [], Counter()
    while waiting:
        address, said = waiting.popleft()
        if "#" in address:
            page.goto("about:blank")
        assert page.goto(address).status == 200, (address, said)
        shown, here = page.evaluate(_READ_PAGE), parts(address)[0]
        followed[here] += 1
        try:
            assert_is_about(shown, address, said)
        except AssertionError as fault:
            faults.append((address.partition("&")[2], here, said, str(fault)[:300]))
        for link, text in shown["links"]:
            kind = kind_of(link, here)
            if link not in seen and kinds[kind] < _OF_EACH_KIND:
                seen.add(link)
                kinds[kind] += 1
                waiting.append((url.partition("/?")[0] + link, text))
    assert faults == []
    return followed


def test_every_kind_of_link_leads_where_it_says_on_the_working_histories(working, rollouts, page):
    page.set_viewport_size({"width": 390, "height": 740})
    with dashboard(working) as url:
        followed = follow_links(page, url, [(at(url, "overview?days=all"), "Overview")])

    assert {"why", "session", "line", "conversation", "memory", "rules", "advice"} <= set(followed)


def test_so_does_every_kind_in_the_demo_which_has_advice_and_broken_rules(world, page):
    with dashboard(world, "--no-open", "--demo") as url:
        followed = follow_links(page, url, [(at(url, "overview?days=7"), "Overview")])

    assert {"why", "line", "advice"} <= set(followed)


def test_every_item_whose_words_came_back_has_a_page(public, page):
    with dashboard(public) as url:
        page.goto(at(url, "reuse?days=all"))
        items = set(links(page, "td.name a"))
        for address in items:
            assert page.goto(address).status == 200, address
            assert "Where its words came back" in page.inner_text("main")

    assert any("CLAUDE.md" in address for address in items)


def test_a_tool_for_subagents_has_a_page_of_what_it_cost(rollouts, page):
    with dashboard(rollouts) as url:
        page.goto(at(url, "profile?days=all&by=tool&filter=wait_agent"))
        page.get_by_role("link", name="wait_agent").click()
        page.get_by_text("Costliest results").wait_for()

        assert page.inner_text("h1") == "Tool wait_agent"


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("Run: gauged show skills --all.", "See [/skills?days=all]."),
        ("gauged profile --by tool --since 2026-01-01", "[/profile?days=30&by=tool]"),
        ("gauged show cache --harness codex", "[/cache?days=30&harness=codex]"),
        ("For more, add --all.", "For more, choose [/overview?days=all]."),
        ("To tidy, run: gauged show memory --prompt", "To tidy, open the prompt below."),
        ("gauged advises; gauged report --demo", "gauged advises; gauged report --demo"),
        ("gauged show skills --format csv", "gauged show skills --format csv"),
    ],
)
def test_a_command_becomes_a_link_only_if_a_page_does_the_same(said, shown):
    pieces = Links(gauges.every(), Address(days="30")).prose(said)

    assert "".join(f"[{piece.url}]" if piece.url else piece.text for piece in pieces) == shown
