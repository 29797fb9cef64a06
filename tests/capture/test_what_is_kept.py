"""Memory folders give only memories, exclusions hold, and all of a session is forgotten."""

import json
import shutil

import pytest

from gauged.capture.exclusions import session_tombstone
from gauged.evidence.copying import Source
from gauged.evidence.masks import Masks
from gauged.evidence.stores import open_stores
from tests.cli.test_archive_commands import SECRET, holders_of, tree_of
from tests.rig import say
from tests.world import put


def notes_folder(folder):
    put(folder / "note.md", "A memory.")
    for name in (".env", "app/.env", "app/data/users.db", ".git/a.md", "node_modules/b/README.md"):
        put(folder / name, SECRET)
    put(folder / "app/log.jsonl", json.dumps({"type": "user", "message": {"content": SECRET}}))
    return folder


def exclude(world, *patterns):
    put(world.home.config, f"[archive]\nexclude = {json.dumps(list(map(str, patterns)))}")


def archive_as_the_last_release_did(world, tree, *paths):
    with open_stores(world.home) as stores:
        stores.archive.add(
            [Source(str(tree), str(path)) for path in paths], admit=list, masking=Masks
        )


def named_by_both(world, kind):
    """The names in the report's finding, once doctor is seen to give them and the same command."""
    found = [f for f in world.json("report")["findings"] if f["kind"] == kind]
    said = world.findings("warn")
    assert all(word in said for f in found for word in (f["run"], *f["names"]))
    return [name for f in found for name in f["names"]]


class TestMemoryFolders:
    @pytest.mark.parametrize("how", ["set", "linked", "once linked"])
    def test_what_else_the_last_release_took_is_named_and_goes_when_asked(self, world, how):
        folder = tree = notes_folder(world.user / "projects")
        session, out = world.session().prompt("hi").save(), world.base / "out"
        if how == "set":
            put(world.settings, json.dumps({"autoMemoryDirectory": str(folder)}))
        else:
            world.memory.symlink_to(folder)
            folder, tree = world.memory, world.root / "projects"
        own = put(world.root / "projects/other/memory/list.txt", "Claude Code's own.")
        taken = [folder / ".env", folder / ".git/a.md", folder / "app/data/users.db"]
        archive_as_the_last_release_did(world, tree, *taken)
        world.run("sync")
        if how == "once linked":
            world.memory.unlink()

        assert named_by_both(world, "foreign_files") == list(map(str, taken))
        assert "3 files" in world.run("archive", "restore", "--all", "--to", out).err
        assert SECRET.encode() not in tree_of(out).values()
        world.run("archive", "restore", "--file", taken[0], "--to", out / "one")
        assert list(tree_of(out / "one").values()) == [SECRET.encode()]
        assert "--yes" in world.fail("archive", "forget", "--foreign")
        assert "alone" in world.fail("archive", "forget", "--foreign", "--before", "1d", "--yes")
        assert all(map(world.archived, taken))

        assert str(taken[2]) in world.run("archive", "forget", "--foreign", "--yes").out
        assert (holders_of(world, SECRET), named_by_both(world, "foreign_files")) == ([], [])
        assert all(map(world.archived, (folder / "note.md", session.path, own)))
        assert "no file" in world.fail("archive", "restore", "--file", taken[0])

    @pytest.mark.parametrize("name", ["notes", "projects", "projects/app/memory"])
    def test_one_that_is_set_gives_only_memories_whatever_its_name(self, world, name):
        folder, target = notes_folder(world.user / name), world.base / "out"
        put(world.settings, json.dumps({"autoMemoryDirectory": f"~/{name}"}))

        assert world.corpus()["sessions"] == 0
        assert holders_of(world, SECRET) == []
        world.run("archive", "restore", "--all", "--to", target)
        assert tree_of(target) == {f"restored-memory{folder}/note.md": b"A memory."}

    def test_one_that_is_linked_gives_only_memories(self, world):
        world.session().prompt("hi").save()
        world.memory.symlink_to(notes_folder(world.base / "notes"))
        world.run("sync")

        assert world.archived(world.memory / "note.md") == b"A memory."
        assert holders_of(world, SECRET) == []

    def test_what_was_once_taken_for_transcripts_is_no_session_and_goes_to_no_projects(self, world):
        folder = notes_folder(world.user / "projects")
        put(world.settings, json.dumps({"autoMemoryDirectory": str(folder)}))
        archive_as_the_last_release_did(world, folder, folder / "app/log.jsonl")

        assert world.corpus()["sessions"] == 0
        world.run("archive", "restore", "--all", "--to", world.base / "out")
        assert not (world.base / "out/projects").exists()

    def test_the_roles_outlast_the_ledger(self, world, monkeypatch):
        folder = notes_folder(world.user / "projects")
        put(world.settings, json.dumps({"autoMemoryDirectory": str(folder)}))
        session = world.session().prompt("hi")
        world.run("sync")
        world.home.ledger.unlink()
        monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(world.base / "new"))
        world.run("archive", "restore", "--all", "--to", world.base / "out")

        assert set(tree_of(world.base / "out")) == {
            str(session.path.relative_to(world.root)),
            f"restored-memory{folder}/note.md",
        }


class TestExclusions:
    @pytest.mark.parametrize(
        ("link", "target", "pattern"),
        [
            ("clients", "disk", "~/clients/*"),
            ("clients", "disk", "~/clients"),
            ("clients", "disk", "clients"),
            ("clients/acme", "disk/acme", "~/clients/*"),
            ("clients/acme", "disk/acme", "~/clients"),
            ("clients/acme", "disk/acme", "~/cli*/ac?e"),
        ],
    )
    def test_a_pattern_holds_through_a_link(self, world, link, target, pattern):
        real = put(world.base / "disk/acme/a.py", "").parent
        (world.user / link).parent.mkdir(exist_ok=True)
        (world.user / link).symlink_to(world.base / target)
        exclude(world, pattern)
        world.install_hooks_only()
        world.session(real).prompt(SECRET)
        world.session().prompt("hi")
        world.hook("PreToolUse", cwd=str(real), tool_name="Read", tool_input={"file_path": SECRET})

        assert world.corpus()["sessions"] == 1
        assert holders_of(world, SECRET) == []
        assert "matches nothing" not in world.findings("warn")

    @pytest.mark.parametrize("pattern", ["$HOME/a/*", "${HOME}/a", "~/a/[$]b"])
    def test_home_is_expanded_and_a_dollar_can_be_part_of_a_name(self, world, pattern):
        exclude(world, pattern)
        world.session(world.user / "a/$b").prompt(SECRET)
        world.session().prompt("hi")

        assert world.corpus()["sessions"] == 1
        assert holders_of(world, SECRET) == []

    def test_a_folder_that_was_reached_by_a_link_is_excluded_by_its_real_path(self, world):
        (world.user / "short").symlink_to(world.project)
        exclude(world, world.project)
        world.session(world.user / "short").prompt(SECRET)

        assert world.corpus()["sessions"] == 0

    @pytest.mark.parametrize(("ignores_case", "left"), [(True, 0), (False, 1)])
    def test_letter_case_counts_only_where_the_disk_tells_it_apart(self, world, ignores_case, left):
        other_case = world.project.with_name("APP")
        if other_case.exists() and not ignores_case:
            pytest.skip("this disk ignores letter case")
        if ignores_case and not other_case.exists():
            other_case.symlink_to(world.project)
        exclude(world, "App")
        world.session().prompt("hi")

        assert world.corpus()["sessions"] == left

    def test_a_windows_path_has_no_case_and_an_accent_has_two_spellings(self, world):
        exclude(world, "C:\\Clients", "caf\u00e9")
        world.session("c:\\clients\\acme").prompt("hi")
        world.session("/w/cafe\u0301").prompt("hi")

        assert world.corpus()["sessions"] == 0

    def test_memories_that_lie_in_an_excluded_folder_stay_out(self, world):
        world.session().prompt("hi").save()
        world.memory.symlink_to(put(world.base / "payroll/notes/a.md", SECRET).parent)
        put(world.base / "vault/payroll/b.md", SECRET)
        put(world.settings, json.dumps({"autoMemoryDirectory": str(world.base / "vault")}))
        exclude(world, "payroll")

        assert world.corpus()["sessions"] == 1
        assert holders_of(world, SECRET) == []

    def test_so_do_new_memories_in_an_excluded_projects_own_folder(self, world):
        index = put(world.base / "notes/MEMORY.md", "- A note.")
        settings = {"autoMemoryDirectory": str(index.parent)}
        put(world.project / ".claude/settings.json", json.dumps(settings))
        world.install_hooks_only()
        world.hook("SessionStart", transcript_path=str(world.session().prompt("hi").path))
        world.run("sync")
        assert world.archived(index)

        exclude(world, world.project)
        put(index, SECRET)
        world.run("sync")
        assert holders_of(world, SECRET) == []

    @pytest.mark.parametrize("who", ["session", "subagent"])
    def test_a_new_session_that_entered_an_excluded_folder_stays_out(self, world, who):
        exclude(world, "~/clients/*")
        session = world.session(world.user).prompt("hi")
        authors = {"session": session, "subagent": session.delegate(SECRET)}
        authors[who].prompt(SECRET, cwd=str(world.user / "clients/acme")).prompt("back")
        world.session(world.user).prompt("hi").call("Other", cwd=str(world.user / "clients/acme"))

        assert world.corpus()["sessions"] == 1
        assert holders_of(world, SECRET) == []

    def test_an_archived_one_is_named_and_goes_when_asked(self, world):
        earlier = world.session(world.user / "clients/old").prompt(SECRET)
        moved, other = (world.session(world.user).prompt("hi") for _ in range(2))
        assert "Nothing fits" in world.run("archive", "forget", "--excluded", "--yes").out
        exclude(world, "~/clients/*")
        moved.prompt(SECRET, cwd=str(world.user / "clients/acme")).prompt("back")

        assert named_by_both(world, "excluded_sessions") == sorted([earlier.id, moved.id])
        assert "--yes" in world.fail("archive", "forget", "--excluded")
        assert world.archived(moved.path)
        world.run("archive", "forget", "--excluded", "--yes")
        assert (holders_of(world, SECRET), named_by_both(world, "excluded_sessions")) == ([], [])
        assert world.archived(other.path)

    def test_doctor_names_each_pattern_that_matches_nothing(self, world):
        world.session("/gone/payroll").prompt("hi")
        exclude(world, "payroll", world.project, "~/cleints/*", "payrol")
        world.run("sync")

        said = [line for line in world.findings("warn").split("\n") if "matches nothing" in line]
        assert [line.split("'")[1] for line in said] == ["~/cleints/*", "payrol"]


class TestForget:
    @pytest.fixture
    def session(self, world):
        session = world.session().prompt(SECRET).say("ok").save()
        for ending in (".jsonl.superseded-17", ".orphaned-17-a1.jsonl", ".jsonl.compact.tmp.1"):
            shutil.copy(session.path, session.path.with_name(session.id + ending))
        return session

    def test_side_files_are_counted_once_and_go_with_their_session(self, world, session):
        listing = {"entries": [{"sessionId": session.id, "firstPrompt": SECRET}]}
        index = put(session.path.with_name("sessions-index.json"), json.dumps(listing))
        assert [world.corpus()[name] for name in ("sessions", "requests")] == [1, 1]

        assert str(index) in world.run("archive", "forget", session.id, "--yes").out
        put(index, json.dumps(listing, indent=2))
        assert world.corpus()["sessions"] == 0
        assert holders_of(world, SECRET) == []

    def test_side_files_that_an_earlier_forget_left_go_too(self, world, session):
        archive_as_the_last_release_did(
            world, world.root / "projects", *session.path.parent.glob("*-17*")
        )
        with open_stores(world.home) as stores:
            stores.ledger.add_tombstones([session_tombstone(session.id)])

        assert world.corpus()["sessions"] == 0
        assert holders_of(world, SECRET) == []

    def test_it_names_claude_codes_files_that_still_hold_it_and_no_others(self, world):
        session, other = (
            world.session().prompt(SECRET, slug="calm-fox"),
            world.session().prompt("hi"),
        )
        session.delegate(SECRET)
        fork = world.track(session.fork()).prompt("on")
        entry = {"sessionId": session.id, "pastedContents": {"1": {"contentHash": "ab12"}}}
        holding = [
            put(world.root / "history.jsonl", "broken\n" + json.dumps(entry)),
            put(world.root / "paste-cache/ab12.txt", SECRET),
            put(world.root / "plans/calm-fox.md", SECRET),
            put(world.root / f"debug/{session.id}.txt", SECRET),
            put(world.root / f"usage-data/facets/{session.id}.json", SECRET),
            put(world.root / f"file-history/{session.id}/a@v1", SECRET).parent,
            *(session.path, session.path.with_suffix(""), fork.path),
        ]
        for name in (f"debug/{other.id}.txt", "paste-cache/cd34.txt", "plans/other.md"):
            put(world.root / name, "")

        for flag in ("--dry-run", "--yes"):
            said = world.run("archive", "forget", session.id, flag).out
            assert set(said.partition("edit these:")[2].split()) == set(map(str, holding))
        assert all(path.exists() for path in holding)
        assert "history.jsonl" not in world.run("archive", "forget", other.id, "--yes").out

    def test_it_names_none_once_claude_code_has_none(self, world, session):
        world.run("sync")
        world.sweep()

        assert world.run("archive", "forget", session.id, "--yes").out.endswith("Forgotten.\n")

    def test_it_names_every_file_in_which_the_real_program_left_a_prompt(self, world, claude):
        run = claude.run(f"remember {SECRET}", say("Noted."))
        holding = [n for n, data in tree_of(world.user).items() if SECRET.encode() in data]

        said = world.run("archive", "forget", run.session, "--yes").out
        named = tuple(said.partition("edit these:")[2].split())
        assert holding
        assert [name for name in holding if not str(world.user / name).startswith(named)] == []
