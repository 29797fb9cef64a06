"""Dollars, against rates from Anthropic's price list and sums done by hand."""

from datetime import UTC, datetime

import pytest

from tests.world import put

MILLION = 1_000_000
TOKENS = {
    "input_tokens": 1000,
    "cache_creation_input_tokens": 30_000,
    "cache_creation": {"ephemeral_5m_input_tokens": 20_000, "ephemeral_1h_input_tokens": 10_000},
    "cache_read_input_tokens": 50_000,
    "output_tokens": 2000,
}
SONNET_4_5 = (1000 * 3 + 20_000 * 3.75 + 10_000 * 6 + 50_000 * 0.3 + 2000 * 15) / MILLION
OPUS_4_6 = SONNET_4_5 * 5 / 3
OPUS_5_6 = (1000 * 4 + 20_000 * 5 + 10_000 * 8 + 50_000 * 0.2 + 2000 * 20) / MILLION


def billed(world, model, at=None, **usage):
    session = world.session(model=model, at=at).prompt("go").say("hello")
    session.records[-1]["message"]["usage"] = TOKENS | usage
    return session


def cost(world):
    return world.json("report", "--all")["cost"]


@pytest.mark.parametrize(
    ("model", "usage", "dollars"),
    [
        ("claude-opus-5-6", {}, OPUS_5_6),
        ("claude-opus-5-6[1m]", {"speed": "fast", "inference_geo": "us"}, OPUS_5_6 * 2.2),
        ("claude-opus-4-6", {"speed": "fast"}, OPUS_4_6 * 6),
        ("claude-opus-4-6", {"server_tool_use": {"web_search_requests": 3}}, OPUS_4_6 + 0.03),
        ("claude-opus-4-6", {"cache_creation_input_tokens": 0}, OPUS_4_6),
        ("anthropic/claude-sonnet-4.5", {}, SONNET_4_5),
        ("claude-sonnet-4-5@20250929", {}, SONNET_4_5),
        ("anthropic/claude-4.5-sonnet-20250929", {}, SONNET_4_5),
        ("global.anthropic.claude-sonnet-4-5-20250929-v1:0", {}, SONNET_4_5),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", {}, SONNET_4_5 * 1.1),
        ("gpt-4o-2024-08-06", {}, (31_000 * 2.5 + 50_000 * 1.25 + 2000 * 10) / MILLION),
        ("claude-3-5-sonnet-v2@20241022", {}, SONNET_4_5),
        ("claude-sonnet-4-20250514", {}, SONNET_4_5),
    ],
)
def test_a_request_costs_what_its_model_and_terms_say(world, model, usage, dollars):
    billed(world, model, **usage)

    assert (cost(world)["dollars"], cost(world)["unpriced"]) == (pytest.approx(dollars), 0)


@pytest.mark.parametrize(("day", "times"), [((2026, 2, 20), 2), ((2026, 6, 1), 1)])
def test_a_long_context_costs_more_only_while_the_surcharge_stood(world, day, times):
    session = billed(world, "claude-opus-4-6", datetime(*day, tzinfo=UTC))
    session.records[-1]["message"]["usage"] = {"input_tokens": 300_000, "output_tokens": 0}

    assert cost(world)["dollars"] == pytest.approx(0.3 * 5 * times)
    assert ("long context for 1 request" in world.run("report", "--all", "--explain").out) == (
        times == 2
    )


def test_an_item_is_carried_at_the_rate_of_each_request(world):
    for speed, folder in (("standard", "slow"), ("fast", "quick")):
        session = world.session(model="claude-opus-4-6")
        session.instructions({f"/{folder}/CLAUDE.md": "word " * 99}).prompt("go").say("hello")
        usage = {"input_tokens": 500, "output_tokens": 1, "speed": speed}
        session.records[-1]["message"]["usage"] = usage

    paid = {row["path"]: row["carried"]["dollars"] for row in world.rows("boot")}

    each = 99 * 5 / MILLION
    assert paid == pytest.approx({"/slow/CLAUDE.md": each, "/quick/CLAUDE.md": 6 * each})


@pytest.mark.parametrize(
    ("model", "usage"),
    [
        ("claude-opus-4-5-next", {}),
        ("ollama/gpt-oss-20b", {}),
        ("claude-haiku-4-5", {"speed": "fast"}),
    ],
)
def test_what_has_no_price_is_named_with_the_fix_and_never_guessed(world, model, usage):
    billed(world, "claude-sonnet-4-5")
    billed(world, model, **usage)

    assert (cost(world)["dollars"], cost(world)["unpriced"]) == (pytest.approx(SONNET_4_5), 83_000)
    out = " ".join(world.run("report").out.split())
    assert f"${SONNET_4_5:.2f}+" in out
    assert f"in config.toml ({model})" in out

    rates = "input = 1\ncache_write = 1\ncache_read = 1\noutput = 1\nfast = 1"
    put(world.home.config, f'[prices."{model}"]\n{rates}\n')
    assert cost(world)["dollars"] == pytest.approx(SONNET_4_5 + 0.083)
    assert "no price" not in world.run("report").out


def test_an_override_without_an_output_rate_takes_the_listed_one_or_none(world):
    billed(world, "claude-sonnet-4-5")
    billed(world, "homemade")
    free = "input = 0\ncache_write = 0\ncache_read = 0\n"
    put(world.home.config, f"[prices.claude-sonnet-4-5]\n{free}[prices.homemade]\n{free}")

    assert (cost(world)["dollars"], cost(world)["unpriced"]) == (pytest.approx(0.03), 2000)


def test_a_cost_that_is_unknown_is_not_zero(world):
    billed(world, "homemade")

    assert cost(world)["dollars"] is None
    assert "$0" not in world.run("report").out
