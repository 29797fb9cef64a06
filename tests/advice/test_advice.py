"""Advice, applying it, taking it back, and the markers that measure it."""

import json

import pytest

from gauged.harnesses.claude_code.author import define_skill, install_plugin
from tests.world import put

LONG = "Use this when a release has to be cut, signed and announced to the team. " * 3
SKILLS = dict.fromkeys(["idle", "called", "typed", "opened", "delegated"], LONG)


def start(world, days_ago, skills=SKILLS, cwd=None, **options):
    return world.session(cwd, days_ago=days_ago, **options).prompt("hi").skills(skills)


def history(world, skills=SKILLS, sessions=50, **options):
    """One session every five hours, up to a day ago. The skills with no prefix are the user's."""
    for name in (name for name in skills if ":" not in name):
        define_skill(world.root, name)
    return [start(world, 1 + n * 5 / 24, skills, **options).say("ok") for n in range(sessions)]


def advised(world):
    return {
        row["action"]: [item["name"] for item in row["items"]]
        for row in world.json("advise")["rows"]
    }


def settings(world):
    return json.loads(world.settings.read_text())


@pytest.fixture
def idle(world):
    """Two lines of advice: 1 hides `idle` and `spare`, 2 unlists `typed`."""
    history(world, dict.fromkeys(["idle", "spare", "typed"], LONG))[0].type_skill("typed")
    return world


def test_only_what_no_route_used_is_advised_against(world):
    first, second, third, *_ = history(world)
    first.invoke_skill("called")
    second.type_skill("typed").read(world.root / "skills/opened/SKILL.md")
    third.delegate("help").invoke_skill("delegated")

    assert advised(world) == {"hide_skills": ["idle"], "hide_typed_skills": ["typed"]}
    row = next(r for r in world.json("advise")["rows"] if r["action"] == "hide_skills")
    # With no hits, Wilson's upper limit is z² / (n + z²).
    assert (row["uses"]["out_of"], row["uses"]["high"]) == (
        50,
        pytest.approx(3.8415 / 53.8415, 1e-4),
    )
    assert row["saving"]["chars"] == len(f"- idle: {LONG}\n")
    assert row["change"] == {"skillOverrides": {"idle": "user-invocable-only"}}
    assert not world.settings.exists()


def test_a_use_long_ago_in_another_project_and_mode_still_counts(world):
    history(world, {"idle": LONG, "Étape": LONG})
    world.session("/other", days_ago=400, entrypoint="sdk-cli").prompt("hi").invoke_skill("Étape")

    assert advised(world) == {"hide_skills": ["idle"]}


def test_with_too_little_evidence_it_says_how_much_more_it_needs(world):
    history(world, sessions=49)
    history(world, sessions=60, entrypoint="sdk-cli")

    assert advised(world) == {}
    said = " ".join(world.run("advise").out.split())
    assert "5 skills (called, delegated, idle, opened, typed)" in said
    assert "after 1 more session," in said
    assert "no advice 1" in world.fail("apply", "1", "--yes")


def test_many_sessions_in_one_day_are_not_enough(world):
    for n in range(60):
        start(world, 1 + n / 100).say("ok")

    (waiting,) = world.json("advise")["waiting"]
    assert (waiting["more_sessions"], waiting["more_days"]) == (0, 7)


def test_someone_with_only_headless_sessions_is_advised_on_those(world):
    history(world, {"idle": LONG}, entrypoint="sdk-cli")

    assert [row["mode"] for row in world.json("advise")["rows"]] == ["headless"]


def test_what_costs_nothing_or_is_gone_or_is_kept_gets_no_advice(world):
    history(world, {"bare": "", "deleted": LONG, "dear": LONG})
    start(world, 0.5, {"bare": "", "dear": LONG}).say("ok").type_skill("unlisted")
    put(world.home.config, '[advice]\nkeep = ["dear"]\n')

    assert advised(world) == {}


@pytest.mark.parametrize(
    "named",
    ["the `deploy` skill", "the deploy skill", "the **Deploy** skill", "skill deploy", "/deploy"],
)
def test_a_skill_that_an_instruction_calls_for_is_left_alone(world, named):
    history(world, {"deploy": LONG})
    told = {"/p/CLAUDE.md": f"For a release, use {named}."}
    start(world, 0.5, {"deploy": LONG}).instructions(told).say("ok")

    assert advised(world) == {}
    assert "left alone: skill deploy" in world.run("advise").out


@pytest.mark.parametrize(
    "reason", [None, "a bare call", "an unlisted skill", "its server", "hooks"]
)
def test_a_plugin_goes_only_if_no_part_of_it_is_in_use(world, reason):
    session = history(world, {"kit:audit": LONG, "kit:crawl": LONG})[0]
    folder = install_plugin(world.root, "kit@market")
    {
        None: lambda: None,
        "a bare call": lambda: session.invoke_skill("audit"),
        "an unlisted skill": lambda: session.type_skill("kit:manual"),
        "its server": lambda: session.call("mcp__plugin_kit_api__get"),
        "hooks": lambda: put(folder / "hooks/hooks.json", "{}"),
    }[reason]()

    assert advised(world) == ({} if reason else {"stop_plugin": ["kit"]})


def test_a_command_in_a_subfolder_is_not_taken_for_a_plugin(world):
    history(world, {"git:tidy": LONG})
    assert world.json("advise")["withheld"] == [
        {"kind": "plugin", "names": ["git"], "reason": "not_found"}
    ]

    put(world.root / "commands/git/tidy.md", "Tidy up.")
    assert advised(world) == {"hide_skills": ["git:tidy"]}


def test_a_listing_over_its_budget_saves_nothing_by_hiding_a_few(world):
    used = {f"used{n}": LONG for n in range(35)} | {f"cut{n}": "" for n in range(5)}
    session = history(world, {"idle": LONG, **used})[0]
    for name in used:
        session.invoke_skill(name)

    found = world.json("advise")
    assert found["rows"] == []
    assert found["withheld"] == [
        {"kind": "skill", "names": ["idle"], "reason": "listing_over_budget"}
    ]


def test_one_projects_skill_is_hidden_in_that_project_only(world):
    history(world, {"ours": LONG})
    start(world, 3, {"other": ""}, "/elsewhere").say("ok")
    local = world.project / ".claude/settings.local.json"

    world.run("apply", "1", "--yes")
    assert json.loads(local.read_text()) == {"skillOverrides": {"ours": "user-invocable-only"}}
    assert not world.settings.exists()
    assert [len(world.json("report", "--project", p)["changes"]) for p in ("app", "else")] == [1, 0]
    world.run("undo", "--yes")
    assert not local.exists()


def test_apply_shows_a_diff_and_changes_nothing_unasked(idle):
    put(idle.settings, '{"model": "opus"}')

    assert '+    "idle": "user-invocable-only",' in idle.run("apply", "1", "--dry-run").out
    assert "--yes" in idle.fail("apply", "1")
    assert settings(idle) == {"model": "opus"}


def test_numbers_keep_the_meaning_that_they_were_shown_with(idle):
    idle.run("advise")
    idle.run("apply", "1", "--keep", "spare", "--yes")
    idle.run("apply", "2", "--yes")

    assert list(settings(idle)["skillOverrides"]) == ["idle", "typed"]
    assert "no longer holds" in idle.fail("apply", "2", "--yes")
    assert "no such name" in idle.fail("apply", "1", "--keep", "nope", "--yes")


def test_a_number_on_an_open_page_never_comes_to_mean_another_change(idle):
    assert [row["number"] for row in idle.json("report")["advice"]["rows"]] == [1, 2]
    idle.run("apply", "1", "--yes")

    assert [row["number"] for row in idle.json("advise")["rows"]] == [2]
    assert "no longer holds" in idle.fail("apply", "1", "--yes")
    assert "Unlist" in idle.run("apply", "2", "--dry-run").out


def test_a_line_that_has_grown_gets_a_new_number_and_the_old_one_keeps_its_items(idle):
    put(idle.home.config, '[advice]\nkeep = ["spare"]\n')
    old = next(r["number"] for r in idle.json("advise")["rows"] if r["action"] == "hide_skills")
    put(idle.home.config, "")

    assert idle.json("advise")["rows"][0]["number"] == 3
    idle.run("apply", old, "--yes")
    assert list(settings(idle)["skillOverrides"]) == ["idle"]


def test_a_number_is_not_guessed_when_the_record_of_numbers_is_damaged(idle):
    idle.run("advise")
    put(idle.home.shown_advice, "[{")

    assert "what advice 1 was is unknown" in idle.fail("apply", "1", "--yes")


def test_a_skill_added_by_hand_meanwhile_is_not_charged_to_the_advice(idle):
    idle.run("apply", "1", "--yes")
    start(idle, 0, {"typed": LONG, "new": LONG * 3}).say("ok")

    applied, noticed = idle.json("report")["changes"]
    assert applied["measured_chars"] == -len(f"- idle: {LONG}\n- spare: {LONG}\n")
    assert applied["measured_tokens"] == pytest.approx(applied["predicted_tokens"], rel=0.3)
    assert (noticed["source"], noticed["names"]) == ("noticed", ["new"])


def test_a_projects_setting_is_not_advised_to_a_version_that_would_not_read_it(world):
    (world.project / ".git").mkdir()
    history(world, {"ours": LONG}, cwd=world.project / "pkg", version="2.1.168")
    start(world, 3, {"other": ""}, "/elsewhere").say("ok")

    assert [one["reason"] for one in world.json("advise")["withheld"]] == ["version_too_old"]


def test_what_was_used_since_the_advice_was_shown_is_left_alone(idle):
    idle.run("advise")
    idle.session().prompt("hi").invoke_skill("spare")
    idle.run("apply", "1", "--yes")

    assert list(settings(idle)["skillOverrides"]) == ["idle"]


def test_undo_reverts_just_its_change_after_other_edits(idle):
    idle.run("advise")
    idle.run("apply", "1", "--yes")
    idle.run("apply", "2", "--yes")
    edited = settings(idle) | {"model": "opus"}
    edited["skillOverrides"] |= {"spare": "off", "mine": "name-only"}
    put(idle.settings, json.dumps(edited))

    assert idle.run("undo", "--list").out.startswith("Change 1, ")
    idle.run("undo", "1", "--yes")

    overrides = {"spare": "off", "typed": "user-invocable-only", "mine": "name-only"}
    assert settings(idle) == {"skillOverrides": overrides, "model": "opus"}
    idle.run("undo", "--yes")
    assert "no change to undo" in idle.fail("undo", "--yes")


def test_undo_gives_back_the_users_own_bytes(idle):
    original = b'\xef\xbb\xbf{\r\n\t"model":"opus", "skillOverrides": {}\r\n}'
    put(idle.settings, original)

    idle.run("apply", "1", "2", "--yes")
    idle.run("undo", "--yes")

    assert idle.settings.read_bytes() == original
    assert idle.json("report")["changes"] == []


@pytest.mark.parametrize(
    ("text", "cause"), [("{oops", "not valid JSON"), ('{"skillOverrides": []}', "not an object")]
)
def test_settings_that_cannot_take_the_change_are_left_as_they_are(idle, text, cause):
    put(idle.settings, text)

    assert cause in idle.fail("apply", "1", "--yes")
    assert idle.settings.read_text() == text
    assert "no change" in idle.run("undo", "--list").out


def test_a_change_is_measured_only_like_with_like(idle):
    idle.run("apply", "1", "--yes")
    start(idle, 0, {"typed": LONG}, model="another-model").say("ok")
    start(idle, 0, {"typed": LONG}, version="2.1.400").say("ok")
    start(idle, 0, {"typed": LONG}, "/elsewhere").say("ok")
    (marker,) = idle.json("report")["changes"]
    assert (marker["source"], marker["measured_tokens"]) == ("applied", None)
    assert "not yet measured" in " ".join(idle.run("report").out.split())

    start(idle, 0, {"typed": LONG}).say("ok")
    (marker,) = idle.json("report")["changes"]
    chars = len(f"- idle: {LONG}\n- spare: {LONG}\n")
    assert (marker["predicted_chars"], marker["measured_chars"]) == (-chars, -chars)
    # The generated history bills 3.6 characters a token.
    assert marker["measured_tokens"] == pytest.approx(-chars / 3.6, abs=1)


def test_a_change_made_by_hand_is_one_marker_however_many_projects_show_it(world):
    for cwd in ("/a", "/b"):
        for days_ago, text in (
            (3, "Be brief."),
            (2, "Be brief. " + LONG),
            (1, "Be brief. " + LONG),
        ):
            texts = {"/u/CLAUDE.md": text, f"{cwd}/memory/MEMORY.md": "- note\n" * (9 - days_ago)}
            start(world, days_ago, cwd=cwd).instructions(texts).say("ok")

    (marker,) = world.json("report")["changes"]
    assert (marker["source"], marker["names"], marker["pairs"]) == ("noticed", ["/u/CLAUDE.md"], 2)
    assert marker["measured_tokens"] == pytest.approx(len(LONG) / 3.6, abs=3)
    assert "CLAUDE.md grew" in world.run("report", "--explain").out


def test_a_new_versions_own_skills_are_no_change_of_the_users(world):
    start(world, 2, {"loop": LONG}).say("ok")
    start(world, 1, {"loop": "Reworded.", "new": LONG}, version="2.1.400").say("ok")

    assert world.json("report")["changes"] == []
