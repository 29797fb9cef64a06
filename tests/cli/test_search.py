"""`gauged search` and `gauged session`."""

import json
import re
from collections import defaultdict

import pytest
from markdown_it import MarkdownIt

from tests.world import holders, put


def places(world, *query):
    return [row["where"] for row in world.json("search", *query)["rows"]]


def test_words_are_found_in_prompts_replies_tool_inputs_and_memories(world):
    session = world.session().prompt("Why does the Zeppelin leak?").say("A gasket is worn.")
    session.call("Bash", "valve: stuck", command="inspect --ballast").delegate("look").say("rudder")
    put(world.memory / "airship.md", "# Notes\n\nThe mooring mast needs paint.")
    world.run("sync")
    world.sweep()

    [row] = world.json("search", "zeppelin")["rows"]
    assert {name: row[name] for name in ("session", "project", "title", "where", "snippet")} == {
        "session": session.id,
        "project": str(world.project),
        "title": "Why does the Zeppelin leak?",
        "where": "prompt",
        "snippet": "Why does the Zeppelin leak?",
    }
    assert row["at"][:19] == session.records[0]["timestamp"][:19]
    queries = ("gasket", "ballast", "rudder", "mooring mast", "valve")
    assert [places(world, one) for one in queries] == [
        ["reply"], ["tool_input"], ["reply"], ["memory"], []
    ]  # fmt: skip
    assert places(world, "--exact", "valve: stuck") == ["tool_result"]
    assert world.json("search", "mast")["rows"][0]["file"] == str(world.memory / "airship.md")


def test_the_phrase_ranks_first_and_quotes_ask_for_it_alone(world):
    scattered = world.session(days_ago=1).prompt("pool pool pool connection")
    phrase = world.session(days_ago=400).prompt("x").say("The connection pool is " + "very " * 90)
    world.session().prompt("a connection")

    assert world.found("connection", "pool") == [phrase.id, scattered.id]
    assert world.found('"connection pool"') == [phrase.id]


@pytest.mark.parametrize(
    ("said", "typed", "missed"),
    [
        ("请帮我修复数据库连接的问题", "数据库", "数库"),
        ("请帮我修复数据库连接的问题", "连接", "接连"),
        ("東京タワーのAPIキーを更新します", "タワー", "ワタ"),
        ("東京タワーのAPIキーを更新します", "api", "apis"),
        ("ﾃﾞｰﾀﾍﾞｰｽを移行", "データベース", "テータ"),
        ("데이터베이스를 고쳐줘", "데이터베이스", "베데"),
        ("Le café est fermé🫠ici", "CAFE ferme", "caf"),
    ],
)
def test_other_scripts(world, said, typed, missed):
    session = world.session().prompt(f"{'filler ' * 100}{said}")

    [row] = world.json("search", typed)["rows"]
    assert row["session"] == session.id
    assert row["match"]
    assert world.found(missed) == []


@pytest.mark.parametrize(
    "text",
    ['say "hi', "a AND b", "NOT OR", "NEAR(x y)", "col:on*", "^caret", "--no-verify", "-rf", "=>",
     "C:\\temp\\new", "'; DROP TABLE said; --", "100%_", "🎉", "(((", "\x1b[31mred"],
)  # fmt: skip
def test_odd_characters_are_text(world, text):
    session = world.session().prompt(f"before {text} after")
    world.session().prompt("a plain one, with only b")

    assert world.found(text) == world.found("--exact", text) == [session.id]
    assert "\x1b" not in world.run("search", text).out


def test_a_scan_sees_texts_and_not_their_json(world):
    session = world.session().prompt("go").call("Bash", 'one\n"two"\tthrée\nnext 42', command="ls")
    put(session.path.with_suffix("") / "tool-results/big.txt", "first\nsecond needle-77")
    world.session().think("pondering quietly")

    for typed in ('"two"\tthrée', "one\n"):
        assert places(world, "--exact", typed) == ["tool_result"]
    for pattern in (r'^"two"\s+thr.e$', r"next \d+$", r"needle-\d\d"):
        assert places(world, "--regex", pattern) == ["tool_result"]
    assert places(world, "--exact", "pondering") == ["thinking"]
    # The n of an escaped line break, and another case.
    assert places(world, "--exact", "nnext") == places(world, "--exact", "THRÉE") == []
    assert "no regular expression" in world.fail("search", "--regex", "(")
    assert "everything" in world.fail("search", "--regex", "x*")
    assert "Say what" in world.fail("search", " ")


def test_a_scan_finds_a_string_that_lies_across_two_segments(world):
    session = world.session().prompt("go").call("Bash", "left-half|right-half", command="ls").save()
    whole = session.path.read_bytes()
    put(session.path, whole[: whole.index(b"|")])
    world.run("sync")
    put(session.path, whole)

    assert world.found("--exact", "half|right") == [session.id]
    assert len(world.segments(session.path)) == 2


@pytest.mark.parametrize("how", [[], ["--exact"]])
def test_filters_and_the_limit(world, how):
    other = world.base / "work/other"
    old = world.session(days_ago=50).prompt("kiwi")
    new = world.session(other).prompt("kiwi")
    for number in range(5):
        new.say(f"kiwi {number}")

    assert world.found(*how, "kiwi", "--since", "10d") == [new.id]
    assert world.found(*how, "kiwi", "--project", "app") == [old.id]
    assert len(places(world, *how, "kiwi", "--session", new.id)) == 6
    cut = world.json("search", *how, "kiwi", "--limit", "1")
    assert len({row["session"] for row in cut["rows"]}) == 1
    assert cut["found"] == {"sessions": 2, "files": 0, "out_of": 2}


def test_what_a_fork_copied_is_found_once_and_outlives_its_parent(world):
    parent = world.session().prompt("the quince plan").say("ok")
    fork = world.track(parent.fork()).prompt("aside").say("fine")
    assert world.found("quince") == [parent.id]

    world.run("archive", "forget", parent.id, "--yes")
    assert world.found("quince") == [fork.id]
    world.run("archive", "forget", fork.id, "--yes")
    assert holders(world.home.path, "quince") == []


def test_a_growing_session_is_found_as_after_a_rebuild(world, monkeypatch):
    monkeypatch.setattr("gauged.index.build.desk.CHECKPOINT_FROM_BYTES", 0)
    session = world.session().prompt("lemon start")
    for number in range(4):
        session.say(f"lemon {number}").prompt("lemon again")
        rows = world.json("search", "lemon", "--session", session.id)["rows"]

    world.run("sync", "--rebuild")
    assert len(rows) == 6
    assert rows == world.json("search", "lemon", "--session", session.id)["rows"]


def test_on_the_working_histories_it_finds_what_a_plain_reading_finds(working):
    def texts(record):
        content = (record.get("message") or {}).get("content")
        is_said = record["type"] in ("user", "assistant") and not record.get("isMeta")
        for block in [{"text": content}] if isinstance(content, str) else content or ():
            text = block.get("text") or json.dumps(block.get("input", ""))
            if is_said and not text.startswith("<"):
                yield text.replace("\\n", " ").replace("\\t", " ")

    lines = {path.stem: path.read_text().splitlines() for path in working.root.rglob("*.jsonl")}

    def holding(text):
        return {name for name in lines if any(text in line for line in lines[name])}

    for word in ("goroutine", "worktree", "deadlock"):
        # A fork holds its parent's records too, and either will do.
        by_record = defaultdict(set)
        for name in lines:
            for record in (json.loads(line) for line in lines[name] if word in line.lower()):
                if word in re.findall("[a-z0-9]+", " ".join(texts(record)).lower()):
                    by_record[record["uuid"]].add(name)
        found = set(working.found(word))
        assert by_record
        assert all(found & sessions for sessions in by_record.values())
        assert found <= holding(word) | holding(word.capitalize())
    for text in ("exit status 128", 'Errorf("'):
        assert set(working.found("--exact", text)) == holding(json.dumps(text)[1:-1]) != set()


class TestSession:
    @pytest.fixture
    def session(self, world):
        session = world.session().prompt("First wish").say("On it.\n\n  indented")
        session.call("Bash", "line one\nline two", command="make test").prompt("Second wish")
        session.delegate("Look around").say("Nothing there")
        return session.compact("They wished twice.").prompt("Third wish").say("Done.")

    def test_it_reads_in_order_with_results_folded_and_the_summary_by_its_prompts(
        self, world, session
    ):
        shown = world.run("session", session.id[:8]).out

        expected = [
            "First wish", "On it.\n\n    indented", "Bash make test  [2 lines]", "Second wish",
            "replaced 2 prompts", "- First wish\n  - Second wish", "They wished twice.",
            "Third wish", "Done.", "Subagent", "Nothing there",
            f"cd {world.project} && claude --resume {session.id}",
        ]  # fmt: skip
        assert re.search(".*".join(map(re.escape, expected)), shown, re.DOTALL), shown
        assert "line one" not in shown
        assert "restore" not in shown
        assert "line one" in world.run("session", session.id, "--full").out

    def test_a_swept_one_says_to_restore_it_first(self, world, session):
        world.run("sync")
        world.sweep()

        assert world.json("session", session.id)["resume"][0] == (
            f"gauged archive restore {session.id}"
        )
        assert "No session fits" in world.fail("session", "nothing")

    def test_a_moved_copy_repeats_nothing_and_a_rewind_is_marked(self, world):
        session = world.session().prompt("one").say("uno").prompt("two").say("dos")
        session.rewind(1).prompt("three").say("tres").save()
        put(world.root / "projects/moved" / session.path.name, session.path.read_bytes())

        [thread] = world.json("session", session.id)["threads"]
        assert [turn["text"] or turn["kind"] for turn in thread["turns"]] == [
            "one", "uno", "two", "dos", "rewind", "three", "tres"
        ]  # fmt: skip

    def test_markdown_and_a_terminal_keep_text_as_text(self, world):
        hostile = "```\n<img src=x>\n````\n![a](http://example.com/a) \x1b[2J"
        session = (
            world.session().prompt(hostile).say(hostile).call("Bash", hostile, command=hostile)
        )
        session.compact(hostile)

        markdown = world.run("session", session.id, "--format", "markdown", "--full").out
        html = MarkdownIt().render(markdown)
        assert "&lt;img src=x&gt;" in html
        assert "<img" not in html
        assert "\x1b" not in markdown + world.run("session", session.id, "--full").out


def test_a_title_is_found_until_it_is_changed_and_ranks_first(world):
    titled, other = world.session(days_ago=5).prompt("hi"), world.session().prompt("hello")
    other.say("About the café harbour.")
    titled.record("custom-title", customTitle="Café Harbour plans")

    assert world.found("cafe harbour") == [titled.id, other.id]
    assert (places(world, "plans harbour"), world.found("harb")) == (["title"], [])
    titled.record("custom-title", customTitle="Something else")
    assert world.found("cafe harbour") == [other.id]


def test_a_memory_hit_says_if_its_text_is_gone_and_how_to_get_it(world):
    for text in ("apricot", "bramble"):
        note = put(world.memory / "note.md", text)
        world.run("sync")

    def states():
        queries = ([word, *how] for word in ("apricot", "bramble") for how in ([], ["--exact"]))
        return [world.json("search", *query)["rows"][0]["state"] for query in queries]

    assert states() == ["replaced", "replaced", "current", "current"]
    note.unlink()
    assert states() == ["replaced", "replaced", "deleted", "deleted"]
    command = world.run("search", "apricot").out.partition("run: gauged ")[2].split()
    world.run(*command[:-1], target := world.base / "to")
    assert next(target.rglob("note.md")).read_text() == "apricot"


def test_what_the_harness_wrote_as_the_agent_is_shown_and_costs_nothing(world):
    session = world.session().prompt("An essay, please")
    session.say("Cats are sovereign.").records[-1]["message"]["model"] = "<synthetic>"
    error = session.prompt("More").say("API Error: 529").records[-1]
    error["message"]["model"], error["isApiErrorMessage"] = "<synthetic>", True
    session.prompt("[Request interrupted by user]")

    [thread] = world.json("session", session.id.upper())["threads"]
    assert [(turn["kind"], turn["text"]) for turn in thread["turns"][1:]] == [
        ("reply", "Cats are sovereign."),
        ("prompt", "More"),
        ("notice", "API Error: 529"),
        ("notice", "Request interrupted by user"),
    ]
    assert (places(world, "sovereign"), world.corpus()["requests"]) == (["reply"], 0)


def test_a_file_with_no_conversation_is_no_session_to_a_scan(world):
    world.session().prompt("apricot")
    put(world.root / "projects/p/left.jsonl", '{"type":"summary","summary":"An \\"apricot\\""}\n')

    found = world.json("search", "--exact", "apricot")

    assert [found["found"][name] for name in ("sessions", "files", "out_of")] == [1, 1, 1]
