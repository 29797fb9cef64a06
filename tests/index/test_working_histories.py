"""Weeks of real work, against counts that were made without gauged."""

import pytest

PARTS = ("input", "cache_creation", "cache_read", "output")


@pytest.mark.parametrize(
    ("history", "requests", "tokens", "boot", "dollars"),
    [
        ("working", 4593, [311_133, 19_507_230, 816_335_745, 2_713_844], 246.0e6, 674.63),
        ("public", 1145, [115_561, 3_399_706, 51_978_113, 314_341], 26.9e6, None),
    ],
)
def test_the_report_and_its_sessions_give_the_known_totals(
    world, request, history, requests, tokens, boot, dollars
):
    request.getfixturevalue(history)

    report, rows = world.json("report", "--all"), world.rows("sessions")

    assert report["corpus"]["requests"] == sum(row["requests"] for row in rows) == requests
    assert [report["corpus"]["tokens"][part] for part in PARTS] == tokens
    assert [sum(row["tokens"][part] for row in rows) for part in PARTS] == tokens
    whole = report["boot"]["carried"]["whole"]
    carried = whole["input"] + whole["cache_write"] + whole["cache_read"]
    assert carried == pytest.approx(boot, rel=0.05)
    assert report["cost"]["unpriced"] == 0
    assert report["cost"]["dollars"] == pytest.approx(sum(row["dollars"] for row in rows))
    if dollars:
        assert report["cost"]["dollars"] == pytest.approx(dollars, abs=0.01)

    profile = world.json("profile", "--all")
    assert sum(row["carried"] for row in profile["rows"]) == sum(tokens[:3])
    assert sum(row["dollars"] for row in profile["rows"]) == pytest.approx(
        report["cost"]["dollars"]
    )
    unexplained = max(profile["total"][f"unexplained_{way}"] for way in ("more", "less"))
    assert unexplained / sum(tokens[:3]) < (0.05 if history == "working" else 0.1)


def test_the_rewrites_are_those_of_the_independent_count_and_most_have_a_cause(working):
    rows = working.rows("cache")

    rewritten = sum(row["tokens"] for row in rows)
    assert rewritten == pytest.approx(11.4e6, rel=0.1)
    assert sum(row["tokens"] for row in rows if row["cause"] != "unknown") > 0.8 * rewritten
