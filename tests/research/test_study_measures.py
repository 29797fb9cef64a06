"""Each study's frozen definitions, on histories small enough to count by eye."""

import os
import subprocess

import pytest

from gauged.harnesses.claude_code.author import project_folder
from gauged.system.home import TRIAL_PREFIX
from tests.research.planted import (
    SPECS,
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
from tests.rig import Claude, call, say
from tests.world import put


def git(folder, *arguments, on=0):
    who = {"NAME": "a", "EMAIL": "a@example.com", "DATE": day(on).isoformat()}
    env = {f"GIT_{role}_{key}": v for role in ("AUTHOR", "COMMITTER") for key, v in who.items()}
    command = ["git", "-C", str(folder), *arguments]
    subprocess.run(command, env=os.environ | env, check=True, capture_output=True)


def test_only_covered_sessions_begun_after_the_registration_count(world):
    register(world)
    world.install_hooks_only()
    session(world, on=-0.01).record("user", timestamp=day(2).isoformat())
    session(world).delegate("a subagent is no session").say("done")
    session(world, entrypoint="sdk-cli")
    session(world, cwd=world.base / f"{TRIAL_PREFIX}x1/inside")
    session(world, version="2.1.168")
    world.session(at=day(1)).prompt("never answered")
    world.hook("SessionStart", source="startup", session_id="hooks-only")
    excluded = {
        "started_by_gauged": 1,
        "before_registration": 1,
        "no_transcript": 1,
        "empty": 1,
        "no_boot_text": 1,
        "other_mode": 1,
    }

    result = judged(world, "c26")
    assert (counts(result, "sessions"), result["excluded"]) == (1, excluded)
    assert counts(result, "sessions", mode="headless") == 1
    assert world.json("study", "status", "c26")["rows"][0]["excluded"] == excluded
    assert counts(judged(world, "c27"), "sessions") == 2
    assert counts(judged(world, "c28"), "sessions") == 3
    everything = explored(world, "c26")
    assert (counts(everything, "sessions"), everything["uncovered"]) == (3, 1)


def test_a_damaged_transcript_is_left_out_and_said_to_be(world):
    whole, broken = session(world), session(world)
    world.run("sync")
    world.sweep()
    world.segments(broken.path)[0].write_bytes(b"not zstd")
    world.run("sync", "--rebuild")

    result = explored(world, "c27")
    assert (counts(result, "sessions"), result["excluded"]) == (1, {"unreadable": 1})
    world.segments(whole.path)[0].write_bytes(b"not zstd")
    assert whole.id in world.fail("study", "run", "c27", "--again")


@pytest.mark.parametrize("version", ["2.1.168", "2.1.358"])
def test_real_sessions_after_install_are_covered_and_measured(world, version):
    claude = Claude(world.user, world.project, version)
    pointed, unnamed = notes(world, "sparse", 2)
    (memory,) = memories(world, 1)
    put(world.project / "CLAUDE.md", f"See {pointed.name}.")
    put(world.root / "skills/deploy/SKILL.md", "---\ndescription: ships it\n---\nShip.")
    spec = (SPECS / "c26.toml").read_text().replace('["interactive"]', '["headless"]')
    register(world, put(world.base / "c26.toml", spec))
    world.install_hooks_only()
    reads = [call("Read", file_path=str(path)) for path in (pointed, unnamed, memory)]
    claude.run("look", *reads, call("Skill", skill="deploy"), say(passage("m0")))
    claude.run("from nowhere", say(passage("m0")))

    result = judged(world, "c26")
    assert (counts(result, "sessions"), result["excluded"]) == (2, {})
    assert counts(result, "t2", "mediated", "t1_memories") == [(2, 2), (1, 2), (1, 1)]
    assert counts(result, "t1_skills")[0] == 1
    assert counts(judged(world, "c28b"), "push_share", mode="headless") == (1, 2)


def test_a_note_read_only_to_be_edited_counts_and_is_gone_from_the_figure_beside(world):
    edited, consulted, missing, _ = notes(world, "sparse", 4)
    session(world).read(edited).edit(edited, "A", "B")
    session(world).prompt(f"see {consulted.name}").read(consulted)
    session(world).call("Read", "No such file", failed=True, file_path=str(missing))

    result = explored(world, "c26")
    assert counts(result, "t2", "t2_without_writers") == [(2, 4), (1, 4)]
    assert counts(result, "mediated", "mediated_without_writers") == [(1, 2), (1, 1)]


def test_a_memory_is_exercised_even_by_its_writer_but_needs_a_later_session(world):
    old, young = world.memory / "old.md", world.memory / "young.md"
    session(world, on=1).write(old, "text").read(old)
    session(world, on=2).write(young, "text").read(young)

    assert counts(explored(world, "c26"), "t1", "t1_without_writers") == [(1, 1), (0, 1)]


def test_a_read_is_mediated_by_anything_earlier_in_the_session_that_named_it(world):
    by_boot, by_old_result, by_subagent, too_late = notes(world, "sparse", 4)
    author = session(world).instructions({world.project / "CLAUDE.md": f"See {by_boot.name}."})
    author.call("Bash", str(by_old_result), command="ls").compact()
    author.delegate("look").call("Grep", f"{by_subagent}:1:A", pattern="A")
    author.at = day(1.5)
    author.read(by_boot).read(by_old_result).read(by_subagent).read(too_late)
    author.call("Glob", str(too_late), pattern="*.md")

    assert counts(explored(world, "c26"), "mediated") == (3, 4)


def test_notes_are_what_git_tracks_from_when_it_first_had_them(world):
    first, _ = notes(world, "rich", 2)
    for name in ("CLAUDE.md", ".claude/skills/a/SKILL.md", "imported.md"):
        put(world.project / name, "in a higher tier")
    git(world.project, "init")
    git(world.project, "add", ".")
    git(world.project, "commit", "-m", "holds files of any age", on=9)
    for on, name in ((2, "in time.md"), (8, "too late.md")):
        git(world.project, "add", str(put(world.project / name, "text")))
        git(world.project, "commit", "-m", "more", on=on)
    put(world.project / "untracked.md", "text")
    worktree = world.project / ".claude/worktrees/one"
    author = session(world, on=5, cwd=worktree).read(worktree / first.name)
    author.instructions({world.project / "imported.md": "in a higher tier"})

    assert counts(explored(world, "c26"), "t2", "rich", "sparse") == [(1, 3), (1, 2), (0, 1)]


def test_one_month_out_of_order_refutes_c26_though_the_whole_is_in_order(world):
    register_with_floors(world, "c26")
    found, skills = notes(world, "sparse", 100), catalog(30)
    january, february = (session(world, on, skills=skills).read(found[0]) for on in (30.9, 31))
    for name in skills:
        january.invoke_skill(name)
    february.say("no skill this month")

    result = judged(world, "c26")
    months = {month["month"]: month["passed"] for month in result["predictions"][0]["months"]}
    assert (months, result["verdict"]) == ({"2025-01": True, "2025-02": False}, "refuted")
    assert counts(result, "t1", "t2") == [(30, 30), (1, 100)]


def test_the_borrowed_rate_is_never_among_the_users_figures(world):
    session(world).read(notes(world, "sparse", 1)[0])
    result = explored(world, "c26")

    assert result["borrowed"]["t3"]["value"] == "0.0222%"
    assert all("t3" not in p["figures"] for p in result["predictions"])
    assert "t3" not in result["measures"]
    text = world.run("study", "run", "c26", "--exploratory").out
    assert [line[:8] for line in text.splitlines() if "0.0222%" in line] == ["Borrowed"]


def test_typed_and_unlisted_skills_are_kept_apart_and_a_fork_repeats_no_call(world):
    skills = {"kit:pdf": "12345", "typed": "1234567", "idle": "12345678"}
    parent = session(world, skills=skills).invoke_skill("pdf").invoke_skill("unlisted")
    world.track(parent.fork()).prompt("and now").say("nothing")
    session(world, skills=skills).type_skill("typed").say("done")
    session(world, version="2.0.65")

    result = explored(world, "c27")
    assert counts(result, "ever_invoked", "ever_invoked_or_typed") == [(1, 3), (2, 3)]
    assert counts(result, "top_five", "top_five_all_calls") == [(1, 1), (2, 2)]
    assert counts(result, "quiet", "quiet_untyped") == [(3, 4), (2, 4)]
    assert counts(result, "listing_tokens", "sessions_without_listing") == [36 / 4, 1]
    assert counts(result, "unused_tokens", "unused_tokens_untyped") == [0.666667, 0.333333]


def test_a_memory_is_judged_after_30_days_and_10_sessions_of_its_project(world):
    register(world)
    memories(world, 1, on=-100)
    for _ in range(9):
        session(world, on=1, entrypoint="sdk-cli")
    session(world, on=29.9, cwd=world.base / "work/other")
    assert counts(explored(world, "c28"), "files") == 0

    session(world, on=29.9)
    assert counts(explored(world, "c28"), "files") == 1
    # The days before the registration do not count toward a verdict.
    assert counts(judged(world, "c28"), "files") == 0
    session(world, on=30)
    assert counts(judged(world, "c28"), "files") == 1


def test_only_a_read_by_an_eligible_session_is_a_reread(world):
    read, by_writer, by_shell, pushed, _ = memories(world, 2, 3, on=1)
    session(world, on=0.5).read(pushed)
    session(world, on=2, cwd=world.base / "work/other").read(pushed)
    session(world, on=3).read(by_writer).edit(by_writer, "m1w0", "m1w0")
    session(world, on=5).read(read).read(read).call("Bash", command=f"cat {by_shell}")
    session(world, on=6, entrypoint="sdk-cli").recall(pushed, "text").read(read)
    session(world, on=6).read(world.memory / "deleted-unseen.md").read(world.memory / "MEMORY.md")
    for _ in range(8):
        session(world, on=40)

    result = explored(world, "c28")
    assert counts(result, "ever_reread", "ever_returned") == [(1, 5), (3, 5)]
    assert counts(result, "indexed_reread", "orphan_reread") == [(1, 2), (0, 3)]
    assert counts(result, "files_unknown") == 1
    assert round(counts(result, "days_to_reread")) == 4
    assert counts(result, "ever_reread_any_age", mode="headless") == (1, 5)


def test_a_file_whose_index_was_never_seen_is_not_taken_for_an_orphan(world):
    session(world).write(world.memory / "a.md", "text")
    for _ in range(10):
        session(world, on=40)

    assert counts(explored(world, "c28"), "files", "files_unknown") == [0, 1]


def test_a_detection_is_eight_words_of_one_memory_that_nothing_else_explains(world):
    files = memories(world, 14)
    words = [passage(path.stem) for path in files]
    dated(files[9], f"---\ndescription: {passage('meta')}\n---\n{words[9]}")
    dated(files[10], f"{words[10]} {passage('both')}")
    dated(files[11], f"{words[11]} {passage('both')}")
    for _ in range(4):
        session(world, on=3)
    author = session(world)
    author.prompt(words[0]).read(world.project / "other.txt", words[1])
    author.instructions({world.project / "CLAUDE.md": words[2]})
    author.call("Bash", words[3], command="cat other.txt").edit(files[4], "a", "b")
    author.say(" - ".join(words[:5])).call("Bash", command=words[5])
    author.say(words[6].rpartition(" ")[0]).say(passage("meta")).say(passage("both"))
    # Written into the memory only after this session said it.
    author.say(passage("later"))
    dated(files[12], f"{words[12]} {passage('later')}", on=2)
    session(world, on=2).edit(files[12], "m12w7", f"m12w7 {passage('later')}", before=words[12])
    assert counts(explored(world, "c28b"), "detections") == 0

    author.say(words[7].upper()).say(words[7]).read(files[8], words[8]).say(words[8])
    assert counts(explored(world, "c28b"), "detections", "push_share") == [2, (1, 2)]


def test_a_push_that_the_index_or_a_command_explains_is_tagged(world):
    _, by_grep, by_cat, recalled = files = memories(world, 4)
    dated(world.memory / "MEMORY.md", f"- [m0](m0.md): {passage('m0')}")
    for _ in range(4):
        session(world)
    author = session(world).recall(recalled, passage("m3"))
    author.call("Grep", f"{by_grep}:1:{passage('m1')}", pattern="m1")
    author.call("Bash", passage("m2"), command=f"cat {by_cat}")
    author.say(". ".join(passage(path.stem) for path in files))

    result = explored(world, "c28b")
    assert counts(result, "push_share", "push_share_untagged") == [(4, 4), (1, 4)]
    assert counts(result, "push_in_index", "push_by_shell") == [(1, 4), (2, 4)]
    assert counts(result, "indexed_push", "orphan_push") == [(1, 1), (3, 3)]


def test_the_census_counts_lines_that_are_not_blank_and_skips_empty_bodies(world):
    session(world)
    put(world.memory / "MEMORY.md", "- no memory")
    put(world.memory / "a.md", "---\nname: a\n\ntype: user\n---\none\n\ntwo\nthree\nfour\n")
    put(world.memory / "b.md", "---\r\nname: b\r\n---\r\none\r\n".encode("utf-16"))
    put(world.memory / "c.md", "---\nname: c\n---\n")
    notes(world, "rich", 1)
    notes(world, "sparse", 2)

    result = judged(world, "census")
    assert result["verdict"] is None
    assert counts(result, "memory_frontmatter", "memory_metadata") == [(3, 3), 0.75]
    assert counts(result, "notes_frontmatter", "notes_metadata") == [(1, 3), 0]


def test_public_sessions_can_be_explored_and_agree_with_the_everyday_gauges(public):
    result = explored(public, "C27")
    strata = result["strata"]
    skills = public.rows("skills", "--all", "--mode", "interactive")

    assert result["verdict"] is None
    assert (
        sum(counts(result, "sessions", mode=m) for m in strata) + result["excluded"]["empty"] == 90
    )
    assert counts(result, "listed_skills") == sum(bool(row["offered"]) for row in skills)
    assert counts(result, "top_five_all_calls")[1] == sum(row["invoked"] for row in skills)
    assert result["published"]["figures"]["quiet"] == "82.1%"
    assert counts(explored(public, "c26"), "t2") == (0, 0)


@pytest.mark.parametrize("name", ["c27", "c28"])
def test_nothing_after_the_close_changes_a_closed_run(world, name):
    register_with_floors(world, name)
    files = memories(world, 2, 1)
    resumed = session(world, skills=catalog(3)).invoke_skill("skill-000").read(files[0])
    unanswered = world.session(at=day(2)).prompt("hello").skills(catalog(3))
    for number in range(10):
        session(world, on=40 + number)
    closed = judged(world, name, "--until", "2025-03-01")

    for author in (resumed, unanswered):
        author.at = day(100)
        author.prompt("again").invoke_skill("skill-001").read(files[1]).delegate("look").say("ok")
    dated(world.memory / "MEMORY.md", "- [Only this](m2.md)", on=100)
    dated(world.memory / "new.md", "written since", on=100)
    files[2].unlink()
    session(world, on=101)

    assert judged(world, name, "--until", "2025-03-01") == closed
    measure, then, now = {"c27": ("ever_invoked", 1, 2), "c28": ("ever_reread", 1, 2)}[name]
    assert [counts(closed, measure), counts(judged(world, name), measure)] == [(then, 3), (now, 3)]
    assert "has not come yet" in world.fail("study", "run", name, "--until", "2999-01-01")


def test_words_that_a_search_found_outside_the_memory_are_no_push(world):
    memories(world, 3)
    for _ in range(4):
        session(world)
    author = session(world).call("Grep", f"notes.txt:1:{passage('m0')}", pattern="m0")
    author.call("Bash", passage("m1"), command="git show HEAD:notes.txt")
    author.call("Bash", passage("m2"), command=f"grep -rh m2 {world.memory}")
    author.say(". ".join(passage(f"m{number}") for number in range(3)))

    assert counts(explored(world, "c28b"), "detections", "push_by_shell") == [1, (1, 1)]


def test_deleted_orphans_are_counted_and_left_out_of_the_figure_beside(world):
    read, *others = memories(world, 0, 4)
    for number in range(10):
        session(world, on=40 + number).read(read)
    world.run("sync")
    for path in others[:2]:
        path.unlink()

    result = explored(world, "c28")
    assert counts(result, "orphan_reread", "orphan_reread_kept") == [(1, 4), (1, 2)]
    assert any("Deleted files" in caution for caution in result["cautions"])


@pytest.mark.parametrize(("unknown", "verdict"), [(2, "refuted"), (3, "instrument-insufficient")])
def test_c28_is_insufficient_if_more_files_are_unknown_than_judged(world, unknown, verdict):
    register_with_floors(world, "c28")
    memories(world, 2)
    other = world.base / "work/other"
    writer = session(world, cwd=other)
    for number in range(unknown):
        writer.write(project_folder(world.root, str(other)) / f"memory/{number}.md", "text")
    for number in range(10):
        session(world, on=40 + number)

    assert judged(world, "c28")["verdict"] == verdict
