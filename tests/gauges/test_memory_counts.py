"""Which memories are shown, what is known of them, and that every view counts them alike."""

import re

import pytest

from tests.gauges.test_memory import ledger
from tests.index.test_reuse import OTHER, QUOTE, UNRECORDED, memory

ELSEWHERE = "C:\\Users\\ann\\.claude\\projects\\D--app\\memory"


def summary(world, *options):
    return world.json("report", *options)["memory"]


def test_an_index_that_holds_all_the_memory_has_a_row(world):
    index = memory(world, "MEMORY.md", QUOTE, days_ago=3)
    writer = world.session(days_ago=3, version=UNRECORDED).write(index, QUOTE)
    world.session(version=UNRECORDED).prompt("hi").say(QUOTE)

    (row,) = world.rows("memory")
    assert (row["path"], row["written_by"]) == (str(index), writer.id)
    assert (row["reuse"]["unexplained"], row["status"]) == (1, "returned")
    assert world.json("why", "MEMORY.md")["memory"]["returns"] == 1
    assert "app/MEMORY.md" in world.run("show", "memory").out
    assert "1 of 1 memory came back; 1 written" in world.run("report").out


@pytest.mark.parametrize(
    ("own_note", "shown"), [(OTHER, {"MEMORY.md", "deploy.md"}), ("", {"deploy.md"})]
)
def test_an_index_beside_other_files_has_a_row_if_it_has_notes_of_its_own(world, own_note, shown):
    memory(world)
    memory(world, "MEMORY.md", f"# Index\n- [Deploy](deploy.md): {QUOTE}\n{own_note}")

    assert set(ledger(world)) == shown
    assert ("MEMORY.md" in world.run("show", "memory").out) == bool(own_note)


def test_memories_of_a_folder_that_was_never_seen_are_unknown_and_not_deleted(world):
    first = world.session("D:\\app", days_ago=40).write(f"{ELSEWHERE}\\new.md", QUOTE)
    first.read(f"{ELSEWHERE}\\MEMORY.md", "- [Old](old.md)")
    world.session("D:\\app", days_ago=35).read(f"{ELSEWHERE}\\old.md", OTHER)
    for _ in range(10):
        world.session("D:\\app").prompt("hi")

    document = world.json("show", "memory")
    assert [(row["exists"], row["index"]) for row in document["rows"]] == [(None, None)] * 2
    assert not re.search("deleted|unlisted", world.run("show", "memory").out)
    assert "of 2 known memories" in world.run("report", "--all").out
    assert "2 files known only from transcripts" in world.run("report", "--all", "--explain").out
    # old.md is known only because it was read. Its unread neighbours are not known at all.
    rate = document["returns"][0]["by_any_route"]
    assert (rate["hits"], rate["out_of"]) == (0, 1)


def test_a_memory_that_is_first_read_this_week_was_not_written_this_week(world):
    world.session("D:\\app").read(f"{ELSEWHERE}\\old.md", OTHER)

    assert (summary(world)["written"], summary(world)["came_back"]) == (0, 1)


def test_memories_written_are_those_of_the_selected_sessions(world):
    old = memory(world)
    memory(world, "by-hand.md", "typed", days_ago=2)
    one = world.session().write(world.memory / "a.md", "a").write(world.memory / "b.md", "b")
    two = world.session(entrypoint="sdk-cli").write(world.memory / "c.md", "c")
    two.edit(old, "Deploy", "Ship")
    idle = world.session().prompt("hi").say("hello")
    stranger = world.session("/srv/other").write(world.memory / "d.md", "d")

    def counts(*options):
        found = summary(world, *options)
        return found["written"], found["changed"]

    assert counts() == (5, 1)
    assert [counts("--session", s.id) for s in (one, two, idle, stranger)] == [
        (2, 0),
        (1, 1),
        (0, 0),
        (1, 0),
    ]
    assert (counts("--mode", "interactive"), counts("--mode", "headless")) == ((3, 0), (1, 1))
    assert (counts("--project", "app"), counts("--project", "other")) == ((4, 1), (1, 0))


def test_the_period_before_is_of_the_same_project(world):
    path = memory(world)
    world.session("/srv/other", days_ago=10).read(path)
    for days in (10, 1):
        world.session(days_ago=days).prompt("hi").say("hello")

    assert world.json("report")["previous"]["memories_came_back"] == 1
    assert world.json("report", "--project", "app")["previous"]["memories_came_back"] == 0


def test_a_session_is_one_return_in_every_view(world):
    path = memory(world)
    sessions = [world.session(days_ago=n).read(path, path.read_text()) for n in (3, 2, 1)]
    for session in sessions:
        session.say(QUOTE).call("Bash", command=f"echo {QUOTE}")
    sessions[0].read(path, path.read_text())

    assert ledger(world)["deploy.md"]["returns"] == 3
    assert world.json("why", "deploy.md")["memory"]["returns"] == 3
    assert "3 returns" in world.run("why", "deploy.md").out
    assert (summary(world)["came_back"], summary(world)["times_back"]) == (1, 3)
    assert summary(world, "--session", sessions[0].id)["times_back"] == 1
    page = world.run("report", "--format", "html").out
    timeline = page[page.index('<table class="lives">') :].partition("</table>")[0]
    assert re.findall(r'<td class="right">(\d+)</td>', timeline) == ["3"]
    assert re.findall(r'class="moment (\w+)"', timeline) == ["written", "read", "read", "read"]
