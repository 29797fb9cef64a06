"""A memory that is reached by another path, through a link, is the same memory."""

import shutil

import pytest

from gauged.harnesses.claude_code.author import project_folder
from tests.gauges.test_memory import ledger
from tests.index.test_reuse import OTHER, QUOTE, channels, memory
from tests.world import put


def linked(world, what="folder"):
    """Return the real path of the project's memory deploy.md."""
    path, real = memory(world), world.user / "repo/notes/deploy.md"
    real.parent.parent.mkdir()
    if what == "folder":
        shutil.move(world.memory, real.parent)
        world.memory.symlink_to(real.parent)
    else:
        real.parent.mkdir()
        shutil.move(path, real)
        path.symlink_to(real)
    return real


@pytest.mark.parametrize("what", ["folder", "file"])
def test_a_read_by_the_real_path_counts_and_outlasts_the_link(world, what):
    real = linked(world, what)
    world.session().read(real, real.read_text()).say(QUOTE)

    def counts():
        (row,) = world.rows("memory")
        return row["path"], row["reads"], row["reuse"]["pull"], row["status"]

    assert counts() == (str(world.memory / "deploy.md"), 1, 1, "returned")
    assert world.json("why", real)["memory"]["reads"] == 1

    (world.memory if what == "folder" else world.memory / "deploy.md").unlink()
    world.run("sync", "--rebuild")
    assert counts() == (str(world.memory / "deploy.md"), 1, 1, "returned")


def test_a_link_that_is_made_later_is_noticed(world):
    path = memory(world)
    real = world.user / "notes/deploy.md"
    world.session().read(real, path.read_text())
    assert ledger(world)["deploy.md"]["reads"] == 0

    shutil.move(world.memory, real.parent)
    world.memory.symlink_to(real.parent)
    assert ledger(world)["deploy.md"]["reads"] == 1


def test_commands_and_edits_by_the_real_path_are_followed(world):
    real = linked(world)
    world.session().call("Bash", QUOTE, command="cat ~/repo/notes/deploy.md").say(QUOTE)
    world.session().call("Bash", QUOTE, command=f"cat {real.parent}/*.md").say(QUOTE)
    editor = world.session().read(world.memory / "deploy.md", real.read_text()).say(QUOTE)
    editor.edit(real, "Deploy", "Ship")

    row = ledger(world)["deploy.md"]
    assert (row["reads"], row["edit_reads"], channels(world)) == (1, 1, {"pull": 2})


def test_projects_that_share_a_folder_by_a_link_share_its_memories(world):
    path = memory(world)
    other = project_folder(world.root, "/srv/other") / "memory"
    other.parent.mkdir()
    other.symlink_to(world.memory)
    world.session().read(path, path.read_text())
    world.session("/srv/other").read(other / "deploy.md", path.read_text()).say(QUOTE)

    (row,) = world.rows("memory")
    assert (row["path"], row["exists"], row["later_sessions"]) == (str(path), True, 2)
    assert (row["reads"], row["reuse"]["pull"]) == (2, 1)

    other.unlink()
    put(other / "own.md", OTHER)
    assert ledger(world)["own.md"]["exists"]
