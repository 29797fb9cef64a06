"""The dashboard and the HTML report, in a real Chromium and over real HTTP."""

import contextlib
import subprocess
from urllib.parse import urlsplit

import httpx
import pytest

from tests import hostile
from tests.harnesses.codex.author import Rollout, listing
from tests.world import GAUGED, put, wait_for

NARROW = {"width": 390, "height": 740}


@contextlib.contextmanager
def dashboard(world, *options):
    world.save()
    command = [*GAUGED, "dashboard", *(options or ["--no-open"])]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()
    assert process.returncode == 0


def assert_is_plain(page):
    assert page.locator("img").count() == 0
    assert page.locator("script").count() == 1
    assert page.title().endswith("gauged")
    assert page.evaluate("document.documentElement.scrollWidth") <= NARROW["width"], page.url


def links(page, selector):
    return page.locator(selector).evaluate_all("links => links.map(link => link.href)")


def column(page, number):
    return page.locator(f"tbody tr:visible td:nth-child({number})").all_inner_texts()


def at(url, path):
    """The address of `path`, which may have a query, with the token of `url`."""
    name, _, query = path.partition("?")
    return url.replace("/?", f"/{name}?") + (f"&{query}" if query else "")


def follow(page, action, *arguments):
    with page.expect_navigation():
        action(*arguments)


def test_every_page_and_every_link_keeps_hostile_names_as_text_on_a_narrow_screen(world, page):
    hostile.write(world)
    page.set_viewport_size(NARROW)
    shown, items = "", set()

    with dashboard(world) as url:
        page.goto(url)
        for address in links(page, "nav.contents a"):
            assert page.goto(address).status == 200
            assert_is_plain(page)
            items.update(links(page, "section :not(th) > a[href]"))
        for address in items:
            assert page.goto(address).status == 200, address
            assert_is_plain(page)
            shown += page.inner_text("main")

    assert len(items) > 8
    assert hostile.PASSAGE in shown
    assert "{{7*7}}\\x1b[31m\\u202e" in shown


def test_the_treemap_has_areas_by_tokens_and_colours_by_use_in_light_and_dark(world, page):
    skills = {"idle": "word " * 900, "busy": "word " * 300}
    world.session(days_ago=20).prompt("hi").skills(skills).invoke_skill("busy")
    world.session(days_ago=1).prompt("never answered")

    with dashboard(world) as url:
        page.goto(at(url, "boot"))
        assert page.locator(".cell").count() == 0
        follow(page, page.get_by_label("Period").select_option, "30")
        idle, busy = (page.locator(f".cell.{state}:visible") for state in ("never", "used"))
        areas = [box["width"] * box["height"] for box in (idle.bounding_box(), busy.bounding_box())]
        colours = set()
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            colours |= {
                c.evaluate("e => getComputedStyle(e).backgroundColor") for c in (idle, busy)
            }

    assert areas[0] / areas[1] == pytest.approx(3, rel=0.03)
    assert len(colours) == 4


def test_the_html_report_is_one_file_that_asks_for_nothing(world, page):
    hostile.write(world)
    file = put(world.base / "report.html", world.run("report", "--format", "html").out)
    page.set_viewport_size(NARROW)

    page.goto(file.as_uri())

    assert_is_plain(page)
    assert {link.partition("#")[0] for link in links(page, "a[href]")} == {file.as_uri()}
    for drawn in (".series circle", ".marker", ".cell", ".track", ".life .moment", "th button"):
        assert page.locator(drawn).count(), drawn


def test_it_needs_the_token_and_its_own_host_and_changes_nothing(world):
    with dashboard(world) as url, httpx.Client(trust_env=False) as client:
        base, _, query = url.partition("?")
        refused = [
            client.get(base),
            client.get(f"{base}skills?token=%C3%A9"),
            client.get(url, headers={"Host": "example.test"}),
            client.post(url),
            client.get(f"{base}docs?{query}"),
            client.get(f"{url}&days=x"),
            client.get(f"{base}why?{query}&item=nothing"),
        ]

        assert [answer.status_code for answer in refused] == [403, 403, 403, 405, 404, 400, 400]
        assert not any(query in answer.text for answer in refused[:4])
        assert base.startswith("http://127.0.0.1:")
        assert "No Claude Code history" in client.get(url).text
        assert "Choose another port" in world.fail("dashboard", "--port", urlsplit(url).port)


def test_the_browser_is_given_an_address_that_works_once(world, monkeypatch):
    given = world.base / "given"
    browser = put(
        world.base / "browser", f'#!/bin/sh\necho "$1" > {given}.new; mv {given}.new {given}'
    )
    browser.chmod(0o700)
    monkeypatch.setenv("BROWSER", str(browser))

    with dashboard(world, "--port", "0") as url, httpx.Client(trust_env=False) as client:
        wait_for(given.exists)
        first = client.get(given.read_text().strip(), follow_redirects=True)

        assert (first.status_code, first.url) == (200, url)
        assert client.get(given.read_text().strip()).status_code == 403


@pytest.mark.parametrize(("days_ago", "period"), [(1, "Week to"), (40, "All history")])
def test_it_opens_on_all_history_only_if_the_week_is_empty(world, page, days_ago, period):
    world.session(days_ago=days_ago).prompt("hi").say("hello")
    with dashboard(world) as url:
        page.goto(url)

        assert period in page.inner_text(".covers")
        assert page.locator(".figures b").last.inner_text() == "1"


def test_the_costliest_block_of_the_costliest_session_is_two_clicks_away(working, page):
    costliest = max(working.rows("sessions"), key=lambda row: row["dollars"])
    block = working.json("profile", "--session", costliest["id"])["session"]["blocks"][0]

    with dashboard(working) as url:
        page.goto(url)
        page.locator(".ranked a").first.click()
        assert page.inner_text("h1") == costliest["title"]
        assert page.locator("polygon").count() > 5
        assert page.locator("a.mark.rewrite").count() == len(
            working.rows("cache", "--session", costliest["id"])
        )
        page.locator("tbody a").first.click()

        assert f".jsonl:{block['line']['line']}" in page.inner_text("main")


def test_a_frame_of_the_flame_graph_zooms_to_the_full_width_and_leads_to_its_lines(world, page):
    session = world.session().system("word " * 9000, {}).prompt("go")
    session.call("Bash", "a long diff " * 900, command="git diff").say("seen")

    with dashboard(world) as url:
        page.goto(at(url, "profile"))
        whole = page.locator(".flame button").first
        results = page.locator(".flame button", has_text="tool results")
        assert results.bounding_box()["width"] < whole.bounding_box()["width"] / 4
        results.click()
        assert results.bounding_box()["width"] == pytest.approx(whole.bounding_box()["width"])
        page.reload()
        assert results.bounding_box()["width"] == pytest.approx(whole.bounding_box()["width"])
        page.go_back()
        assert results.bounding_box()["width"] < whole.bounding_box()["width"] / 4
        results.click()
        page.locator(".flame button:visible", has_text="git diff").click()
        page.click("text=Details")
        page.click("code a")

        assert "a long diff a long diff" in page.inner_text("main")


def test_a_search_leads_to_the_turn_and_on_to_the_profile_and_back(world, page):
    hostile_text = "<img src=x onerror=alert(1)> kumquat"
    session = world.session(days_ago=100).prompt("The first wish")
    for number in range(320):
        session.say(f"filler {number}")
    session.call("Bash", "a folded tamarind", command="ls").say(hostile_text).compact("In short.")
    put(world.memory / "fruit.md", hostile_text)
    page.set_viewport_size(NARROW)

    with dashboard(world) as url:
        page.goto(url)
        page.locator("header").get_by_role("link", name="Search").click()
        page.get_by_role("searchbox").fill("<img kumquat")
        page.keyboard.press("Enter")
        page.get_by_text("Found in 1 of 1 session and 1 memory").wait_for()
        assert_is_plain(page)
        for link in links(page, "main a"):
            assert httpx.get(link).status_code == 200, link
        page.get_by_role("link", name="reply").click()
        assert hostile_text in page.locator("#found").inner_text()
        assert not page.get_by_text("a folded tamarind").is_visible()
        assert_is_plain(page)
        page.locator(".dropped").get_by_role("link", name="The first wish").click()
        page.get_by_text("Page 1 of 2").first.wait_for()
        page.get_by_role("link", name="Tokens and cost").click()
        page.get_by_role("link", name="Conversation").click()
        page.get_by_text(f"claude --resume {session.id}").wait_for()

        page.locator("header").get_by_role("link", name="Search").click()
        page.get_by_role("searchbox").fill("tamar.nd")
        page.get_by_label("Kind of search").select_option("regex")
        page.get_by_role("button", name="Search").click()
        page.get_by_role("link", name="tool result").click()
        page.get_by_text("a folded tamarind").wait_for()


def test_with_two_harnesses_boots_stand_once_for_each_until_one_is_chosen(world, page):
    world.session().prompt("hi").say("Hello.")
    Rollout(world, boot=[listing("deploy")]).ask("hi").run("ls", "a").say("Hello.")
    page.set_viewport_size(NARROW)

    with dashboard(world) as url:
        page.goto(url)
        for address in links(page, "nav.contents a"):
            assert page.goto(address).status == 200
            assert_is_plain(page)
        page.goto(at(url, "boot"))
        both = page.inner_text("main")
        follow(page, page.select_option, "select[name=harness]", "codex")
        chosen = page.inner_text("main")
        assert all(page.goto(address).status == 200 for address in links(page, "main a[href]"))

    assert "Claude Code: What a start holds" in both
    assert "Codex: What a start holds" in both
    assert "deploy" in chosen
    assert "Claude Code: " not in chosen
