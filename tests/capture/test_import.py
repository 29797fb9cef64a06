"""`gauged archive import`: two machines, one report."""

import json
import shutil
from pathlib import Path

import pytest

from tests.advice.test_advice import LONG, advised, history
from tests.capture.test_scrub import SECRET
from tests.index.test_reuse import QUOTE
from tests.world import World, commit, git, holders, put, tree_of

KINDS = ["backup", "data folder", "config folder"]


@pytest.fixture
def laptop(world):
    return world.beside("laptop")


def carried(machine, kind="backup"):
    """The folder that goes to the other machine."""
    with machine.at():
        machine.run("archive", "backup", machine.base / "backup")
    return dict(
        zip(KINDS, (machine.base / "backup", machine.home.path, machine.root), strict=True)
    )[kind]


def take(world, machine, kind="backup"):
    return world.json("archive", "import", carried(machine, kind), "--name", machine.base.name)


def held(world):
    totals = world.json("archive", "list")["archive"]
    return totals["files"], totals["source_bytes"]


def ids(world, *options):
    return {row["id"] for row in world.rows("sessions", "--all", *options)}


@pytest.mark.parametrize("kind", KINDS)
def test_one_report_covers_both_and_repeating_it_adds_only_what_is_new(world, laptop, kind):
    ours, theirs = (
        one.session().prompt(f"at {one.base.name}").say("ok") for one in (world, laptop)
    )
    theirs.delegate("look").say("found")
    put(laptop.memory / "note.md", "a laptop's note")
    folder = carried(laptop, kind)
    before = tree_of(folder)

    assert world.json("archive", "import", folder, "--name", "laptop")["sessions"] == 1
    first = held(world)
    assert world.json("archive", "import", folder)["new_bytes"] == 0
    assert (held(world), tree_of(folder)) == (first, before)

    size = theirs.path.stat().st_size
    theirs.say("more")
    assert take(world, laptop, kind)["new_bytes"] == theirs.path.stat().st_size - size
    assert world.corpus()["sessions_by_machine"] == {"this": 1, "laptop": 1}
    with laptop.at():
        there = laptop.corpus()["tokens"]
    assert world.corpus("--all", "--machine", "laptop")["tokens"] == there
    assert (ids(world, "--machine", "this"), ids(world)) == ({ours.id}, {ours.id, theirs.id})
    assert world.found("at laptop", "--machine", "laptop") == [theirs.id]
    assert [len(world.rows("memory", "--machine", name)) for name in ("this", "laptop")] == [0, 1]
    assert "There are: this" in world.fail("report", "--machine", "toaster")
    assert world.json("archive", "list", "--only-here")["rows"] == []


def test_back_and_forth_and_by_way_of_a_third_doubles_nothing(world, laptop):
    machines = [world, laptop, world.beside("server")]
    for one in machines:
        session = one.session().prompt("hi").say("ok")
        put(one.memory / "note.md", f"note of {session.id}")
        with one.at():
            one.install_hooks_only()
            one.hook("SessionStart", session_id=session.id, transcript_path=str(session.path))
    for target, source in [(0, 1), (1, 0), (2, 0), (0, 2), (1, 2), (2, 1), (0, 1), (1, 0)]:
        folder = carried(machines[source])
        with machines[target].at():
            machines[target].run("archive", "import", folder)

    for one in machines:
        with one.at():
            assert sorted(one.corpus()["sessions_by_machine"].values()) == [1, 1, 1]
            assert (held(one)[0], len(one.rows("memory"))) == (6, 3)
            assert one.ledger("SELECT count(*), count(machine) FROM events") == [(3, 2)]
            assert one.ledger("SELECT count(*) FROM snapshots") == [(3,)]
            assert "hooks_silent" not in json.dumps(one.json("report")["findings"])


@pytest.mark.parametrize("kind", KINDS)
def test_both_have_the_same_home_path_and_nothing_is_overwritten(world, kind):
    def work(seed):
        machine = World(world.base / "same", seed)
        machine.session().prompt(f"prompt {seed}").read(machine.memory / "note.md").save()
        for name, text in (("note.md", f"note {seed}"), ("shared.md", "the same on both")):
            put(machine.memory / name, text)
        return machine

    folder = carried(work("a"), kind)
    moved = world.base / "moved" / folder.relative_to(world.base / "same")
    (world.base / "same").rename(world.base / "moved")
    desktop = work("b")

    with desktop.at():
        for _ in range(2):
            desktop.run("archive", "import", moved, "--name", "laptop")
        assert (desktop.corpus()["sessions"], desktop.corpus()["projects"]) == (2, 1)
        rows = desktop.rows("memory")
        assert sorted((Path(row["path"]).name, row["reads"]) for row in rows) == [
            ("note.md", 1), ("note.md", 1), ("shared.md", 0)
        ]  # fmt: skip
        target = world.base / "restored"
        desktop.run("archive", "restore", "--all", "--to", target)
    notes = {
        str(path.relative_to(target)).split("/")[0]: path.read_text()
        for path in target.rglob("note.md")
    }
    assert notes == {"projects": "note b", "restored-copies": "note a"}


@pytest.mark.parametrize("kind", KINDS)
def test_the_same_repository_is_one_project_and_its_memory_is_restored_to_it(world, laptop, kind):
    commit(put(world.project / "a.txt", "a").parent)
    clone, unrelated = laptop.user / "code/shop", laptop.project
    git(laptop.base, "clone", world.project, clone)
    commit(put(unrelated / "b.txt", "b").parent)
    theirs = laptop.session(clone).prompt("hi").say("ok")
    laptop.session(unrelated).prompt("hi").say("ok")
    put(theirs.path.parent / "memory/note.md", "from the laptop")
    folder = carried(laptop, kind)
    if kind != "config folder":
        shutil.rmtree(clone)
    world.run("archive", "import", folder)
    # This machine first works there after the import.
    ours = world.session().prompt("hi").say("ok")
    world.run("sync")

    assert ids(world, "--project", str(world.project)) == {ours.id, theirs.id}
    assert world.corpus()["projects"] == 2
    before = held(world)
    world.run("archive", "restore", "--all")
    assert (world.memory / "note.md").read_text() == "from the laptop"
    assert (ours.path.parent / theirs.path.name).read_bytes() == theirs.path.read_bytes()
    assert held(world) == before
    assert [row["path"] for row in world.rows("memory")] == [str(world.memory / "note.md")]


def test_another_machines_memories_show_their_use_and_ask_for_no_tidying_here(world, laptop):
    custom = laptop.user / "notes"
    put(laptop.settings, json.dumps({"autoMemoryDirectory": str(custom)}))
    store = laptop.project / ".claude/agent-memory/critic"
    notes = [put(folder / "a.md", f"{QUOTE} [[nowhere]]") for folder in (custom, store)]
    put(custom / "MEMORY.md", "- [A](a.md)\n- [Gone](gone.md)")
    laptop.session().prompt("hi").read(notes[0], QUOTE).read(notes[1], QUOTE)

    take(world, laptop)

    document = world.json("show", "memory")
    reads = {row["path"]: row["reads"] for row in document["rows"] if row["exists"]}
    assert reads == {f"/@laptop{note}": 1 for note in notes}
    assert (document["todo"], document["dead_links"]) == ([], [])


def test_advice_counts_use_on_either_and_changes_only_this_machine(world, laptop):
    skills = dict.fromkeys(["idle", "travelling"], LONG)
    history(world, skills)
    history(laptop, skills | {"theirs": LONG})[0].invoke_skill("travelling")
    assert advised(world) == {"hide_skills": ["idle", "travelling"]}

    take(world, laptop)

    [row] = world.json("advise")["rows"]
    assert ([item["name"] for item in row["items"]], row["file"]) == (["idle"], str(world.settings))


def test_studies_and_experiments_go_on_counting_this_machine_alone(world, laptop):
    world.run("study", "register")
    for machine, sessions in ((world, 3), (laptop, 5)):
        put(machine.memory / "note.md", QUOTE + machine.base.name)
        for _ in range(sessions):
            machine.session(days_ago=-0.001).prompt("hi").read(machine.memory / "note.md").say("ok")

    def counted():
        status, run = world.json("study", "status"), world.run("study", "run", "census")
        plan = world.run("experiment", "plan", check=False)
        return (
            [row | {"looks": 0} for row in status["rows"]],
            run.out,
            plan[1:],
            world.json("report")["studies"],
        )

    before = counted()
    take(world, laptop)

    assert world.corpus()["sessions"] == 8
    assert counted() == before


class TestWhatWasForgotten:
    @pytest.mark.parametrize("kind", KINDS)
    def test_here_stays_out(self, world, laptop, kind):
        gone = laptop.session().prompt("durian", slug="calm-otter").say("ok")
        put(laptop.root / "plans/calm-otter.md", "durian")
        note = put(laptop.memory / "note.md", "guava")
        take(world, laptop, kind)
        world.run("archive", "forget", gone.id, note, "--yes")
        gone.say("more")
        put(laptop.root / "plans/calm-otter.md", "durian, revised")

        assert take(world, laptop, kind)["forgotten"] == 1
        assert holders(world.home.path, "durian") + holders(world.home.path, "guava") == []

    def test_there_does_not_return_there_and_is_named_here(self, world, laptop):
        gone = laptop.session().prompt("durian").say("ok")
        note = put(laptop.memory / "note.md", "guava")
        take(world, laptop)
        with laptop.at():
            laptop.run("archive", "forget", gone.id, note, "--yes")

        assert take(world, laptop)["forgotten_there"] == [f"/@laptop{note}", gone.id]
        assert ids(world) == {gone.id}
        folder = carried(world)
        with laptop.at():
            laptop.run("archive", "import", folder)
        assert holders(laptop.home.path, "durian") + holders(laptop.home.path, "guava") == []

    def test_or_scrubbed_there_stays_out_of_its_config_folder_too(self, world, laptop):
        gone, kept = laptop.session().prompt("durian"), laptop.session().prompt(SECRET)
        with laptop.at():
            laptop.run("archive", "forget", gone.id, "--yes")
            laptop.scrub(SECRET)
        take(world, laptop)
        kept.say(SECRET)

        take(world, laptop, "config folder")

        assert holders(world.home.path, "durian") + holders(world.home.path, SECRET) == []
        assert (ids(world), world.corpus()["requests"]) == ({kept.id}, 1)


def test_exclusions_hold_for_the_same_folder_in_the_other_home(world, laptop):
    put(world.home.config, "[archive]\nexclude = ['~/client']")
    private = laptop.session(laptop.user / "client").prompt("lychee", slug="calm-otter")
    put(private.path.parent / "memory/note.md", "lychee")
    put(laptop.root / "plans/calm-otter.md", "lychee")
    kept = laptop.session().prompt("hi")

    assert take(world, laptop)["excluded"] == 1
    assert (holders(world.home.path, "lychee"), ids(world)) == ([], {kept.id})


@pytest.mark.parametrize("home", ["/Users/bob", "/home/bob", "C:\\Users\\bob"])
def test_exclusions_hold_in_a_config_folder_that_does_not_say_its_home(world, laptop, home):
    put(world.home.config, "[archive]\nexclude = ['~/clients/*']")
    slash = "/" if "/" in home else "\\"
    private, swept, kept = (
        laptop.session(slash.join([home, *folders]))
        for folders in (("clients", "acme"), ("clients", "old"), ("toys",))
    )
    private.prompt("lychee")
    put(swept.path.parent / "memory/note.md", "lychee")
    kept.prompt("hi")

    take(world, laptop, "config folder")

    assert (holders(world.home.path, "lychee"), ids(world)) == ([], {kept.id})


def test_a_session_that_was_only_restored_here_stays_the_others_and_catches_up(world, laptop):
    theirs = laptop.session().prompt("hi").say("one")
    take(world, laptop)
    world.run("archive", "restore", theirs.id)
    world.run("sync")
    theirs.say("two")

    take(world, laptop)

    assert world.json("session", theirs.id)["needs_restore"]
    world.run("archive", "restore", "--all")
    [here] = world.root.glob("projects/*/*.jsonl")
    assert here.read_bytes() == theirs.path.read_bytes()
    assert (ids(world, "--machine", "laptop"), ids(world, "--machine", "this")) == (
        {theirs.id},
        set(),
    )


def test_a_memory_that_grew_on_the_other_machine_does_not_displace_this_ones(world, laptop):
    laptop.session(world.project).prompt("hi")
    note = put(world.memory / "note.md", "one\n")
    put(laptop.root / note.relative_to(world.root), "one\ntwo\n")
    take(world, laptop)

    world.run("archive", "restore", "--all")

    [aside] = (world.root / "restored-copies").rglob("note.md")
    assert (note.read_text(), aside.read_text()) == ("one\n", "one\ntwo\n")


def test_names_keep_machines_apart_and_this_one_together(world, laptop):
    server, old_copy = world.beside("server"), world.beside("old-copy")
    ours, _, _, old = (one.session().prompt("hi") for one in (world, laptop, server, old_copy))
    own_backup = carried(world)
    with laptop.at():
        laptop.run("archive", "import", own_backup, "--name", "desk")
    take(world, laptop)
    old_copy.save()

    assert world.json("archive", "import", own_backup)["machine"] == "this"
    assert "desk" not in world.fail("report", "--machine", "toaster")
    assert "Another machine" in world.fail("archive", "import", carried(server), "--name", "laptop")
    world.run("archive", "import", old_copy.root, "--name", "this")
    assert ids(world, "--machine", "this") == {ours.id, old.id}


def test_an_old_copy_of_this_machines_folder_brings_back_no_memory_that_went(world):
    world.session().prompt("hi").save()
    notes = [put(world.memory / f"{name}.md", f"old {name}") for name in ("kept", "dead", "guava")]
    old = shutil.copytree(world.root, world.base / "old")
    for note in notes:
        put(note, f"new {note.stem}")
    world.run("archive", "forget", notes[2], "--yes")
    for note in notes[1:]:
        note.unlink()

    for name in (["--name", "this"], []):
        assert world.json("archive", "import", old, *name)["machine"] == "this"
    world.run("archive", "restore", "--all")

    assert tree_of(world.memory) == {"kept.md": b"new kept"}
    assert holders(world.home.path, "guava") == []


def test_a_session_of_this_machine_that_went_on_there_is_restored_before_it_is_resumed(
    world, laptop
):
    ours = world.session().prompt("hi").say("one").save()
    world.run("sync")
    longer = ours.path.read_bytes() + b'{"type":"user","message":{"content":"more"}}\n'
    put(laptop.root / ours.path.relative_to(world.root), longer)
    take(world, laptop)

    assert world.json("session", ours.id)["needs_restore"]
    world.run("archive", "restore", ours.id)
    assert (ours.path.read_bytes(), world.json("session", ours.id)["needs_restore"]) == (
        longer,
        False,
    )


def test_a_session_that_went_on_on_both_counts_each_request_once_and_stays_this_machines(
    world, laptop
):
    ours = world.session().prompt("hi").say("one").save()
    start = ours.path.read_bytes()
    there = laptop.track(ours.fork().say("there"))
    there.path = laptop.root / ours.path.relative_to(world.root)
    there.save()
    assert there.path.read_bytes().count(b"\n") == start.count(b"\n") + 1
    ours.say("here")

    take(world, laptop)

    assert (world.corpus()["sessions_by_machine"], world.corpus()["requests"]) == ({"this": 1}, 3)


def test_a_folder_of_the_first_release_and_ones_that_are_none(world, laptop):
    folder = shutil.copytree(Path(__file__).parents[1] / "format1/data", world.base / "old")
    before = tree_of(folder)

    world.run("archive", "import", folder)

    assert world.corpus()["requests"] == 5
    assert tree_of(folder) == before
    assert "Nothing was imported" in world.fail("archive", "import", world.project)
    assert "own data folder" in world.fail("archive", "import", world.home.path)
    take(world, laptop)
    assert "keeps that name" in world.fail("archive", "import", laptop.home.path, "--name", "other")
    put(folder / "FORMAT", "99")
    assert "newer gauged" in world.fail("archive", "import", folder)
