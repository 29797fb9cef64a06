"""Which echoes of a memory count, by which channel, and which are decoys."""

import os
import time
from unittest import mock

import pytest

from benchmarks.reuse import measure
from tests.world import put

QUOTE = "always drain the amber queue before rotating the signing keys on staging"
OTHER = "the billing exporter silently drops invoices that were created on a leap day"
UNRECORDED = "2.1.87"
"""A version that records nothing of what it pushes into a context."""


def memory(world, name="deploy.md", text=f"# Deploy\n{QUOTE}.\n", days_ago=40):
    path = put(world.memory / name, text)
    os.utime(path, (time.time() - days_ago * 86_400,) * 2)
    return path


def channels(world, name="deploy.md", field="reuse"):
    (row,) = [row for row in world.rows("memory") if row["path"].endswith(f"/{name}")]
    return {channel: n for channel, n in row[field].items() if n}


def test_the_first_delivery_gives_the_channel(world):
    path = memory(world)
    text = path.read_text()
    world.session().read(path, text).prompt(f"You said: {QUOTE}").say(QUOTE)
    world.session().recall(path, text).read(path, text).say(QUOTE)
    world.session().prompt(QUOTE).read(path, text).say(QUOTE)
    world.session(version="2.0.65").prompt("hi").say(QUOTE).read(path, text)

    assert channels(world) == {"pull": 1, "push": 1, "user": 1, "unexplained": 1}


def test_a_search_hit_is_a_pull_only_if_the_hit_is_in_the_memory(world):
    path = memory(world)
    world.session(version=UNRECORDED).call("Grep", f"{path}:2:{QUOTE}", pattern="amber").say(QUOTE)
    world.session(version=UNRECORDED).call("Bash", QUOTE, command=f"cat {path.parent}/*.md").say(
        QUOTE
    )
    world.session(version=UNRECORDED).call(
        "Grep", f"/src/a.py:2:{QUOTE}\n{path}:1:# Deploy", pattern="a"
    ).say(QUOTE)

    assert channels(world) == {"pull": 2}


@pytest.mark.parametrize("hit", ["docs/deploy.md", "deploy.md", "/ops/predeploy.md"])
def test_a_hit_in_another_file_of_the_same_name_is_no_pull(world, hit):
    memory(world)
    world.session(version=UNRECORDED).call("Grep", f"{hit}:2:{QUOTE}", pattern="amber").say(QUOTE)

    assert channels(world) == {}


def test_words_that_the_memory_no_longer_held_are_not_its_return(world):
    path = memory(world)
    world.session(days_ago=30, version=UNRECORDED).say(QUOTE)
    world.session(days_ago=20, version=UNRECORDED).write(path, OTHER, before=path.read_text())
    world.session(days_ago=10, version=UNRECORDED).say(QUOTE)

    assert channels(world) == {"unexplained": 1}


def test_replies_and_tool_inputs_are_shown_apart(world):
    path = memory(
        world,
        text="Deploy with `shipit rollout --canary eu-west`, never `git push -f origin main`.",
    )
    world.session().recall(path, path.read_text()).call(
        "Bash", command="cd x && shipit rollout --canary eu-west"
    )
    world.session().recall(path, path.read_text()).call("Bash", command="git push -f origin main")

    assert channels(world, field="reuse_in_tool_inputs") == {"push": 1}
    assert channels(world, field="reuse_in_replies") == {}


@pytest.mark.parametrize(
    ("source", "echo", "found"),
    [
        (
            "部署之前必须先清空消息队列然后再轮换签名密钥。",
            "我记得**必须先清空消息队列\uff0c然后再轮换签名**。",
            True,
        ),
        ("部署之前必须先清空消息队列然后再轮换签名密钥。", "必须先清空消息队列吗", False),
        (
            "デプロイの前に必ずキューを空にしてから鍵を交換する",
            "ﾃﾞﾌﾟﾛｲの前に必ずキューを空にして",
            True,
        ),
        (QUOTE, "12→ALWAYS *drain* the\n13→amber-queue, before “rotating” the signing", True),
        (QUOTE, "always drain the amber queue before rotating", False),
        (QUOTE, "empty the amber queue first, and only then rotate staging's signing keys", False),
        (
            "See /srv/app/core/billing/export/jobs/nightly/run.py",
            "ls /srv/app/core/billing/export/jobs/nightly/run.py",
            False,
        ),
        ("| 0 | 0 | 1 | 0 | 0 | 1 | 0 | 0 | 1 |", "0 0 1 0 0 1 0 0 1", False),
    ],
)
def test_what_is_a_passage(world, source, echo, found):
    memory(world, text=source)
    world.session(version=UNRECORDED).prompt("hi").say(echo)

    assert channels(world) == ({"unexplained": 1} if found else {})


def test_boilerplate_is_credited_to_no_memory(world):
    memory(world, text=f"{QUOTE}\n{OTHER}")
    memory(world, "sibling.md", QUOTE)
    world.session(version=UNRECORDED).say(QUOTE)
    assert channels(world) == channels(world, "sibling.md") == {}

    world.session(version=UNRECORDED).say(OTHER)
    assert channels(world) == {"unexplained": 1}


def test_a_command_that_another_memory_spells_out_is_credited_to_neither(world):
    path = memory(world, text="Run `shipit rollout --canary eu`.")
    memory(world, "sibling.md", "We once ran shipit rollout --canary eu by mistake.")
    session = world.session().read(path, path.read_text())
    session.call("Bash", command="shipit rollout --canary eu")

    assert channels(world) == {}


def test_only_text_that_existed_before_the_session_and_in_its_project_counts(world):
    world.session(days_ago=50, version=UNRECORDED).say(QUOTE)
    world.session("/another/project", version=UNRECORDED).say(QUOTE)
    memory(world)

    assert channels(world) == {}


def test_a_session_that_edits_the_file_in_any_way_or_forks_one_that_did_never_counts(world):
    path = memory(world)
    editor = world.session(version=UNRECORDED).say(QUOTE).edit(path, "Deploy", "Ship")
    world.track(editor.fork()).prompt("again").say(f"So: {QUOTE}")
    world.session(version=UNRECORDED).say(QUOTE).call("Bash", command=f"echo more >> {path}")
    world.session(version=UNRECORDED).say(QUOTE).delegate("tidy up").write(
        path, "new", before="old"
    )

    assert channels(world) == {}


def test_a_subagents_echo_counts_for_its_session_and_what_it_relays_is_not_laundered(world):
    path = memory(world)
    world.session(version=UNRECORDED).delegate("look").read(path, path.read_text()).say(QUOTE)
    parent = world.session(version=UNRECORDED)
    parent.delegate("look").read("/src/a.py", QUOTE).say(QUOTE)
    parent.records[-1]["message"]["content"][0]["content"] = QUOTE
    parent.say(QUOTE)

    assert channels(world) == {"pull": 1}


def test_instructions_skill_bodies_and_hooks_are_followed_too(world):
    third = "prefer the streaming parser whenever a payload exceeds eleven megabytes in size"
    session = world.session().instructions({"/p/CLAUDE.md": QUOTE}).prompt("go")
    session.invoke_skill("ship", OTHER)
    session.attach("hook_additional_context", third, content=[third], hookEvent="PostToolUse")
    session.say(f"{QUOTE}. And {OTHER}. Also {third}.")

    found = {(row["kind"], row["name"], row["channel"]) for row in world.rows("reuse")}
    assert found == {
        ("instruction", "/p/CLAUDE.md", "push"),
        ("skill_body", "ship", "pull"),
        ("hook", "PostToolUse", "push"),
    }
    (push,) = world.rows("pushes")
    assert (push["name"], push["pushes"], push["reused"]["interactive"]["hits"]) == (
        "PostToolUse",
        1,
        1,
    )
    assert push["carried"]["cache_write"] == push["tokens"] > 0


def test_adding_or_editing_a_memory_does_not_rescan_the_history(world):
    path = memory(world)
    for days in (30, 20, 10):
        world.session(days_ago=days, version=UNRECORDED).say(f"{QUOTE}. {OTHER}.")
    assert "3 sessions indexed, 3 matched" in world.run("sync").err

    put(world.memory / "new.md", OTHER)
    put(path, f"{QUOTE}, and then some.")
    assert "0 sessions indexed, 0 matched" in world.run("sync").err

    # One that turns out to be old is looked for in the sessions after it, and in no others.
    memory(world, "old.md", OTHER, days_ago=15)
    assert "0 sessions indexed, 1 matched" in world.run("sync").err
    assert (channels(world), channels(world, "old.md")) == ({"unexplained": 3}, {"unexplained": 1})


@pytest.mark.parametrize(
    ("source", "echo"),
    [
        ("```\nuser_id: user_id,\n```", "Use `%Login{user_id: user_id, at: now}`."),
        ("To see the timings, run `oh my posh debug`.", "Please run oh my posh debug and post it."),
        (
            "```py\nfrom django.contrib.auth.models import User, Group\n```",
            "from django.contrib.auth.models import User, Group",
        ),
    ],
)
def test_a_line_of_code_that_nothing_delivered_is_no_return(world, source, echo):
    memory(world, text=source)
    world.session(version=UNRECORDED).prompt("hi").say(echo)

    (row,) = world.rows("memory")
    assert (row["status"], row["returns"], channels(world)) == ("too new", 0, {})


def test_a_scrap_of_code_is_no_reuse_even_after_a_read(world):
    path = memory(world, text="```\nuser_id: user_id,\n```")
    world.session().read(path, path.read_text()).say("Use `%Login{user_id: user_id}`.")

    assert channels(world) == {}


@pytest.mark.parametrize(
    ("version", "index", "credited"),
    [
        ("2.1.87", "- [Deploy](deploy.md)", True),
        ("2.1.242", f"- [Deploy](deploy.md): {QUOTE}", True),
        ("2.1.242", None, True),
        ("2.1.242", "- [Deploy](deploy.md)", False),
        ("2.1.358", f"- [Deploy](deploy.md): {QUOTE}", False),
        ("2.1.358", None, False),
    ],
)
def test_unexplained_needs_a_version_that_could_have_pushed_the_words_unrecorded(
    world, version, index, credited
):
    memory(world)
    if index:
        memory(world, "MEMORY.md", index)
    world.session(version=version).prompt("hi").say(QUOTE)

    assert channels(world) == ({"unexplained": 1} if credited else {})


def test_a_path_rule_is_not_credited_where_its_push_would_be_on_record(world):
    rule, boot = "/p/.claude/rules/go.md", "/p/CLAUDE.md"
    first = world.session("/p", days_ago=5, version="2.1.242").prompt("hi").read(boot, OTHER)
    first.attach("nested_memory", QUOTE, path=rule, content={"path": rule, "content": QUOTE})
    first.say("ok")
    world.session("/p", version="2.1.242").prompt("hi").say(f"{QUOTE}. And so: {OTHER}.")

    assert [(row["name"], row["channel"]) for row in world.rows("reuse")] == [(boot, "unexplained")]


def test_a_failure_while_matching_is_named_in_one_line_and_loses_no_other_count(world):
    path = memory(world)
    broken = world.session(days_ago=3).read(path, path.read_text()).say(QUOTE)
    with mock.patch("gauged.index.reuse.channels.trace", side_effect=KeyError):
        said = world.run("sync").err
    world.session().read(path, path.read_text()).say(QUOTE)

    (line,) = [line for line in said.splitlines() if broken.id in line]
    assert "Error while matching reuse" in line
    assert "Error while matching reuse" in world.findings("fail")
    assert "Reuse is unknown in 1 session" in world.run("show", "reuse").out
    assert (world.corpus()["requests"], world.rows("memory")[0]["reads"]) == (4, 2)
    assert channels(world) == {"pull": 1}

    broken.say("One more reply.")
    assert channels(world) == {"pull": 2}
    assert "matching reuse" not in world.findings("fail")


def test_recall_and_precision_are_at_least_99_percent(world, shared):
    score = measure(shared / "c34/docs", shared / "public-sessions", world.base, quotes=600)

    assert score.tried["an unrelated session"] == 90
    assert score.recall >= 0.99
    assert score.precision >= 0.99
