"""`gauged show sections`: what each section costs, and its traces."""

import os

import pytest

from tests.world import put

FILLER = " ".join(f"Step {n} takes its own care and time." for n in range(30))
MOTTO = "Every public function gets one plain sentence that says what it promises"
TEXT = f"""# App

## Style
{MOTTO}. {FILLER.replace("Step", "Line")}

## Releasing
```bash
# not a heading
make release VERSION=1.2
```
{FILLER}

## Billing
Invoices are in `src/billing/invoice.py` and rates in `src/billing/rates/`. {FILLER}

## Testing
Run `pytest -q`. {FILLER}

## Danger
Never run `make wipe`. {FILLER}"""


def sessions(world, count, **options):
    path = put(world.project / "CLAUDE.md", TEXT)
    os.utime(path, (1e9, 1e9))
    made = [world.session(**options) for _ in range(count)]
    for session in made:
        if not options:
            session.instructions({path: TEXT})
        session.prompt("Go.").call("Bash", command="uv run pytest tests/a.py")
    return made


def by_heading(world):
    return {row["heading"]: row for row in world.rows("sections")}


@pytest.mark.parametrize("options", [{}, {"version": "2.1.168"}], ids=["recorded", "assumed"])
def test_a_section_is_traced_by_its_words_commands_and_paths(world, options):
    first, second, third, _ = sessions(world, 4, **options)
    first.say(f"As you wish: {MOTTO.lower()}.").call("Bash", command="echo make release")
    second.call("Bash", command="make release VERSION=2").call("Bash", command="make test")
    third.read(world.project / "src/billing/rates/eu.py").write(world.project / "CLAUDE.md", TEXT)

    rows = by_heading(world)

    traced = {
        name: {by: n for by, n in row["traced_by"].items() if n} for name, row in rows.items()
    }
    assert traced == {
        "App": {},
        "Style": {"words": 1},
        "Releasing": {"commands": 1},
        "Billing": {"paths": 1},
        "Testing": {"commands": 4},
        "Danger": {},
    }
    assert {(row["sessions"], row["assumed_sessions"]) for row in rows.values()} == {
        (4, 4 * len(options))
    }
    assert rows["Billing"]["line"] == TEXT.split("\n").index("## Billing") + 1
    requests = world.corpus()["requests"]
    carried = sum(rows["Billing"]["carried"][way] for way in ("cache_read", "cache_write", "input"))
    assert carried == pytest.approx(rows["Billing"]["tokens"] * requests, rel=0.03)


def test_the_sections_add_up_to_their_file(world):
    sessions(world, 2)

    rows, (file,) = world.rows("sections"), world.rows("boot")

    assert sum(row["chars"] for row in rows) == len(TEXT)
    dollars = sum(row["carried"]["dollars"] for row in rows)
    assert dollars == pytest.approx(file["carried"]["dollars"], rel=1e-4)


def test_a_costly_section_with_few_traces_gets_a_suggestion_but_a_warning_does_not(world):
    sessions(world, 9)
    assert not any(row["suggestion"] for row in world.rows("sections"))
    sessions(world, 1)

    found = {
        name: row["suggestion"] for name, row in by_heading(world).items() if row["suggestion"]
    }

    assert found == {
        "Releasing": {"move_to": "skill", "paths": []},
        "Billing": {"move_to": "path rule", "paths": ["src/billing/**"]},
    }
    text = world.run("show", "sections").out
    assert "no trace in 10 sessions" in text
    assert "unused" not in text


def test_the_cost_is_unknown_if_the_file_changed_after_unrecorded_sessions(world):
    sessions(world, 2, version="2.1.168")
    put(world.project / "CLAUDE.md", TEXT)

    row = by_heading(world)["Testing"]

    assert (row["carried"], row["traced"]["value"], row["unknown_sessions"]) == (None, None, 2)
    assert row["tokens"] > 100
