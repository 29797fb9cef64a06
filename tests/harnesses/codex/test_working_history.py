"""Real rollouts, by themselves and beside real sessions of Claude Code."""

import json
import random
import shutil
from collections import Counter

import pytest

from tests.harnesses.codex.checks import counted, unexplained_share
from tests.index.test_resuming import assert_equals_a_rebuild, grow
from tests.world import TABLES

TOKENS = {"input": 10_854_468, "cache_creation": 0, "cache_read": 94_793_856, "output": 391_348}


def own_records(path):
    records = [json.loads(line)["payload"] for line in path.read_text().splitlines()]
    is_copy = False
    for one in records:
        is_copy = (
            one["turn_id"] < records[0]["id"] if one.get("type") == "task_started" else is_copy
        )
        yield from () if is_copy else [one]


def test_they_give_the_independent_counts(rollouts):
    records = (one for path in rollouts.user.glob(".codex/**/*.jsonl") for one in own_records(path))
    calls = Counter(one.get("name") for one in records if one.get("type", "").endswith("_call"))

    corpus = rollouts.corpus()
    assert counted(rollouts) == (1216, TOKENS)
    assert (corpus["sessions_by_harness"], corpus["subagents"]) == ({"codex": 57}, 15)
    assert (corpus["tool_calls"], corpus["compactions"]) == (calls.total(), 5)
    assert rollouts.by_name("tools")["apply_patch"]["invoked"] == calls["apply_patch"]
    # These stand only in what subagents copied from their parents, which they carry all the same.
    texts = (path.read_text() for path in rollouts.user.glob(".codex/**/*.jsonl"))
    waits = sum(text.count('"name":"wait_agent"') for text in texts)
    assert rollouts.json("why", "wait_agent")["results"]["blocks"] == waits
    assert (corpus["unparsed_lines"], corpus["not_on_record"]["interrupted"]) == (0, 4)
    assert unexplained_share(rollouts) < 0.1
    # Subagents were given new tasks after long pauses, and no turn waited that long.
    assert {"cache_subagent", "cache_wait"} & {f["kind"] for f in rollouts.rows("findings")} == {
        "cache_subagent"
    }
    assert rollouts.json("report", "--all")["cost"]["unpriced"] == 0


def test_each_harness_has_the_figures_that_it_would_have_alone(rollouts, working):
    def everything(world, *options):
        found = {name: world.json("show", name, "--all", *options) for name in TABLES}
        found["report"] = world.json("report", "--all", *options)
        for name in ("generated_at", "history", "archive", "findings"):
            del found["report"][name]
        del found["findings"]
        return {name: {**one, "selection": None} for name, one in found.items()}

    both = {name: everything(working, "--harness", name) for name in ("claude_code", "codex")}
    report, skills = working.json("report", "--all"), working.rows("skills")
    assert report["corpus"]["sessions_by_harness"] == {"claude_code": 54, "codex": 57}
    assert report["corpus"]["requests"] == 4593 + 1216
    assert report["boot"] == both["claude_code"]["report"]["boot"]
    for name, alone in both.items():
        assert report["by_harness"][name]["boot"] == alone["report"]["boot"]
        assert report["by_harness"][name]["cost"] == alone["report"]["cost"]
        own = [row for row in skills if row["harness"] == name]
        assert own == [{**row, "harness": name} for row in alone["skills"]["rows"]]

    for name, other in (("codex", ".claude"), ("claude_code", ".codex")):
        shutil.rmtree(working.home.path)
        (working.user / other).rename(aside := working.base / "aside")
        assert everything(working) == both[name]
        aside.rename(working.user / other)


@pytest.mark.parametrize("seed", range(3))
def test_rollouts_written_in_any_pieces_equal_a_rebuild(rollouts, resumed, seed):
    rng, paths = random.Random(seed), sorted(rollouts.user.glob(".codex/**/*.jsonl"))
    mains = [path for path in paths if b'"subagent"' not in path.read_bytes()[:999]]
    chosen = rng.sample([path for path in mains if 80_000 < path.stat().st_size < 1_500_000], 3)
    whole = {path: path.read_bytes() for path in chosen}
    shutil.rmtree(rollouts.user / ".codex/sessions")

    grow(rollouts, whole, rng, syncs=20)

    assert_equals_a_rebuild(rollouts)
    assert resumed[True] > resumed[False]
