"""Judging recorded runs of search against an index."""

import hashlib
import json
import shutil
from contextlib import closing
from dataclasses import dataclass, replace

import msgspec
import pytest
from scipy import stats

from gauged.core.rates import rate
from gauged.evidence.ledger import Ledger
from gauged.research.c34 import result as c34_result
from gauged.research.c34.rules import Tallies, Tally, rule_c29, rule_c34
from gauged.research.c34.scoring import answer_in, holds
from tests.world import put

C34 = ("study", "run", "c34")
INSUFFICIENT = "instrument-insufficient"


@dataclass(frozen=True)
class Planted:
    """Of an arm's answers, the first `located` read the document; `lucky` are right without."""

    correct: int
    located: int = 0
    lucky: int = 0
    marginal: int = 300
    cached: int = 0


SEARCH, INDEX, ORACLE = Planted(70, 80), Planted(50, 60), Planted(90, marginal=100)


class Folder:
    """Records of 100 confirmatory questions, so that a count is a percentage. They support C34."""

    def __init__(self, world, search=SEARCH, index=INDEX, oracle=ORACLE, **others):
        self.world, self.path = world, world.base / "records"
        self.index = {"author_model": "writer", "authoring_tokens": 1000, "files": []}
        self.questions, self.runs, self.freeze = [], [], None
        for n in range(115):
            name, text = f"private/{n:03}.md", f"The code is secret {n} here.".encode()
            put(self.path / "docs" / name, text)
            hashed = {"bytes": len(text), "sha256": hashlib.sha256(text).hexdigest()}
            self.index["files"].append({"path": name, "stored_as": name, "digest": "d", **hashed})
            gold = {"gold_file": name, "expected_answer": f"Secret {n} here"}
            kind = "confirmatory" if n < 100 else "unused"
            self.questions.append({"id": f"q{n}", "set": kind, "question": "Code?", **gold})
        for arm, planted in {"B": search, "C": index, "D": oracle, **others}.items():
            self.runs += [self._run(n, arm, planted) for n in range(100)]

    def _run(self, n, arm, planted):
        is_right = n < planted.correct - planted.lucky or n >= 100 - planted.lucky
        tokens = {"input": 1, "cache_creation": planted.marginal - 3, "output": 2}
        return {
            "id": f"q{n}",
            "arm": arm,
            "answer": f"it is SECRET  {n} here." if is_right else "no idea",
            "files_read": [f"private/{n:03}.md"] if n < planted.located else [],
            "tokens": {**tokens, "cache_read": planted.cached},
            "is_error": False,
            "models": ["claude-haiku-4-5"],
            "started_at": 2000.0,
            "prompt_sha256": arm * 2,
        }

    def frozen(self, **changes):
        self.save()
        names = ("index.json", "questions.json")
        self.freeze = {
            "frozen_at": 2000.0,
            "sha256": {n: hashlib.sha256((self.path / n).read_bytes()).hexdigest() for n in names},
            "prompts": {"B": "BB", "C": "CC", "D": "DD"},
            "questions_by": "model",
            "digests_by": "model",
            "blind": True,
            **changes,
        }
        return self

    def save(self):
        put(self.path / "index.json", json.dumps(self.index))
        put(self.path / "questions.json", json.dumps(self.questions))
        put(self.path / "runs.jsonl", "".join(json.dumps(run) + "\n" for run in self.runs))
        if self.freeze:
            put(self.path / "freeze.json", json.dumps(self.freeze))
        return self.path

    def judge(self, *options):
        return self.world.json(*C34, "--records", self.save(), *options)

    def outcome(self):
        """The verdict, and the checks that failed."""
        result = self.judge()
        return result["verdict"], [c["name"] for c in result["checks"] if c["passed"] is False]

    def refusal(self):
        return self.world.fail(*C34, "--records", self.save())


def k_of_n(found):
    return {"k": found["hits"], "n": found["out_of"], "rate": round(found["value"], 4)}


def test_the_public_records_reproduce_the_published_table(world, shared):
    expected = json.loads((shared / "c34/expected.json").read_text())
    result = world.json(*C34, "--records", shared / "c34")

    assert result["verdict"] == expected["verdict"] == "revised"
    assert (result["failed"], result["predictions"]) == (["P4"], expected["predictions"])
    assert result["models"] == [expected["answerer"]]
    for arm, figures in expected["arms"].items():
        found = result["arms"][arm]
        by_type = found["accuracy_by_type"].items()
        assert figures == {
            **{key: found[key] for key in ("scored", "errors", "tokens_total", "tokens_marginal")},
            **{key: k_of_n(it) for key, it in (found["finding"] or {}).items() if key in figures},
            "accuracy": k_of_n(found["accuracy"]),
            "accuracy_by_type": {key: {"k": it["hits"], "n": it["out_of"]} for key, it in by_type},
        }
    for kind, arms in expected["headroom"].items():
        assert arms == {arm: round(result["arms"][arm][f"headroom_{kind}"], 3) for arm in "BC"}
    pooled = "pooled_non_hydrated_wrong"
    assert k_of_n(result[pooled]) == expected[pooled]
    assert result["index_total_with_authoring"] == expected["c_total_with_authoring"]
    assert round(result["comparisons"][0]["fisher_p"], 5) == expected["fisher_p_accuracy_B_vs_C"]
    rows = {row["drop_flag"]: row for row in result["sensitivity"]}
    for published in expected["sensitivity"]:
        row = rows[published["drop_flag"]]
        assert (row["questions"], row["predictions"]) == (published["n"], published["predictions"])
        assert k_of_n(row[pooled]) == published[pooled]
        for measure in ("accuracy", "wrong_stop", "localization"):
            assert published[measure] == {arm: round(row[measure][arm]["value"], 4) for arm in "BC"}


def test_the_published_verdicts_follow_from_the_published_counts(shared):
    rules = {"verdict_c29": rule_c29, "verdict_c34": rule_c34}
    known = json.loads((shared / "known-answers.json").read_text())
    cases = [case for case in known if case["function"] in rules]
    assert len(cases) == 3
    for case in cases:
        given = {"wrong_stop": {"C": case["input"].get("wrong_stop_C")}, **case["input"]}

        def tally(arm, given=given):
            rates = [given.get(k, {}).get(arm) for k in ("correct", "located", "wrong_stop")]
            sums = [given.get(k, {}).get(arm, 0) for k in ("total_tokens", "marginal_tokens")]
            return Tally(*(rate(k, given["scored"]) if k else rate(0, 0) for k in rates), *sums)

        ruling = rules[case["function"]](Tallies(*map(tally, "BCD"), given.get("authoring_tokens")))
        assert {key: getattr(ruling, key) for key in case["expected"]} == case["expected"]


@pytest.mark.parametrize(
    ("search", "index", "verdict", "failed"),
    [
        (SEARCH, INDEX, "supported", []),
        (Planted(47, 80), INDEX, "supported", []),
        (Planted(46, 80), INDEX, "revised", ["P1"]),
        (replace(SEARCH, cached=300), INDEX, "supported", []),
        (replace(SEARCH, cached=301), INDEX, "revised", ["P2"]),
        (SEARCH, Planted(50, 79, lucky=1), "supported", []),
        (SEARCH, Planted(50, 79, lucky=2), "revised", ["P3prime"]),
        (replace(SEARCH, marginal=299, cached=200), INDEX, "revised", ["P4"]),
        (SEARCH, replace(INDEX, marginal=299, cached=200), "revised", ["P4"]),
        (SEARCH, Planted(50, 80), "revised", ["P5"]),
        # Of the 60 answers given without locating, 48 are wrong, then 47.
        (SEARCH, replace(INDEX, lucky=12), "supported", []),
        (SEARCH, replace(INDEX, lucky=13), "revised", ["P5"]),
        # There are 19 such answers, then 20.
        (Planted(70, 95, lucky=5), Planted(50, 86, lucky=5), "supported", []),
        (Planted(70, 95, lucky=5), Planted(50, 85, lucky=5), "revised", ["P5"]),
        # With its authoring, the index costs 310 a question.
        (Planted(46, 80, cached=320), INDEX, "refuted", ["P1", "P2"]),
        (Planted(46, 80, cached=319), INDEX, "revised", ["P1", "P2"]),
        (Planted(47, 80, cached=320), INDEX, "revised", ["P2"]),
    ],
)
def test_each_threshold_decides_on_the_right_side(world, search, index, verdict, failed):
    result = Folder(world, search, index).judge()
    assert (result["verdict"], result["failed"]) == (verdict, failed)


def test_a_prediction_without_a_denominator_neither_passes_nor_fails(world):
    folder = Folder(world)
    for run in folder.runs[200:]:
        run["tokens"] = dict.fromkeys(run["tokens"], 0)
    result = folder.judge()
    assert (result["verdict"], result["predictions"]["P4"]) == ("supported", None)
    assert result["arms"]["B"]["headroom_marginal"] is None


@pytest.mark.parametrize(("index_located", "verdict"), [(70, "supported"), (71, "revised")])
def test_c29_sets_wrong_stops_against_all_of_searchs_errors(world, index_located, verdict):
    result = Folder(world, index=Planted(50, index_located)).judge()
    assert (result["verdict"], result["c29_verdict"]) == ("supported", verdict)


@pytest.mark.parametrize("position", [0, 100, 200])
def test_an_error_leaves_the_denominator_until_it_is_run_again(world, position):
    folder = Folder(world)
    answer = folder.runs[position]
    folder.runs[position] = {**answer, "is_error": True, "answer": None, "tokens": None}
    arm = folder.judge()["arms"][answer["arm"]]
    assert (arm["scored"], arm["errors"], arm["accuracy"]["out_of"]) == (99, 1, 99)
    assert folder.outcome() == (INSUFFICIENT, ["scored"])

    folder.runs.append(answer)
    assert folder.outcome() == ("supported", [])


@pytest.mark.parametrize("cause", ["model_drift", "outage", "budget"])
def test_a_run_lost_to_drift_an_outage_or_the_budget_bars_a_verdict(world, cause):
    folder = Folder(world)
    folder.runs[0] |= {"is_error": True, "error_class": cause, "answer": None, "tokens": None}
    assert folder.outcome() == (INSUFFICIENT, ["scored", "undisturbed"])


def test_one_valid_question_too_few_is_insufficient(world):
    folder = Folder(world)
    folder.questions[-1]["expected_answer"] = "not in the document"
    assert folder.outcome() == (INSUFFICIENT, ["valid_questions"])


@pytest.mark.parametrize(
    ("change", "check"),
    [
        ({"files_read": None}, "read_records"),
        ({"models": ["claude-opus-5"]}, "model"),
        ({"models": []}, "model"),
        ({"prompt_sha256": "another"}, "prompt"),
    ],
)
def test_one_unsound_run_is_insufficient(world, change, check):
    folder = Folder(world).frozen()
    folder.runs[150].update(change)
    assert folder.outcome() == (INSUFFICIENT, [check])


def test_documents_that_changed_came_or_went_are_insufficient(world):
    folder = Folder(world)
    docs = folder.path / "docs"
    extra = put(docs / "new.md", "new")
    assert folder.outcome() == (INSUFFICIENT, ["corpus"])
    extra.unlink()
    put(docs / "private/007.md", "The code is secret 7 here!")
    assert folder.outcome() == (INSUFFICIENT, ["corpus"])
    assert "private/007.md" in world.run(*C34, "--records", folder.path).out
    shutil.rmtree(docs)
    assert folder.outcome() == (INSUFFICIENT, ["valid_questions", "corpus"])


def test_a_frozen_design_must_be_kept_and_finished(world):
    folder = Folder(world).frozen()
    assert folder.outcome() == ("supported", [])
    folder.questions[0]["question"] = "An easier one?"
    assert folder.outcome() == (INSUFFICIENT, ["frozen_files"])
    folder.frozen(prompts={"B": "BB", "C": "CC", "D": "DD", "E": "EE"})
    assert folder.outcome() == (INSUFFICIENT, ["finished"])


def test_sight_of_the_digests_or_an_early_run_voids_even_too_few_answers(world):
    folder = Folder(world)
    assert folder.frozen(blind=None).outcome() == ("supported", [])
    assert folder.frozen(blind=False).outcome() == ("void", ["blind"])
    assert folder.frozen(frozen_at=2000.001).outcome() == ("void", ["frozen_first"])
    folder.runs.pop()
    assert folder.outcome()[0] == "void"


def test_no_runs_at_all_gives_unknowns_and_not_zeros(world):
    folder = Folder(world)
    folder.runs = []
    result = folder.judge()
    assert (result["verdict"], set(result["predictions"].values())) == (INSUFFICIENT, {None})
    assert result["arms"]["B"]["tokens_total"] is result["arms"]["B"]["accuracy"]["value"] is None
    assert "Each arm needs 100" in world.run(*C34, "--records", folder.path).out


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"id": "q999"}, "q999, which questions.json does not hold"),
        ({"id": "q0"}, "answers q0 in arm B a second time"),
        ({"arm": "Z"}, "`arm`"),
        ({"answer": None}, "needs `answer` and `tokens`"),
        ({"tokens": {"input": -1}}, "`tokens.input`"),
    ],
)
def test_a_damaged_run_is_refused_by_its_line(world, change, cause):
    folder = Folder(world)
    folder.runs[4].update(change)
    message = folder.refusal()
    assert "Line 5 of" in message
    assert cause in message


def test_damaged_or_missing_files_are_named(world):
    folder = Folder(world)
    runs = folder.save() / "runs.jsonl"
    put(runs, runs.read_bytes()[:-20])
    assert "Line 300 of" in world.fail(*C34, "--records", folder.path)
    runs.unlink()
    assert "it has no runs.jsonl" in world.fail(*C34, "--records", folder.path)
    folder.questions.append(folder.questions[0])
    assert "holds q0 2 times" in folder.refusal()
    folder.questions[0]["expected_answer"] = " "
    assert "`[0].expected_answer`" in folder.refusal()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_records_saved_on_windows_are_read(world, encoding):
    folder = Folder(world)
    folder.runs[99]["answer"] = "cut in half \ud83d"
    for path in folder.save().glob("*.json*"):
        put(path, path.read_text().replace("\n", "\r\n\r\n").encode(encoding))
    assert world.json(*C34, "--records", folder.path)["verdict"] == "supported"


def test_paired_tests_and_regret_use_the_questions_that_both_arms_answered(world):
    folder = Folder(world, index=Planted(50, 60, lucky=4), E=Planted(75, 90, marginal=50, cached=9))
    del folder.runs[0]
    result = folder.judge()
    compared = {(c["first"], c["second"], c["measure"]): c for c in result["comparisons"]}

    accuracy = compared["B", "C", "accuracy"]
    assert (accuracy["pairs"], accuracy["only_first"], accuracy["only_second"]) == (99, 24, 4)
    assert accuracy["mcnemar_p"] == pytest.approx(stats.binomtest(4, 28).pvalue, rel=1e-5)
    assert accuracy["first_is_higher"]
    assert compared["E", "B", "localization"]["only_first"] == 10
    search, both = (result["arms"][arm]["regret"] for arm in "BE")
    assert (search["marginal_tokens"], search["dearer"]) == (200, 99)
    assert (search["overspend"], search["overspend_pairs"]) == (3, 89)
    assert (both["marginal_tokens"], both["total_tokens"], both["cheaper"]) == (-50, -41, 100)


def test_the_flat_arm_shows_how_many_answers_it_was_given(world):
    folder = Folder(world, A=Planted(3))
    put(folder.path / "docs/private/003.md", "x" * 100_000 + "secret 3 here")
    assert k_of_n(folder.judge()["arms"]["A"]["ceiling"]) == {"k": 3, "n": 100, "rate": 0.03}


def test_an_answer_is_the_last_marked_line_or_else_the_end_of_the_reply():
    assert answer_in("ANSWER: no\nthen\n  answer:  at 10:30 \nbye") == "at 10:30"
    assert answer_in("x" * 600 + " the ANSWER: y") == "x" * 486 + " the ANSWER: y"
    assert holds("In 2019,\n Ten  EDGES.", " ten edges")
    assert holds("2019", "19")
    assert not holds("ten, edges", "ten edges")


def test_an_exploratory_run_gives_figures_and_no_verdict(world):
    folder = Folder(world)
    result = folder.judge("--exploratory")
    assert (result["verdict"], result["c29_verdict"]) == (None, None)
    assert result["arms"]["B"]["accuracy"]["hits"] == 70
    text = world.run(*C34, "--records", folder.path, "--exploratory").out
    assert "no verdict" in text
    assert "supported" not in text
    assert max(map(len, text.splitlines())) <= 80


def test_a_saved_result_holds_wherever_the_records_lie_until_they_change(world):
    folder = Folder(world)
    saved = put(world.base / "saved.json", json.dumps(folder.judge()))
    moved = shutil.copytree(folder.path, world.base / "moved")
    world.run(*C34, "--records", moved, "--assert-json", saved)
    folder.runs[0]["answer"] = "wrong"
    message = world.fail(*C34, "--records", folder.save(), "--assert-json", saved)
    assert "arms.B.accuracy.hits: was 70, is now 69" in message


def test_the_journal_keeps_the_last_result_without_any_name_or_text(world):
    world.run("sync")
    folder = Folder(world)
    for run in folder.runs:
        run["models"] = ["arn:aws:bedrock:123456789012:private/anthropic.claude-haiku-4-5-v1:0"]
    with closing(Ledger.open(world.home)) as ledger:
        assert c34_result.latest(ledger) is None
        folder.judge("--exploratory")
        folder.judge()
        last = msgspec.to_builtins(c34_result.latest(ledger))
    assert (last["verdict"], last["models"]) == ("supported", ["claude-haiku-4-5"])
    assert last["arms"]["C"]["wrong_stop"]["hits"] == 40
    kept = world.ledger("SELECT body FROM journal WHERE kind = 'c34-result'")
    assert len(kept) == 2
    assert not any(word in str(kept) for word in ("private", "ecret", "123456789012", "/"))
