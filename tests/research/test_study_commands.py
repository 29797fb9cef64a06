"""Registering, following, repeating and sharing a study, as a user does."""

import json
import os
from unittest import mock

import pytest
import xxhash

from gauged.capture.sync import sync
from gauged.core.listener import Listener
from gauged.research.studies import progress
from tests.research.planted import (
    INSUFFICIENT,
    REGISTERED,
    SPECS,
    at_time,
    catalog,
    counts,
    dated,
    day,
    explored,
    judged,
    memories,
    notes,
    passage,
    register,
    register_with_floors,
    session,
)
from tests.world import put

OWN = """
name = "Quiet"
title = "Are my sessions quiet?"
measures = ["quiet", "ever_reread"]

[floors]
sessions = 2

[[predictions]]
id = "most"
claim = "Most invoke nothing"
test = "quiet >= 2/3"

[verdict]
refuted = ["not most"]
"""
SECRET = "zanzibar"


def own(world, text=OWN):
    return put(world.base / "own.toml", text)


def states(world):
    return {row["study"]: row for row in world.json("study", "status")["rows"]}


def summary(world, on):
    world.save()
    now_ms = round(day(on).timestamp() * 1000)
    return sync(
        world.home, [world.root], Listener(), lambda s: progress.summary(s.db, s.stores, now_ms)
    )


class TestRegistration:
    def test_install_registers_every_shipped_study_once(self, world):
        world.install_hooks_only()
        first = states(world)
        world.install_hooks_only()

        assert list(first) == ["c26", "c26b", "c27", "c28", "c28b", "census"]
        assert {n: (r["registration"], r["registered_at"]) for n, r in states(world).items()} == {
            n: (1, r["registered_at"]) for n, r in first.items()
        }
        assert [row["name"] for row in world.json("study", "list")["rows"]] == [*first, "c34"]

    def test_a_study_that_is_not_registered_can_only_be_explored(self, world):
        session(world)

        assert "--exploratory" in world.fail("study", "run", "c27")
        assert explored(world, "c27")["verdict"] is None
        assert "c26, c26b, c27" in world.fail("study", "run", "c99")

    def test_only_an_exploratory_run_can_be_narrowed(self, world):
        register(world, "c27")
        session(world, on=-5), session(world, on=1, entrypoint="sdk-cli")
        session(world, on=2, cwd=world.base / "work/other"), session(world, on=3)

        for narrowing in (
            ("--project", "app"),
            ("--since", "2025-01-02"),
            ("--until", "2024-12-30"),
        ):
            assert "--exploratory" in world.fail("study", "run", "c27", *narrowing)
        assert counts(explored(world, "c27"), "sessions") == 3
        assert counts(explored(world, "c27", "--project", "other"), "sessions") == 1
        assert counts(explored(world, "c27", "--since", "2025-01-01"), "sessions") == 2
        assert counts(explored(world, "c27", "--mode", "headless"), "sessions") == 1

    def test_a_users_own_spec_mixes_measures_and_is_judged_in_exact_fractions(self, world):
        register(world, own(world))
        session(world).invoke_skill("a")
        session(world)
        assert judged(world, "quiet")["verdict"] == "refuted"

        session(world)
        result = judged(world, "QUIET")
        assert (result["verdict"], counts(result, "ever_reread")) == ("supported", (0, 0))

    def test_an_edit_is_refused_and_can_become_a_new_registration(self, world):
        register(world, own(world))
        session(world, on=1), session(world, on=3)
        edited = own(world, OWN.replace("2/3", "1/3"))

        assert "cannot be edited" in world.fail("study", "register", edited)
        assert "cannot be edited" in world.fail("study", "run", edited)
        assert judged(world, "quiet")["predictions"][0]["test"] == "quiet >= 2/3"
        register(world, edited, "--new", at=day(2))
        assert counts(judged(world, "quiet"), "sessions") == 1
        assert counts(judged(world, "quiet@1"), "sessions") == 2

    @pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
    def test_a_comment_or_another_encoding_is_no_edit(self, world, encoding):
        register(world, own(world))
        saved = own(world, f"# Café\n{OWN}".replace("\n", "\r\n").encode(encoding))

        assert "already registered" in register(world, saved).out

    def test_another_analyser_makes_a_registration_void_until_it_is_made_again(self, world):
        with mock.patch("gauged.research.studies.registry.ANALYSER", 0):
            register(world, own(world))
        session(world), session(world)

        assert judged(world, "quiet")["verdict"] == states(world)["quiet"]["state"] == "void"
        assert world.json("report")["studies"]["accruing"] == 0
        assert "(quiet). Run: gauged study register" in " ".join(world.run("report").out.split())
        register(world, "quiet")
        assert judged(world, "quiet")["verdict"] == "supported"

    def test_a_printed_spec_is_the_shipped_one(self, world):
        assert world.run("study", "spec", "C28B").out == (SPECS / "c28b.toml").read_text()

    @pytest.mark.parametrize(
        ("old", "new", "named"),
        [
            ("title", "titel", "`titel`"),
            ('title = "Are my sessions quiet?"', "", "`title`"),
            ('"Quiet"', '"my study"', "`name`"),
            ('"Quiet"', '"C34"', "`name`"),
            ('"ever_reread"', '"reread"', "`measures`: 'reread'"),
            ("sessions = 2", 'sessions = "2"', "`floors.sessions`"),
            ("sessions = 2", "quiet = 2", "`floors.quiet`"),
            ("[floors]", '[population]\nmodes = ["typed"]\n[floors]', "`population.modes[0]`"),
            ("quiet >= 2/3", "quite >= 2/3", "`predictions[0].test`: 'quite'"),
            ("quiet >= 2/3", "quiet = 1", "`predictions[0].test`"),
            ("quiet >= 2/3", "quiet", "`predictions[0].test`"),
            ("quiet >= 2/3", "quiet > 1e999", "`predictions[0].test`"),
            ("quiet >= 2/3", "quiet > 0 or max(1, 2) > 1", "`predictions[0].test`"),
            ('id = "most"', 'id = "quiet"', "`predictions[0].id`"),
            ("not most", "not P9", "`verdict.refuted[0]`: 'P9'"),
            ("[floors]", '[borrowed.x]\nvalue = "a"\nsource = ""\n[floors]', "`borrowed.x.value`"),
            ("[floors]", "[floors", "line 6"),
        ],
    )
    def test_a_bad_spec_is_refused_by_its_key(self, world, old, new, named):
        assert named in world.fail("study", "register", own(world, OWN.replace(old, new)))
        assert states(world) == {}


class TestProgress:
    def test_dates_carry_on_the_pace_and_the_latest_floor_binds(self, world):
        register(world, "c27")
        for number in range(28):
            session(world, on=number + 0.5, cwd=world.base / f"work/{number % 10}")
        with at_time(day(28.5)):
            status = states(world)["c27"]
            text = world.run("study", "status").out

        floors = {f["measure"]: (f["have"], (f["projected"] or "")[:10]) for f in status["floors"]}
        # 472 more sessions at one a day, from 29 January.
        assert floors == {
            "sessions": (28, "2026-05-16"),
            "months": (1, "2025-02-01"),
            "projects": (10, ""),
        }
        assert (status["binding_floor"], status["state"]) == ("sessions", "accruing")
        assert "Collecting until about 16 May 2026" in text
        assert status["looks"] == {"before_floor": 0, "exploratory": 0, "verdicts": []}

    def test_memory_files_are_projected_from_when_they_will_be_old_enough(self, world):
        register(world, "c28")
        memories(world, 100, on=2)
        for number in range(10):
            session(world, on=3 + number)
        with at_time(day(13)):
            assert states(world)["c28"]["projected"][:10] == f"{day(32):%F}"

    def test_with_no_pace_there_is_no_date(self, world):
        register(world)

        assert {row["projected"] for row in states(world).values()} == {None}

    def test_the_reports_line_follows_a_study_from_accruing_to_judged(self, world):
        assert summary(world, 0) is None
        register(world, own(world), "c27")
        session(world, on=1)
        line = summary(world, 2)
        assert (line.accruing, line.ready, line.judged) == (2, [], 0)
        assert (line.nearest.study, line.nearest.floor, line.nearest.have) == (
            "quiet",
            "sessions",
            1,
        )
        assert f"{line.nearest.projected:%F}" == f"{day(3):%F}"

        session(world, on=2)
        assert summary(world, 3).ready == ["quiet"]
        judged(world, "quiet")
        line = summary(world, 3)
        assert (line.accruing, line.ready, line.judged, line.nearest.study) == (1, [], 1, "c27")

    def test_the_reports_line_waits_for_the_notes(self, world):
        register_with_floors(world, "c26", "t2_objects")
        session(world)
        notes(world, "sparse", 99)
        assert summary(world, 2).nearest.have == 99

        notes(world, "rich", 1)
        assert summary(world, 2).ready == ["c26"]

    def test_looks_and_earlier_verdicts_are_disclosed(self, world):
        register(world, own(world))
        session(world)
        assert (
            judged(world, "quiet")["verdict"] == judged(world, "quiet")["verdict"] == INSUFFICIENT
        )
        explored(world, "quiet")
        session(world).invoke_skill("a")
        judged(world, "quiet")
        session(world)

        result = judged(world, "quiet")
        assert result["looks"] == {"before_floor": 1, "exploratory": 1, "verdicts": ["refuted"]}
        assert (result["verdict"], states(world)["quiet"]["verdict"]) == ("supported", "refuted")
        assert len(world.json("study", "runs", "quiet")["rows"]) == 5

    def test_a_change_inside_the_window_is_disclosed_and_one_before_it_is_not(self, world):
        register(world, "c27")
        for on, skills in ((-3, 2), (-2, 20), (1, 20), (2, 40)):
            world.session(at=day(on)).prompt("hi").skills(catalog(skills)).say("ok")

        (change,) = judged(world, "c27")["changes"]
        assert (change["at"][:10], change["source"]) == (f"{day(2):%F}", "noticed")
        assert len(states(world)["c27"]["changes"]) == 1
        assert "Your set-up changed 1 time" in world.run("study", "run", "c27").out
        assert world.json("study", "export", "c27")["changes"] == {"noticed": 1}


def plant_names(world):
    """A history that every study finds something in, with the secret in every name and text."""
    project = world.base / f"work/{SECRET}"
    note = put(project / f"{SECRET}.md", SECRET)
    memory = dated(memories(world, 1, cwd=project)[0].with_name(f"{SECRET}.md"), passage(SECRET))
    authors = [session(world, on=31, cwd=project, skills={SECRET: SECRET}) for _ in range(10)]
    authors[0].invoke_skill(SECRET).read(note).read(memory).say(passage(SECRET))
    return authors, note, memory


class TestRunningAgain:
    STUDIES = ("c26", "c27", "c28", "c28b", "census")

    def printed(self, world, *options):
        return [
            world.run("study", "run", name, "--format", output, *options).out
            for name in self.STUDIES
            for output in ("json", "text")
        ]

    def test_it_gives_the_same_bytes_after_growth_merging_deletion_and_a_rebuild(self, world):
        register(world)
        authors, note, memory = plant_names(world)
        world.run("sync")
        authors[0].say("so that the first run's evidence is in two segments")
        first = self.printed(world)

        authors[0].read(memory).invoke_skill(SECRET).delegate("more").say(passage("m0"))
        authors[1].invoke_skill(SECRET).read(note).say(passage(SECRET))
        world.track(authors[0].fork()).prompt("a fork").say("ok")
        world.save()
        os.utime(authors[0].path, (REGISTERED.timestamp(),) * 2)
        put(memory, "rewritten")
        note.unlink()
        world.run("sync")
        assert len(world.segments(authors[0].path)) == 1
        world.sweep()
        world.run("sync", "--rebuild")

        assert self.printed(world, "--again") == first
        assert counts(judged(world, "c27"), "top_five") == (3, 3)
        assert judged(world, "c27", "--again", json.loads(first[2])["run"][:6]) == json.loads(
            first[2]
        )

    def test_a_new_run_is_the_same_run_once_the_sources_are_swept(self, world):
        register(world)
        plant_names(world)
        first = self.printed(world)
        world.sweep()

        assert self.printed(world) == first

    def test_the_evidence_is_listed_with_its_length_and_hash(self, world):
        author = session(world)
        world.run("sync")
        author.say("a second segment")
        explored(world, "c27")
        data = author.path.read_bytes()

        (row,) = world.json("study", "evidence", "c27")["rows"]
        assert row == {
            "path": str(author.path),
            "generation": 1,
            "length": len(data),
            "xxh128": xxhash.xxh3_128_hexdigest(data),
        }

    def test_assert_json_passes_until_the_result_drifts(self, world):
        session(world)
        run = ("study", "run", "c27", "--exploratory")
        text = world.run(*run, "--format", "json").out
        saved = put(world.base / "saved.json", text.encode("utf-16"))
        world.run(*run, "--assert-json", saved)

        session(world).invoke_skill("a")
        message = world.fail(*run, "--assert-json", saved)
        assert "measures.sessions.value: was 1, is now 2" in message
        assert "--again" in message
        world.run(*run, "--assert-json", saved, "--again")
        put(saved, text.replace('"verdict": null', '"verdict": "supported"', 1))
        assert "verdict: was" in world.fail(*run, "--assert-json", saved, "--again")
        assert "not JSON" in world.fail(*run, "--assert-json", put(saved, "c27: text"))

    def test_a_new_build_gives_the_same_run_and_no_drift(self, world):
        register(world)
        session(world)
        run = ("study", "run", "c27")
        saved = put(world.base / "saved.json", world.run(*run, "--format", "json").out)

        with mock.patch("gauged.__version__", "99.0"):
            world.run(*run, "--assert-json", saved)
        assert world.json("study", "status", "c27")["rows"][0]["looks"]["before_floor"] == 1

    def test_a_run_that_no_longer_comes_out_the_same_fails(self, world):
        session(world, skills=catalog(1))
        explored(world, "c27")

        with mock.patch("gauged.research.studies.use._CHARS_PER_TOKEN", 3):
            assert "listing_tokens" in world.fail("study", "run", "c27", "--again")

    def test_other_bytes_under_the_same_name_are_refused(self, world):
        author = session(world)
        explored(world, "c27")
        world.segments(author.path)[0].unlink()
        world.home.catalog.unlink()
        author.path.write_bytes(author.path.read_bytes().replace(b"go on", b"go in"))

        assert "not the one in this run's manifest" in world.fail("study", "run", "c27", "--again")

    def test_forgetting_leaves_no_name_behind_and_ends_the_run(self, world):
        register(world)
        authors, *_ = plant_names(world)
        assert SECRET in "".join(self.printed(world))
        world.run("archive", "forget", "--project", SECRET, "--yes")

        stored = [path.read_bytes() for path in world.home.path.rglob("*") if path.is_file()]
        assert not [d for d in stored if SECRET.encode() in d or authors[0].id.encode() in d]
        assert "no longer in the archive" in world.fail("study", "run", "c28b", "--again")
        assert world.json("study", "export", "c28b")["measures"]["detections"]["value"] == 1


class TestSharing:
    def test_the_first_verdict_is_the_one_that_is_exported(self, world):
        register(world, own(world))
        session(world).invoke_skill("a"), session(world)
        judged(world, "quiet")
        session(world)
        judged(world, "quiet")

        assert world.json("study", "export", "quiet")["verdict"] == "refuted"
        assert world.json("study", "export", "quiet", "--run", "last")["verdict"] == "supported"

    def test_an_export_holds_no_name_path_text_or_date(self, world):
        register(world)
        register(world, own(world, OWN.replace("Quiet", SECRET).replace("most", SECRET)))
        plant_names(world)
        for name in ("c26", "c27", "c28", "c28b", "census", SECRET):
            world.run("study", "export", name, "--to", world.base / "out")
        files = {path.name: path.read_text() for path in (world.base / "out").iterdir()}

        assert len(files) == 12
        everything = "".join([*files, *files.values()])
        assert not [word for word in (SECRET, str(world.base), "2025-") if word in everything]
        markdown = next(text for name, text in files.items() if name[:3] + name[-3:] == "c27.md")
        assert "| sessions calling no skill | 9/10 90.0% (59.6-98.2%) | 82.1% |" in markdown

    def test_several_peoples_exports_stand_side_by_side(self, world):
        session(world)
        first = world.run("study", "export", "c27", "--exploratory", "--format", "json").out
        session(world).invoke_skill("a")
        explored(world, "c27")
        second = world.run("study", "export", "c27", "--format", "json").out
        files = put(world.base / "home.json", first), put(world.base / "a|b.json", second)

        rows = [line.split() for line in world.run("study", "compare", *files).out.splitlines()]
        assert ["home", "a|b", "Published"] in rows
        assert [
            "sessions",
            "calling",
            "no",
            "skill",
            "1/1",
            "100%",
            "1/2",
            "50.0%",
            "82.1%",
        ] in rows
        assert (
            r"| home | a\|b |" in world.run("study", "compare", *files, "--format", "markdown").out
        )
        assert [row["file"] for row in world.json("study", "compare", *files)["rows"]] == [
            "home",
            "a|b",
        ]
        put(files[1], second.replace('"analyser": ', '"analyser": 9'))
        assert "differ in spec or analyser" in world.run("study", "compare", *files).out
        put(files[1], json.dumps(explored(world, "c27")))
        assert "a|b.json is not an export" in world.fail("study", "compare", *files)

    def test_c34_is_run_listed_and_exported_like_the_others(self, world, shared):
        assert "--records" in world.fail("study", "export", "c34")

        assert (
            world.json("study", "run", "C34", "--records", shared / "c34")["verdict"] == "revised"
        )
        assert world.json("study", "list")["rows"][-1]["verdict"] == "revised"
        assert "76/120" in world.run("study", "export", "c34").out
        exported = world.run("study", "export", "c34", "--format", "json").out
        assert "revised" in world.run("study", "compare", put(world.base / "a.json", exported)).out
