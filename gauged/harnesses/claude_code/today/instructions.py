"""CLAUDE.md and its kin, with their imports."""

import os
from pathlib import Path

from gauged.core.steps import Item, Kind
from gauged.core.text import clean
from gauged.harnesses.claude_code import candidates, layout
from gauged.harnesses.claude_code.settings import layers, state_file
from gauged.harnesses.claude_code.today import content
from gauged.harnesses.claude_code.today import setup as read
from gauged.harnesses.claude_code.today.setup import UNREADABLE, Setup, omission, preamble, prose

_PREAMBLE_CHARS = 193
_LABEL_CHARS = {"managed": 40, "user": 51, "project": 47, "local": 51}
_TEXT_TYPES = frozenset(
    """adoc asciidoc astro bash bat c cc cfg clj cljc cljs cjs cmake cmd conf config cpp cs css csv
    cts cxx dart diff edn ejs elm env erb erl ex exs f f90 f95 fish for go gql gradle graphql h hbs
    hpp hrl hs htm html hxx ini jade java js json jsx kt kts latex less lhs lock log lua make
    makefile md mjs ml mli mts org patch php pl pm properties proto ps1 pug py pyi pyw r rake rb rs
    rst sass sbt scala scss sh sql svelte swift tex text toml ts tsx txt vue xml yaml yml
    zsh""".split()  # noqa: SIM905
)
_PUNCTUATION = ".,;:!?)]"


class Instructions:
    def __init__(self, setup: Setup) -> None:
        self._setup, self._files, self._found = setup, setup.files, setup.found
        self._excludes = candidates.excludes(setup.settings)
        self._seen: set[str] = set()

    def load(self) -> None:
        setup, found = self._setup, self._found
        layer = layers.deciding([f for f in setup.layers if f.scope == "managed"], "claudeMd")
        if layer and (text := read.string(layer.settings, "claudeMd").strip()):
            self._send(Kind.INSTRUCTION, "managed", layer.path, text, "<managed-settings>")
        fallbacks = []
        folders = candidates.ancestors(setup.cwd)
        for role, scope, path in candidates.instructions(self._files, setup.root, folders):
            if scope == "project" and self._is_of_the_main_checkout(path):
                continue
            if role == "agents_md":
                fallbacks += [path, f"{os.path.dirname(path)}/.claude/AGENTS.md"]
            elif role == "rule":
                self._follow(Kind.RULE, scope, path, in_rule=True)
            else:
                self._follow(Kind.INSTRUCTION, scope, path)
        self._fall_back_on(fallbacks)
        # A file that one import could not reach may have loaded by another.
        for omitted in (found.cut, found.left_out):
            omitted[:] = [
                one
                for one in dict.fromkeys(omitted)
                if self._files.real(one.path or "") not in self._seen or one.reason == UNREADABLE
            ]
        if found.sent:
            found.sent.insert(0, preamble("instructions", _PREAMBLE_CHARS))

    def _fall_back_on(self, paths: list[str]) -> None:
        own = [item for item, _ in self._found.sent if item.origin in ("project", "local")]
        for path in filter(self._files.is_file, paths):
            text = content.as_loaded(read.split(self._setup.text(path) or "")[1])
            if any(item.kind is Kind.INSTRUCTION or item.text == text for item in own):
                reason = "it loads only where no CLAUDE.md does, nor a rule with its text"
                self._setup.leave_out(Kind.INSTRUCTION, "AGENTS.md", path, reason)
            else:
                self._follow(Kind.INSTRUCTION, "project", path)

    def _follow(
        self, kind: Kind, scope: str, path: str, hops: int = 0, *, in_rule: bool = False
    ) -> None:
        setup, name = self._setup, os.path.basename(path)
        if not self._files.is_file(path) or (real := self._files.real(path)) in self._seen:
            return
        if reason := self._obstacle(kind, scope, path, real):
            setup.leave_out(kind, name, path, reason)
            return
        if hops > layout.MAX_IMPORT_HOPS:
            reason = f"it is more than {layout.MAX_IMPORT_HOPS} imports deep, so none of it loads"
            self._found.cut.append(omission(kind, name, path, reason))
            return
        self._seen.add(real)
        if kind is Kind.RULE:
            path, name = real, os.path.basename(real)
        if (text := setup.text(path)) is None:
            setup.leave_out(kind, name, path, UNREADABLE)
            return
        fields, body = read.split(text)
        if in_rule and (patterns := read.awaited_paths(fields)):
            self._found.waiting.append(omission(kind, name, path, patterns))
        elif loaded := content.as_loaded(body):
            kind = Kind.INSTRUCTION if name in layout.INSTRUCTION_NAMES else kind
            self._send(kind, scope, path, loaded, path)
        for named in content.imports_in(body, real, setup.home):
            imported = named if self._files.is_file(named) else named.rstrip(_PUNCTUATION)
            self._follow(Kind.IMPORT, scope, imported, hops + 1, in_rule=in_rule)

    def _obstacle(self, kind: Kind, scope: str, path: str, real: str) -> str | None:
        setup = self._setup
        if scope != "managed" and any(
            candidates.is_excluded(p, self._excludes) for p in (path, real)
        ):
            return "claudeMdExcludes matches it"
        if (suffix := os.path.splitext(path)[1][1:].lower()) and suffix not in _TEXT_TYPES:
            return f"Claude Code imports no .{clean(suffix)} file"
        owner, in_rules, _ = real.rpartition("/.claude/rules/")
        is_ancestors = kind is Kind.RULE and in_rules and setup.cwd.startswith(f"{owner}/")
        is_inside = is_ancestors or real.startswith(f"{setup.cwd}/")
        if is_inside or kind is Kind.INSTRUCTION or scope in ("user", "managed"):
            return None
        if not setup.is_shared and state_file.allows_outside_files(Path(setup.root), setup.project):
            return None
        return "it is outside the session's folder, and you have not approved such files"

    def _is_of_the_main_checkout(self, path: str) -> bool:
        """A worktree inside it has its own copy."""
        worktree, project = self._setup.worktree, self._setup.project
        return (
            bool(worktree)
            and path.startswith(f"{project}/")
            and not path.startswith(f"{worktree}/")
        )

    def _send(self, kind: Kind, scope: str, path: str, text: str, shown: str) -> None:
        item = Item(kind, clean(os.path.basename(path)), text, clean(path), origin=scope)
        self._setup.send(item, f"\n\nContents of {shown} ({prose(_LABEL_CHARS[scope])}):\n\n")
