"""Claude Code's loading rules, applied to a snapshot to see what a version would have loaded."""

import functools
import posixpath
import re
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from gauged.core.steps import UNKNOWN, Item, Kind
from gauged.harnesses.claude_code import candidates, layout, versions
from gauged.harnesses.claude_code.memory import loaded_index
from gauged.harnesses.claude_code.snapshot import Candidate, Snapshot
from gauged.harnesses.claude_code.versions import Rules
from gauged.parsing import frontmatter, markdown
from gauged.parsing.frontmatter import Fields, text_of

_KINDS = {"rule": Kind.RULE, "import": Kind.IMPORT, "memory_index": Kind.MEMORY_INDEX}
# Past these sizes a listing is cut, by a rule that depends on skills which are not on disk.
_SURELY_WHOLE_CHARS = {False: 14_000, True: 4_000}
_MAX_DESCRIPTION_CHARS = 250
_WITHOUT_INSTRUCTIONS = ("Explore", "Plan")


def subagent_gets_instructions(agent_type: str | None, version: str | None) -> bool | None:
    """None where it cannot be known."""
    modern = {rules.is_modern for rules in versions.possible_rules(version)}
    if modern == {False} or agent_type not in (None, *_WITHOUT_INSTRUCTIONS):
        return True
    return False if agent_type and modern == {True} else None


def _unknown(item: Item) -> Item:
    return replace(item, text="", form=UNKNOWN)


class Loading:
    def __init__(self, snapshot: Snapshot, text: Callable[[str], str]) -> None:
        self.snapshot = snapshot
        self._text = text
        self._by_path = {file.path: file for file in reversed(snapshot.files)}

    def items(self, kind: Kind, version: str | None) -> list[Item]:
        """Instructions, skills or agents. Unknown where the nearest measured versions differ."""
        if self.snapshot.older and not versions.reads_repository_settings(version):
            return Loading(self.snapshot.older, self._text).items(kind, version)
        loaders = {Kind.INSTRUCTION: self._instructions, Kind.SKILL: self._skills}
        load = loaders.get(kind, self._agents)
        outcomes = [list(load(rules)) for rules in versions.possible_rules(version)]
        agreed = set(outcomes[0]).intersection(*outcomes[1:])
        every = {item.path: item for outcome in outcomes for item in outcome}
        return [item if item in agreed else _unknown(item) for item in every.values()]

    def path_rules(self) -> list[Item]:
        """The rules that wait for a file to match their `paths`, which are their text here."""
        rules = [file for file in self._files("rule") if not self._is_excluded(file)]
        waiting = [(file, self._paths(file, modern=True)) for file in rules]
        return [self._item(Kind.RULE, file, paths) for file, paths in waiting if paths]

    def located(self, item: Item) -> Item:
        """A listed skill or agent, with where it comes from. A listing does not say."""
        if file := self._named.get((item.kind is Kind.AGENT, item.name)):
            return replace(item, path=file.path, origin=file.scope, owner=file.plugin)
        on_no_disk = item.kind is Kind.SKILL and ":" not in item.name and not self.snapshot.doubtful
        return replace(item, origin="built-in") if on_no_disk else item

    @functools.cached_property
    def _named(self) -> dict[tuple[bool, str], Candidate]:
        return {
            (file.role == "agent", self._name(file, fields)): file
            for file in reversed(self._files("skill", "command", "agent"))
            for fields in (self._fields(file, modern=True), {})
        }

    def _instructions(self, rules: Rules) -> Iterator[Item]:
        has_claude_md = any(f.scope in ("project", "local") for f in self._files("instruction"))
        roles = {
            "instruction": True,
            "rule": rules.has_rules_and_skills,
            "agents_md": rules.has_agents_md and not has_claude_md,
            "memory_index": rules.is_modern and self.snapshot.memory_enabled,
        }
        seen: set[str] = set()
        for file in self.snapshot.files:
            waits = file.role == "rule" and self._paths(file, modern=rules.is_modern)
            if file.role == "setting" and rules.has_managed_text:
                text = file.blob and self._text(file.blob).strip()
                yield self._item(Kind.INSTRUCTION, file, text)
            elif roles.get(file.role) and not waits:
                yield from self._with_imports(file, rules, seen, 0)

    def _with_imports(
        self, file: Candidate, rules: Rules, seen: set[str], hops: int
    ) -> Iterator[Item]:
        if file.path in seen or (rules.is_modern and self._is_excluded(file)):
            return
        seen.add(file.path)
        name = posixpath.basename(file.path)
        named = name in layout.INSTRUCTION_NAMES
        kind = Kind.INSTRUCTION if named else _KINDS.get(file.role, Kind.INSTRUCTION)
        if file.blob is None:
            yield self._item(kind, file, None)
            return
        text = self._text(file.blob)
        body = frontmatter.split(text)[1] if rules.has_rules_and_skills else text
        body = (markdown.without_comments(body) if rules.is_modern else body).strip()
        if kind is Kind.MEMORY_INDEX and body:
            kept = loaded_index(body)
            yield Item(kind, name, kept, file.path, "cut" if kept != body else None)
        elif body:
            yield self._item(kind, file, body)
            real, home = file.target or file.path, self.snapshot.home
            for path in markdown.imports_in(text, real, home, knows_sections=rules.is_modern):
                if path in self._by_path and hops < layout.MAX_IMPORT_HOPS:
                    yield from self._with_imports(self._by_path[path], rules, seen, hops + 1)

    def _skills(self, rules: Rules) -> Iterator[Item]:
        items, overrides = {}, self.snapshot.skill_overrides if rules.has_skill_overrides else {}
        for file in self._files("skill", "command") if rules.has_rules_and_skills else ():
            fields = self._fields(file, rules.is_modern)
            name = self._name(file, fields if file.plugin and file.role == "skill" else {})
            hidden = text_of(fields, "disable-model-invocation") == "true"
            key = name if rules.lists_a_name_once else file.path
            if hidden or overrides.get(name) in ("off", "user-invocable-only") or key in items:
                continue
            entry = self._entry(file, name, fields, rules) if file.blob else None
            if entry != "":
                items[key] = replace(self._item(Kind.SKILL, file, entry), name=name)
        fits = sum(len(i.text) for i in items.values()) <= _SURELY_WHOLE_CHARS[rules.is_modern]
        return (item if fits else _unknown(item) for item in items.values())

    def _entry(self, file: Candidate, name: str, fields: Fields, rules: Rules) -> str | None:
        """Empty if it is not listed, None if its wording cannot be known."""
        description, when = text_of(fields, "description"), text_of(fields, "when_to_use")
        if not description:
            return "" if file.role == "command" and not rules.is_modern and not when else None
        tail = f" - {when}" if when else ""
        if rules.is_modern:
            whole = len(description + tail) <= _MAX_DESCRIPTION_CHARS
            return f"- {name}: {description}{tail}" if whole else None
        origin = f"plugin:{file.plugin}" if file.plugin else file.scope
        described = f"{description} ({origin}){tail}"
        if file.role == "command":
            return f"- /{name}: {described}"
        tags = {"name": name, "description": described, "location": file.scope}
        return "<skill>\n" + "".join(f"<{t}>\n{v}\n</{t}>\n" for t, v in tags.items()) + "</skill>"

    def _agents(self, rules: Rules) -> Iterator[Item]:
        items = {}
        for file in self._files("agent"):
            fields = self._fields(file, rules.is_modern)
            name, description = self._name(file, fields), text_of(fields, "description")
            is_denied = rules.is_modern and name in self.snapshot.denied_agents
            if is_denied or (file.plugin and not rules.has_rules_and_skills):
                continue
            if file.blob is None or (description and (file.plugin or text_of(fields, "name"))):
                tools = ", ".join(re.split(r"\s*,\s*", text_of(fields, "tools"))) or "All tools"
                line = f"- {name}: {description} (Tools: {tools})".replace("\\n", "\n")
                items[name] = replace(self._item(Kind.AGENT, file, file.blob and line), name=name)
        return iter(items.values())

    def _files(self, *roles: str) -> list[Candidate]:
        return [file for file in self.snapshot.files if file.role in roles]

    def _fields(self, file: Candidate, modern: bool) -> Fields:
        block = frontmatter.split(self._text(file.blob))[0] if file.blob else ""
        return frontmatter.fields(block) if modern else frontmatter.fields_by_line(block)

    def _paths(self, file: Candidate, *, modern: bool) -> str:
        paths = text_of(self._fields(file, modern), "paths")
        return "" if paths == "**" else paths

    def _is_excluded(self, file: Candidate) -> bool:
        if file.scope == "managed" or file.role == "memory_index":
            return False
        return candidates.is_excluded(file.path, self.snapshot.excludes)

    @staticmethod
    def _name(file: Candidate, fields: Fields) -> str:
        name = text_of(fields, "name") or file.name or ""
        return f"{file.plugin}:{name}" if file.plugin else name

    @staticmethod
    def _item(kind: Kind, file: Candidate, text: str | None) -> Item:
        form = UNKNOWN if text is None else None
        name = posixpath.basename(file.path)
        return Item(kind, name, text or "", file.path, form, file.scope, file.plugin)
