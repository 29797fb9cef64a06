"""The forms of memory index lines, and how often each was followed."""

import csv
import io

import pytest
from scipy import stats

from gauged.gauges.measures.pointer_forms import lines_of
from gauged.system.home import TRIAL_PREFIX
from tests.world import put

NAME = "- [Deploy](deploy.md)"
BOTH = "- [Deploy](deploy.md): read before any release"


def given(world, index, **options):
    session = world.session(**options).prompt("go")
    return session.instructions({world.memory / "MEMORY.md": index}).say("Yes.")


def counts(world):
    return {
        (row["mode"], row["model"], row["form"]): (
            row["followed"]["hits"],
            row["followed"]["out_of"],
        )
        for row in world.rows("pointers")
    }


@pytest.mark.parametrize(
    ("line", "form", "target"),
    [
        ("- deploy.md", "name", "deploy.md"),
        ("1. [[deploy]]", "name", "deploy.md"),
        ("- [Our deploy process](deploy.md)", "name", "deploy.md"),
        ("- Deploy: `deploy.md`", "name", "deploy.md"),
        ("- [Before and after](deploy.md)", "name", "deploy.md"),
        ("- [Deploy](deploy.md) \u2014 blue-green, on Tuesdays", "description", "deploy.md"),
        ("- [We never ship on a Friday night](deploy.md)", "description", "deploy.md"),
        ("- [Deploy](deploy.md): it fails if the cache is cold", "description", "deploy.md"),
        ("- [Deploy](deploy.md): use pnpm when building", "description", "deploy.md"),
        ("- The README.md is out of date", "description", None),
        (BOTH, "name+criterion", "deploy.md"),
        ("- [Deploy](deploy.md) - when a release fails", "name+criterion", "deploy.md"),
        ("- If CI is red, see deploy.md", "name+criterion", "deploy.md"),
        ("- Read [Deploy](deploy.md) first when shipping", "name+criterion", "deploy.md"),
        ("- When deploying, open the note on that", "criterion", "deploy.md"),
        ("- Before touching invoices or refunds, open the note", "criterion", "money.md"),
        ("- When in doubt, open a note", "criterion", None),
    ],
)
def test_a_line_is_classed_by_what_it_names_and_says(line, form, target):
    files = {"/m/deploy.md": "", "/m/money.md": "---\ndescription: Refunds and invoices\n---\n"}
    index = f"# Memory\n\n---\n```\n- code.md\n```\n{line}\n\n> WARNING: MEMORY.md is too long"
    (found,) = lines_of(index, "/m", files)
    assert (found.text, found.form, found.target) == (line, form, target and f"/m/{target}")


def test_rates_use_the_wording_each_session_got_and_never_pool_modes(world):
    note = put(world.memory / "deploy.md", "Ship on Tuesdays.")
    put(world.memory / "MEMORY.md", "- [Deploy](deploy.md): today's wording, which no session got")
    for number in range(25):
        for index, reads in ((NAME, 10), (BOTH, 2)):
            session = given(world, index, model="big")
            if number < reads:
                session.read(note).read(note)
    given(world, NAME, model="small").read(note)
    given(world, NAME, model="big", entrypoint="sdk-cli")
    given(world, NAME, cwd=world.base / f"{TRIAL_PREFIX}1").read(note)

    assert counts(world) == {
        ("interactive", "big", "name"): (10, 25),
        ("interactive", "big", "name+criterion"): (2, 25),
        ("interactive", "small", "name"): (1, 1),
        ("interactive", "all", "name"): (11, 26),
        ("interactive", "all", "name+criterion"): (2, 25),
        ("headless", "big", "name"): (0, 1),
    }
    row = world.rows("pointers")[2]
    wilson = stats.binomtest(2, 25).proportion_ci(method="wilson")
    assert (row["followed"]["low"], row["followed"]["high"]) == pytest.approx(wilson, abs=1e-6)
    # Published for 2 of 25 against 10 of 25 (arXiv:2609.03450).
    assert (row["difference"], row["low"], row["high"]) == pytest.approx(
        (-0.32, -0.521, -0.083), abs=5e-4
    )
    assert (row["against"], row["superior"], row["margin"]) == ("name", False, "unresolved")
    assert "-32.0 (-52.1 to -8.3), unresolved" in world.run("show", "pointers").out
    table = csv.DictReader(io.StringIO(world.run("show", "pointers", "--format", "csv").out))
    assert [line["followed.hits"] for line in table] == ["0", "10", "2", "1", "11", "2"]


def test_only_opening_a_file_for_its_content_is_following(world):
    note = put(world.memory / "deploy.md", "Ship on Tuesdays.")
    given(world, NAME).call("Bash", command=f"cat {note}")
    given(world, NAME).call("Read", failed=True, file_path=str(note))
    given(world, NAME).recall(note, "Ship on Tuesdays.").say("Yes.")
    given(world, NAME).delegate("look").read(note)
    given(world, NAME).read(note).edit(note, "Tuesdays", "Mondays")
    assert list(counts(world).values()) == [(2, 4)]


def test_a_read_is_credited_to_the_wording_in_force(world):
    note = put(world.memory / "deploy.md", "Ship on Tuesdays.")
    session = given(world, NAME)
    for index in (NAME, BOTH):
        session.compact().instructions({world.memory / "MEMORY.md": index}).say("Yes.")
    session.read(note)
    assert list(counts(world).values()) == [(0, 1), (1, 1)]


def test_what_cannot_be_measured_is_not_shown_as_zero(world):
    assert "No session is known" in world.run("show", "pointers").out
    given(world, "- When in doubt, open a note")
    world.session(version="2.1.168").prompt("go").say("Yes.")
    found = world.json("show", "pointers")
    (row,) = found["rows"]
    assert (row["followed"]["value"], row["without_target"]) == (None, 1)
    assert (found["lines"][0]["followed"], found["unrecorded_sessions"]) == (None, 1)
