"""Three machines and a real PostgreSQL."""

import contextlib
import json
import os
import subprocess
import sys
import uuid
from collections import Counter
from datetime import UTC, datetime

import psycopg
import pytest

from benchmarks import postgres
from tests.world import GAUGED, World, put

WORDS = "Use this to cut, sign and announce a release."
SHARED = {
    "CLAUDE.md": "Be brief.",
    ".claude/rules/sql.md": '---\npaths: "db/*.sql"\n---\nName every constraint.',
    ".claude/skills/ship/SKILL.md": WORDS,
    ".claude/skills/idle'); DROP TABLE days; --/SKILL.md": WORDS,
    ".claude/agents/file-name.md": "---\nname: critic\n---\nCriticise.",
    ".mcp.json": '{"mcpServers": {"tracker": {}}}',
}
IDLE = "idle'); DROP TABLE days; --"


@pytest.fixture(scope="module")
def server():
    programs = postgres.programs() or pytest.skip("PostgreSQL's server programs are needed")
    with postgres.running(programs) as address:
        yield address


@pytest.fixture
def url(server, monkeypatch):
    name = f"d{uuid.uuid4().hex}"
    with psycopg.connect(f"{server}/postgres", autocommit=True) as db:
        db.execute(f"CREATE DATABASE {name}")
    monkeypatch.setenv("GAUGED_TEAM_URL", f"{server}/{name}")
    return f"{server}/{name}"


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.test"]
    subprocess.run(["git", "-C", folder, *identity, *arguments], check=True, capture_output=True)


@pytest.fixture
def origin(world):
    folder = world.base / "origin"
    for path, text in SHARED.items():
        put(folder / path, text)
    git(folder, "init")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "First")
    git(folder, "commit", "--allow-empty", "-m", "Second")
    return folder


class Machine(World):
    def __init__(self, origin, name, remote="git@git.example.test:acme/shop.git", *flags):
        super().__init__(origin.parent / f"MARKER-{name}", seed=name)
        self.project = self.user / f"MARKER-clone-{name}"
        git(self.base, "clone", *flags, origin.as_uri(), self.project)
        git(self.project, "remote", "set-url", "origin", remote)

    def run(self, *arguments, **options):
        with self.at():
            return super().run(*arguments, **options)

    def work(self, days_ago=1, **options):
        session = self.session(days_ago=days_ago, **options).prompt("MARKER-prompt")
        session.skills({"ship": WORDS, IDLE: WORDS, "MARKER-own": WORDS})
        session.system("MARKER-system", {"mcp__tracker__find": WORDS, "mcp__MARKER__get": WORDS})
        files = ("CLAUDE.md", "CLAUDE.local.md", "MARKER-uncommitted.md")
        texts = {self.project / name: "MARKER-content" for name in files}
        texts |= {self.root / "CLAUDE.md": "MARKER", self.memory / "MEMORY.md": "MARKER-index"}
        return session.instructions(texts).say("MARKER-reply")

    def share(self, *options):
        self.run("team", "join", self.project, *options)
        return self.run("team", "push").out


def team(world, *options):
    found = world.json("team", "report", *(options or ["--all"]))
    return {row["name"]: row for row in found["rows"]}, found["repositories"]


def everything_in(url):
    with psycopg.connect(url) as db:
        tables = db.execute(
            "SELECT tablename FROM pg_tables WHERE schemaname = 'gauged'"
        ).fetchall()
        return {
            table: sorted(row for (row,) in db.execute(f"SELECT t::text FROM gauged.{table} t"))
            for (table,) in tables
        }


def test_the_team_report_is_the_sum_of_three_machines_own_reports(world, url, origin):
    machines = [
        Machine(origin, "a"),
        Machine(origin, "shallow", "https://me:MARKER@git.example.test/Acme/shop", "--depth=1"),
        Machine(origin, "fork", "ssh://git@git.example.test:22/someone/fork.git"),
    ]
    for number, machine in enumerate(machines):
        for days_ago in (70, 40, 40, 3)[number:]:
            machine.work(days_ago)
    machines[0].work(2).invoke_skill("ship").invoke_skill("ship").delegate("go", "critic")
    overnight = machines[1].work(9, entrypoint="sdk-cli").type_skill("ship")
    overnight.at = datetime.now(UTC)
    overnight.type_skill("ship").call("mcp__tracker__find").say("done")
    machines[2].session("/another-project").prompt("hi").skills({"ship": WORDS}).invoke_skill(
        "ship"
    )
    expected, corpus = {}, Counter()
    for machine in machines:
        machine.share()
        own = ("--all", "--project", machine.project)
        for row in (*machine.rows("skills", *own), *machine.rows("tools", *own)):
            carried = sum(
                (row["carried"] or {}).get(n, 0) for n in ("cache_read", "cache_write", "input")
            )
            expected.setdefault(row["name"], Counter()).update(
                offered=row["offered"] or 0,
                used=row["used"],
                uses=row["invoked"] + row["typed"] + row["read"],
                machines_offered=bool(row["offered"]),
                machines_used=bool(row["used"]),
                carried_tokens=carried,
            )
        report = machine.corpus(*own)
        corpus.update(sessions=report["sessions"], requests=report["requests"])
        corpus.update(tokens=sum(report["tokens"].values()))

    rows, (repository,) = team(world)

    assert set(rows) == {"ship", IDLE, "critic", "tracker", "CLAUDE.md"}
    for name in ("ship", IDLE, "critic", "tracker"):
        carried = expected[name].pop("carried_tokens")
        assert {field: rows[name][field] for field in expected[name]} == dict(expected[name])
        assert rows[name]["carried_tokens"] == pytest.approx(carried, abs=4)
    assert [rows["ship"][n] for n in ("machines_offered", "machines_used", "uses")] == [3, 2, 4]
    assert (rows["CLAUDE.md"]["offered"], rows["CLAUDE.md"]["machines_used"]) == (11, None)
    assert {name: repository[name] for name in corpus} == corpus
    assert (repository["repository"], repository["machines"]) == ("shop", 3)
    assert team(world, "--all", "--mode", "headless")[0]["ship"]["offered"] == 1
    assert "2 of 3" in world.run("team", "report").out


def test_no_marker_in_a_prompt_memory_file_or_path_reaches_the_database(url, origin):
    machine = Machine(origin, "a", "https://MARKER:MARKER@git.example.test/acme/shop.git?MARKER")
    put(machine.project / ".claude/skills/MARKER-own/SKILL.md", WORDS)
    put(machine.project / ".claude/agents/file-name.md", "---\nname: MARKER-agent\n---\n")
    git(machine.project, "add", ".")
    session = machine.work(model="MARKER-model").invoke_skill("MARKER-own").invoke_skill("ship")
    session.write(machine.memory / "MARKER.md", "MARKER-memory").read(machine.project / "MARKER.py")
    session.call("mcp__tracker__find", "MARKER", query="MARKER").delegate("MARKER", "MARKER-agent")

    machine.run("team", "join", machine.project)
    shown = machine.run("team", "push", "--dry-run").out
    assert everything_in(url) == {}
    machine.run("team", "push")

    held = everything_in(url)
    for private in ("marker", session.id, str(origin.parent).lower()):
        assert private not in f"{held} {shown}".lower()
    # Every text that the database holds was in the dry run.
    texts = {
        cell.strip('"{}')
        for table in ("clones", "days")
        for row in held[table]
        for cell in row[1:-1].split(",")
    }
    assert all(text in shown for text in texts)
    ((day,),) = (project["days"] for project in json.loads(shown)["projects"])
    assert len(day["items"]) == len(held["item_days"]) == 4


def test_a_push_is_idempotent_and_catches_up_after_a_failure(world, url, origin):
    machine = Machine(origin, "a")
    resumed = machine.work(20)
    machine.work(10)
    assert "sent 2 days" in machine.share()
    before = everything_in(url)
    assert "already up to date" in machine.run("team", "push").out
    assert everything_in(url) == before

    resumed.invoke_skill("ship")
    machine.work(5)
    nowhere = f"postgresql://team@127.0.0.1:{postgres.free_port()}/x"
    assert "Connection refused" in machine.fail("team", "push", "--url", nowhere)
    assert "sent 2 days" in machine.run("team", "push").out

    ship = team(world)[0]["ship"]
    assert (ship["offered"], ship["used"]) == (3, 1)


def test_a_push_leaves_out_what_was_imported(world, url, origin):
    desktop, laptop = Machine(origin, "desktop"), Machine(origin, "laptop")
    desktop.work()
    laptop.work(3).invoke_skill("ship")
    laptop.run("sync")
    desktop.run("archive", "import", laptop.home.path)

    desktop.share()

    assert desktop.corpus("--all", "--project", desktop.project)["sessions"] == 2
    ship = team(world)[0]["ship"]
    assert (ship["offered"], ship["uses"]) == (1, 0)


def test_pushes_at_once_count_once(world, url, origin):
    machines = [Machine(origin, name) for name in "ab"]
    for machine in machines:
        machine.work()
        machine.run("team", "join", machine.project)
        machine.run("sync")
    with contextlib.ExitStack() as stack:
        environments = [
            os.environ | {"HOME": str(m.user), "GAUGED_HOME": str(m.home.path)}
            for m in machines * 2
        ]
        pushes = [
            stack.enter_context(subprocess.Popen([*GAUGED, "team", "push"], env=e))
            for e in environments
        ]

    assert [push.returncode for push in pushes] == [0] * 4
    assert team(world)[0]["ship"]["offered"] == 2


@pytest.mark.parametrize(
    ("since", "until", "sessions"),
    [("01-31", "03-01", 4), ("02-01", "02-28", 2), ("02-02", "02-27", 0), ("01-15", "02-01", 2)],
)
def test_a_window_takes_whole_months_and_loose_days_once_each(
    world, url, origin, since, until, sessions
):
    machine = Machine(origin, "a")
    for month, day in ((1, 14), (1, 31), (2, 1), (2, 28), (3, 1), (3, 2)):
        machine.work(at=datetime(2026, month, day, 12, tzinfo=UTC))
    machine.share()

    rows, _ = team(world, "--since", f"2026-{since}", "--until", f"2026-{until}")

    assert rows.get("ship", {"offered": 0})["offered"] == sessions


def test_a_listed_item_is_shared_until_it_is_no_longer_listed(world, url, origin):
    machine = Machine(origin, "a")
    machine.work()

    machine.share("--item", "skill:MARKER-own")
    assert "MARKER-own" in team(world)[0]
    machine.share()
    assert "MARKER" not in str(everything_in(url))
    assert "KIND:NAME" in machine.fail("team", "join", machine.project, "--item", "/a/path.md")


def test_a_rule_is_used_where_its_paths_matched_in_any_worktree(world, url, origin):
    machine = Machine(origin, "a")
    machine.install_hooks_only()
    worktree = machine.project / ".claude/worktrees/fix"
    git(machine.project, "worktree", "add", worktree)
    for cwd in (machine.project, worktree):
        session = machine.session(cwd, days_ago=-0.001).prompt("hi").say("ok").save()
        where = {"session_id": session.id, "transcript_path": str(session.path), "cwd": str(cwd)}
        machine.hook("SessionStart", source="startup", **where)
    rule = str(worktree / ".claude/rules/sql.md")
    session.attach("nested_memory", "x", path=rule, content="Name every constraint.").say("ok")

    machine.share()

    row = team(world)[0][".claude/rules/sql.md"]
    assert (row["offered"], row["used"]) == (2, 1)


def test_withdrawing_deletes_one_machines_counts_and_stops_its_pushes(world, url, origin):
    stays, leaves = Machine(origin, "a"), Machine(origin, "b")
    stays.work()
    stays.share()
    before = everything_in(url)
    leaves.work()
    leaves.share()

    nowhere = f"postgresql://team@127.0.0.1:{postgres.free_port()}/x"
    assert "Nothing is lost" in leaves.fail("team", "withdraw", "--yes", "--url", nowhere)
    assert "No project is shared" in leaves.fail("team", "push")
    another = f"{url.rpartition('/')[0]}/postgres"
    assert "holds no counts" in leaves.fail("team", "withdraw", "--yes", "--url", another)
    leaves.run("team", "withdraw", "--yes")

    assert everything_in(url) == before


def test_a_project_that_was_never_pushed_is_withdrawn_without_a_database(origin):
    machine = Machine(origin, "a")
    machine.run("team", "join", machine.project)

    assert "Withdrawn" in machine.run("team", "withdraw", "--yes").out


def test_a_listing_that_no_machine_recorded_is_unknown(world, url, origin):
    machine = Machine(origin, "a")
    machine.session(version="2.0.65").prompt("go").invoke_skill("ship")
    machine.share()

    row = team(world)[0]["ship"]
    assert [row[key] for key in ("machines_offered", "offered", "carried_tokens")] == [None] * 3
    assert row["used"] == 1
    assert team(world, "--since", "9999-12-30") == ({}, [])


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://team:hunter2@{host}/postgres",
        "postgresql://team:hun@ter2@{host}/postgres",
        "postgresql://team:hun/ter2@{host}/postgres",
        "postgresql://team:hun%ter2@{host}/postgres",
        "postgres//team:hunter2@{host}",
        "postgresql://{host}/postgres?user=team&password=hun&ter2",
        "host=127.0.0.1 password=hun ter2",
        "host=127.0.0.1;password=hunter2 hostaddr=127.0.0.1",
    ],
)
def test_a_password_is_in_no_message(world, server, address):
    address = address.format(host=server.rpartition("@")[2])

    for arguments in (["report", "--url", address], ["report", address], ["join", address]):
        message = world.fail("team", *arguments)
        assert "database" in message
        assert "ter2" not in message


def test_what_is_missing_or_too_new_is_named(world, url, origin, monkeypatch):
    assert "not a git repository" in world.fail("team", "join", world.project)
    assert "gauged team join" in world.fail("team", "push")
    assert "gauged team push" in world.run("team", "report").out
    Machine(origin, "a").share()
    with psycopg.connect(url) as db:
        db.execute("UPDATE gauged.version SET number = 99")
    assert "newer gauged" in world.fail("team", "report")
    without = "import sys; sys.modules['psycopg'] = None; from gauged.cli.main import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", without, "team", "report"],
        capture_output=True,
        text=True,
        check=False,
    )
    assert "`team` extra" in done.stderr
    monkeypatch.delenv("GAUGED_TEAM_URL")
    assert "GAUGED_TEAM_URL" in world.fail("team", "report")
