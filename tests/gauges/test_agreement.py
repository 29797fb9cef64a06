"""Every command gives the same answer to the same question, and rows add up to their totals."""

import csv
import io
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.index.test_properties import another, examples
from tests.world import put

LISTED = ("ship", "Review", "ops:deploy", "web:deploy", "idle")
CALLED = ("ship", "review", "deploy", "ops:deploy", "unlisted")
MODELS = ("claude-opus-5-6", "claude-sonnet-4-5", "homemade")
COUNTS = ("requests", "tool_calls", "reads", "compactions", "subagents")
MIDNIGHT = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=3)
BEFORE = ("--until", f"{MIDNIGHT - timedelta(days=1):%Y-%m-%d}")
AFTER = ("--since", f"{MIDNIGHT:%Y-%m-%d}")

MOVES = st.tuples(
    st.sampled_from(["say", "read", "invoke", "type", "compact", "delegate", "fork", "pause"]),
    st.sampled_from(CALLED),
)
SESSIONS = st.fixed_dictionaries(
    {
        "minutes": st.sampled_from([-3000, -1, 600]),
        "model": st.sampled_from(MODELS),
        "entrypoint": st.sampled_from(["cli", "sdk-cli"]),
        "lists": st.booleans(),
        "swept": st.booleans(),
        "moves": st.lists(MOVES, max_size=7),
    }
)


def act(world, minutes, lists, swept, moves, **options):
    first = session = world.session(at=MIDNIGHT + timedelta(minutes=minutes), **options)
    if lists:
        session.skills(dict.fromkeys(LISTED, "Does one thing, and does it well. " * 8))
    session.prompt("go " * 40).say("hello")
    for move, name in moves:
        match move:
            case "say":
                session.prompt("and then").say(name)
            case "read":
                session.read(f"/{name}.md")
            case "invoke":
                session.invoke_skill(name).say("done")
            case "type":
                session.type_skill(name).say("done")
            case "compact":
                session.compact().say("again")
            case "delegate":
                session.delegate("look").invoke_skill(name).say("seen")
            case "fork":
                session = world.track(session.fork()).prompt("aside").say("forked")
            case "pause":
                session.at += timedelta(hours=5)
    if swept and any(move == "delegate" for move, _ in moves):
        first.save().path.unlink()


def total(cost):
    return cost["input"] + cost["cache_write"] + cost["cache_read"] if cost else 0


def additive(report):
    boots = total(report["boot"]["carried"]["whole"])
    return report["corpus"]["requests"], report["cost"]["dollars"] or 0, boots


def assert_rows_add_up(world, report, selection):
    rows, cost = world.rows("sessions", *selection), report["cost"]
    for name in COUNTS:
        assert sum(row[name] for row in rows) == report["corpus"][name], name
    for part, tokens in report["corpus"]["tokens"].items():
        assert sum(row["tokens"][part] for row in rows) == tokens
    dollars = pytest.approx(cost["dollars"] or 0, abs=1e-6)
    for parts in (rows, cost["by_model"]):
        assert sum(part["dollars"] or 0 for part in parts) == dollars
        assert sum(part["unpriced"] for part in parts) == cost["unpriced"]
    assert sum(cost["by_part"].values()) == dollars
    exported = csv.DictReader(
        io.StringIO(world.run("show", "sessions", *selection, "--format", "csv").out)
    )
    assert sum(float(row["dollars"] or 0) for row in exported) == dollars

    carried, items = report["boot"]["carried"], world.json("show", "boot", *selection)
    assert items["carried"] == carried
    loaded = sum(total(row["carried"]) for row in items["rows"])
    assert loaded == pytest.approx(total(carried["loaded"]), abs=2 * len(items["rows"]))
    assert total(carried["whole"]) <= carried["of_input"]["out_of"]
    for boot in report["boot"]["by_mode"]:
        parts = sum(part["tokens"] or 0 for part in boot["parts"])
        assert parts + boot["unattributed_tokens"] == boot["mean_tokens"]


def assert_one_answer_on_use(world, report):
    skills = world.json("show", "skills", "--all")
    rows = {row["name"]: row for row in skills["rows"]}
    never = report["boot"]["carried"]["never_used"]
    assert total(skills["never_used"]["carried"]) == pytest.approx(total(never), abs=2 * len(rows))
    assert all(rows[row["name"]] == row for row in report["top_skills"])
    for name in rows.keys() & set(LISTED):
        why, row = world.json("why", f"skill:{name}", "--all"), rows[name]
        figures = {figure["name"]: figure["value"] for figure in why["figures"]}
        assert (why["tokens"], why["carried"]) == (row["tokens"], row["carried"])
        assert figures["Sessions offered"] == row["offered"]
        assert figures["Calls by the model"] == row["invoked"]
    advice = world.json("advise")["rows"]
    assert advice == report["advice"]["rows"]
    advised = [item for row in advice for item in row["items"] if item["kind"] == "skill"]
    for item in advised:
        assert item["typed"] or not rows[item["name"]]["ever_used"]
    return advised


# Shrinking would take minutes, as each example runs some twenty commands.
@settings(examples(12), phases=[Phase.generate])
@given(st.lists(SESSIONS, min_size=1, max_size=4))
def test_the_report_show_why_and_advise_agree_on_any_history(world, sessions):
    with another(world) as inner:
        put(inner.home.config, "[advice]\nmin_sessions = 1\nmin_days = 0\n")
        for name in ("ship", "Review", "idle"):
            put(inner.root / f"skills/{name}/SKILL.md", f"---\nname: {name}\n---\nDo it.\n")
        act(inner, 900, lists=True, swept=False, moves=[])
        for session in sessions:
            act(inner, **session)

        reports = {one: inner.json("report", *one) for one in (("--all",), BEFORE, AFTER)}

        for selection, report in reports.items():
            assert_rows_add_up(inner, report, selection)
        whole, *halves = map(additive, reports.values())
        assert whole == pytest.approx(tuple(map(sum, zip(*halves, strict=True))), rel=0.01)
        advised = assert_one_answer_on_use(inner, reports["--all",])
        assert "idle" in [item["name"] for item in advised]
