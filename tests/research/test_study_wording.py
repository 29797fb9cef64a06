"""The studies name their questions, and say what a result means, in everyday words."""

import re

import pytest

from tests.research.planted import (
    SPECS,
    catalog,
    memories,
    notes,
    register,
    register_with_floors,
    session,
)
from tests.world import put

JARGON = re.compile(r"(?i)\b(t[123]|tier|exercised|mediated|orphans?|push|floors?|accru\w+)\b")
OWN = """
name = "quiet"
title = "Are my sessions quiet?"
measures = ["quiet"]
predictions = [{ id = "P1", claim = "Most sessions call no skill", test = "quiet >= 60%" }]
verdict = { refuted = ["quiet < 30%"] }
"""


def meaning(world, *arguments):
    _, _, end = world.run("study", "run", *arguments).out.partition("What this means\n")
    return " ".join(end.split())


def test_the_list_the_status_and_the_help_ask_the_same_questions(world):
    register(world)
    listed, status, helped = (world.run("study", one).out for one in ("list", "status", "--help"))

    for row in world.json("study", "list")["rows"]:
        assert row["question"] in listed
        assert row["question"] in helped
        assert row["question"] in status or row["name"] == "c34"
    assert JARGON.findall(listed + status) == []


def test_every_shipped_study_ends_with_its_limit_and_uses_no_jargon(world):
    memory, note = memories(world, indexed=1, orphans=1)[0], notes(world, "rich", 2)[0]
    for day in range(1, 7):
        session(world, on=day, skills=catalog(2)).read(memory).read(note)

    for spec in SPECS.glob("*.toml"):
        text = world.run("study", "run", spec.stem, "--exploratory").out
        assert text.split("\n\n")[-1].startswith("This does not show")
        assert JARGON.findall(text) == []


def test_short_of_a_verdict_it_gives_the_figures_and_what_is_lacking(world):
    register(world)
    assert "No session counts here yet" in meaning(world, "c27")
    session(world, skills=catalog(4)).invoke_skill("skill-000")

    early, explored = meaning(world, "c27"), meaning(world, "c27", "--exploratory")

    assert "the model called 1 of 4 (25.0%)" in early
    assert "too little data for a verdict: it takes 500 sessions (you have 1)" in early
    assert "not a verdict" in explored


@pytest.mark.parametrize(
    ("quiet", "said"), [(2, "bear that out."), (1, "do not fully bear"), (0, "contradict that.")]
)
def test_a_users_own_study_gets_its_verdict_in_a_sentence(world, quiet, said):
    register(world, put(world.base / "quiet.toml", OWN))
    for author in [session(world, skills=catalog(1)) for _ in range(2)][quiet:]:
        author.invoke_skill("skill-000")

    assert f"Most sessions call no skill. Your sessions {said}" in meaning(world, "quiet")


def test_an_edited_spec_under_a_shipped_name_keeps_its_own_words(world):
    register_with_floors(world, "c27", "months")
    session(world, skills=catalog(1))

    assert "The spec predicts: Few skills are ever invoked" in meaning(world, "c27")


def test_c34_ends_by_comparing_search_with_the_index(world, shared):
    said = meaning(world, "c34", "--records", shared / "c34")

    assert "76 of 120 (63%)" in said
    assert "Search did better" in said


def test_the_reports_line_is_one_plain_line(world):
    register_with_floors(world, "c26", "t1_objects")
    session(world, skills=catalog(99))

    line = "Collecting, 99 of 100 new memories and skills: gauged study status\n"
    assert line in world.run("report").out
