"""Histories from Windows: one folder or file under many spellings, and the PowerShell tool."""

import contextlib
import sqlite3

import pytest

from gauged.harnesses.claude_code.author import project_folder
from tests.index.test_reuse import QUOTE, channels, memory

APP = "C:\\code\\app"
SPELLINGS = [APP, "c:\\code\\app", "C:/code/app/", "c:\\Code\\APP", f"\\\\?\\{APP}"]


def test_a_folder_is_one_project_however_it_is_spelt_or_typed(world):
    for cwd in (*SPELLINGS, "c:\\code\\app\\.claude\\worktrees\\fix", "D:\\code\\app"):
        world.session(cwd).prompt("hi").say("hello")

    assert (world.corpus()["projects"], world.corpus()["sessions"]) == (2, 7)
    for typed in (*SPELLINGS, "/c/code/app", "/mnt/c/code/app"):
        assert world.corpus("--all", "--project", typed)["sessions"] == 6, typed
    assert "fits 2 projects" in world.fail("report", "--project", "code\\app")


def test_folders_elsewhere_differ_by_letter_case(world):
    for cwd in ("/srv/app", "/srv/App"):
        world.session(cwd).prompt("hi").say("hello")

    assert world.corpus()["projects"] == 2


def test_spellings_that_an_older_release_stored_are_one_project_and_are_forgotten_as_one(world):
    world.run("sync")
    with contextlib.closing(sqlite3.connect(world.home.ledger)) as db, db:
        db.executemany("INSERT INTO projects VALUES (?, ?)", [(cwd, cwd) for cwd in SPELLINGS[1:]])
    for cwd in SPELLINGS:
        world.session(cwd).prompt("hi").say("hello")

    assert {row["project"] for row in world.rows("sessions")} == {APP}
    world.run("archive", "forget", "--project", "c:/code/app", "--yes")
    assert world.ledger("SELECT * FROM projects") == []


def test_a_file_is_one_file_however_it_is_spelt(world):
    session = world.session(APP).prompt("see /c/code/app/src/a.go")
    session.read("c:\\code\\app\\src\\a.go").read("src\\a.go")
    session.call("Bash", command="cd /c/code && cd C:/code/app && cat src/a.go")
    session.call("Bash", command="cat /c/code/app/src/a.go")
    session.edit("C:\\Code\\App\\src\\A.go", "a", "b")

    assert [(row["path"], row["cause"], row["lead"]) for row in world.rows("reads")] == [
        ("C:/code/app/src/a.go", "edit", "prompt")
    ] * 4
    assert world.json("why", "c:\\code\\app\\src\\a.go")["path"] == "C:/code/app/src/a.go"


@pytest.mark.parametrize("on_disk", [APP, "c:\\code\\app", None])
def test_a_memory_is_one_memory_however_it_is_spelt(world, on_disk):
    folder = "C:\\Users\\ann\\.claude\\projects\\{}--code-app\\memory\\deploy.md"
    if on_disk:
        world.memory = project_folder(world.root, on_disk) / "memory"
        memory(world)
    world.session(APP, days_ago=5).write(folder.format("C"), QUOTE)
    for drive in "Cc":
        session = world.session(f"{drive}:\\code\\app")
        session.read(folder.format(drive), QUOTE).say(QUOTE)
    world.session(APP).call("Grep", f"{folder.format('c')}:1:{QUOTE}", pattern="amber").say(QUOTE)

    (row,) = world.rows("memory")
    assert (row["exists"], row["later_sessions"], row["reads"]) == (on_disk and True, 3, 2)
    assert channels(world) == {"pull": 3}


@pytest.mark.parametrize(
    ("command", "read"),
    [
        ("Get-Content docs\\a.md", ["docs/a.md"]),
        ("gc -TotalCount 5 -Path 'b c.md',d.md; type e.md", ["b c.md", "d.md", "e.md"]),
        ('Set-Location docs; get-content -Raw -Encoding utf8 ".\\a.md" 2>$null', ["docs/a.md"]),
        ("cat c:\\code\\app\\a.md |\n Where-Object { $x = $_; $x } | Select -First 3", ["a.md"]),
        ("(Get-Content a.md)[0..9]; [IO.File]::ReadAllText('b.md')", ["a.md", "b.md"]),
        ("if (Test-Path a.md) { Get-Content -LiteralPath a.md -Tail 3 }", ["a.md"]),
        ("$text = Get-Content a.md -Raw; Get-Content b.md", ["b.md"]),
        ("Get-Content a.md | Measure-Object -Line; (Get-Content b.md).Count", []),
        ("(Get-Content a.md) -replace 'a','b' | Set-Content a.md; gc b.md > c.md", []),
        ("Get-Content $file, *.md; 'Get-Content a.md'; echo @'\ngc b.md\n'@ # gc c.md", []),
    ],
)
def test_plain_powershell_reads_are_reads(world, command, read):
    world.session(APP).call("PowerShell", command=command)

    assert [(row["kind"], row["path"]) for row in world.rows("reads")] == [
        ("shell", f"C:/code/app/{path}") for path in read
    ]


def test_a_memory_that_powershell_reads_comes_back_unless_it_fails_or_is_then_changed(world):
    world.memory = project_folder(world.root, APP) / "memory"
    memory(world)
    path = "$env:USERPROFILE\\.claude\\projects\\C--code-app\\memory\\deploy.md"
    read = f'Get-Content "{path}"'
    world.session(APP).call("PowerShell", QUOTE, command=read).say(QUOTE)
    missing = "\x1b[31;1mGet-Content: \x1b[0mCannot find path 'deploy.md' as it does not exist."
    world.session(APP).call("PowerShell", missing, command=read)
    for change in (f'Add-Content -Value more "{path}"', f'Remove-Item "{path}" -Force'):
        world.session(APP).call("PowerShell", QUOTE, command=read).say(QUOTE).call(
            "PowerShell", command=change
        )

    (row,) = world.rows("memory")
    assert (row["reads"], row["failed_reads"], row["edit_reads"]) == (1, 1, 2)
    assert channels(world) == {"pull": 1}
