"""Where strings stand in what gauged holds, and in the harnesses' own files."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct, field

from gauged.core.listener import Listener
from gauged.core.steps import Prompt, Reply
from gauged.evidence import masks, scrub, verify
from gauged.evidence.catalog import File
from gauged.evidence.copying import Source
from gauged.evidence.masks import Masks
from gauged.evidence.scan import scan_path
from gauged.evidence.stores import Stores
from gauged.harnesses.protocol import FileInfo, Harness, Role
from gauged.index.build.sources import session_of
from gauged.parsing.json_lines import at_line_ends, spellings
from gauged.system.paths import is_local

_LEAST_CUT_BYTES = 10
_CUT = re.compile(rb"(?: |\n|\\n){0,2}(?:\xe2\x80\xa6|\\u2026|\.\.\.)")


class Preview(Struct):
    times: Counter[int] = field(default_factory=Counter)
    """By the number of the string, from 0."""
    cut: Counter[int] = field(default_factory=Counter)
    """Of those, the times that only its beginning stands there, before an ellipsis."""
    sessions: Counter[str] = field(default_factory=Counter)
    files: Counter[str] = field(default_factory=Counter)
    """Archived files of no session, such as memories."""
    elsewhere: int = 0
    """In hook events, snapshots, logs and copies of settings."""
    signed: Counter[str] = field(default_factory=Counter)
    """By session, the signed thinking that would change."""
    structural: set[int] = field(default_factory=set)
    """The strings without which some record would no longer say what it is, or what it cost."""
    names: set[str] = field(default_factory=set)
    """Paths that hold a string themselves."""
    unreadable: set[str] = field(default_factory=set)


class Finder:
    def __init__(self, strings: Sequence[str]) -> None:
        self._strings = strings
        self._forms = [masks.forms_of(one) for one in strings]
        self.cut_copies: set[bytes] = set()
        """Those that the preview met or foresees, each with its ellipsis."""

    def preview(self, stores: Stores, listener: Listener) -> Preview:
        found, files = Preview(), stores.archive.catalog.files()
        with listener.progress("Looking", len(files)) as advance:
            for file in files:
                self._look_in(stores, file, found)
                advance(1)
        for text in scrub.other_texts(stores):
            found.elsewhere += self._tally(text, found)
        folders = (*stores.trees.of_all_machines(), *(file.path for file in files))
        found.names = {path for path in folders if self._counts(os.fsencode(path))}
        found.unreadable.update(verify.strays(stores.archive))
        return found

    def still_held(self, stores: Stores) -> dict[str, set[int]]:
        """The files on disk that hold strings, with their numbers. gauged never touches these."""
        tops, projects = {*stores.trees.all()}, stores.ledger.projects()
        folders = {*filter(is_local, (*projects, *projects.values()))}
        for root, harness in stores.ledger.harnesses().items():
            tops.update(harness.places_with_text(root, folders))
        paths = {path for top in tops for path, *_ in scan_path(top, {})}
        own = sorted(path for path in paths if not path.startswith(f"{stores.home.path}/"))
        return {path: held for path in own if (held := self._held_in(Source("", path).chunks()))}

    def _held_in(self, chunks: Iterable[bytes]) -> set[int]:
        return {number for chunk in at_line_ends(chunks) for number in self._counts(chunk)}

    def _tally(self, data: bytes, found: Preview) -> int:
        """Add the whole and the cut copies in `data` to the preview, and say how many there are."""
        cut = self._count_cut(data)
        counts = self._counts(data) + cut
        found.cut += cut
        found.times += counts
        return counts.total()

    def _count_cut(self, data: bytes) -> Counter[int]:
        """A harness keeps the start of a prompt as a label, which can end inside a string."""
        counts = Counter[int]()
        for number, forms in enumerate(self._forms):
            narrow = [one for one in forms if b"\0" not in one]
            for start in {one[:_LEAST_CUT_BYTES] for one in narrow}:
                for at in (match.start() for match in re.finditer(re.escape(start), data)):
                    if cut := _cut_at(data, at, narrow):
                        self.cut_copies.add(cut)
                        counts[number] += 1
        return counts

    def _counts(self, data: bytes) -> Counter[int]:
        counts, may_be_wide = Counter[int](), b"\0" in data
        for number, forms in enumerate(self._forms):
            there = [one for one in forms if (may_be_wide or b"\0" not in one) and one in data]
            rest = data
            # One form can be a part of another.
            for form in sorted(there, key=len, reverse=True):
                counts[number] += rest.count(form)
                rest = rest.replace(form, b"\n")
        return counts

    def _look_in(self, stores: Stores, file: File, found: Preview) -> None:
        content, read_bytes = stores.archive.content(file), 0
        for chunk in at_line_ends(content.chunks()):
            read_bytes += len(chunk)
            if not (times := self._tally(chunk, found)):
                continue
            session = session_of(stores, file)
            found.structural.update(self._counts((session or "").encode()))
            (found.sessions if session else found.files)[session or file.path] += times
            if session and stores.trees.role(file) is Role.TRANSCRIPT:
                harness = stores.trees.harness_in(file.tree)
                for line in filter(self._counts, chunk.split(b"\n")):
                    signed = filter(self._counts, harness.signed_texts_in(line))
                    found.signed += Counter(session for _ in signed)
                    found.structural.update(self._structural_in(harness, line, found.structural))
                    self._foresee_cut(harness, line)
        if read_bytes < file.size:
            found.unreadable.add(file.path)

    def _foresee_cut(self, harness: Harness, line: bytes) -> None:
        """A session that is still running may have yet to write its label."""
        reader = harness.reader("")
        for step in reader.steps_in(line):
            if isinstance(step, Prompt):
                self._count_cut(b"\0".join(spellings(reader.label_for(step.text))))

    def _structural_in(self, harness: Harness, line: bytes, known: set[int]) -> Iterator[int]:
        for number in self._counts(line).keys() - known:
            masked = Masks([masks.scrub_of([self._strings[number]])]).apply(line)
            if _outline(harness, masked) != _outline(harness, line):
                yield number


def _cut_at(data: bytes, at: int, forms: list[bytes]) -> bytes | None:
    """The beginning of a form that stands there with an ellipsis after it, if the rest does not."""
    if data.startswith(tuple(forms), at):
        return None
    for cut in _CUT.finditer(data, at + _LEAST_CUT_BYTES, at + max(map(len, forms)) + 12):
        if any(one.startswith(data[at : cut.start()]) for one in forms):
            return data[at : cut.end()]
    return None


def _outline(harness: Harness, line: bytes) -> list[object]:
    """What a record says apart from its texts."""
    steps = harness.reader("").steps_in(line)
    said = [(type(step), step.at_ms, getattr(step, "key", None)) for step in steps]
    replies = (step for step in steps if isinstance(step, Reply))
    whose = harness.identify(FileInfo(Role.TRANSCRIPT), [line])
    return [
        whose,
        *said,
        *((one.model, one.bill, [call.id for call in one.calls]) for one in replies),
    ]
