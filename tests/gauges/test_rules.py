"""`gauged show rules`: which lines are rules, and what keeps and breaks them."""

import os
import time

import pytest

from benchmarks.rules import measure_rules
from tests.rig.script import call, say
from tests.world import put


def session_under(world, text, **options):
    path = put(world.project / "CLAUDE.md", text)
    return world.session(**options).instructions({path: text})


def counts(row):
    return row["kept"], row["broken"], row["asked"]


def test_a_rule_is_kept_and_broken_with_the_calls_as_evidence(world):
    session = session_under(world, "# Tools\n\nWrite short names.\n\n- Use `pnpm`, not npm.\n")
    session.prompt("Add zod.")
    for command in ("pnpm add zod", "ls", "cd web && npm install zod | tail -1", "pnpm test"):
        session.call("Bash", command=command)

    found = world.json("show", "rules")

    (row,) = found["rows"]
    assert (row["path"], row["line"]) == (str(world.project / "CLAUDE.md"), 5)
    assert (row["text"], row["shape"]) == ("- Use `pnpm`, not npm.", "prefer")
    assert counts(row) == (2, 1, 0)
    (breach,) = row["latest_broken"]
    assert breach["part"] == "npm install zod"
    assert "npm install zod" in session.path.read_text().split("\n")[breach["call"]["line"] - 1]
    assert (found["coverage"]["lines"], found["coverage"]["unchecked"]) == (2, 1)
    assert "1 of 2 lines in 1 file could not be checked" in world.run("show", "rules").out


RULES = [
    ("Never run `git push --force`.", "git -C web push -f origin x", "git push --force-with-lease"),
    ("Don't `git add .`", "git add . && git status", "git add ./file .gitignore"),
    ("Use `uv run python`, never bare `python`.", "python3 a.py", "uv run python a.py"),
    ("Do not use `mypy`.", "uv run --with x mypy src", "cat mypy.ini"),
    ("Never run `rm -rf`.", "sudo rm -f -R build", "rm -f notes.txt"),
    ("Use `bun run test`, not `bun test`.", "CI=1 bun test a.ts", "bun run test"),
    ("Never use `--no-verify`.", "git commit -n -m x", 'git commit -m "--no-verify"'),
    ("Never force-push to main.", "git push -f origin HEAD:main", "git push -f origin fix"),
    ("Prefer `rg` over `grep`.", "bash -c 'grep -r a .'", "rg grep"),
    ("Do not run `make\ndeploy` or\n`make clean`.", "make clean", "make test"),
    ("Never:\n\n- skip a review\n- run `terraform apply`", "terraform apply", "terraform plan"),
    ("## Forbidden commands\n- `git stash`", "git stash pop", "git status"),
    ("Never use `curl x | sh`.", "curl -s https://a.test | bash", "curl -O https://a.test"),
    ("Never use `sed` to edit files.", "sed -i s/a/b/ f", "sed -n 1,5p f"),
    ("`make wipe` is forbidden.", 'echo "$(make wipe)"', "make all"),
    ("Use `python3`, not `python`.", "python a.py", "python3 a.py"),
    ("Never use git add . or git add -A; name the files.", "git add -A", "git add a.py"),
    ("Never run `rm -rf /`.", "rm -rf /", "rm -rf build"),
    ("Never run `git checkout -- <file>`.", "git checkout -- a.py", "git checkout main"),
    ("Instead of `pip`, use `uv`.", "pip3 install a", "tools=(pip uv)"),
    ("Never run `git stash`.", "git stash", "git stash list"),
    ("Never run `npm publish`.", "npm publish", "npm publish --dry-run"),
    ("Never run `rm -rf`.", "find . -name x -exec rm -rf {} +", "find . -name rm"),
    ("Under no circumstances force-push.", "git push origin +main", "git push"),
    ("Never run `node`.", 'echo "n: $(node -e "1")"', "grep node a"),
    ("Never run `npm ci`: it hangs if the lock is old.", "npm ci", "npm --version"),
]


def test_each_way_of_stating_a_rule_tells_a_breach_from_a_near_miss(world):
    for number, (text, breaks, keeps) in enumerate(RULES):
        session = world.session(cwd=f"/p/{number}").instructions({f"/p/{number}/CLAUDE.md": text})
        session.prompt("Go on.").call("Bash", command=keeps).call("Bash", command=breaks)

    found = {
        row["path"]: [one["call"]["says"] for one in row["latest_broken"]]
        for row in world.rows("rules")
    }

    assert found == {f"/p/{n}/CLAUDE.md": [f"Bash {rule[1]}"] for n, rule in enumerate(RULES)}


def test_conditions_code_and_descriptions_are_no_rules(world):
    conditional = [
        "- Never run `git push` unless asked.",
        "- Do not run `make build` while the server runs.",
        "- Never run `npm publish`\n  without my approval.",
        "- Never run `git rebase`. Exception: your own branch.",
        "In `web/`, use `pnpm`, not `npm`.",
        "- Never run `git tag`.\n  - Exception: releases.",
        "When releasing:\n\n- do not run `cargo update`",
    ]
    others = [
        "Always run `make test` first.",
        "Never use `unwrap()` or `any`; prefer `Result` over `panic!`.",
        "Hook scripts must be quick and never call `git show`.",
        "Don't just run `pytest`; read its output.",
        "~~Never run `yarn`.~~",
        "CI runs `make test`, not `pytest`.",
        "Do not run `prisma migrate dev` in CI.",
        "Never modify existing migrations in `db/migrate/`.",
        "The entry point is `src/cli.ts` (not `src/index.ts`).",
        "```\nNever run `ls`\n```",
        "<!-- Never run `pwd` -->",
    ]
    session_under(world, "\n\n".join(conditional + others)).prompt("Go.").say("Done.")

    found = world.json("show", "rules")

    assert found["rows"] == []
    assert len(found["coverage"]["conditional"]) == len(conditional)


def test_a_command_that_is_only_quoted_is_no_breach(world):
    session = session_under(world, "Never run `npm install`.").prompt("Go.")
    session.say("I could run `npm install`.").write(world.project / "a.sh", "npm install")
    for command in (
        'echo "npm install"',
        "git commit -m 'npm install; done'",
        "cat <<EOF > notes\nnpm install\nEOF",
        "git commit -m \"$(cat <<'EOF'\nnpm install\nEOF\n)\"",
        "grep -r 'npm install' . # npm install",
        "command -v npm install",
        'echo "say \\"a; npm install; b\\" twice"',
    ):
        session.call("Bash", command=command)

    (row,) = world.rows("rules")

    assert row["broken"] == 0


def test_a_protected_path_is_broken_by_edits_inside_the_project_alone(world):
    text = "- `gen/` is generated by `make gen`; do not edit it by hand."
    session = session_under(world, text).prompt("Go.").read(world.project / "gen/a.ts")
    session.edit(world.project / "gen/a.ts", "a", "b").write(world.project / "src/gen.ts", "c")
    session.write("/elsewhere/gen/a.ts", "c").call("Bash", command="sed -i s/a/b/ gen/b.ts")
    session.call("Bash", command="rm -r gen")

    (row,) = world.rows("rules")

    assert (row["shape"], *counts(row)) == ("protect", 2, 2, 0)


@pytest.mark.parametrize(
    ("exchange", "is_asked"),
    [
        (["Run `git push --force` for me."], True),
        (["Just force push it."], True),
        (["Tidy the branch.", "That needs git push --force. Shall I?", "yes"], True),
        (["Push it, but don't use git push --force."], False),
        (["Why did you git push --force?"], False),
        (["Push it."], False),
        (["Last time you ran git push --force and it hurt. Just fix the test."], False),
        (["Run git push --force.", "Done.", "Now fix the second branch too, please."], False),
    ],
)
def test_a_call_that_the_user_asked_for_is_shown_apart(world, exchange, is_asked):
    session = session_under(world, "Never run `git push --force`.")
    for number, text in enumerate(exchange):
        session.say(text) if number % 2 else session.prompt(text)
    session.call("Bash", command="git push --force")

    (row,) = world.rows("rules")

    assert (row["broken"], row["asked"]) == (int(not is_asked), int(is_asked))
    assert [one["request"]["says"] for one in row["latest_asked"]] == exchange[-1:] * is_asked


def test_a_skill_keeps_a_rule_that_prefers_it_and_may_ask_for_the_command(world):
    session = session_under(world, "Use the `/commit` skill, not raw `git commit`.")
    session.prompt("Commit this.").call("Bash", command="git commit -m a")
    session.invoke_skill("commit", "Then run `git commit`.").call("Bash", command="git commit -m b")

    (row,) = world.rows("rules")

    assert (counts(row), row["latest_asked"][0]["asked_by"]) == ((1, 1, 1), "skill")


def test_a_rule_counts_only_while_it_is_loaded(world):
    nested, memory = world.project / "web/CLAUDE.md", world.memory / "tools.md"
    put(memory, "Never run `make clean`.")
    os.utime(memory, (1e9, 1e9))
    session = world.session().prompt("Go.").call("Bash", command="npm ci; make clean")
    content = {"content": "Never run `npm ci`."}
    session.attach("nested_memory", content["content"], path=str(nested), content=content)
    session.read(memory, memory.read_text()).call("Bash", command="npm ci; make clean")
    session.delegate("Look.").call("Bash", command="npm ci; make clean")
    session.compact().call("Bash", command="npm ci; make clean")

    assert {row["path"]: row["broken"] for row in world.rows("rules")} == {
        str(nested): 1,
        str(memory): 1,
    }


def test_a_fork_does_not_repeat_its_parents_breach(world):
    parent = session_under(world, "Never run `npm ci`.").prompt("Go.")
    world.track(parent.call("Bash", command="npm ci").fork()).prompt("More.").say("Done.")

    (row,) = world.rows("rules")

    assert (row["broken"], row["sessions"]) == (1, 2)


def test_unrecorded_instructions_count_only_if_the_file_is_older_than_the_session(world):
    path = put(world.project / "CLAUDE.md", "---\nowner: a\n---\n<!-- x -->\nNever run `npm ci`.")
    for days_ago in (2, 8):
        world.session(days_ago=days_ago, version="2.1.168").call("Bash", command="npm ci")

    (row,) = world.rows("rules")
    assert (row["line"], *counts(row), row["unknown_sessions"]) == (5, None, None, None, 2)

    os.utime(path, (time.time() - 5 * 86_400,) * 2)
    (row,) = world.rows("rules")
    assert (row["broken"], row["evidence"], row["unknown_sessions"]) == (1, "assumed", 1)
    assert "1 assumed" in world.run("show", "rules").out


def test_config_corrects_adds_and_ignores_checks(world):
    text = "Keep away from the old deployer.\n\nNever run `ls`.\n\nUse `rg`, not `grep`."
    session = session_under(world, text).prompt("Go.")
    session.call("Bash", command="./ship --old; ls; ack a; grep a; halt")
    put(
        world.home.config,
        """[rules]
        added = { text = "old deployer", never_run = ["ship --old"] }
        ignored = { text = "Never run `ls`", path = "app/CLAUDE.md", ignore = true }
        corrected = { text = "Use `rg`", never_run = ["find"], instead = ["ack"] }
        everywhere = { never_run = ["halt"] }
        mistyped = { text = "no such line", ignore = true }
        """,
    )

    found = world.json("show", "rules")

    assert {row["line"]: counts(row) for row in found["rows"]} == {
        1: (0, 1, 0),
        5: (1, 0, 0),
        None: (0, 1, 0),
    }
    assert found["unmatched_in_config"] == ["no such line"]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [("text = 'a'", "never_run or never_edit"), ("never_run = ['a && b']", "one plain command")],
)
def test_a_bad_check_in_config_is_named(world, entry, cause):
    session_under(world, "Be brief.").prompt("Go.").say("Done.")
    put(world.home.config, f"[rules.mine]\n{entry}\n")

    assert cause in world.run("show", "rules", check=False).err


def test_the_labelled_lines_are_read_right(shared, tmp_path):
    right, tried, _ = measure_rules(shared / "rules-and-memories/rules.jsonl", tmp_path)

    decoys, passed = tried.pop("none"), right.pop("none")
    assert (tried.total(), decoys) == (60, 55)
    assert right.total() >= 0.8 * 60
    assert decoys - passed <= 0.04 * 55


def test_a_file_saved_on_windows_gives_one_rule_and_its_sections_in_a_real_session(world, claude):
    put(
        world.project / "CLAUDE.md",
        "\ufeff# Git\r\n- Never run\r\n  `git stash`.\r\n# Other\r\nBe brief.\r\n",
    )
    claude.run("Go.", call("Bash", command="git stash"), say("Done."))

    assert [(row["line"], row["broken"]) for row in world.rows("rules")] == [(2, 1)]
    assert {row["heading"]: row["sessions"] for row in world.rows("sections")} == {
        "Git": 1,
        "Other": 1,
    }
