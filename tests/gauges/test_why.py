"""`gauged why`: each figure, with the transcript lines behind it."""

import json
from pathlib import Path

import pytest

PASSAGE = "Always drain the **billing** queue before you rotate the staging signing key"


def figures(world, item, *options):
    return {figure["name"]: figure for figure in world.json("why", item, *options)["figures"]}


def record_at(line):
    return json.loads(Path(line["file"]).read_text().splitlines()[line["line"] - 1])


def test_each_route_of_a_skill_leads_to_its_own_line(world):
    for days_ago in (30, 20):
        session = world.session(days_ago=days_ago).prompt("hi").skills({"ship": "Ships it."})
        session.invoke_skill("ship").type_skill("ship").say("done")
    world.session().prompt("no listing").say("ok")

    found = figures(world, "/ship", "--lines", "1")

    assert {name: figure["value"] for name, figure in found.items()} == {
        "Sessions offered": 2,
        "Calls by the model": 2,
        "Times typed": 2,
    }
    offered, called, typed = (figure["lines"][0] for figure in found.values())
    assert record_at(offered)["attachment"]["type"] == "skill_listing"
    assert record_at(called)["message"]["content"][0]["input"] == {"skill": "ship"}
    assert "/ship</command-name>" in record_at(typed)["message"]["content"]
    assert (offered["says"], offered["session"]) == ("- ship: Ships it.", session.id)


def test_a_passage_stands_beside_its_echo_after_the_transcripts_are_gone(world):
    note = world.memory / "keys.md"
    world.session(days_ago=5).prompt("hi").write(note, f"# Keys\n{PASSAGE}.\n")
    echo = "ALWAYS drain the billing queue, before you rotate the staging signing key"
    world.session().prompt("hi").read(note, f"# Keys\n{PASSAGE}.\n").say(f"Noted: {echo}!")
    world.run("sync")
    world.sweep()

    answer = world.json("why", "app/keys.md")

    (reuse,) = answer["reuse"]
    assert (reuse["passage"], reuse["echo"]["says"]) == (f"{PASSAGE}.", f"Noted: {echo}!")
    assert (reuse["channel"], reuse["echo"]["evidence"]) == ("pull", "archive")
    assert [event["what"].split(":")[0] for event in answer["history"]] == [
        "written",
        "first came back",
    ]
    assert figures(world, "keys")["Reads"]["value"] == world.rows("memory")[0]["reads"] == 1
    assert "now only in the archive" in world.run("why", "keys.md").out


def test_a_file_shows_its_versions_and_a_server_the_calls_of_its_tools(world):
    for days_ago, text in ((3, "Be brief."), (2, "Be brief and kind.")):
        session = world.session(days_ago=days_ago).prompt("hi").instructions({"/p/CLAUDE.md": text})
        session.system("", {"mcp__my_db__get": "Gets."}).call("mcp__my_db__get", key="k")

    history = world.json("why", "CLAUDE.md")["history"]
    assert [event["what"].split(" (")[0] for event in history] == [
        "first seen: 9 characters",
        "grew: 18 characters",
    ]
    calls = figures(world, "my.db")["Calls by the model"]
    assert (calls["value"], calls["lines"][0]["says"]) == (2, 'mcp__my_db__get {"key": "k"}')


def test_a_call_known_only_from_hooks_says_so(world):
    world.install_hooks_only()
    call = {"tool_name": "Skill", "tool_input": {"skill": "ship"}, "tool_use_id": "t1"}
    world.hook("PreToolUse", **call)

    found = figures(world, "ship")

    assert found["Sessions offered"]["value"] is None
    assert [line["evidence"] for line in found["Calls by the model"]["lines"]] == ["hooks"]


def test_an_advice_number_leads_to_the_sessions_that_it_counted(world):
    answer = world.json("why", "1", "--demo")

    offered, called = answer["figures"]
    assert (offered["value"], called["value"]) == (answer["advice"]["uses"]["out_of"], 0)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("deploy", "fits 2 items"),
        ("'; DROP --", "No item fits"),
        ("3", "no advice 3"),
        (" ", "Name an"),
    ],
)
def test_an_unclear_name_is_explained(world, typed, cause):
    world.session().prompt("hi").skills({"deploy-web": "x", "deploy-api": "y"}).say("ok")

    assert cause in world.fail("why", typed)


def test_a_row_of_another_table_that_is_no_item_gets_the_command_for_it(world):
    world.session().prompt("hi").say("Hello.")

    assert "gauged profile --by tool" in world.fail("why", "tool inputs")
    assert "gauged show sections" in world.fail("why", "app/CLAUDE.md:34")
