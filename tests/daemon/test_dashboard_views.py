"""The address holds the whole view, and tables are sorted and searched over all of their rows."""

import re

import pytest

from gauged.harnesses.claude_code.author import define_skill
from gauged.report.pages.projects import short_names
from tests.daemon.test_dashboard import NARROW, at, column, dashboard, follow, links
from tests.harnesses.codex.author import Rollout, listing
from tests.world import put


def with_skills(world, sizes, cwd=None, days_ago=1):
    skills = {name: "word " * (size // 5) for name, size in sizes.items()}
    return world.session(cwd, days_ago=days_ago).prompt("hi").skills(skills)


def with_advice(world):
    names = [f"seo-kit-audit-{number}" for number in range(11)]
    put(world.home.config, "[advice]\nmin_sessions = 2\nmin_days = 0\n")
    for name in names:
        define_skill(world.root, name)
    for days_ago in (3, 2, 1):
        with_skills(world, dict.fromkeys(names, 900), days_ago=days_ago).say("ok")
    return names


def click(page, name):
    follow(page, page.get_by_role("link", name=name, exact=True).first.click)


def test_reload_and_back_keep_the_controls_and_the_figures_together(world, page):
    for cwd, days_ago in (("/work/api", 1), ("/work/api", 20), ("/work/web", 2), ("/work/web", 25)):
        world.session(cwd, days_ago=days_ago).prompt("hi").say("ok")

    def view():
        chosen = [page.get_by_label(name).input_value() for name in ("Period", "Project")]
        return [*chosen, page.locator(".figures b").last.inner_text()]

    with dashboard(world) as url:
        page.goto(url)
        follow(page, page.get_by_label("Period").select_option, "30")
        follow(page, page.get_by_label("Project").select_option, "/work/api")
        page.reload()
        assert view() == ["30", "/work/api", "2"]
        assert "project /work/api" in page.inner_text(".covers")
        page.go_back()
        assert view() == ["30", "", "4"]
        page.go_back()
        assert view() == ["7", "", "2"]
        for key in ("ArrowDown", "ArrowDown"):
            page.get_by_label("Period").press(key)
        follow(page, page.keyboard.press, "Tab")
        assert view() == ["90", "", "4"]


def test_order_filter_and_page_are_in_the_address_and_work_by_keyboard(world, page):
    with_skills(world, {f"s{n:02}": 100 + 50 * n for n in range(60)}).invoke_skill("s07")

    with dashboard(world) as url:
        page.goto(at(url, "skills"))
        by_tokens = page.locator("th").get_by_role("link", name="tokens").first
        follow(page, by_tokens.press, "Enter")
        assert column(page, 1)[:2] == ["s59", "s58"]
        follow(page, by_tokens.press, "Enter")
        click(page, "Next")
        page.reload()
        assert column(page, 1) == [f"s{n}" for n in range(50, 60)]
        page.keyboard.type("/S0")
        follow(page, page.keyboard.press, "Enter")
        page.reload()
        assert page.get_by_label("Filter rows").input_value() == "S0"
        assert column(page, 1) == [f"s0{n}" for n in range(10)]
        page.go_back()
        assert page.get_by_label("Filter rows").input_value() == ""
        assert column(page, 1)[0] == "s50"


def test_the_oldest_of_2150_sessions_is_sorted_and_found(world, page):
    world.session(days_ago=6).prompt("The oldest").call("Bash", "long " * 9000, command="ls").say(
        "ok"
    )
    for _ in range(2149):
        world.session().prompt("hi").say("ok")

    with dashboard(world) as url:
        page.goto(at(url, "sessions?sort=started"), timeout=120_000)
        assert "The oldest" not in page.inner_text("table")
        page.goto(at(url, "sessions?sort=tokens"))
        assert "The oldest" in page.locator("tbody tr").first.inner_text()
        assert "1 to 50 of 2,150 rows" in page.inner_text("main")
        page.goto(at(url, "sessions?filter=oldest"))
        assert page.locator("tbody tr").count() == 1


def test_an_item_opened_from_a_narrowed_table_covers_the_same_sessions(world, page):
    for cwd, days_ago in (("/work/api", 1), ("/work/api", 2), ("/work/api", 20), ("/work/web", 1)):
        with_skills(world, {"ship": 100}, cwd, days_ago).say("ok")
    with_skills(world, {"old": 100}, days_ago=40).say("ok")

    with dashboard(world) as url:
        page.goto(at(url, "skills?days=7&project=/work/api"))
        covered = page.inner_text(".covers")
        click(page, "ship")
        assert page.inner_text(".covers") == covered
        assert page.locator(".figures b").first.inner_text() == "2 of 2"

        page.goto(at(url, "why?item=skill:old&days=7"))
        click(page, "Show all sessions")
        assert page.locator(".figures b").first.inner_text() == "1 of 5"


def test_advice_on_many_skills_leads_to_all_of_them_within_a_few_tabs(world, page):
    names = with_advice(world)

    with dashboard(world) as url:
        page.goto(url)
        for _ in range(20):
            page.keyboard.press("Tab")
            if page.locator(".worth :focus").count():
                break
        assert page.locator(".worth :focus").count()
        click(page, "Advice 1")
        assert page.inner_text("h1").startswith("Hide 11 skills")
        assert sorted(page.locator("dd a").all_inner_texts()) == sorted(names)
        click(page, names[3])
        assert page.inner_text("h1") == f"Skill {names[3]}"


def test_a_skills_body_leads_to_the_figures_of_its_body(world, page):
    with_skills(world, {"ship": 50}).invoke_skill("ship", "step " * 2000).say("ok")
    (body,) = (row for row in world.rows("boot") if row["kind"] == "skill_body")

    with dashboard(world) as url:
        page.goto(at(url, "boot"))
        follow(page, page.locator("tr", has_text="skill body").get_by_role("link").click)

        assert f"{body['tokens']:,} tokens" in page.inner_text(":target")


def test_an_empty_page_links_to_what_has_more_and_gives_no_command(world, page):
    with_skills(world, {"ship": 50}, days_ago=40).say("ok")

    with dashboard(world) as url:
        page.goto(at(url, "overview?days=7"))
        for address in [page.url, *links(page, ".contents a")]:
            page.goto(address)
            assert page.inner_text(".covers")
            said = page.locator("main").text_content()
            assert not re.search(r"gauged (show|report|profile|why|advise)\b| --[a-z]", said), (
                address
            )
        page.goto(at(url, "skills?days=7"))
        click(page, "Show all history")

        assert column(page, 1) == ["ship"]


@pytest.mark.parametrize("width", [1280, 390])
def test_no_tile_has_half_a_name_and_no_column_is_off_the_screen(world, page, width):
    with_advice(world)
    with_skills(world, {"a" * 60: 900}, days_ago=4).say("ok")
    page.set_viewport_size({**NARROW, "width": width})

    with dashboard(world) as url:
        page.goto(at(url, "boot"))
        labels = page.locator(".cell .fitted:visible")
        assert "seo-kit-audit-3" in " ".join(labels.all_text_contents())
        assert labels.evaluate_all("all => all.every(one => one.scrollWidth <= one.clientWidth)")
        for name in ("boot", "skills", "sessions", "findings"):
            page.goto(at(url, name))
            edges = page.locator("td").evaluate_all(
                "all => all.map(one => one.getBoundingClientRect().right)"
            )
            assert max(edges) <= width, name


def test_two_projects_of_one_name_are_told_apart(world, page):
    for client in ("acme", "globex"):
        world.session(f"/srv/{'long/' * 20}{client}/services/api").prompt("hi").say("ok")

    with dashboard(world) as url:
        page.goto(at(url, "sessions"))
        offered = page.get_by_label("Project").locator("option").all_inner_texts()
        rows = page.inner_text("tbody")

    assert offered == ["All projects", "api (acme)", "api (globex)"]
    assert "api (acme)" in rows
    assert "api (globex)" in rows


def test_short_names_differ_whatever_the_paths_share():
    paths = ["/a/api", "/a/a/api", "/a/b/api", "/b/a/api", "/api", "C:\\a\\api", "/a/web"]

    assert len(set(short_names(paths).values())) == len(paths)
    assert short_names(paths)["/a/web"] == "web"


def test_the_saved_report_is_of_the_current_view_and_has_contents(world, page):
    with_skills(world, {"small": 30, "large": 9000, "middle": 900}, "/work/api").say("ok")
    with_skills(world, {"elsewhere": 30}, "/work/web").say("ok")
    file = world.base / "saved.html"

    with dashboard(world) as url:
        page.goto(at(url, "skills?project=/work/api"))
        with page.expect_download() as saved:
            page.get_by_role("link", name="Save report").click()
        saved.value.save_as(file)
        page.goto("about:blank")
        page.set_content(file.read_text())

    assert url.partition("token=")[2] not in file.read_text()
    assert "project /work/api" in page.inner_text(".covers")
    for link in page.get_by_label("Contents").get_by_role("link").all():
        assert link.inner_text() in page.inner_text(link.get_attribute("href"))
    page.locator("#skills").get_by_role("button", name="tokens").first.click()
    assert page.locator("#skills td.name").all_inner_texts() == ["large", "middle", "small"]


def test_the_overviews_figures_and_bars_are_the_reports(world, page):
    for days_ago in (1, 1, 3):
        world.session(days_ago=days_ago).system("word " * 90_000, {}).prompt("hi").say("ok")
    days = world.json("profile", "--by", "day")["rows"]
    cost = world.json("report")["cost"]["dollars"]

    with dashboard(world) as url:
        page.goto(url)

    bars = [bar for bar in page.locator(".bars span").all_inner_texts() if bar != "$0.00"]
    assert bars == [f"${day['dollars']:.2f}" for day in sorted(days, key=lambda day: day["name"])]
    assert len(bars) == 2
    assert page.locator(".figures b").first.inner_text() == f"${cost:.2f}"


def test_a_cost_with_no_price_is_unknown_and_a_part_is_marked(world, page):
    world.session("/work/a", model="homemade").prompt("hi").say("ok")
    world.session("/work/b").system("word " * 90_000, {}).prompt("hi").say("ok")

    with dashboard(world) as url:
        page.goto(url)
        assert page.locator(".figures b").first.inner_text().endswith("+")
        page.goto(at(url, "overview?project=/work/a"))

    assert page.locator(".figures b").first.inner_text() == "?"
    assert "$" not in page.inner_text(".pictures")


def test_an_item_is_never_shown_as_another_with_a_longer_name(world, page):
    with_skills(world, {"ship": 50}, days_ago=40).say("ok")
    with_skills(world, {"shipping": 50}).say("ok")
    Rollout(world, boot=[listing("shipyard")]).ask("hi").say("Hello.")

    with dashboard(world) as url:
        for days, answers in (("7", 0), ("all", 1)):
            page.goto(at(url, f"why?item=skill:ship&days={days}"))
            assert page.inner_text("h1") == "Skill ship"
            assert page.locator(".figures").count() == answers
        page.goto(at(url, "why?item=shippi&days=7"))

        assert page.inner_text("h1") == "Skill shipping"


def test_a_line_that_is_no_turn_leads_to_the_turn_beside_it(world, page):
    session = world.session().prompt("go")
    for number in range(320):
        session.say(f"filler {number}")
    session.skills({"ship": "A kumquat."}).say("after the listing")

    with dashboard(world) as url:
        page.goto(at(url, "search?q=kumquat&how=exact"))
        follow(page, page.locator("dt a").first.click)
        click(page, "In the conversation")

        assert "after the listing" in page.inner_text("#found")


def test_namesakes_are_told_apart_by_the_least_that_differs():
    paths = ["/home/me/work/cli", "/srv/other/work/cli", "/srv/other/play/cli", "/srv/web"]

    assert short_names(paths) == dict(
        zip(paths, ["cli (me/work)", "cli (other/work)", "cli (play)", "web"], strict=True)
    )
