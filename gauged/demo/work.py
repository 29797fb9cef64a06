"""Plays one session of the script, and fills its turns with everyday tool calls."""

import random
from datetime import timedelta

from gauged.demo.boot import Boot
from gauged.demo.codebase import Codebase
from gauged.demo.memories import MemoryFolder
from gauged.demo.script import Session, Turn
from gauged.harnesses.claude_code.author import ThinkingAuthor

_MODEL, _SMALLER_MODEL = "claude-opus-5-6", "claude-sonnet-5-6"
_STEPS = {
    "read": 20,
    "excerpt": 9,
    "search": 12,
    "edit": 31,
    "write": 3,
    "test": 10,
    "all tests": 2,
    "lint": 5,
    "diff": 4,
    "commit": 3,
}
"""How often each is drawn."""
_LOOKING = {step: _STEPS[step] for step in ("read", "excerpt", "search", "test")}


class Work:
    def __init__(
        self,
        session: Session,
        author: ThinkingAuthor,
        boot: Boot,
        code: Codebase,
        memory: MemoryFolder,
        rng: random.Random,
    ) -> None:
        self._session, self._author, self._boot = session, author, boot
        self._code, self._memory, self._rng = code, memory, rng
        self._paths = code.paths_for(session.title or session.turns[0].prompt)
        self._read: list[str] = []

    def play(self) -> None:
        author, (first, *later) = self._author, self._session.turns
        author.switch_model(_SMALLER_MODEL if self._session.is_headless else _MODEL)
        self._load(author.prompt(first.prompt))
        self._answer(first)
        for turn in later:
            self._wait(turn)
            author.prompt(turn.prompt)
            self._answer(turn)
        if self._session.title:
            author.title(self._session.title)
        author.save()

    def _load(self, context: ThinkingAuthor) -> None:
        own = {f"{self._code.cwd}/CLAUDE.md": self._code.project.instructions}
        self._boot.load(context, self._session.days_ago, own | self._memory.index())

    def _wait(self, turn: Turn) -> None:
        self._author.at += timedelta(minutes=self._rng.uniform(1, 9))
        if turn.after == "break":
            self._author.go_cold(timedelta(hours=self._rng.uniform(1.1, 2.4)))
        elif turn.after == "model":
            self._author.switch_model(_SMALLER_MODEL)
        elif turn.after:
            self._author.change(turn.after)

    def _answer(self, turn: Turn) -> None:
        author, rng = self._author, self._rng
        self._consult(turn)
        if turn.summary:
            notes = (f"{path}:\n{self._code.excerpt(path)}" for path in self._read[-6:])
            self._load(author.side_call("compact").compact("\n\n".join([turn.summary, *notes])))
            self._read = []
        steps = _LOOKING if turn.only_looks else _STEPS
        for step in rng.choices(list(steps), list(steps.values()), k=turn.steps):
            if rng.random() < 0.55:
                author.think(round(rng.lognormvariate(5.8, 0.9)))
            self._step(step)
        for path in turn.edits:
            author.edit(f"{self._code.cwd}/{path}", *self._code.edit(path))
        for command, output in turn.fails:
            author.call("Bash", f"Exit code 2\n{output}", command=command, failed=True)
        for command, output in turn.runs:
            author.call("Bash", output, command=command)
        for name in turn.remembers:
            self._memory.write(author, name)
        author.think(rng.randint(80, 600)).say(turn.reply)

    def _consult(self, turn: Turn) -> None:
        author = self._author
        if turn.recalls:
            author.recall(*self._memory.file(turn.recalls))
        if turn.reads:
            author.read(*self._memory.file(turn.reads))
        if turn.skill:
            name = turn.skill.removeprefix("/")
            use = author.invoke_skill if name == turn.skill else author.type_skill
            use(name, self._boot.skill_bodies[name])
        if turn.asks:
            found = self._code.warnings(self._rng.choice(self._paths))
            author.call(turn.asks, found, query=self._session.title or turn.prompt)
        for brief, answer in turn.delegates:
            subagent = author.delegate(brief, "Explore", answer).switch_model(_SMALLER_MODEL)
            self._load(subagent)
            for path in self._rng.sample(list(self._code.files), 10):
                self._search(subagent)
                subagent.read(f"{self._code.cwd}/{path}", self._code.text(path))
            author.at = subagent.say(answer).at

    def _step(self, step: str) -> None:
        author, code, rng = self._author, self._code, self._rng
        unread = [path for path in self._paths if path not in self._read]
        if not self._read or (step == "read" and unread):
            self._read.append(path := unread[0])
            author.read(f"{code.cwd}/{path}", code.text(path))
            return
        path = rng.choice(self._read)
        whole = f"{code.cwd}/{path}"
        match step:
            case "read" | "excerpt":
                text = code.excerpt(path)
                author.call("Bash", text, command=f"sed -n 1,{len(text.splitlines())}p {path}")
            case "search":
                self._search(author)
            case "edit":
                author.edit(whole, *code.edit(path))
                if rng.random() < 0.3:
                    author.hook("PostToolUse", f"The linter reports:\n{code.warnings(path)}")
            case "write":
                before = code.text(path)
                author.write(whole, code.rewrite(path), before)
            case "test":
                output = code.test_output(rng.randint(4, 25))
                author.call("Bash", output, command=f"{code.project.test} {code.tests_of(path)}")
            case "all tests":
                output = code.test_output(rng.randint(260, 300))
                author.call("Bash", output, command=code.project.test)
            case "lint":
                author.call("Bash", code.warnings(path), command=code.project.lint)
            case "diff":
                author.call("Bash", code.diff(path), command=f"git diff {path}")
            case "commit":
                command = f"git commit -qm 'Update {path}' {path} && git push"
                author.call("Bash", "1 file changed", command=command)

    def _search(self, context: ThinkingAuthor) -> None:
        word, lines = self._code.search()
        context.call("Grep", lines, pattern=word)
