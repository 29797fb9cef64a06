"""The boot's cost is all of it, and its rows add up."""

import pytest

SKILLS = {"idle": "word " * 97}


def sized(session, *sizes):
    replies = [record for record in session.records if record["type"] == "assistant"]
    for reply, size in zip(replies[-len(sizes) :], sizes, strict=True):
        reply["message"]["usage"] = {"input_tokens": size, "output_tokens": 1}
    return session


def boot(world, *options):
    return world.json("report", *(options or ["--all"]))["boot"]


def test_what_is_not_itemised_counts_and_later_loads_do_not(world):
    session = world.session(version="2.1.168").skills(SKILLS).prompt("go").say("one")
    sized(session.invoke_skill("other", "word " * 5000).say("two"), 20_000, 20_100, 26_000)

    carried = boot(world)["carried"]

    assert carried["whole"]["input"] == pytest.approx(60_000, abs=20)
    assert carried["whole"]["dollars"] == pytest.approx(0.18, rel=0.001)
    assert carried["of_input"]["out_of"] == 66_100
    assert carried["itemised"]["input"] == pytest.approx(300, abs=10)
    assert carried["loaded"]["input"] == pytest.approx(5300, abs=10)
    out = " ".join(world.run("report", "--explain").out.split())
    assert "60.0k tokens ($0.18 at list prices), 91% of all input" in out
    assert "text of only 0.5% of it. Things never used were at least 0.5% of it." in out


def test_a_fork_carries_its_parents_boot_and_not_the_conversation(world):
    parent = world.session().prompt("go").say("one").skills(SKILLS).say("two")
    sized(parent, 20_000, 300_000)
    fork = world.track(parent.fork())
    for copied in fork.records[1::2]:
        copied["message"]["usage"] = {"input_tokens": 0, "output_tokens": 0}
    sized(fork.prompt("more").say("three"), 301_000)

    carried = boot(world, "--session", fork.id)["carried"]

    assert carried["whole"]["input"] == pytest.approx(20_000, abs=10)
    assert (carried["itemised"]["input"], carried["loaded"]["input"] > 0) == (0, True)


def test_estimates_that_are_too_high_give_way_to_the_real_size(world):
    session = world.session().skills({"idle": "word " * 3000})
    sized(session.instructions({"/CLAUDE.md": "word " * 1000}).prompt("go").say("hi"), 2000)

    carried = boot(world)["carried"]

    assert carried["itemised"] == carried["whole"]
    assert carried["itemised_never_used"]["input"] == pytest.approx(1500, abs=5)


def test_an_items_history_shows_its_return_to_an_earlier_text(world):
    for days_ago, text in ((4, "long " * 20), (3, "short"), (2, "long " * 20), (1, "long " * 20)):
        last = world.session(days_ago=days_ago).instructions({"/CLAUDE.md": text})
        last.prompt("go").say("hi")

    rows = world.rows("boot", "--item", "CLAUDE.md")

    assert [row["change"] for row in rows] == ["first seen", "shrank", "grew"]
    assert rows[-1]["session"] != last.id


def test_parts_that_only_some_starts_record_add_up_to_the_mean_start(world):
    sized(world.session().skills({"big": "word " * 8000}).prompt("go").say("hi"), 10_000)
    for _ in range(3):
        sized(world.session(version="2.0.65").prompt("go").say("hi"), 2000)

    (cost,) = boot(world)["by_mode"]

    skills = next(part for part in cost["parts"] if part["name"] == "skill listing")
    assert (skills["tokens"], skills["tokens_where_known"]) == pytest.approx((2000, 8000), abs=5)
    assert not skills["is_whole"]
    rows = sum(part["tokens"] or 0 for part in cost["parts"]) + cost["unattributed_tokens"]
    assert rows == cost["mean_tokens"] == pytest.approx(4000, abs=5)


def test_a_first_request_that_a_gateway_reports_as_tiny_is_no_start(world):
    sized(world.session().skills(SKILLS).prompt("go").say("hi"), 20_000)
    sized(world.session().skills(SKILLS).prompt("go").say("hi"), 4)

    found = boot(world)

    assert found["by_mode"][0]["typical_tokens"] == pytest.approx(20_000, abs=5)
    assert found["carried"]["boots_unsized"] == 1
    assert "took at least 20.0k tokens" in world.run("report", "--explain").out


@pytest.mark.parametrize(
    ("model", "tokens"),
    [
        ("claude-opus-4-20250514", 100),
        ("claude-3-7-sonnet-20250219", 100),
        ("claude-sonnet-4-6", 100),
        ("claude-opus-4-7", 118),
        ("claude-sonnet-5", 118),
        ("claude-fable-5", 118),
    ],
)
def test_default_weights_follow_the_models_family(world, model, tokens):
    world.session(model=model).instructions({"/CLAUDE.md": "word " * 100}).prompt("go").say("hi")

    assert world.rows("boot")[0]["tokens"] == tokens


def test_the_demo_claims_no_smaller_error_than_real_histories_have(world):
    estimates = boot(world, "--demo")["estimates"]

    assert min(estimate["median_error"] for estimate in estimates) > 0.03
