"""From the real program's sweep to its resume in another home, without a secret."""

import json
import os
import re
import time

from tests.capture.test_scrub import SECRET, STARS
from tests.rig import Claude
from tests.rig.script import call, say
from tests.world import holders

TASKS = {"CLAUDE_CODE_ENABLE_TASKS": "1", "CLAUDE_CODE_ENABLE_TODO_TOOLS": "1"}
PLANNING = ["--permission-mode", "plan"]


def test_swept_found_scrubbed_backed_up_imported_restored_and_resumed(world, claude):
    task = call("TaskCreate", subject="Oil the hinges", description=f"with {SECRET}")
    steps = task, call("Bash", command=f"echo {SECRET}"), say("Noted.")
    aged = claude.run(f"Mend the lighthouse door. My key is {SECRET}", *steps, env=TASKS)
    asked = claude.run("Plan it", say("Soon."), resume=aged, flags=PLANNING)
    [plan, *_] = re.findall(rf"{world.root}/plans/[\w-]+\.md", json.dumps(asked.requests))
    writing = call("Write", file_path=plan, content=f"# Sand the frame, {SECRET}")
    claude.run("Write it down", writing, say("Written."), resume=aged, flags=PLANNING)
    for path in world.root.rglob("*"):
        os.utime(path, (time.time() - 45 * 86_400,) * 2)
    world.run("install")
    (world.root / ".last-cleanup").unlink(missing_ok=True)
    wait = f"for i in $(seq 60); do test -e {world.root}/.last-cleanup && break; sleep 0.5; done"
    claude.run("stay a while", call("Bash", command=wait))
    assert holders(world.root, SECRET) == []

    assert world.found("lighthouse door") == [aged.session]
    world.scrub(SECRET)
    world.run("archive", "backup", backup := world.base / "backup")
    with world.beside("laptop").at() as laptop:
        laptop.run("archive", "import", backup)
        assert str(laptop.root) in laptop.run("archive", "restore", aged.session).out
        there = Claude(laptop.user, laptop.project)
        reading = call("Read", file_path=plan.replace(str(world.root), str(laptop.root)))
        steps = call("TaskList"), reading, say("Yes.")
        resumed = there.run("Where were we?", *steps, resume=aged, env=TASKS, flags=PLANNING)
        requests = laptop.corpus()["requests"]

    assert resumed.session == aged.session
    assert f"lighthouse door. My key is {STARS}" in json.dumps(resumed.requests[0])
    assert SECRET not in json.dumps(resumed.log)
    tasks, text = (str(result["content"]) for result in resumed.tool_results[-2:])
    assert ("Oil the hinges" in tasks, f"Sand the frame, {STARS}" in text) == (True, True)
    assert requests == world.corpus()["requests"] + len(resumed.log)
    for folder in (world.home.path, backup, laptop.base):
        assert holders(folder, SECRET) == []


def test_a_transcript_with_a_gap_resumes_with_the_rest(world, claude):
    ran = None
    for word in ("apricot", "bramble", "cloudberry"):
        ran = claude.run(f"Remember {word}", say("Noted."), resume=ran)
        world.run("sync")
    [path] = world.root.glob(f"projects/*/{ran.session}.jsonl")
    world.sweep()
    world.segments(path)[1].unlink()

    assert "missing" in world.fail("archive", "restore", ran.session)
    resumed = claude.run("Which were they?", say("One."), resume=ran)

    sent = json.dumps(resumed.requests[0])
    assert [word in sent for word in ("apricot", "bramble", "cloudberry")] == [True, False, True]
