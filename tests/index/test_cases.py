"""The small homes in the shared data on which a release was wrong. Each gives its right value."""

import json

import pytest

from tests.world import put


def carried(cost):
    return cost["input"] + cost["cache_write"] + cost["cache_read"]


def counts(document, *names):
    corpus = document["corpus"]
    return [(corpus | corpus["tokens"])[name] for name in names]


def memory(document):
    (row,) = document["rows"]
    return [row["status"], row["reads"], sum(row["reuse"].values())]


CASES = {
    "agent-memory": (
        lambda d: [(row["path"].split("/.claude/")[1], *memory(d)) for row in d["rows"]],
        [("agent-memory/reviewer/queue.md", "returned", 1, 0)],
    ),
    "boot-cost": (
        lambda d: [carried(d["boot"]["carried"][name]) for name in ("whole", "never_used")],
        pytest.approx([40_000, 198], rel=0.01),
    ),
    "code-line-reuse": (memory, ["too new", 0, 0]),
    "cowork": (lambda d: counts(d, "sessions", "input"), [2, 2000]),
    "drive-letter": (lambda d: counts(d, "projects", "sessions"), [1, 2]),
    "fast-mode": (lambda d: d["rows"][0]["carried"]["dollars"], pytest.approx(0.00297)),
    "gateway-one-id": (
        lambda d: [
            *counts(d, "requests", "input", "output"),
            round(d["boot"]["by_mode"][0]["typical_tokens"], -2),
        ],
        [3, 6000, 30, 1000],
    ),
    "index-only-memory": (
        lambda d: [(row["path"][-9:], sum(row["reuse"].values())) for row in d["rows"]],
        [("MEMORY.md", 1)],
    ),
    "linked-memory": (memory, ["returned", 1, 1]),
    "microcompact": (lambda d: d["waste"][0]["repeated_results"]["tokens"], 0),
    "rewind": (
        lambda d: [row["carried"]["input"] for row in d["rows"] if row["kind"] == "skill_body"],
        [259],
    ),
    "teammate-wakes": (
        lambda d: [*counts(d, "subagents"), d["boot"]["by_mode"][0]["boots"]],
        [1, 2],
    ),
    "unknown-types": (
        lambda d: [c["status"] for c in d["checks"] if c["name"] == "records"],
        ["ok"],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_case_gives_its_right_value(world, shared, name):
    home, (figure, right) = shared / "cases" / name / "home", CASES[name]
    case = json.loads((home.parent / "case.json").read_text())
    for file in (path for path in home.rglob("*") if path.is_file()):
        text = file.read_text().replace("@HOME@", str(world.user))
        put(world.user / file.relative_to(home), text)
    for link, target in case.get("links", {}).items():
        (world.user / link).symlink_to(target)
    world.run("sync")

    assert figure(json.loads(world.run(*case["command"], check=False).out)) == right
