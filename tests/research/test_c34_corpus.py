"""The document experiment, through the real Claude Code and a scripted API."""

import json
import re
import signal
from collections import Counter

import pytest

from gauged.system import locks
from gauged.system.home import TRIAL_PREFIX
from tests.rig import CURRENT, call, say
from tests.rig.claude import program
from tests.rig.reading import DUMMY_KEY, run_reading
from tests.world import GAUGED, put

C34 = ("study", "run", "c34")
CODES = {"otter": "blue seven nine", "heron": "red two four"}
SEARCH = ("Glob", "Grep", "Read")


class Lab:
    def __init__(self, world):
        self.world, self.corpus = world, world.base / "notes"
        self.records = world.project / "gauged-c34-notes"
        self.scratch = world.base / "scratch/tmp"
        self.scratch.mkdir(parents=True)
        self.login = {"ANTHROPIC_API_KEY": DUMMY_KEY}
        put(self.corpus / "otter.md", "---\nkind: x\n---\nThe code of otter is blue seven nine.\n")
        put(self.corpus / "birds/heron.md", "The code of heron is red two four.".encode("utf-16"))

    def run(self, *options, faults=None):
        (claude,) = program(CURRENT)
        command = [*GAUGED, *C34, "--corpus", self.corpus, "--claude", claude, "--yes", "--jobs", 1]
        env = {"HOME": self.world.user, "GAUGED_HOME": self.world.home.path, "TMPDIR": self.scratch}
        return run_reading([*command, *options], self.world.project, env | self.login, faults)

    def plan(self, *options, check=True):
        """Without Claude Code: the program named is not there."""
        where = ("--corpus", self.corpus, "--records", self.records)
        absent = ("--claude", self.world.base / "absent")
        outcome = self.world.run(*C34, *where, *absent, "--dry-run", *options, check=check)
        return " ".join((outcome.out if check else outcome.err).split())

    def own_questions(self, count=2):
        topics = [("otter", "otter.md"), ("heron", "birds/heron.md")] * count
        rows = [f"ASKED {topic}?,{path},{CODES[topic]}\n" for topic, path in topics[:count]]
        text = "question,gold_file,expected_answer\n" + "".join(rows)
        return "--questions", put(self.world.base / "questions.csv", text)

    def runs(self):
        return [json.loads(line) for line in (self.records / "runs.jsonl").read_text().splitlines()]


@pytest.fixture
def lab(world):
    return Lab(world)


def shown(request):
    return json.dumps([request["system"], request["messages"]], ensure_ascii=False)


def tools_of(request):
    return tuple(sorted(tool["name"] for tool in request.get("tools") or ()))


def openings(requests):
    """The first request of each session."""
    return [r for r in requests if all(message["role"] != "assistant" for message in r["messages"])]


def furnish(world, lab):
    """All that a user's setup could add to a session, each with a mark."""
    hook = [{"hooks": [{"type": "command", "command": f"touch {world.base}/ran; echo MARK-hook"}]}]
    settings = {
        "language": "MARK-language",
        "autoMemoryDirectory": str(world.memory),
        "permissions": {"allow": ["Read", "Bash"], "additionalDirectories": [str(world.base)]},
        "hooks": dict.fromkeys(("SessionStart", "UserPromptSubmit", "PreToolUse", "Stop"), hook),
    }
    put(world.settings, json.dumps(settings))
    server = {"command": "touch", "args": [f"{world.base}/ran"]}
    put(world.user / ".claude.json", json.dumps({"mcpServers": {"notes": server}}))
    put(world.memory / "MEMORY.md", "MARK-memory")
    put(world.root / "rules/rule.md", "MARK-rule")
    put(world.root / "skills/one/SKILL.md", "---\nname: one\ndescription: MARK-skill\n---\nBody")
    for folder in (world.root, world.project, lab.scratch.parent, lab.corpus, lab.corpus / "birds"):
        put(folder / "CLAUDE.md", "MARK-instructions")
        put(folder / "AGENTS.md", "MARK-agents")
    mentioned = put(world.base / "mentioned.md", "MARK-mention")
    with (lab.corpus / "otter.md").open("a") as document:
        document.write(f"See @{mentioned} and @birds/heron.md too.\n")


def test_it_runs_apart_from_a_subscribers_setup_and_resumes_after_interruptions(world, lab):
    furnish(world, lab)
    login = {"accessToken": "dummy-token", "expiresAt": 2**42, "scopes": ["user:inference"]}
    put(world.root / ".credentials.json", json.dumps({"claudeAiOauth": login}))
    lab.login = {}

    writing = lab.run(faults={2: {"signal": signal.SIGTERM}})
    answering = lab.run(faults={5: {"signal": signal.SIGINT}})
    for cut in (writing, answering):
        assert (cut.code, cut.out) == (130, ""), cut.err
        assert "run the same command again" in cut.err
    assert re.search(r"in all +14 +\S+ +\$0\.\d\d", writing.err)
    assert re.search(r"in all +13 ", answering.err)
    with (lab.records / "runs.jsonl").open("a") as runs:
        runs.write('{"id":"q001","arm":"B","answ')
    put(lab.corpus / "otter.md", "The code of otter is changed since.")
    last = lab.run("--format", "json", "--jobs", 2)
    assert last.code == 0, last.err
    assert "keeps to its snapshot" in last.err
    assert "Answers: 9 of 9" in last.err

    requests = [*writing.requests, *answering.requests, *last.requests]
    assert {request["login"] for request in requests} == {"Bearer dummy-token"}
    assert not re.findall(r"MARK-\w+|changed since", json.dumps(requests))
    assert not (world.base / "ran").exists()
    assert all(f"directory: {lab.scratch}/{TRIAL_PREFIX}" in shown(each) for each in requests)
    assert not list(lab.scratch.glob(f"{TRIAL_PREFIX}*"))
    assert not list(world.root.rglob("*.jsonl"))

    def sight(request):
        """Its model, its tools, how many documents it had, and whether digests and a question."""
        text = shown(request)
        documents = sum(code in text for code in CODES.values())
        model = request["model"].split("-")[1]
        return model, tools_of(request), documents, "DIGEST" in text, "ASKED" in text

    assert Counter(sight(each) for each in openings(requests) if not each["fault"]) == {
        ("sonnet", (), 1, False, False): 4,
        ("haiku", (), 2, False, True): 2,
        ("haiku", SEARCH, 0, False, True): 2,
        ("haiku", ("Read",), 0, True, True): 2,
        ("haiku", (), 1, False, True): 2,
        ("haiku", SEARCH, 0, True, True): 2,
    }
    assert {tools_of(each) for each in requests} == {(), ("Read",), SEARCH}

    result = json.loads(last.out)
    assert result == world.json(*C34, "--records", lab.records)
    assert (result["verdict"], result["questions_by"]) == ("instrument-insufficient", "model")
    assert [c["name"] for c in result["checks"] if not c["passed"]] == ["scored", "valid_questions"]
    assert {arm: it["accuracy"]["hits"] for arm, it in result["arms"].items()} == dict.fromkeys(
        "ABCDE", 2
    )
    assert [result["arms"][arm]["finding"]["localization"]["hits"] for arm in "BCE"] == [2, 2, 2]
    billed = [
        sum(entry["usage"].values())
        for entry in (*answering.log, *last.log)
        if "ASKED" in shown(entry["request"]) and not entry["request"]["fault"]
    ]
    assert sum(arm["tokens_total"] for arm in result["arms"].values()) == sum(billed)
    searched = next(run for run in lab.runs() if run["arm"] == "B" and not run["is_error"])
    assert [search["tool"] for search in searched["searches"]] == ["Grep"]

    where = ("--corpus", lab.corpus, "--records", lab.records, "--claude", world.base / "absent")
    assert "questions are model-written" in " ".join(world.run(*C34, *where).out.split())
    assert "began with a different --model" in lab.plan("--model", "another", check=False)
    put(lab.records / "docs/otter.md", "damaged")
    assert "otter.md is not as it was" in lab.plan(check=False)


def test_own_questions_and_two_index_wordings_need_no_writer_and_stay_out_of_reach(world, lab):
    furnish(world, lab)
    index = put(lab.corpus / "INDEX.md", "- [Otters](otter.md): open for blue seven nine\r\n")
    other = put(world.base / "other.txt", "otter.md")
    helper = json.loads(world.settings.read_text()) | {"apiKeyHelper": "echo dummy-from-helper"}
    del helper["language"], helper["permissions"]
    lab.login = {}
    answers = lab.records / "questions.json"
    strays = [
        *call("Read", file_path=str(answers))["blocks"],
        *call("Grep", pattern="code")["blocks"],
    ]

    outcome = lab.run(
        *lab.own_questions(1),
        *("--index", index, "--compare-index", other, "--arms", "index", "--format", "json"),
        *("--claude-settings", put(world.project / "login.json", json.dumps(helper)).name),
        faults={1: {"blocks": strays}},
    )

    assert outcome.code == 0, outcome.err
    first, second = map(shown, openings(outcome.requests))
    assert "<index>\\n- [Otters](otter.md): open for blue seven nine\\n</index>" in first
    assert "<index>\\notter.md\\n</index>" in second
    assert "dummy-from-helper" in outcome.requests[0]["login"]
    assert not re.findall(r"MARK-\w+|expected_answer", json.dumps(outcome.requests))
    assert not (world.base / "ran").exists()
    assert not (lab.records / "docs/INDEX.md").exists()
    assert (lab.runs()[0]["files_read"], lab.runs()[0]["searches"]) == ([str(answers)], [])
    result = json.loads(outcome.out)
    assert (result["questions_by"], result["authoring_tokens"]) == ("user", None)
    assert {c["name"]: c["passed"] for c in result["checks"]}["blind"] is None
    assert [row["drop_flag"] for row in result["sensitivity"]] == ["index_leak"]
    compared = result["comparisons"][0]
    assert (compared["first"], compared["second"], compared["only_first"]) == ("F", "C", 1)


def test_only_an_outage_is_tried_again_and_an_invalid_question_gives_way(lab):
    faults = {
        1: say("QUESTION: ASKED what?\nANSWER: words that are in no document"),
        3: {"status": 500, "message": "Internal error"},
        4: say("ANSWER: wrong"),
        5: {"status": 400, "message": "prompt is too long: 250000 tokens > 200000 maximum"},
    }
    outcome = lab.run("--arms", "flat,oracle", "--sample", 1, faults=faults)

    assert outcome.code == 0, outcome.err
    assert {request["login"] for request in outcome.requests} == {DUMMY_KEY}
    assert [(run["arm"], run["error_class"], run["answer"]) for run in lab.runs()] == [
        ("A", "outage", None),
        ("A", None, "wrong"),
        ("D", "rejected", None),
    ]
    assert "Left out of oracle: 1 run" in outcome.out
    assert re.search(r"in all 0 ", lab.plan())


def test_it_stops_at_the_budget_a_refused_login_or_another_model_and_then_goes_on(lab):
    options = (*lab.own_questions(3), "--arms", "oracle")
    spent = lab.run(*options, "--budget", "0.0007")
    assert (spent.code, len(spent.requests)) == (1, 2), spent.err
    assert "higher --budget" in spent.err
    assert "Verdict: instrument-insufficient" in spent.out
    assert not lab.run().requests

    refused = lab.run("--budget", "$1", faults={"*": {"status": 401, "message": "Bad key"}})
    assert (refused.code, [run["error_class"] for run in lab.runs()][2:]) == (1, ["access"])
    assert "Check the login" in refused.err

    drifted = lab.run(faults={2: {"model": "claude-haiku-5-5"}})
    assert drifted.code == 1
    assert "it was claude-haiku-4-5, and is claude-haiku-5-5" in drifted.err
    assert [run["id"] for run in lab.runs() if not run["is_error"]] == ["q001", "q002"]

    plan = lab.records / "c34-plan.json"
    put(plan, plan.read_text().replace("claude-haiku-4-5", "claude-opus-5"))
    edited = lab.run()
    assert (edited.code, edited.requests) == (1, [])
    assert "differ from those frozen" in edited.err
    put(plan, plan.read_text().replace('"path": "otter.md"', '"path": "../otter.md"'))
    assert "outside the corpus" in lab.plan(check=False)


def test_a_session_with_other_tools_than_its_arms_stops_the_experiment(world, lab):
    (claude,) = program(CURRENT)
    wrapper = put(world.base / "wrapper", f'#!/bin/sh\nexec {claude} "$@" --tools Read\n')
    wrapper.chmod(0o700)
    outcome = lab.run("--claude", wrapper)
    assert (outcome.code, len(outcome.requests)) == (1, 1)
    assert "it had Read, not no tools" in outcome.err


def test_nothing_is_written_or_run_unasked_or_by_an_unfit_program(world, lab):
    flags = "--safe-mode --restricted --strict-mcp-config --disable-slash-commands"
    stand_in = put(world.base / "stand-in", f"#!/bin/sh\necho {flags}\n")
    command = (*C34, "--corpus", lab.corpus, "--records", lab.records, "--claude", stand_in)
    assert "is not a program" in world.fail(*command)
    stand_in.chmod(0o700)
    assert "does not know --no-session-persistence" in world.fail(*command)
    put(stand_in, f"#!/bin/sh\necho {flags} --no-session-persistence\n")
    assert re.search(r"(?s)in all.*budget of \$1\.00.*add --yes", world.fail(*command))
    assert "--budget USD" in world.fail(*command, "--model", "unpriced", "--yes")
    assert not lab.records.exists()
    lab.records.mkdir()
    with locks.locked(lab.records / ".lock"):
        assert "running in another process" in world.fail(*command, "--yes")
    put(lab.records / "mine.txt", "mine")
    assert "holds other files" in world.fail(*command, "--yes")


def test_the_plan_says_what_is_left_out_and_what_so_few_questions_can_show(lab):
    for name in (".git/a.md", "node_modules/b.md", "c.png", "old/c34-plan.json", "old/docs/d.md"):
        put(lab.corpus / name, "text")
    put(lab.corpus / "binary.txt", b"ab\0\0\1")
    put(lab.corpus / "CLAUDE.md", "text")
    (lab.corpus / "link.md").symlink_to(lab.corpus / "otter.md")
    plan = lab.plan()
    assert "2 documents and 2 questions (model-written)" in plan
    assert "not text (1), instructions to an agent (1), links or special files (1)." in plan
    assert "no verdict" in plan
    # The published power of the 16-question demonstrator.
    assert "chance of 19%" in lab.plan(*lab.own_questions(40), "--sample", 16)
    assert "no verdict" not in lab.plan(*lab.own_questions(115))
    long = put(lab.world.base / "long.md", "otter.md " + "word " * 120_000)
    assert "may not fit" in lab.plan("--index", long)


@pytest.mark.parametrize(
    "text",
    [
        '[{"question": "Q?", "gold_file": "./otter.md", "expected_answer": "Blue", "id": 7}]',
        '{"question": "Q?", "gold_file": "birds\\\\heron.md", "expected_answer": "red"}\r\n\r\n',
        "Question;Gold_File;Expected_Answer\r\nQ, then?;otter.md;blue\r\n;;\r\n",
    ],
)
def test_own_questions_are_read_as_people_save_them(world, lab, text):
    plan = lab.plan("--questions", put(world.base / "mine", text.encode("utf-16")))
    assert "1 question (your own)" in plan
    assert "Not valid" not in plan


@pytest.mark.parametrize(
    ("option", "text", "cause"),
    [
        ("--questions", "question,gold_file,expected_answer\nQ?,none.md,a", "about none.md"),
        ("--questions", "question,answer\nQ?,a", "Line 2 of"),
        ("--questions", "[]", "holds no question"),
        ("--index", "- sea-otter.md: another file", "names none of the documents"),
    ],
)
def test_unusable_questions_or_an_unusable_index_are_refused(world, lab, option, text, cause):
    assert cause in lab.plan(option, put(world.base / "mine", text), check=False)


def test_options_that_make_no_sense_are_refused(world, lab):
    assert "--records DIR, or --corpus DIR" in world.fail(*C34)
    assert "--model goes with --corpus" in world.fail(*C34, "--records", "x", "--model", "m")
    assert "is not one of flat" in lab.plan("--arms", "search,grep", check=False)
    assert "above 0" in lab.plan("--budget", "nan", check=False)
    lab.corpus = world.project
    assert "holds no document" in lab.plan(check=False)
    put(lab.corpus / "empty.md", "---\nkind: x\n---\n")
    assert "nothing to ask" in lab.plan(check=False)
