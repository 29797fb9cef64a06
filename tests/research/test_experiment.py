"""A crossover from plan to result, through the command line."""

import contextlib
import hashlib
import json
import shutil
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

from gauged.evidence.ledger import Ledger
from gauged.harnesses.claude_code.tools import call_of
from gauged.index.build.activity import signature
from gauged.research.crossover.record import summary
from gauged.system.home import TRIAL_PREFIX
from tests.world import put

MONDAY = datetime(2026, 1, 5, 4, tzinfo=UTC)
OFF = {"autoMemoryEnabled": False}
INDEX = "- [Deploy](deploy.md): how we ship"
# Round 1 of drand's default chain.
DRAND = ["--drand-round", 1, "--drand-value"]
VALUE = "101297f1ca7dc44ef6088d94ad5fb7ba03455dc33d53ddb412bbc4564ed986ec"


class Lab:
    """A world with a clock that can be set. Day 0 begins on `origin`."""

    def __init__(self, world, monkeypatch, origin=MONDAY):
        self.world, self.origin, self.now = world, origin, origin
        clock = SimpleNamespace(time_ns=lambda: self.now_ms * 10**6)
        monkeypatch.setattr("gauged.core.clock.time", clock)
        monkeypatch.chdir(world.project)

    @property
    def now_ms(self):
        return round(self.now.timestamp() * 1000)

    def on(self, day, hour=6):
        self.now = self.origin + timedelta(days=day, hours=hour)
        return self

    def run(self, *arguments):
        return self.world.run("experiment", *arguments)

    def fail(self, *arguments):
        return self.world.fail("experiment", *arguments)

    def json(self, *arguments):
        return self.world.json("experiment", *arguments)

    def start(self, *options, days=14):
        return self.on(0, 0).run("start", "--days", days, "--yes", *options)

    def arm(self):
        return Path(self.run("arm").out.removesuffix("\n"))

    def overlay(self):
        return json.loads(self.arm().read_text())

    def overlays(self, days):
        return [self.on(day).overlay() for day in range(days)]

    def work(self, day, failures=0, *, hour=6, index=INDEX, command="make test", **options):
        """A session of one hour, to within a minute."""
        session = self.world.session(at=self.origin + timedelta(days=day, hours=hour), **options)
        session.prompt("go")
        if index:
            session.instructions({self.world.memory / "MEMORY.md": index})
        began = session.at
        for _ in range(failures):
            session.call("Bash", "no", failed=True, command=command)
        for minutes in range(10, 61, 10):
            session.at = began + timedelta(minutes=minutes)
            session.say("Working.")
        return session


@pytest.fixture
def lab(world, monkeypatch):
    return Lab(world, monkeypatch)


def flat(text):
    return " ".join(text.split())


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("Bash", {"command": "cd app && CI=1 timeout 60 npm test -- -u | tail"}, "Bash npm test"),
        ("Bash", {"command": "git -C ../x push origin"}, "Bash git push"),
        ("Bash", {"command": "source a.sh; .venv/bin/pytest tests/a.py"}, "Bash pytest"),
        ("Bash", {"command": "uv run --frozen pytest tests"}, "Bash uv run pytest"),
        ("Bash", {"command": 7}, "Bash"),
        ("Edit", {"file_path": "/a.b/Main.PY"}, "Edit .py"),
        ("Skill", {"skill": "deploy"}, "Skill deploy"),
        ("mcp__db__query", {"sql": "secret"}, "mcp__db__query"),
    ],
)
def test_a_signature_is_the_tool_and_the_class_of_its_target(tool, arguments, expected):
    assert signature(call_of("1", tool, arguments, "/")) == expected


def test_plan_says_first_how_long_it_takes_from_the_users_own_history(lab, world):
    assert "too little history" in lab.run("plan").out
    assert lab.json("plan")["days_needed"] is None
    assert "Choose a length with --days" in lab.fail("start", "--treatment", "memory-off", "--yes")
    for day in range(-22, 0):
        lab.work(day, 2)
        lab.work(day, 2, hour=9)
    lab.work(-3, 50, entrypoint="sdk-cli")
    lab.work(-3, 50, cwd=world.base / f"{TRIAL_PREFIX}1")
    lab.work(-3, 50, hour=1)

    plan = lab.json("plan", "--days", 30)
    history, baseline = plan["history"], plan["baseline"]
    assert (history["days"], history["sessions"], history["repeated_failures"]) == (20, 40, 80)
    assert baseline["events_per_hour"] == pytest.approx(2, rel=0.01)
    assert (baseline["mean_cluster_size"], baseline["cv2"], baseline["dispersion"]) == (2, 0, 1)
    # (1.96 + 0.8416)^2 * (1/4 + 1/2.8) / ln(0.7)^2 = 37.46 days an arm, before clustering.
    assert plan["days_needed"] == pytest.approx(2 * 37.46 * (1 + baseline["icc"]), abs=2)
    assert 0.4 < plan["detectable_effect"] < 0.6
    text = lab.run("plan").out
    assert text.startswith(f"Detecting a 30% drop in repeated failures needs {plan['days_needed']}")
    assert "months" in text
    assert lab.run("plan", "--days", 30).out.startswith("30 days can detect a drop of")
    assert len({lab.json("plan", "--effect", e)["days_needed"] for e in ("50%", 50, 0.5)}) == 1
    assert "such as 30%" in lab.fail("plan", "--effect", "nan")
    lab.run("start", "--treatment", "memory-off", "--yes")
    assert lab.json("status")["progress"]["days"] == plan["days_needed"]


def test_arm_follows_a_schedule_that_is_balanced_in_each_stratum(lab, world):
    assert lab.overlay() == {}
    assert not world.home.path.exists()
    put(world.settings, "{}")
    lab.start("--treatment", "memory-off", days=28)

    given = lab.overlays(28)
    for half in (range(14), range(14, 28)):
        weekend = [given[day] for day in half if day % 7 >= 5]
        weekdays = [given[day] for day in half if day % 7 < 5]
        assert (weekend.count(OFF), weekend.count({})) == (2, 2)
        assert (weekdays.count(OFF), weekdays.count({})) == (5, 5)
    assert [lab.on(day, 23.999).overlay() for day in range(28)] == given
    assert not lab.on(28, 0).arm().is_relative_to(world.home.path)
    assert world.settings.read_text() == "{}"
    schedule = lab.json("verify")["schedule"]
    assert [OFF if arm == "treatment" else {} for arm in schedule] == given


@pytest.mark.parametrize("damage", ["timetable", "overlay", "folder"])
def test_arm_gives_an_empty_overlay_when_anything_is_broken(lab, world, damage):
    lab.start("--treatment", "memory-off", "--control", "memory-on")
    expected, folder = lab.overlay(), lab.arm().parent
    if damage == "folder":
        shutil.rmtree(folder)
        put(folder, "a file")
    else:
        put(lab.arm() if damage == "overlay" else folder / "timetable.json", '{"a": 1}')

    assert lab.overlay() == {}
    assert "gets no arm" in lab.run("arm").err
    if damage == "folder":
        folder.unlink()
    lab.run("status")
    assert lab.overlay() == expected


def test_arm_needs_no_config_database_or_heavy_module(world):
    world.run("experiment", "start", "--control", "memory-off", "--shadow", "--yes")
    for path in (world.home.config, world.home.ledger, world.home.index, world.home.format):
        put(path, "broken [")
    command = [sys.executable, "-X", "importtime", "-m", "gauged", "experiment", "arm"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(Path(done.stdout.strip()).read_text()) == OFF
    for module in (
        "msgspec",
        "gauged.system.database",
        "gauged.core.settings",
        "gauged.index",
        "rich",
    ):
        assert module not in done.stderr

    shutil.rmtree(world.home.path)
    put(world.home.path, "a file")
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(Path(done.stdout.strip()).read_text()) == {}
    world.home.path.unlink()


def test_no_effect_shows_until_the_fixed_end_and_then_a_planted_one_does(lab, world):
    lab.work(-3, 1)
    lab.start("--treatment", "memory-off", *DRAND, VALUE, days=28)
    for day, overlay in enumerate(lab.overlays(28)):
        session = lab.work(day, (9 if overlay else 3) + day % 2, index=None if overlay else INDEX)
        session.read("/a.py").read("/a.py").read("/b.py")

    running = lab.on(27, 23).json("status")
    assert running["result"] is None
    assert running["proof"]["seed"] is running["proof"]["schedule"] is None
    assert set(running["counts"]) == {
        *("sessions", "hours", "crossing", "washed_out", "without_transcript")
    }
    assert "day 28 of 28" in lab.run("status").out
    assert "sealed" in lab.fail("verify")

    result = lab.on(28, 0).json("status")["result"]
    primary, (tokens, rereads) = result["primary"], result["secondary"]
    assert primary["treatment"]["events"] + primary["control"]["events"] == 14 * 13
    assert 0 < primary["low"] < primary["difference"] < primary["high"]
    assert primary["difference"] == pytest.approx(6, abs=0.5)
    assert primary["p"] < 0.001
    assert (rereads["control"]["events"], rereads["treatment"]["events"]) == (14, 14)
    assert rereads["p_holm"] > 0.05
    billed = sum(sum(row["tokens"].values()) for row in world.rows("sessions")[1:])
    assert tokens["control"]["events"] + tokens["treatment"]["events"] == billed
    arms = [epoch["arm"] for epoch in result["epochs"]]
    clean = result["after_control"]
    assert clean["control"]["epochs"] + clean["treatment"]["epochs"] == arms[:-1].count("control")
    text = flat(lab.run("status").out)
    assert "more repeated failures an hour (a proxy from tool errors)" in text
    assert "no sign of carry-over" in text

    world.run("archive", "forget", "--before", "2026-01-20", "--yes")
    assert lab.json("status")["result"] == result


def test_a_treatment_that_lingers_into_the_next_day_is_noticed(lab):
    lab.work(-3, 1)
    lab.start("--treatment", "memory-off", *DRAND, VALUE, days=28)
    given = lab.overlays(28)
    for day in range(28):
        lingers = OFF in given[max(0, day - 1) : day + 1]
        lab.work(day, (9 if lingers else 3) + day % 2)
    assert lab.on(28).json("status")["result"]["after_control"]["difference"] > 5
    assert "may carry over" in flat(lab.run("status").out)


def test_days_follow_the_users_clock_and_a_late_start_begins_at_once(lab, monkeypatch):
    monkeypatch.setenv("TZ", "IST-5:30")
    time.tzset()
    lab.on(0, 7).run("start", "--control", "memory-off", "--shadow", "--days", 7, "--yes")
    assert lab.overlay() == OFF
    lab.work(0, hour=8)
    lab.work(0, hour=10)
    status = lab.on(7).json("status")
    assert status["proof"]["design"]["first_epoch_at"] == "2026-01-05T04:00:00+05:30"
    assert (status["counts"]["washed_out"], status["counts"]["sessions"]) == (1, 1)
    assert status["proof"]["schedule"].count("treatment") in (3, 4)


def test_while_it_runs_status_is_the_same_whatever_fails(lab, world):
    lab.work(-3, 1)
    lab.start("--treatment", "memory-off")
    sessions = [lab.work(day, 5) for day in range(6)]
    before = lab.on(13).run("status").out, lab.json("status")
    for session in sessions[::2]:
        session.at -= timedelta(minutes=30)
        session.call("Bash", failed=True, command="make test")
    assert (lab.run("status").out, lab.json("status")) == before
    result = lab.on(14).json("status")["result"]
    assert [epoch["events"]["repeated_failures"] for epoch in result["epochs"][:4]] == [6, 5, 6, 5]


def test_only_old_failures_repeat_and_only_the_right_sessions_count(lab, world):
    lab.start("--shadow", days=4)
    lab.work(0, 1)
    lab.work(1, 2)
    lab.work(2, 3)
    lab.work(2, 4, command="make lint")
    lab.work(2, 5, cwd=world.base / "other")
    lab.work(2, 6, hour=1.9)
    lab.work(2, 7, entrypoint="sdk-cli")
    lab.work(2, 8, cwd=world.project / f"{TRIAL_PREFIX}x")
    resumed = lab.work(2, 9)
    resumed.at += timedelta(days=1)
    resumed.delegate("retry").call("Bash", failed=True, command="make test")
    resumed.at += timedelta(days=1)
    resumed.call("Bash", failed=True, command="make test")

    status = lab.on(9).json("status")
    result = status["result"]
    assert [epoch["events"]["repeated_failures"] for epoch in result["epochs"]] == [0, 0, 13, 0]
    assert [epoch["hours"] for epoch in result["epochs"]] == pytest.approx(
        [1, 1, 4.25, 0], abs=0.05
    )
    assert (status["counts"]["washed_out"], status["counts"]["crossing"]) == (1, 1)
    arm = result["epochs"][2]["arm"]
    assert result["without_crossing"][arm]["events"] == 3


def test_a_read_of_an_agents_store_is_no_memory_read(lab, world):
    wordings = (put(world.base / f"{n}.md", f"{INDEX} {n}") for n in ("control", "treatment"))
    put(world.memory / "MEMORY.md", INDEX)
    lab.work(-1)
    lab.start(*(part for one in wordings for part in (f"--{one.stem}", f"index={one}")), days=4)
    session = lab.work(1).read(world.memory / "deploy.md")
    session.delegate("look", "reviewer").read(world.root / "agent-memory/reviewer/a.md")

    reads = lab.on(9).json("status")["result"]["secondary"][-1]
    assert reads["outcome"] == "memory_reads"
    assert reads["control"]["events"] + reads["treatment"]["events"] == 1


def test_shadow_mode_assigns_and_gives_both_arms_the_same(lab):
    lab.start("--treatment", "memory-off", "--shadow")
    assert lab.overlays(14) == [{}] * 14
    assert lab.on(14).json("verify")["schedule"].count("treatment") == 7
    assert lab.run("status").out.startswith("Shadow experiment 1 finished")


def test_an_early_stop_is_labelled_and_nothing_after_it_counts(lab, world):
    def line():
        with contextlib.closing(Ledger.open(world.home)) as ledger:
            return summary(ledger, lab.now_ms)

    assert lab.json("status")["progress"] is line() is None
    lab.start("--treatment", "memory-off", "--control", "memory-on", days=30)
    assert "experiment stop" in lab.fail("start", "--shadow", "--yes")
    lab.work(2)
    assert "--yes" in lab.on(3).fail("stop")
    assert (line().state, line().day, line().days) == ("running", 4, 30)

    assert "stopped early, on day 4 of 30" in lab.run("stop", "--yes").out
    lab.work(5)
    assert lab.on(5).overlay() == {}
    assert lab.json("status")["result"]["stopped_early"]
    assert lab.json("verify")["verified"]
    assert "No experiment is running" in lab.fail("stop", "--yes")
    assert [lab.on(day) and bool(line()) for day in (9, 11)] == [True, False]

    lab.run("start", "--shadow", "--yes")
    status = lab.json("status", "--number", 1)
    assert (status["result"]["stopped_early"], status["counts"]["sessions"]) == (True, 1)
    assert "Stopped early." in lab.run("status", "--number", 1).out
    assert "On record: 1, 2" in lab.fail("status", "--number", 3)


def test_a_drand_round_is_named_before_its_value_exists(lab):
    started = lab.start("--treatment", "memory-off", "--control", "memory-on", "--drand").out
    round_number = lab.json("status")["proof"]["design"]["drand_round"]
    assert 1595431050 + 30 * (round_number - 1) > lab.now.timestamp()
    assert f"/public/{round_number}" in started
    assert "cannot be its value" in lab.fail("start", "--drand-value", VALUE)
    assert lab.on(0, 1).overlay() == {}
    assert "64 hexadecimal" in lab.fail("start", "--drand-value", "abc")

    lab.run("start", "--drand-value", VALUE.upper())
    assert lab.overlay() != {}
    assert "No experiment is waiting" in lab.fail("start", "--drand-value", "0" * 64)
    assert "named before it was out" in lab.on(14).run("verify").out


def test_a_drand_value_that_comes_a_day_late_is_refused(lab):
    lab.start("--treatment", "memory-off", "--drand")
    assert "over a day ago" in lab.on(2).fail("start", "--drand-value", VALUE)


def test_anyone_can_repeat_the_schedule_from_the_documented_recipe(lab, world):
    def sha(text):
        return hashlib.sha256(text.encode()).hexdigest()

    started = lab.start("--treatment", "memory-off", *DRAND, VALUE, days=28).out
    assert "could have been picked" in flat(started)
    proof = lab.on(28).json("verify")
    assert sha(json.dumps(proof["design"], sort_keys=True, separators=(",", ":"))) in started
    treated = set()
    for late, weekend in [(0, 0), (0, 1), (1, 0), (1, 1)]:
        days = [day for day in range(28) if (day >= 14, day % 7 >= 5) == (late, weekend)]
        days.sort(key=lambda day: sha(f"{sha(VALUE)}:stratum:{day}"))
        treated |= set(days[: len(days) // 2])
    assert {day for day, arm in enumerate(proof["schedule"]) if arm == "treatment"} == treated


def test_a_proof_is_checked_elsewhere_and_any_change_to_it_is_caught(lab, world):
    lab.work(-1)
    lab.start("--treatment", "memory-off", "--project", "app")
    proof = lab.on(14).json("verify")
    assert str(world.base) not in json.dumps(proof)
    shutil.rmtree(world.home.path)

    def check(changes, *options):
        file = put(world.base / "proof.json", json.dumps(proof | changes).encode("utf-16"))
        return world.run("experiment", "verify", file, *options, check=False)

    assert check({}, "--hash", proof["design_hash"]).code == 0
    flipped = ["control" if arm == "treatment" else "treatment" for arm in proof["schedule"]]
    for outcome in (
        check({"schedule": flipped}),
        check({"seed": "0" * 64}),
        check({"design": proof["design"] | {"washout_hours": 0}}),
        check({}, "--hash", "0" * 64),
    ):
        assert (outcome.code, "FAILED" in outcome.out) == (1, True)
    for design in (3, proof["design"] | {"first_epoch_at": "9999-12-31T04:00:00Z"}):
        assert "is not what" in check({"design": design}).err


def test_compliance_is_unknown_where_manifests_cannot_tell(lab, world):
    lab.start("--treatment", "memory-off")
    given = lab.overlays(14)
    off, on = given.index(OFF), given.index({})
    lab.work(-1)
    lab.work(14)
    lab.work(on)
    lab.work(off, index=None)
    wrong = {lab.work(off).id: "got", lab.work(on, index=None).id: "lacked"}
    lab.work(off, index=None, version="2.1.168")
    lab.work(off, index=None, cwd=world.base / "no-memories")

    status = lab.on(14).json("status")
    found = status["compliance"]
    assert (found["complied"]["hits"], found["complied"]["out_of"], found["unknown"]) == (2, 4, 2)
    assert {one["session"]: one["why"].split()[0] for one in found["wrong"]} == wrong
    assert status["result"]["epochs"][off]["sessions"] == 4, "analysis is by assignment"


def test_an_overlay_file_is_frozen_and_combines_with_ready_made_arms(lab, world):
    world.session().prompt("go").skills({"seo-a": "A", "seo-b": "B", "ship": "C"}).say("Yes.")
    file = put(world.base / "mine.json", b'\xef\xbb\xbf{"skillOverrides": {"ship": "off"}}\r\n')
    lab.start("--treatment", file, "--treatment", "hide-skills=seo-*")
    file.unlink()
    hidden = {"ship": "off", "seo-a": "user-invocable-only", "seo-b": "user-invocable-only"}
    assert lab.overlays(14).count({"skillOverrides": hidden}) == 7


def test_a_bad_arm_is_refused_with_its_cause(lab, world):
    lab.work(-1)
    world.session().prompt("go").skills({"ship": "C"}).say("Yes.")
    put(world.memory / "MEMORY.md", INDEX)
    for arm, cause in {
        "memroy-off": "memory-off",
        "unchanged": "are the same",
        put(world.base / "a.json", '{"a": 1,}'): "not valid JSON",
        "hide-skills=shpi": "No recent session was offered",
        "hide-skills=kit:audit": "plugin-off=kit@",
        "plugin-off=kit": "NAME@MARKETPLACE",
        "exclude=CLAUDE.md": "no such file",
        "index=" + str(put(world.base / "long.md", "- a\n" * 201)): "longer than",
        "index=" + str(put(world.base / "same.md", INDEX)): "would not differ",
    }.items():
        assert cause in lab.fail("start", "--treatment", arm, "--days", 14, "--yes")
    assert "--yes" in lab.fail("start", "--treatment", "memory-off", "--days", 14)
    assert lab.json("status")["progress"] is None
    model = put(world.base / "model.json", '{"model": "haiku"}')
    assert "compliance will be unknown" in lab.start("--treatment", model).err


def test_a_wording_stays_in_its_project_and_goes_when_that_is_forgotten(lab, world, monkeypatch):
    lab.work(-1)
    wording = put(world.base / "b.md", "- When we zzship, read deploy.md")
    lab.start("--treatment", f"index={wording}")
    day = next(day for day, overlay in enumerate(lab.overlays(14)) if overlay)
    monkeypatch.chdir(world.base)
    assert lab.on(day).overlay() == {}

    world.session(f"{world.project}-other").prompt("hi")
    assert "Experiment" not in world.run("archive", "forget", "--project", "app-other", "--yes").out
    assert lab.json("status")["progress"]
    assert "Experiment 1" in world.run("archive", "forget", "--project", "app", "--yes").out
    stored = b"".join(path.read_bytes() for path in world.home.path.rglob("*") if path.is_file())
    assert b"zzship" not in stored
    assert str(world.project).encode() not in stored
