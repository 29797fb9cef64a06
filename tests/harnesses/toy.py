"""A harness in one file, which `test_toy.py` copies into the package. It is unlike Claude Code:

A session has a log for each agent, `logs/MONTH/NAME.log`, whose first line names both. An old log
moves to `attic/`, and may be compressed. Lines are `MS|WHAT|...`.
"""

import gzip
import os

from gauged.core.bills import Bill, Usage
from gauged.core.steps import Action, Call, Mode, Prompt, Reply, Result, Setting
from gauged.core.text import key_of
from gauged.harnesses.protocol import FileInfo, Harness, Role, as_root
from gauged.harnesses.reader import Reader


class ToyReader(Reader):
    setting = Setting()

    def steps(self, start, agent, chunks):
        for place, line in enumerate(HARNESS.lines(chunks), start + 1):
            at_ms, what, *rest = line.decode().split("|")
            head, key = (agent, place, int(at_ms), self.setting), key_of(self.session, line)
            if what == "open":
                self.setting = Setting(rest[2], "7", Mode.INTERACTIVE)
            elif what == "ask":
                self.has_conversation = True
                yield Prompt(*head, key, rest[0], "user", has_media=False)
            elif what == "say":
                sent, written, *paths = rest
                bill = Bill(Usage(int(sent), 0, 0, int(written)), int(sent))
                calls = [Call(path, "peek", Action.READ, path) for path in paths]
                yield Reply(*head, key, "toy-1", bill, True, False, [], calls)
            elif what == "got":
                yield Result(*head, *rest)


class Toy(Harness):
    name = "toy"
    title = "Toy"
    tree_names = ("logs", "attic")

    def current_root(self):
        return as_root(os.environ.get("TOY_HOME", "~/.toy"))

    def classify(self, tree, path):
        is_log = path.endswith((".log", ".log.gz"))
        return FileInfo(Role.TRANSCRIPT, None, None) if is_log else FileInfo(Role.IGNORED)

    def identify(self, file, chunks):
        _, _, session, agent, _ = next(self.lines(chunks)).decode().split("|")
        return file._replace(session=session, agent=agent)

    def lines(self, chunks):
        data = b"".join(chunks)
        return super().lines([gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data])

    def reader(self, session):
        return ToyReader(session)


HARNESS = Toy()
