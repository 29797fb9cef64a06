"""What loads cost, what changed, and what is and is not called unused."""

import re
import statistics
from datetime import timedelta

import pytest

from benchmarks.tokens import errors
from gauged.core import tokens
from tests.world import put

# One token a word and one a line end, by the default weights.
TEXT = "go " * 99 + "\n"
LINE = "Always run the whole test suite before you push anything."


def usage(session, read, written, fresh=0, **more):
    session.say("ok").records[-1]["message"]["usage"] = {
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written,
        "input_tokens": fresh,
        "output_tokens": 1,
        **more,
    }


def claude_md(world, *options):
    return world.by_name("boot", *options)["CLAUDE.md"]


def three_requests(world, model):
    """The boot is written to the cache, read from it, and written again after it expires."""
    session = world.session(model=model).prompt("hi").instructions({"/p/CLAUDE.md": TEXT})
    usage(session, 0, 5000)
    usage(session, 5000, 50)
    usage(session, 0, 5100, cache_creation={"ephemeral_1h_input_tokens": 5100})
    return session


def test_carried_cost_is_tokens_times_requests_split_by_how_they_paid(world):
    three_requests(world, "claude-sonnet-4-5-20250929")

    row = claude_md(world)
    assert (row["tokens"], row["carried"]["cache_read"], row["carried"]["cache_write"]) == (
        100,
        100,
        200,
    )
    assert row["carried"]["dollars"] == pytest.approx(100 * (3.75 + 0.30 + 6.00) / 1e6)


def test_a_model_without_a_price_shows_no_dollars_until_it_is_given_one(world):
    three_requests(world, "claude-sonnet-4-5-next")

    assert claude_md(world)["carried"]["dollars"] is None
    assert "$" not in world.run("report").out + world.run("show", "boot").out
    put(
        world.home.config,
        "[prices.claude-sonnet-4-5-next]\ninput = 1\ncache_write = 2\ncache_read = 0.5\n",
    )
    assert claude_md(world)["carried"]["dollars"] == pytest.approx(100 * 4.5 / 1e6)


def test_carrying_ends_at_a_compaction_and_a_fork_pays_only_for_its_own_requests(world):
    parent = three_requests(world, "m")
    fork = world.track(parent.fork())
    usage(parent.compact(), 0, 900)
    fork.at += timedelta(minutes=5)
    usage(fork.prompt("Let us try that in another way, from the start."), 5100, 10)

    assert (
        sum(
            claude_md(world, "--session", parent.id)["carried"][n]
            for n in ("cache_read", "cache_write")
        )
        == 300
    )
    carried = claude_md(world, "--session", fork.id)["carried"]
    assert (carried["cache_read"], carried["cache_write"]) == (100, 0)


def test_a_contexts_size_comes_from_one_iteration_and_its_bill_from_all(world):
    once = {"type": "message", "input_tokens": 100_000, "output_tokens": 1}
    session = world.session().prompt("hi")
    usage(session, 0, 0, 200_000, iterations=[once, once])

    (boot,) = world.json("show", "boot", "--session", session.id)["boots"]
    assert boot["first_request_tokens"] == 100_000
    assert world.corpus()["tokens"]["input"] == 200_000


def test_a_listing_is_costed_as_recorded_and_bare_names_are_flagged(world):
    put(world.root / "skills/bare/SKILL.md", "---\ndescription: " + "long " * 200 + "\n---\n")
    listing = {"kit:full": "First line\n- steps: not a skill", "bare": ""}
    session = world.session().skills(listing).prompt("hi").say("ok")

    rows = [row for row in world.rows("boot", "--session", session.id) if row["kind"] == "skill"]
    assert [(row["name"], row["chars"], row["form"]) for row in rows] == [
        ("kit:full", len("- kit:full: First line\n- steps: not a skill"), None),
        ("bare", len("- bare"), "name_only"),
    ]


def test_it_says_what_changed_between_boots_and_when_an_item_grew(world):
    sessions = [
        world.session(days_ago=days)
        .prompt("hi")
        .instructions({"/p/CLAUDE.md": text})
        .skills(skills)
        .say("ok")
        for days, text, skills in [
            (3, "one", {"old": "x"}),
            (2, "one", {"new": "x"}),
            (1, "one\ntwo", {"new": "x"}),
        ]
    ]

    def changes(*options):
        found = world.json("show", "boot", "--session", sessions[2].id, *options)["changes"]
        return {(change["name"], change["change"]) for change in found}

    assert changes() == {("CLAUDE.md", "grew")}
    assert changes("--against", sessions[0].id) == {
        ("CLAUDE.md", "grew"),
        ("old", "removed"),
        ("new", "added"),
    }
    assert claude_md(world)["last_grew_at"][:16] == sessions[2].records[0]["timestamp"][:16]
    versions = world.rows("boot", "--item", "CLAUDE.md")
    assert [(row["session"], row["diff"][1:]) for row in versions] == [
        (sessions[0].id, []),
        (sessions[2].id, ["+two"]),
    ]
    assert "CLAUDE.md grew by 4" in world.run("show", "boot", "--session", sessions[2].id).out
    assert "+two" in world.run("show", "boot", "--item", "CLAUDE.md").out


def test_sessions_without_a_record_stay_out_of_every_denominator_and_modes_are_not_pooled(world):
    world.session().skills({"ship": "x"}).prompt("hi").invoke_skill("ship")
    world.session().skills({"ship": "x"}).prompt("hi").say("ok")
    world.session(entrypoint="sdk-cli").skills({"ship": "x"}).prompt("hi").say("ok")
    world.session(version="2.0.65").prompt("hi").invoke_skill("ship")

    row = world.by_name("skills")["ship"]
    rates = {mode: (rate["hits"], rate["out_of"]) for mode, rate in row["use_rate"].items()}
    assert (row["offered"], row["used"]) == (3, 2)
    assert rates == {"interactive": (1, 2), "headless": (0, 1)}
    boot = world.json("report")["boot"]
    parts = {part["name"]: part for part in boot["by_mode"][0]["parts"]}
    assert (boot["by_mode"][0]["sessions"], parts["skill listing"]["sessions"]) == (3, 2)
    assert parts["system prompt"]["tokens"] is None
    assert boot["evidence"] == {"observed": 3, "reconstructed": 0, "unknown": 1}


def test_only_what_was_never_used_by_any_route_at_any_time_is_called_so(world):
    listing = dict.fromkeys(("typed-long-ago", "idle"), TEXT)
    world.session("/elsewhere", days_ago=200).type_skill("typed-long-ago").say("ok")
    world.session().skills(listing).instructions({"/p/CLAUDE.md": TEXT * 9}).prompt("hi").say("ok")

    document = world.json("show", "skills")
    idle = next(row for row in document["rows"] if row["name"] == "idle")
    assert document["never_used"] == {"count": 1, "carried": idle["carried"]}
    boot = world.json("report")["boot"]
    assert boot["carried"]["never_used"] == idle["carried"]
    assert [p["unused_tokens"] for p in boot["by_mode"][0]["parts"] if "CLAUDE" in p["name"]] == [
        None
    ]


def test_a_passage_that_is_loaded_twice_is_reported(world):
    texts = {"/h/CLAUDE.md": f"# Rules\n{LINE}", "/p/CLAUDE.md": f"# Rules\n- **{LINE.upper()}**"}
    world.session().instructions(texts).prompt("hi").say("ok")

    (repeat,) = world.json("report")["boot"]["loaded_twice"]
    assert (repeat["paths"], repeat["lines"], repeat["boots"]) == (list(texts), 1, 1)
    assert "loaded twice" in world.run("report").out


def test_each_model_is_fitted_to_its_own_usage(world):
    for model, per_word in (("thrifty", 1), ("costly", 2)):
        for _ in range(3):
            session, size = (
                world.session(model=model).instructions({f"/{model}/CLAUDE.md": TEXT}),
                1000,
            )
            for count in range(300, 900, 100):
                size += per_word * count + 1
                usage(session.prompt("go " * count), 0, size)

    document = world.json("show", "boot", "--all")
    sizes = {row["path"]: row["tokens"] for row in document["rows"]}
    assert sizes == pytest.approx({"/thrifty/CLAUDE.md": 99, "/costly/CLAUDE.md": 198}, rel=0.05)
    assert [(e["method"], e["samples"]) for e in document["estimates"]] == [("fitted", 15)] * 2


def test_the_estimate_is_within_10_percent_on_held_out_public_transcripts(shared):
    medians = {m: statistics.median(e) for m, e in errors(shared / "public-sessions").items()}

    assert medians["gauged"] <= 0.10
    assert medians["characters / 4"] > 0.30
    assert medians["default weights"] == pytest.approx(tokens.FALLBACK_ERROR, abs=0.01)


def test_tending_a_skills_folder_or_a_namesake_is_no_use_of_it(world):
    skills = world.root / "skills"
    session = world.session().prompt("go").skills({"ship": "Ships."})
    session.call("Bash", command=f"mkdir {skills}/ship/x; git rm {skills}/ship/SKILL.md")
    session.call("Bash", command=f"for s in a b; do cat {skills}/$s/SKILL.md; done")
    session.call("Bash", "Permission was denied.", failed=True, command=f"sh {skills}/ship/run.sh")
    session.read("/src/claude-bot/skills/ship/a.py").read("/src/plugins/rpg/skills/fire/a.ts")

    assert [(row["name"], row["used"]) for row in world.rows("skills")] == [("ship", 0)]


def test_use_is_judged_over_the_days_that_its_column_names(world):
    skills = dict.fromkeys(("then", "since", "never"), "Does a thing.")
    world.session(days_ago=95).prompt("go").skills(skills).invoke_skill("then")
    world.session(days_ago=1).prompt("go").skills(skills).invoke_skill("since")

    def used(*window):
        return re.search(
            r"used in (\d+) days\n.*(\d) of 3", world.run("report", "--explain", *window).out
        ).groups()

    assert used("--since", "101d", "--until", "90d") == ("30", "1")
    assert used("--since", "101d") == ("101", "2")


def test_a_partly_priced_sum_and_typing_that_no_hook_sees_are_marked(world):
    world.install_hooks_only()
    world.hook("PreToolUse", tool_name="Skill", tool_input={"skill": "ship"}, tool_use_id="t1")
    assert [row["typed"] for row in world.rows("skills")] == [None]

    for model in ("claude-sonnet-4-5", "unpriced"):
        world.session(model=model).prompt("go").instructions({"/p/CLAUDE.md": "word " * 9000}).say(
            "ok"
        )
    assert re.search(r"\$0\.\d\d\+", world.run("show", "boot").out)
