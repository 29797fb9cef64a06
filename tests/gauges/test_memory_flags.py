"""What a memory earns beyond quotes, what is wrong with it, and the list of what to do."""

import os
import shutil
import subprocess
import tarfile
import time

import pytest

from benchmarks.rules import measure_literals
from tests.rig.script import call, say
from tests.world import put

DEPLOY = "Ship with `scripts/ship_blue.sh`, which warms the cache first."
FACT = (
    "Staging deploys fail unless the VPN is connected, because the registry sits on a private net."
)
AGAIN = "The registry is on a private net, so connect the VPN or a deploy to staging will fail."


def memory(world, name, text, days_ago=40):
    path = put(world.memory / name, text)
    os.utime(path, (time.time() - days_ago * 86_400,) * 2)
    return path


def typed(kind, text):
    return f"---\nname: a note\nmetadata:\n  node_type: memory\n  type: {kind}\n---\n{text}\n"


def rows(world):
    return {os.path.basename(row["path"]): row for row in world.rows("memory")}


def flags(world):
    return {name: row["flags"] for name, row in rows(world).items() if row["flags"]}


def git(world, *arguments):
    who = ["-c", "user.name=a", "-c", "user.email=a@example.com"]
    subprocess.run(["git", *who, *arguments], cwd=world.project, check=True, capture_output=True)


def test_a_literal_is_credited_only_if_nothing_else_showed_it_first(world):
    path = memory(world, "deploy.md", DEPLOY)

    def use(session):
        return session.read(path, DEPLOY).call("Bash", command="./scripts/ship_blue.sh -q")

    credited = use(world.session().prompt("Ship it.")).call("Bash", "ship_blue.sh", command="ls")
    use(world.session().call("Bash", "a.sh\nship_blue.sh", command="ls scripts"))
    use(world.session().prompt("Run scripts/ship_blue.sh"))
    use(world.session(cwd=world.project).skills({"ship": "Runs scripts/ship_blue.sh"}))
    use(world.session().edit(path, "first", "first", DEPLOY))
    world.session(days_ago=50).call("Bash", command="scripts/ship_blue.sh")
    world.session().read(path, DEPLOY).call("Bash", command="scripts/ship_blue.sh_old")

    found = world.json("show", "memory")

    assert found["rows"][0]["literals"] == 1
    (use,) = found["literals"]
    assert (use["line"]["session"], use["channel"]) == (credited.id, "pull")
    assert "Sessions that used a literal: 1" in world.run("why", "deploy.md").out


def test_a_literal_is_its_own_evidence_and_one_that_is_forbidden_earns_nothing(world):
    text = "Keys are in `conf/signing_keys.yml`. Never run `tools/wipe_all.sh`."
    memory(world, "keys.md", text)
    world.session().call("Bash", command="tools/wipe_all.sh")
    assert rows(world)["keys.md"]["literals"] == 0

    world.session().read(world.project / "conf/signing_keys.yml")

    row = rows(world)["keys.md"]
    assert (row["literals"], row["returns"], row["status"]) == (1, 0, "too new")

    session = world.session().recall(world.memory / "keys.md", text)
    session.read(world.project / "conf/signing_keys.yml")

    row = rows(world)["keys.md"]
    assert (row["literals"], row["returns"], row["status"]) == (2, 0, "literal used")


def test_literals_are_rarely_credited_in_unrelated_real_sessions(shared, tmp_path):
    with tarfile.open(shared / "working-histories/claude-code.tar.xz") as packed:
        packed.extractall(tmp_path / "working", filter="data")
    unrelated = [shared / "public-sessions", tmp_path / "working"]

    found = measure_literals(shared / "rules-and-memories/memories", unrelated, tmp_path)

    assert found.memories * found.sessions > 2000
    assert len(found.credits) < found.memories * found.sessions / 2000


def test_a_preference_that_its_index_line_states_is_delivered_and_never_no_return(world):
    lines = {
        "stated.md": ("feedback", "keep commit subjects under fifty characters"),
        "named.md": ("feedback", "notes on testing"),
        "fact.md": ("project", "the importer runs at night"),
    }
    for name, (kind, _) in lines.items():
        memory(world, name, typed(kind, name))
    memory(world, "cut.md", typed("user", "Terse."))
    index = [f"- [Note]({name}) — {said}" for name, (_, said) in lines.items()]
    index += ["#"] * 200 + ["- [Style](cut.md) — always answer tersely"]
    memory(world, "MEMORY.md", "\n".join(index))
    for _ in range(10):
        world.session().prompt("Go.").say("Done.")

    assert {name: (row["type"], row["status"]) for name, row in rows(world).items()} == {
        "stated.md": ("feedback", "delivered"),
        "named.md": ("feedback", "no return"),
        "fact.md": ("project", "no return"),
        "cut.md": ("user", "no return"),
    }
    assert "always loaded" in world.run("show", "memory").out
    assert world.json("report")["memory"]["never_returned"] == 3


def test_a_fact_is_relearned_in_a_new_file_or_added_to_another(world):
    memory(world, "vpn.md", FACT)
    memory(world, "port.md", "The staging database listens on port 5433 behind the bastion.")
    memory(world, "zone.md", "Invoices are always dated in the customer's own time zone.")
    old = "The importer runs at night."
    new = f"{old}\n\nDate each invoice in the time zone of the customer."
    other = "The production database listens on port 6543 behind the bastion."
    session = world.session(days_ago=5).write(world.memory / "again.md", AGAIN)
    session.write(world.memory / "misc.md", new, old).write(world.memory / "prod.md", other)
    for name, text in (("again.md", AGAIN), ("misc.md", new), ("prod.md", other)):
        memory(world, name, text, days_ago=4)

    assert flags(world) == {"vpn.md": ["relearned"], "zone.md": ["relearned"]}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (
            "Alice owns payments; ask her before changing its schema.",
            "Bob owns search; ask him before changing its schema.",
        ),
        (
            "Commit messages must include the ticket number first.",
            "Branch names must include the ticket number first.",
        ),
        ("Use squash merges for pull requests.", "Do not use squash merges for pull requests."),
    ],
)
def test_a_fact_of_the_same_form_or_its_opposite_is_not_relearned(world, old, new):
    old, new = (f"---\ndescription: {text[:14]}\n---\n{text}" for text in (old, new))
    memory(world, "old.md", old)
    world.session(days_ago=5).write(memory(world, "new.md", new, days_ago=4), new)

    assert "relearned" not in rows(world)["old.md"]["flags"]


def test_a_renamed_memory_is_not_relearned_and_one_written_twice_at_once_is_a_duplicate(world):
    session = world.session(days_ago=9).write(world.memory / "gone.md", DEPLOY)
    session.write(world.memory / "a.md", FACT).write(world.memory / "b.md", AGAIN)
    world.session(days_ago=5).write(world.memory / "renamed.md", DEPLOY)
    for name, text in (("a.md", FACT), ("b.md", AGAIN), ("renamed.md", DEPLOY)):
        memory(world, name, text, days_ago=4)

    assert flags(world) == {"a.md": ["duplicate"], "b.md": ["duplicate"]}


MISSING = "Exit code 127\nbash: scripts/ship_blue.sh: No such file or directory"


@pytest.mark.parametrize(
    ("text", "command", "result", "is_misled"),
    [
        (DEPLOY, "scripts/ship_blue.sh", MISSING, True),
        (DEPLOY, "scripts/ship_blue.sh", "Exit code 1\nthis cluster is retired", True),
        ("Run `make ship`.", "make ship", "Exit code 2\nNo rule to make target 'ship'", True),
        ("Run `npm test`.", "npm test", "Exit code 1\n2 failed\nCannot find module './a'", False),
        (DEPLOY, "scripts/ship_blue.sh && cat log", "Exit code 1\ncat: log: No such file", False),
        (DEPLOY, "scripts/ship_blue.sh", "Exit code 1\nCannot connect to the daemon", False),
        (
            "If `tmp/a.pid` exists, delete it.",
            "cat tmp/a.pid",
            "Exit code 1\ntmp/a.pid: No such file",
            False,
        ),
        (DEPLOY, "scripts/ship_blue.sh", "The user rejected this call.", False),
        (DEPLOY, "scripts/other.sh", "Exit code 127\nscripts/other.sh: No such file", False),
        ("Do not use `scripts/ship_blue.sh`.", "scripts/ship_blue.sh", MISSING, False),
    ],
)
def test_a_memory_misled_if_what_it_names_then_failed(world, text, command, result, is_misled):
    path = memory(world, "deploy.md", text)
    world.session().read(path, text).call("Bash", result, failed=True, command=command)

    assert flags(world) == ({"deploy.md": ["misled"]} if is_misled else {})
    assert rows(world)["deploy.md"]["status"] == ("misled" if is_misled else "returned")
    assert ("; 1 misled" in world.run("report").out) == is_misled


def test_a_failure_is_not_the_memorys_before_the_read_or_once_the_thing_works(world):
    path, fail = (
        memory(world, "deploy.md", DEPLOY),
        {"failed": True, "command": "scripts/ship_blue.sh"},
    )
    world.session(days_ago=5).call("Bash", MISSING, **fail).read(path, DEPLOY)
    assert flags(world) == {}

    session = world.session(days_ago=3).read(path, DEPLOY).call("Bash", MISSING, **fail)
    session.call("Bash", "", command="find . -path '*scripts/ship_blue.sh'")
    assert flags(world) == {"deploy.md": ["misled"]}

    world.session().call("Bash", command="cd web && scripts/ship_blue.sh")
    assert flags(world) == {}


def test_stale_needs_a_file_that_was_the_projects_own_and_is_gone(world):
    for name in ("src/old.py", "src/new.py", "conf/app.yml", "data/keep.db", "data/copy.db"):
        put(world.project / name, "x")
    git(world, "init")
    git(world, "add", ".")
    git(world, "commit", "-m", "Begin")
    git(world, "rm", "src/old.py", "data/copy.db")
    put(world.project / ".gitignore", "data/copy.db\n")
    memory(world, "stale.md", "The parser is in `src/old.py`.")
    memory(world, "knows.md", "`src/old.py` was removed; see `src/new.py`.")
    memory(world, "server.md", "The secrets are in `conf/secrets.yml`.")
    memory(world, "branch.md", "On the release branch, the parser is `src/old.py`.")
    memory(world, "ignored.md", "Restore from `data/copy.db`.")
    memory(world, "changed.md", "Settings are in `conf/app.yml`.")
    world.session().prompt("Go.").say("Done.")

    assert flags(world) == {"stale.md": ["stale"]}


def test_dead_links_and_passed_deadlines(world):
    memory(world, "project_plan.md", "---\nname: The Big Plan\n---\nSee [[nowhere]].")
    memory(
        world, "links.md", "[[plan]] [[the-big-plan|it]] [a](late.md) `[[ -f x ]]` [b](README.md)"
    )
    memory(world, "late.md", "Merges are frozen until 5 March 2024.")
    memory(world, "due.md", "Deadline: 2024-03-05, for the audit.")
    memory(world, "later.md", "Frozen until 2024-03-05. The launch is due by 2999-01-01.")
    memory(world, "cause.md", 'Slow due to 2024-02-10 upgrade. Show dates as "Due 5 March 2024".')
    memory(world, "history.md", "Tagged on 2024-03-05. Until 2024-01-01 we used Travis.")
    world.session().prompt("Go.").say("Done.")

    assert flags(world) == {
        "project_plan.md": ["dead_link"],
        "late.md": ["expired"],
        "due.md": ["expired"],
    }


def test_the_real_folders_have_one_dead_link_and_nothing_else(world, shared):
    for number, folder in enumerate(sorted((shared / "rules-and-memories/memories").iterdir())):
        project = put(world.base / f"p{number}/docs/guide.md", "x").parents[1]
        session = world.session(cwd=project).prompt("Go.").say("Done.")
        shutil.copytree(folder, session.path.parent / "memory", copy_function=shutil.copyfile)

    assert flags(world) == {"feedback_close_after_smoke.md": ["dead_link"]}
    assert sum(row["type"] == "feedback" for row in world.rows("memory")) == 21


def test_real_notes_on_two_shells_that_share_a_date_are_not_duplicates(working):
    assert {"fish-streaming-wsl-testing.md", "zsh-streaming-wsl-testing.md"} <= rows(working).keys()
    assert flags(working) == {}


def test_the_to_do_list_leads_the_table_joins_the_findings_and_changes_no_file(world):
    memory(world, "a.md", FACT)
    memory(world, "b.md", FACT)
    memory(world, "late.md", 'Frozen until 2024-03-05, "strictly".')
    memory(world, "cut.md", "Seen by nobody.")
    memory(world, "MEMORY.md", "- [Lost](lost.md)\n" + "#\n" * 200 + "- [Cut](cut.md)")
    world.session().prompt("Go.").say("Done.")
    before = {path: path.read_bytes() for path in world.memory.iterdir()}

    found, text = world.json("show", "memory"), world.run("show", "memory").out

    assert [(task["action"], *map(os.path.basename, task["paths"])) for task in found["todo"]] == [
        ("fix", "MEMORY.md"),
        ("merge", "a.md", "b.md"),
        ("move", "cut.md"),
        ("delete", "late.md"),
    ]
    assert text.index("memory --prompt") < text.index("1. Fix") < text.index("status")
    assert world.run("show", "memory", "--prompt").out == found["prompt"] + "\n"
    assert "belongs to" in world.fail("show", "memory", "--prompt", "--redact")
    assert all(name in found["prompt"] for name in ("MEMORY.md", "a.md", "cut.md", '\\"strictly'))
    kinds = {f"memory_{task['action']}" for task in found["todo"]}
    assert kinds <= {one["kind"] for one in world.json("report")["findings"]}
    assert kinds == {row["kind"] for row in world.rows("findings")}
    assert "late.md" not in world.run("show", "memory", "--redact", "--format", "json").out
    assert before == {path: path.read_bytes() for path in world.memory.iterdir()}


def test_real_sessions_produce_each_flag_and_decoys_none(world, claude):
    def remember(**notes):
        paths = {str(world.memory / f"{name}.md"): text for name, text in notes.items()}
        return [call("Write", file_path=path, content=text) for path, text in paths.items()]

    def read(*names):
        return [call("Read", file_path=str(world.memory / f"{name}.md")) for name in names]

    put(world.project / "CLAUDE.md", "Never run `git stash`.\n")
    parser = put(world.project / "src/parser.py", "pass")
    put(world.project / "tools/warm_up.sh", "echo warm").chmod(0o755)
    claude.run(
        "Take notes.",
        call("Read", file_path=str(parser)),
        *remember(
            vpn=FACT,
            deploy=DEPLOY,
            parser="Parsing happens in `src/parser.py`.",
            freeze="Merges are frozen until 2024-03-05.",
            link="See [[no-such-note]].",
            twin="Invoices are always dated in the customer's own time zone.",
            twin2="Invoices are always dated in the customer's own time zone!",
            warm="Warm things up with `tools/warm_up.sh`. See [[vpn]]. Frozen until 2999-01-01.",
            port="The staging database listens on port 5433 behind the bastion.",
            remote="On the server, the settings are in `src/settings.py`.",
        ),
        say("Noted."),
    )
    parser.unlink()
    claude.run(
        "Ship it.",
        *read("deploy", "warm", "remote"),
        call("Bash", command="scripts/ship_blue.sh"),
        call("Bash", command="tools/warm_up.sh"),
        call("Bash", command="git stash"),
        *remember(again=AGAIN, prod="The live database listens on port 6543 behind the bastion."),
        say("It failed."),
    )

    assert flags(world) == {
        "vpn.md": ["relearned"],
        "deploy.md": ["misled"],
        "parser.md": ["stale"],
        "freeze.md": ["expired"],
        "link.md": ["dead_link"],
        "twin.md": ["duplicate"],
        "twin2.md": ["duplicate"],
    }
    assert {name for name, row in rows(world).items() if row["literals"]} == {
        "deploy.md",
        "warm.md",
    }
    assert [(row["broken"], row["evidence"]) for row in world.rows("rules")] == [(1, "observed")]
