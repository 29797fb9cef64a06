"""Planted histories go through the real pipeline to each verdict, on both sides of each threshold.

The expected verdicts are worked out by hand from the studies' published rules.
"""

import json
from fractions import Fraction

import pytest

from gauged.research.studies import analysis, spec_file
from gauged.research.studies.measures import Share
from tests.research.planted import (
    INSUFFICIENT,
    catalog,
    counts,
    dated,
    day,
    judged,
    memories,
    notes,
    outcome,
    passage,
    register,
    register_with_floors,
    session,
)
from tests.world import put


def cases(*rows):
    def name(value):
        return ",".join(f"{k}={v}" for k, v in value.items()) if isinstance(value, dict) else value

    return pytest.mark.parametrize(("planted", "expected"), rows, ids=name)


def plant_tiers(world, t1, rich, sparse, middling=(0, 0), mediated=None):
    """Each pair is (exercised, objects). `mediated` is (mediated reads, reads)."""
    skills = catalog(t1[1])
    author = session(world, skills=skills)
    for name in list(skills)[: t1[0]]:
        author.invoke_skill(name)
    kinds = {"rich": rich, "sparse": sparse, "middling": middling}
    read = [path for kind, (k, n) in kinds.items() for path in notes(world, kind, n)[:k]]
    led, reads = mediated or (len(read), len(read))
    read += read[:1] * (reads - len(read))
    for path in read[led:]:
        author.read(path)
    author.call("Glob", "\n".join(map(str, read)), pattern="*.md")
    for path in read[:led]:
        author.read(path)


C26 = {"t1": (30, 30), "rich": (1, 20), "sparse": (1, 20)}


@cases(
    ({}, "supported"),
    # T1 / T2 is 10, then just under.
    ({"t1": (15, 30)}, "supported"),
    ({"t1": (15, 31)}, "revised P2"),
    # T2 / T3 is 10.01, then 9.99.
    ({"rich": (0, 0), "sparse": (1, 450)}, "supported"),
    ({"rich": (0, 0), "sparse": (1, 451)}, "revised P2"),
    # T1 is above T2, then level with it.
    ({"t1": (3, 59), "rich": (0, 20), "sparse": (2, 20)}, "revised P2"),
    ({"t1": (3, 60), "rich": (0, 20), "sparse": (2, 20)}, "refuted"),
    # The same inversion is not evaluable in a month with 29 objects in a tier.
    ({"t1": (1, 30), "rich": (0, 0), "sparse": (2, 30)}, "refuted"),
    ({"t1": (1, 29), "rich": (0, 0), "sparse": (2, 30)}, "revised P2"),
    ({"t1": (1, 30), "rich": (0, 0), "sparse": (2, 29)}, "revised P2"),
    # Rich / sparse is 3, then just over.
    ({"rich": (1, 10), "sparse": (1, 30)}, "supported"),
    ({"rich": (1, 10), "sparse": (1, 31)}, "revised P3?"),
    # Rich / sparse is 19 against a T1 / T2 of 20, then both are 20.
    ({"rich": (1, 1), "sparse": (1, 19), "middling": (0, 20)}, "revised P3?"),
    ({"rich": (1, 1), "sparse": (1, 20), "middling": (0, 19)}, "refuted"),
    # Rich / sparse is 19.5, then 20.4, against a T2 / T3 of 20.02.
    ({"rich": (1, 22), "sparse": (1, 428)}, "revised P3?"),
    ({"rich": (1, 21), "sparse": (1, 429)}, "refuted"),
    # No sparse note was read, so P3 neither passes nor fails.
    ({"sparse": (0, 20)}, "supported"),
    ({"mediated": (7, 10)}, "supported"),
    ({"mediated": (69, 99)}, "revised P4?"),
)
def test_c26(world, planted, expected):
    register_with_floors(world, "c26")
    plant_tiers(world, **C26 | planted)

    assert outcome(judged(world, "c26")) == expected


C26B = {"t1": (2, 10), "rich": (3, 10), "sparse": (3, 10)}


@cases(
    # T2 / T1 is 1.5, just under that, just over 1, then 1.
    ({}, "supported"),
    ({"t1": (10, 49)}, "revised P1"),
    ({"t1": (9, 31)}, "revised P1"),
    ({"t1": (3, 10)}, "refuted"),
    ({"mediated": (8, 10)}, "supported"),
    ({"mediated": (39, 49)}, "revised P2?"),
    ({"mediated": (6, 10)}, "revised P2?"),
    ({"mediated": (29, 49)}, "refuted"),
    # Rich / sparse is 2, then over; and then it reaches T2 / T1, which is 3.
    ({"t1": (1, 10), "rich": (4, 10), "sparse": (2, 10)}, "supported"),
    ({"t1": (1, 10), "rich": (4, 9), "sparse": (2, 11)}, "revised P3?"),
    ({"t1": (1, 10), "rich": (3, 5), "sparse": (3, 15)}, "refuted"),
    # Rich / sparse is above T2 / T1 of 1.5, but refutes only from 2.
    ({"rich": (3, 7), "sparse": (3, 13)}, "revised P3?"),
    ({"rich": (4, 10), "sparse": (2, 10)}, "refuted"),
    # T2 is 2.222%, then 2.17%. No T1 event leaves P1 not evaluable.
    ({"t1": (0, 10), "rich": (0, 0), "sparse": (1, 45)}, "supported"),
    ({"t1": (0, 10), "rich": (0, 0), "sparse": (1, 46)}, "revised P4?"),
    ({"t1": (0, 10), "rich": (0, 5), "sparse": (0, 5)}, INSUFFICIENT),
)
def test_c26b(world, planted, expected):
    register_with_floors(world, "c26b")
    plant_tiers(world, **C26B | planted)

    assert outcome(judged(world, "C26b")) == expected


def plant_catalog(world, skills=100, calls=(5,), busy=1, sessions=3, long=0):
    """The `calls` to each skill are spread over the `busy` sessions. The first is `long`er."""
    listed = catalog(skills)
    invoked = [name for name, times in zip(listed, calls, strict=False) for _ in range(times)]
    listed |= {name: listed[name] + "x" * long for name in list(listed)[:1]}
    authors = [session(world, skills=listed) for _ in range(sessions)]
    for number, name in enumerate(invoked):
        authors[number % busy].invoke_skill(name)


@cases(
    ({"calls": (9,) * 3, "skills": 20}, "supported"),
    ({"calls": (9,) * 3, "skills": 19}, "revised P1?"),
    ({"calls": (9,) * 4, "skills": 10}, "revised P1 P4?"),
    ({"calls": (9,) * 9 + (1,) * 2, "skills": 27}, "refuted"),
    # The top five hold 60%, just under; 30%, just under.
    ({"calls": (3,) * 5 + (2,) * 5}, "supported"),
    ({"calls": (3,) * 5 + (2,) * 5 + (1,)}, "revised P2?"),
    ({"calls": (2,) + (1,) * 18, "skills": 200}, "revised P2?"),
    ({"calls": (1,) * 17, "skills": 200}, "refuted"),
    ({"busy": 2, "sessions": 5}, "supported"),
    ({"busy": 5, "sessions": 12}, "revised P3?"),
    # Seven idle entries of 21 characters, beside one of 63 and then of 64.
    ({"skills": 8, "long": 42}, "supported"),
    ({"skills": 8, "long": 43}, "revised P4?"),
    # With no call at all, P2 is not evaluable.
    ({"calls": ()}, "supported"),
    ({"skills": 0}, INSUFFICIENT),
)
def test_c27(world, planted, expected):
    register_with_floors(world, "c27")
    plant_catalog(world, **planted)

    assert outcome(judged(world, "c27")) == expected


@pytest.mark.parametrize(
    ("listed", "expected"),
    [(10, "supported"), (9, "revised P1"), (5, "revised P1"), (4, "refuted")],
)
def test_c27_holds_the_listed_skills_to_their_own_thresholds(world, listed, expected):
    """Two skills are invoked, of those listed and of 30 more that only a snapshot knows."""
    register_with_floors(world, "c27")
    world.install_hooks_only()
    for number in range(30):
        put(world.root / f"skills/old-{number}/SKILL.md", "---\ndescription: is on the disk\n---\n")
    session(world, skills=catalog(listed)).invoke_skill("skill-000").invoke_skill("skill-001")
    session(world, skills=catalog(listed))
    old = session(world, version="2.1.87")
    world.hook("SessionStart", source="startup", session_id=old.id, transcript_path=str(old.path))
    result = judged(world, "c27")

    assert counts(result, "ever_invoked", "ever_invoked_listed") == [(2, listed + 30), (2, listed)]
    assert outcome(result) == expected


def plant_rereads(world, indexed, orphans=(0, 0), readers=1, sessions=10):
    """Each pair is (read again, files), and each such file is read by so many of the sessions."""
    files = memories(world, indexed[1], orphans[1])
    authors = [session(world, on=31) for _ in range(sessions)]
    for path in files[: indexed[0]] + files[indexed[1] :][: orphans[0]]:
        for author in authors[:readers]:
            author.read(path)


@cases(
    ({"indexed": (2, 3)}, "supported"),
    # 10% are read again, then just over.
    ({"indexed": (1, 10)}, "refuted"),
    ({"indexed": (1, 9)}, "revised P1 P2?"),
    # 25%, then just under. The median is 0 either way.
    ({"indexed": (3, 12)}, "revised P2?"),
    ({"indexed": (3, 13)}, "revised P1 P2?"),
    # The median of a file never read and one read once: 1%, then just under.
    ({"indexed": (1, 2), "sessions": 50}, "supported"),
    ({"indexed": (1, 2), "sessions": 51}, "revised P2?"),
    ({"indexed": (1, 1), "readers": 2, "sessions": 11}, "supported"),
    ({"indexed": (1, 1), "readers": 2, "sessions": 10}, "revised P4?"),
    # Indexed / orphan is 3, just under, 1.5, just under; and then there are only 19 orphans.
    ({"indexed": (9, 10), "orphans": (6, 20)}, "supported"),
    ({"indexed": (10, 10), "orphans": (7, 20)}, "revised P3?"),
    ({"indexed": (3, 4), "orphans": (10, 20)}, "revised P3?"),
    ({"indexed": (5, 7), "orphans": (10, 20)}, "revised P3"),
    ({"indexed": (5, 7), "orphans": (10, 19)}, "supported"),
)
def test_c28(world, planted, expected):
    register_with_floors(world, "c28")
    plant_rereads(world, **planted)

    assert outcome(judged(world, "c28")) == expected


def plant_reuse(world, indexed, orphans=(0, 0), pulls=0):
    """Each pair is (pushed, files)."""
    files = memories(world, indexed[1], orphans[1])
    first, *others = (session(world) for _ in range(5))
    for path in files[: indexed[0]] + files[indexed[1] :][: orphans[0]]:
        first.say(passage(path.stem))
    for number in range(pulls):
        path = files[number // len(others)]
        others[number % len(others)].read(path, passage(path.stem)).say(passage(path.stem))


@cases(
    ({"indexed": (3, 20)}, "supported"),
    ({"indexed": (3, 21)}, "revised P1?"),
    # Push is 20% of the detections, just under, 5%, just under.
    ({"indexed": (1, 6), "pulls": 4}, "supported"),
    ({"indexed": (1, 6), "pulls": 5}, "revised P2"),
    ({"indexed": (1, 6), "pulls": 19}, "revised P2"),
    ({"indexed": (1, 6), "pulls": 20}, "refuted"),
    # Indexed / orphan is 2, just under; and then there are only 19 orphans.
    ({"indexed": (2, 5), "orphans": (4, 20)}, "supported"),
    ({"indexed": (3, 8), "orphans": (4, 20)}, "revised P3?"),
    ({"indexed": (3, 8), "orphans": (4, 19)}, "supported"),
    ({"indexed": (0, 6)}, INSUFFICIENT),
)
def test_c28b(world, planted, expected):
    register_with_floors(world, "c28b")
    plant_reuse(world, **planted)

    assert outcome(judged(world, "c28b")) == expected


@pytest.mark.parametrize(("alike", "expected"), [(3, "supported"), (4, INSUFFICIENT)])
def test_c28b_needs_half_of_its_files_to_have_a_fingerprint(world, alike, expected):
    register_with_floors(world, "c28b")
    files = memories(world, 6)
    for path in files[-alike:]:
        dated(path, passage("same"))
    for _ in range(5):
        session(world).say(passage("m0"))

    assert outcome(judged(world, "c28b")) == expected


def plant_for_all(world):
    """Enough for every study to be decided once its floors are met, in 9 projects and one month."""
    files = memories(world, 49)
    found = notes(world, "sparse", 99)
    session(world, skills=catalog(50)).read(found[0]).say(passage(files[0].stem))
    for number in range(8):
        session(world, on=30.9)
        session(world, cwd=world.base / f"work/other-{number}")


FLOORS = {
    "months": (("c26", "c26b", "c27", "c28b"), 2, lambda world: session(world, on=31)),
    "projects": (("c26b", "c27"), 10, lambda world: session(world, cwd=world.base / "work/tenth")),
    "t1_objects": (("c26", "c26b"), 100, lambda world: session(world, skills=catalog(51))),
    "t2_objects": (("c26", "c26b"), 100, lambda world: notes(world, "rich", 1)),
    "files": (("c28b",), 50, lambda world: memories(world, 50)),
}


@pytest.mark.parametrize("floor", FLOORS)
def test_one_short_of_a_floor_is_insufficient_and_one_more_is_judged(world, floor):
    studies, least, add_one = FLOORS[floor]
    for name in studies:
        register_with_floors(world, name, floor)
    plant_for_all(world)
    for name in studies:
        short = judged(world, name)
        assert (short["verdict"], short["reasons"]) == (INSUFFICIENT, [f"{floor} < {least}"])
        assert counts(short, floor) == least - 1
    for row in world.json("study", "status")["rows"]:
        assert (row["state"], row["floors"][0]["have"]) == ("accruing", least - 1)

    add_one(world)
    for row in world.json("study", "status")["rows"]:
        assert (row["state"], row["floors"][0]["have"]) == ("ready", least)
    for name in studies:
        assert judged(world, name)["verdict"] in ("supported", "revised", "refuted")


def test_the_shipped_studies_are_judged_from_the_session_that_meets_their_floor(world):
    """One history for all five. A session begins every three hours."""
    register(world)
    skills, files = catalog(40), memories(world, 99)
    found = notes(world, "sparse", 100)
    for number in range(1, 501):
        cwd = world.base / f"work/other-{number}" if number <= 9 else None
        author = session(world, on=20 + number / 8, cwd=cwd)
        if number == 10:
            author.skills(skills).invoke_skill("skill-000")
            author.call("Glob", "\n".join(map(str, found)), pattern="*.md")
            for path in found[:10]:
                author.read(path)
            author.say(". ".join(passage(path.stem) for path in files[:15]))

    def with_sessions(name, count):
        closed = day(20 + (count + 0.5) / 8)
        result = judged(world, name, "--until", f"{closed:%Y-%m-%d %H:%M}")
        assert counts(result, "sessions") == count
        return outcome(result), result["reasons"]

    assert with_sessions("c26", 499) == (INSUFFICIENT, ["sessions < 500"])
    assert with_sessions("c26", 500) == ("refuted", ["not P1"])
    assert with_sessions("c26b", 299) == (INSUFFICIENT, ["sessions < 300"])
    assert with_sessions("c26b", 300) == ("supported", [])
    assert with_sessions("c27", 499) == (INSUFFICIENT, ["sessions < 500"])
    assert with_sessions("c27", 500) == ("supported", [])
    assert with_sessions("c28b", 199) == (INSUFFICIENT, ["sessions < 200"])
    assert with_sessions("c28b", 200) == ("supported", [])
    assert with_sessions("c28", 200) == (INSUFFICIENT, ["files < 100"])
    memories(world, 100)
    assert with_sessions("c28", 200)[0] == "refuted"


def published_measures(study, given):
    """A known answer's input, under the names of the measures."""
    values = {
        name: Share(*v) if isinstance(v, list) else Fraction(str(v)) for name, v in given.items()
    }
    if study == "c26":
        return values | {"t1_objects": values["t1"].out_of, "t2_objects": values["t2"].out_of}
    names = {
        "ever_invoked_union": "ever_invoked",
        "ever_invoked_restricted": "ever_invoked_listed",
        "top5": "top_five",
        "zero_skill_sessions": "quiet",
        "dead_token_share": "unused_tokens",
        "indexed": "indexed_reread",
        "orphan": "orphan_reread",
    }
    values = {names.get(name, name): value for name, value in values.items()}
    if study == "c28":
        values |= {"files": values["ever_reread"].out_of, "orphans": values["orphan_reread"].out_of}
    return values


def test_the_published_figures_get_the_published_verdicts(shared):
    known = json.loads((shared / "known-answers.json").read_text())
    ours = [
        case for case in known if case["function"] in ("verdict_c26", "verdict_c27", "verdict_c28")
    ]
    assert len(ours) == 4
    for case in ours:
        study = case["function"].removeprefix("verdict_")
        spec, values = spec_file.shipped()[study].spec, published_measures(study, case["input"])
        # The figures were published pooled, so they stand for one cohort.
        judgement = analysis.judge(spec, values, analysis.tested(spec, values, {"all": values}))
        assert judgement.verdict == case["expected"]["verdict"], case["name"]
