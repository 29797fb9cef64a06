"""Every token has one source, in every grouping and filter."""

import csv
import io
import json
from datetime import timedelta

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from gauged.parsing.command_names import name_of
from tests.gauges.test_agreement import MIDNIGHT, MODELS
from tests.index.test_properties import another, examples

GROUPINGS = "source tool file server skill agent session project model day".split()  # noqa: SIM905
INPUT = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
TEXT = "the ledger closes on the last working day. " * 84
"""The test author counts 3.6 characters a token, so this is 1,003."""


def rows(world, by="source", *options):
    found = world.json("profile", "--by", by, *(options or ["--all"]))["rows"]
    return {row["name"]: row for row in found}


def start(world, **options):
    return world.session(**options).system(TEXT * 10, {}).prompt("go")


def last_usage(session):
    return next(r for r in reversed(session.records) if r["type"] == "assistant")["message"][
        "usage"
    ]


MOVES = st.tuples(
    st.sampled_from(
        """say read run mcp skill compact delegate fork zeroed pause rewind clear think switch
        odd_usage unfinished iterations side""".split()  # noqa: SIM905
    ),
    st.integers(0, 3),
    st.lists(st.integers(0, 300_000), min_size=5, max_size=5),
)


def act(world, session, move, size, counts):
    match move:
        case "say":
            session.prompt(TEXT * size).say(TEXT)
        case "read":
            session.read(f"/app/{size}.py", TEXT * size)
        case "run":
            session.call("Bash", TEXT * size, command="git diff")
        case "mcp":
            session.call("mcp__hub__get_pr", TEXT * size, number=size)
        case "skill":
            session.invoke_skill("ship", TEXT).say("shipped")
        case "compact":
            session.side_call("compact").compact().say("again")
        case "delegate":
            session.delegate("look", "scout").read("/app/0.py", TEXT).say("seen")
        case "fork" | "zeroed":
            session = world.track(session.fork(zeroed=move == "zeroed")).prompt("aside").say("ok")
        case "pause":
            session.go_cold(timedelta(hours=7 * size)).prompt("back").say("hello")
        case "rewind":
            session.rewind(size).prompt("instead").say("fine")
        case "clear":
            session.clear_results().say("cleared")
        case "think":
            session.think(TEXT * size).prompt("so").say("yes")
        case "switch":
            session.model = MODELS[size % len(MODELS)]
        case "odd_usage":
            usage = last_usage(session.say("odd"))
            usage.update(zip((*INPUT, "output_tokens"), counts, strict=False))
            usage["cache_creation"] = {"ephemeral_1h_input_tokens": counts[4] % (counts[1] + 1)}
            usage["cache_creation"]["ephemeral_5m_input_tokens"] = 0
            usage["server_tool_use"] = {"web_search_requests": size}
        case "unfinished":
            session.say(TEXT).records[-1]["message"]["stop_reason"] = None
            last_usage(session)["output_tokens"] = size
        case "iterations":
            usage = last_usage(session.say("twice"))
            usage.update({name: 2 * n for name, n in usage.items()}, iterations=[{**usage}] * 2)
        case "side":
            session.side_call("title")
    return session


def api_total(world, since, until):
    """From the files alone: the largest copy of each reply, and each side call."""
    sizes = {}
    for path in world.root.rglob("*.jsonl*"):
        for record in map(json.loads, path.read_text().splitlines()):
            holder = record.get("message") or record.get("attachment", {}).get("came") or {}
            if "usage" in holder and since <= record["timestamp"] < until:
                key, size = (
                    holder.get("id", record["uuid"]),
                    sum(holder["usage"].get(n, 0) for n in INPUT),
                )
                sizes[key] = max(size, sizes.get(key, 0))
    return sum(sizes.values())


@settings(examples(10), phases=[Phase.generate])
@given(
    st.lists(st.lists(MOVES, min_size=4, max_size=14), min_size=2, max_size=3), st.integers(0, 90)
)
def test_every_grouping_and_filter_adds_up_to_the_apis_totals(world, sessions, seconds):
    with another(world) as inner:
        for number, moves in enumerate(sessions):
            mode = "sdk-cli" if number % 2 else "cli"
            first = session = start(
                inner, cwd=f"/p{number % 2}", at=MIDNIGHT - timedelta(seconds=30), entrypoint=mode
            ).say("hi")
            for move in moves:
                session = act(inner, session, *move)
        cut = f"{MIDNIGHT + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%S}.000Z"
        inner.save()
        selections = {
            ("--all",): api_total(inner, "", "z"),
            ("--since", cut): api_total(inner, cut, "z"),
            ("--until", cut): api_total(inner, "", cut),
            ("--all", "--project", "/p0"): None,
            ("--since", cut, "--mode", "headless"): None,
            ("--session", first.id): None,
        }
        for selection, counted in selections.items():
            report = inner.json("report", *selection)
            sent = sum(report["corpus"]["tokens"].values()) - report["corpus"]["tokens"]["output"]
            assert counted in (None, sent)
            for by in GROUPINGS:
                found = rows(inner, by, *selection).values()
                sums = [
                    sum(row[name] or 0 for row in found)
                    for name in ("carried", "output", "dollars")
                ]
                dollars = pytest.approx(report["cost"]["dollars"] or 0, abs=1e-5)
                assert sums == [sent, report["corpus"]["tokens"]["output"], dollars], (
                    selection,
                    by,
                )
            boot = rows(inner, "source", *selection).get("boot", {"carried": 0})
            assert report["boot"]["carried"]["of_input"]["hits"] == min(sent, boot["carried"])


def test_a_result_is_sized_by_the_growth_and_carried_by_every_later_request(world):
    session = start(world).read("/app/a.py", TEXT * 3).call("Bash", TEXT, command="git diff --stat")
    session.call("Bash", TEXT, command="cd app && git -C src diff").say("one").say("two")

    tools, files = rows(world, "tool"), rows(world, "file")

    assert tools["Read"]["by_source"]["tool_result"] == pytest.approx(3034 * 4, rel=0.01)
    assert tools["git diff"]["by_source"]["tool_result"] == pytest.approx(1027 * (3 + 2), rel=0.02)
    assert files["/app/a.py"]["entered"] == pytest.approx(3040, rel=0.01)
    assert list(tools) == ["Read", "git diff", None]


def test_a_block_is_priced_by_its_place_in_the_cache(world):
    session = start(world).read("/app/a.py", TEXT * 10).say("one").say("two")
    boot, size = 10_055, sum(last_usage(session)[name] for name in INPUT)
    last_usage(session).update(
        cache_read_input_tokens=boot, cache_creation_input_tokens=size - boot - 3
    )

    found = rows(world)

    assert found["boot"]["dollars"] == pytest.approx(boot * (3.75 + 0.3 + 0.3) / 1e6, rel=0.01)
    assert found["tool_result"]["dollars"] == pytest.approx(10_058 * 2 * 3.75 / 1e6, rel=0.01)


@pytest.mark.parametrize("hidden", [30_000, -6000])
def test_growth_that_no_estimate_could_explain_is_unexplained_and_not_scaled_away(world, hidden):
    session = start(world).read("/app/a.py", TEXT).say("one")
    last_usage(session)["cache_read_input_tokens"] += hidden

    document = world.json("profile", "--all")

    found = {row["source"]: row["carried"] for row in document["rows"]}
    assert found["unexplained"] == pytest.approx(hidden, abs=200)
    assert found["tool_result"] == pytest.approx(1027, abs=200)
    assert document["total"]["unexplained_more" if hidden > 0 else "unexplained_less"] == abs(
        found["unexplained"]
    )


def test_what_a_rewind_dropped_is_carried_no_longer(world):
    session = start(world).say("one").type_skill("tidy", TEXT).read("/app/a.py", TEXT).say("two")
    session.rewind(1).prompt("instead").read("/app/a.py", TEXT).say("three").say("four")

    found = rows(world)

    assert found["push"]["carried"] == pytest.approx(1027 * 2, rel=0.03)
    assert found["tool_result"]["carried"] == pytest.approx(1027 * 3, rel=0.03)
    assert "unexplained" not in found
    body = next(row for row in world.rows("boot") if row["kind"] == "skill_body")
    assert body["carried"]["cache_read"] + body["carried"]["cache_write"] == pytest.approx(
        2 * body["tokens"], abs=1
    )
    assert world.json("show", "compaction", "--all")["waste"][0]["repeated_results"]["tokens"] == 0


def test_a_rewind_to_just_before_a_compaction_brings_the_old_context_back(world):
    session = start(world).read("/app/a.py", TEXT * 30).say("one").prompt("tidy up")
    session.compact().system(TEXT * 10, {}).say("two").rewind(1).prompt("instead").say("three")

    found = rows(world)

    assert found["tool_result"]["carried"] == pytest.approx(30_124 * 2, rel=0.01)
    assert found["tool_result"]["entered"] == pytest.approx(30_124, rel=0.01)
    assert "unexplained" not in found


def test_an_image_takes_no_more_than_an_image_can_and_a_notice_counts_for_its_file(world):
    session = start(world).read("/app/a.png")
    session.records[-1]["message"]["content"][0]["content"] = [{"type": "image"}]
    last_usage(session.say("one"))["input_tokens"] += 60_000
    other = start(world).say("one")
    other.attach("edited_text_file", TEXT, filename="/app/b.py", snippet=TEXT).say("two")

    assert rows(world)["unexplained"]["carried"] == pytest.approx(59_000, rel=0.01)
    assert rows(world, "file")["/app/b.py"]["carried"] == pytest.approx(1027, rel=0.02)
    assert (
        world.json("why", "b.py")["results"]["carried"]
        == rows(world, "file")["/app/b.py"]["carried"]
    )


def test_counts_that_do_not_fit_the_transcript_give_a_warning_and_no_shares(world):
    session = start(world)
    for _ in range(6):
        session.call("Bash", TEXT * 9, command="make").records[-2]["message"]["usage"] = {
            "input_tokens": 900,
            "output_tokens": 9,
        }

    assert "do not fit" in world.run("report").out
    assert world.rows("findings") == []


def test_a_stale_parent_is_no_rewind_if_the_context_did_not_shrink(world):
    session = start(world).say("one").prompt("more").read("/app/a.py", TEXT * 5).say("two")
    session.prompt("next").records[-1]["parentUuid"] = session.records[2]["uuid"]
    session.say("three")

    assert rows(world)["tool_result"]["carried"] == pytest.approx(5041 * 2, rel=0.01)


def test_a_cleared_result_leaves_and_reading_it_again_is_no_waste(world):
    session = start(world).read("/app/a.py", TEXT * 5).say("one").clear_results().prompt("again")
    session.read("/app/a.py", TEXT * 5).say("two")

    found = rows(world)

    assert found["tool_result"]["carried"] == pytest.approx(5041 * 2, rel=0.01)
    assert "unexplained" not in found
    assert world.json("show", "compaction", "--all")["waste"][0]["repeated_results"]["tokens"] == 0


@pytest.mark.parametrize(("is_kept", "requests"), [(True, 3), (False, 1)])
def test_thinking_is_carried_until_the_sizes_show_that_it_was_dropped(world, is_kept, requests):
    session = start(world).think(TEXT * 2).say("one").prompt("next").say("two").say("three")
    for record in session.records[-2:]:
        record["message"]["usage"]["cache_read_input_tokens"] -= 0 if is_kept else 2007

    found = rows(world)

    assert found["thinking"]["carried"] == pytest.approx(2007 * requests, rel=0.02)
    assert found["thinking"]["output"] == pytest.approx(2007, rel=0.02)
    assert "unexplained" not in found


def test_a_compaction_ends_all_but_the_messages_that_it_preserves(world):
    session = start(world).read("/app/old.py", TEXT * 2).read("/app/kept.py", TEXT)
    kept = [record["uuid"] for record in session.say("one").records[-3:]]
    session.compact(TEXT).records[-2]["compactMetadata"]["preservedMessages"] = {"uuids": kept}
    last_usage(session.system(TEXT * 10, {}).say("two"))["input_tokens"] += 1040

    files, sources = rows(world, "file"), rows(world)

    assert files["/app/old.py"]["by_source"]["tool_result"] == pytest.approx(2031 * 2, rel=0.02)
    assert files["/app/kept.py"]["by_source"]["tool_result"] == pytest.approx(1027 * 2, rel=0.02)
    assert sources["boot"]["carried"] == pytest.approx(10_057 * 4, rel=0.01)


def test_a_fork_with_zeroed_copies_carries_its_parents_blocks_at_their_real_sizes(world):
    parent = start(world).read("/app/a.py", "1 " * 9000).say("one")
    fork = world.track(parent.fork(zeroed=True)).prompt("aside").say("two")

    found = rows(world, "source", "--session", fork.id)

    assert found["tool_result"]["carried"] == pytest.approx(5025, rel=0.01)
    assert found["boot"]["carried"] == pytest.approx(10_057, rel=0.01)
    assert found["tool_result"]["entered"] == found["boot"]["entered"] == 0


def test_instruction_files_are_among_the_files_and_listings_stand_apart(world):
    session = world.session().system("Help.", {"mcp__hub__get_pr": "word " * 100})
    session.instructions({"/app/CLAUDE.md": "word " * 500}).prompt("go")
    session.call("mcp__hub__get_pr", TEXT * 4, number=7).say("one").say("two")

    server, why = rows(world, "server")["hub"], world.json("why", "get_pr")

    assert rows(world, "file")["/app/CLAUDE.md"]["carried"] == 1500
    listed = why["carried"]["cache_read"] + why["carried"]["cache_write"]
    assert server["listing"] == pytest.approx(listed, abs=1)
    assert server["listing"] == pytest.approx(3 * 115, rel=0.1)
    assert why["results"]["carried"] == pytest.approx(4037 * 2, rel=0.01)
    assert why["results"]["carried"] + why["inputs"]["carried"] == server["carried"]
    assert why["results"]["costliest"][0]["line"]["line"] == 5
    assert world.json("why", "mcp_server:hub")["results"] == why["results"]


def test_why_gives_an_agents_answers_and_its_own_spend_apart(world):
    parent = start(world)
    scout = parent.delegate("look", "scout").system(TEXT, {}).read("/app/a.py", TEXT).say("seen")
    answer = f"<task-notification>\n<task-id>{scout.records[0]['agentId']}</task-id>{TEXT * 2}"
    parent.say("waiting").prompt(answer).say("thanks")
    spent = sum(
        r["message"]["usage"][n] for r in scout.records if r["type"] == "assistant" for n in INPUT
    )

    why = world.json("why", "scout")

    assert why["subagents"]["carried"] == rows(world, "agent")["scout"]["carried"] == spent
    assert why["results"]["entered"] == pytest.approx(2070, rel=0.02)


def test_each_row_has_its_change_from_the_period_before(world):
    start(world, days_ago=8).call("Bash", TEXT, command="make").read("/app/a.py", TEXT).say("old")
    start(world).read("/app/a.py", TEXT * 3).call("Bash", TEXT, command="pytest -q").say("new")

    found = rows(world, "tool", "--since", "6d")

    assert found["Read"]["previous"]["carried"] == pytest.approx(1035, rel=0.02)
    assert (found["make"]["carried"], found["make"]["previous"]["carried"] > 1000) == (0, True)
    assert found["pytest"]["previous"]["carried"] == 0
    assert "+5.0k" in world.run("profile", "--by", "tool").out
    assert rows(world, "tool")["Read"]["previous"] is None


def test_a_session_shows_its_growth_its_events_and_its_costliest_blocks(world):
    session = start(world).read("/app/big.py", TEXT * 30).say("one").compact().say("two")

    found = world.json("profile", "--session", session.id[:8])["session"]

    usages = [r["message"]["usage"] for r in session.records if r["type"] == "assistant"]
    assert [p["tokens"] for p in found["growth"]] == [sum(u[n] for n in INPUT) for u in usages]
    assert all(sum(point["by_source"].values()) == point["tokens"] for point in found["growth"])
    assert [(event["what"], event["request"]) for event in found["events"]] == [("compaction", 3)]
    line = found["blocks"][0]["line"]
    assert (line["file"], line["line"]) == (str(session.path), 4)
    assert "tool result: Read app/big.py" in world.run("profile", "--session", session.id).out


def test_folded_stacks_add_up_and_keep_names_as_text(world):
    session = (
        start(world).read("/app/a;b\nc.py", TEXT).call("Bash", "ok", command="+cmd x").say("one")
    )
    total = world.json("profile")["total"]["carried"]

    for by in GROUPINGS:
        lines = world.run("profile", "--by", by, "--format", "folded").out.splitlines()
        assert sum(int(line.rpartition(" ")[2]) for line in lines) == total

    assert "tool_result;Read;/app/a,b\\nc.py " in world.run("profile", "--format", "folded").out
    exported = world.run("profile", "--by", "tool", "--format", "csv").out
    assert "'+cmd" in [row["name"] for row in csv.DictReader(io.StringIO(exported))]
    for by in GROUPINGS:
        for form in ("text", "json", "csv", "folded"):
            out = world.run(
                "profile", "--by", by, "--format", form, "--redact", "--session", session.id
            ).out
            assert not any(
                secret in out for secret in ("app/", "/app", "c.py", "cmd", session.id[:8])
            ), (by, form)


@pytest.mark.parametrize(
    ("records", "title"),
    [
        ([], "fix the build"),
        ([{"type": "summary", "summary": "Another session", "leafUuid": "x"}], "fix the build"),
        ([{"type": "summary", "summary": "Build fixed"}], "Build fixed"),
        ([{"type": "ai-title", "aiTitle": "Old"}, {"type": "ai-title", "aiTitle": "New"}], "New"),
        (
            [{"type": "custom-title", "customTitle": "Mine"}, {"type": "ai-title", "aiTitle": "A"}],
            "Mine",
        ),
    ],
)
def test_a_session_has_its_title_everywhere(world, records, title):
    session = world.session().prompt("<command-name>/model</command-name>")
    session.prompt("<ide_opened_file>a.py</ide_opened_file> fix\nthe build").read("/a.py").say("ok")
    session.records += records

    tables = [world.rows("sessions"), world.rows("reads"), world.json("archive", "list")["rows"]]

    assert [found[0]["title"] for found in tables] == [title] * 3
    assert rows(world, "session")[session.id]["title"] == title
    assert title in world.run("why", "/a.py").out
    assert (
        title
        not in world.run("report", "--session", session.id, "--redact", "--format", "html").out
    )


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("cd app && FOO=1 timeout 60 pytest -q tests | tail", "pytest"),
        (".venv/bin/python3 -m pytest", "pytest"),
        ("git -C repo --no-pager diff main", "git diff"),
        ("npm run test:e2e -- --watch", "npm run test:e2e"),
        ("gh pr view 7", "gh pr view"),
        ("go run cmd", "go run"),
        ("for f in a b; do grep x $f; done", "grep"),
        ("sudo -u bob kubectl --context prod get pods", "kubectl get"),
        (". ./env.sh; X=$(git rev-parse HEAD); python3 -u -m pytest", "pytest"),
        ('nvm use 18 && bash -lc "npm -w api test"', "npm test"),
        ("echo hello", "echo"),
        ("", None),
    ],
)
def test_a_command_goes_by_its_program_and_subcommand(command, name):
    assert name_of(command) == name
