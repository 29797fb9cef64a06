"""What the harness put into a context, as its `attachment` records tell it."""

import functools
import posixpath
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct, field

from gauged.core import items
from gauged.core.items import bundle_of
from gauged.core.steps import Bundle, Item, Kind, Load, Prompt, Step, Unrecorded
from gauged.core.text import key_of
from gauged.harnesses.claude_code import agent_memory, layout, listings, memory
from gauged.harnesses.claude_code.commands import agent_reporting_in
from gauged.harnesses.claude_code.records import Record
from gauged.harnesses.reader import Notes
from gauged.harnesses.records import Head
from gauged.parsing import json_lines
from gauged.system.paths import absolute

# Types that carry nothing which gauged itemises. Where their text is recorded it is a reminder.
_REMINDERS = frozenset(
    """auto_mode auto_mode_exit budget_usd command_permissions compact_file_reference
    companion_intro critical_system_reminder date date_change diagnostics directory edited_text_file
    environment goal_status hook_blocking_error hook_cancelled hook_error_during_execution
    hook_non_blocking_error hook_permission_decision hook_stopped_continuation hook_system_message
    max_turns_reached model opened_file_in_ide output_style output_style_instructions
    plan_file_reference plan_mode plan_mode_exit plan_mode_reentry queued_command
    remote_session_change selected_lines_in_ide session_context silent_turn_reminder
    structured_output task_reminder task_status todo_reminder token_usage total_tokens_reminder
    ultra_effort_enter ultra_effort_exit ultrathink_effort""".split()  # noqa: SIM905
)
_NEW_SHAPE = " (in a new shape)"
_PUSHED = ("nested_memory", "relevant_memories", "file")
_EXCERPTS = ("edited_text_file", "selected_lines_in_ide")
_SILENT = ("hook_success", "command_permissions", "session_context")
# For versions that record no text: these are shown to the user only, and these are long.
_NOT_SENT = frozenset(
    """hook_cancelled hook_error_during_execution hook_non_blocking_error hook_permission_decision
    hook_system_message max_turns_reached structured_output""".split()  # noqa: SIM905
)
_LONG = ("auto_mode", "output_style", "plan_mode", "plan_mode_reentry", "ultra_effort_enter")
_MOST_TOKENS, _MOST_TOKENS_OF_LONG = 200, 2000
# Other events' plain output is shown to the user only.
_INJECTING_EVENTS = ("SessionStart", "UserPromptSubmit")
_WRAPPER = re.compile(r"\A<system-reminder>\n|\n</system-reminder>\s*\Z")


class _Text(Struct):
    path: str = ""
    type: str | None = None
    name: str = ""
    content: str = ""


class _Attachment(Struct, rename="camel"):
    type: str
    content: Any = None
    prompt: Any = None
    path: str | None = None
    filename: str | None = None
    names: list[str] | None = None
    files: Any = None
    memories: list[_Text] = field(default_factory=list)
    skills: list[_Text] = field(default_factory=list)
    added_names: list[str] = field(default_factory=list)
    added_types: list[str] = field(default_factory=list)
    added_lines: list[str] = field(default_factory=list)
    added_blocks: list[str] = field(default_factory=list)
    removed_names: list[str] = field(default_factory=list)
    removed_types: list[str] = field(default_factory=list)
    built_in_types: list[str] | None = None
    hook_name: str | None = None
    hook_event: str | None = None
    command: str | None = None
    system_prompt: list[str] | None = None
    cli_prefix: str | None = None
    tools: Any = None
    entries: Any = None


class _Rendered(Struct):
    content: str | list[dict[str, Any]] = ""


class _Parsed(NamedTuple):
    type: str
    bundles: tuple[Bundle, ...] = ()
    prompt: str | None = None
    path: str | None = None


def loads(record: Record, head: Head, notes: Notes) -> Iterator[Step]:
    # Listings repeat from session to session, so each is taken apart once.
    parse = _parse_cached if 1000 < len(record.attachment) < 200_000 else _parse
    parsed = parse(bytes(record.attachment), bytes(record.rendered), record.rendered_role)
    unknown = None
    if parsed.type not in _ITEMS and parsed.type not in _REMINDERS:
        unknown = f"attachment/{parsed.type[:100]}"
        notes.add("unknown", unknown, head[1])
        if parsed.type.removesuffix(_NEW_SHAPE) in _ITEMS:
            notes.add("unexplained", unknown, head[1])
    if not (parsed.bundles or parsed.prompt or parsed.type in _SILENT):
        yield _unrecorded(record, head, parsed, unknown)
    if parsed.prompt:
        key = key_of(record.uuid, record.timestamp)
        yield Prompt(*head, key, parsed.prompt, "user", False, agent_reporting_in(parsed.prompt))
    if parsed.type == "prompt_snapshot":
        # It is written before a request with the prompt, and after the reply with the tools too.
        for slot, bundle in zip(("system prompt", "tools"), parsed.bundles, strict=False):
            yield Load(*head, bundle, slot, written_late=len(parsed.bundles) > 1)
    else:
        yield from (Load(*head, bundle, pushed=parsed.type in _PUSHED) for bundle in parsed.bundles)


def _unrecorded(record: Record, head: Head, parsed: _Parsed, unknown: str | None) -> Unrecorded:
    if unknown or (name := parsed.type) in _NOT_SENT:
        return Unrecorded(*head, unknown)
    held = json_lines.strings_in(json_lines.decode(object, record.attachment), skipped=("type",))
    most = _MOST_TOKENS_OF_LONG if name in _LONG else _MOST_TOKENS
    return Unrecorded(*head, None, name, "\n".join(held), most, parsed.path)


def _parse(raw: bytes, rendered_raw: bytes, role: str | None) -> _Parsed:
    attachment = json_lines.decode(_Attachment, raw)
    if attachment is None:
        name = (named := json_lines.decode(_Text, raw)) and named.type
        return _Parsed(name if name and name in _REMINDERS else f"{name}{_NEW_SHAPE}")
    name = attachment.type
    if name == "queued_command" and isinstance(attachment.prompt, str):
        return _Parsed(name, prompt=attachment.prompt)
    path = (
        absolute(attachment.filename, None) if attachment.filename and name in _EXCERPTS else None
    )
    rendered = _rendered_text(rendered_raw, role)
    try:
        items = _ITEMS[name](attachment, rendered) if name in _ITEMS else []
    except (msgspec.ValidationError, TypeError, KeyError):
        return _Parsed(f"{name}{_NEW_SHAPE}")
    items += _removed(attachment)
    if name == "prompt_snapshot":
        # Apart, because the prompt differs by project and the tools do not.
        end = 1 + any(item.kind is Kind.MEMORY_INDEX for item in items)
        groups = [items[:end], items[end:]]
    elif rendered and items:
        groups = [[*items, Item(Kind.FRAMING, name, _around(items, rendered))]]
    else:
        groups = [items or ([Item(Kind.REMINDER, name, rendered, path)] if rendered else [])]
    return _Parsed(name, tuple(bundle_of(group) for group in groups if group), path=path)


_parse_cached = functools.lru_cache(maxsize=64)(_parse)


def _rendered_text(raw: bytes, role: str | None) -> str | None:
    parts = json_lines.decode(list[_Rendered], raw)
    if not parts:
        return None
    texts: list[str] = []
    for part in parts:
        blocks = [{"text": part.content}] if isinstance(part.content, str) else part.content
        texts += [text for block in blocks if isinstance(text := block.get("text"), str)]
    # A system turn is sent without the tags that its record shows.
    return "".join(f"{_WRAPPER.sub('', t)}\n\n" if role == "system" else t for t in texts)


def _around(items: list[Item], rendered: str) -> str:
    """What the harness wrote around the items: headings, paths, quote marks, line numbers."""
    framing, position = [], 0
    for item in items:
        for line in item.text.splitlines(keepends=True):
            found = rendered.find(line, position, position + len(line) + 2000)
            if found >= 0:
                framing.append(rendered[position:found])
                position = found + len(line)
    return "".join([*framing, rendered[position:]])


def _removed(attachment: _Attachment) -> list[Item]:
    is_server = attachment.type == "mcp_instructions_delta"
    item = items.server_item if is_server else items.tool_item
    gone = [item(name, "") for name in attachment.removed_names]
    gone += [listings.agent_item(name, "", None) for name in attachment.removed_types]
    return [msgspec.structs.replace(one, form="removed") for one in gone]


def instruction_item(path: str, scope: str | None, text: str) -> Item:
    path = absolute(path, None)
    name = posixpath.basename(path)
    if scope in ("AutoMem", "TeamMem") and name == layout.INDEX_NAME:
        form = "cut" if memory.CUT_WARNING.search(text) else None
        return Item(Kind.MEMORY_INDEX, name, text, path, form)
    if scope in ("AutoMem", "TeamMem"):
        return Item(Kind.MEMORY, name, text, path)
    kind = layout.instruction_kind(path)
    return Item(kind, name, text, path, origin=scope.lower() if scope else None)


def _instructions(attachment: _Attachment, _: str | None) -> list[Item]:
    files = msgspec.convert(attachment.files, list[_Text])
    return [instruction_item(file.path, file.type, file.content) for file in files]


def _nested(attachment: _Attachment, _: str | None) -> list[Item]:
    content = attachment.content
    file = _Text(content=content) if isinstance(content, str) else msgspec.convert(content, _Text)
    return [instruction_item(attachment.path or file.path, file.type, file.content)]


def _recalled(attachment: _Attachment, _: str | None) -> list[Item]:
    paths = [(absolute(one.path, None), one.content) for one in attachment.memories]
    return [Item(Kind.MEMORY, posixpath.basename(path), text, path) for path, text in paths]


def _file(attachment: _Attachment, _: str | None) -> list[Item]:
    path = absolute(attachment.filename or "", None)
    text = msgspec.convert(attachment.content["file"], _Text).content
    return [Item(Kind.FILE, posixpath.basename(path), text, path)]


def _hook_output(attachment: _Attachment, rendered: str | None) -> list[Item]:
    content = attachment.content or []
    text = content if isinstance(content, str) else "\n".join(content)
    is_plain = attachment.type == "hook_success"
    injected = rendered or not is_plain or attachment.hook_event in _INJECTING_EVENTS
    event = attachment.hook_event or attachment.hook_name or "hook"
    name = f"{event}: {attachment.command[:80]}" if attachment.command else event
    return [Item(Kind.HOOK, name, text)] if text and injected else []


def _snapshot(attachment: _Attachment, _: str | None) -> list[Item]:
    blocks, index_path, index = agent_memory.without_index(attachment.system_prompt or ())
    text = (attachment.cli_prefix or "") + "\n\n".join(blocks)
    prompt = Item(Kind.SYSTEM_PROMPT, "system prompt", text, origin="built-in")
    loaded = [instruction_item(index_path, "AutoMem", index)] if index_path else []
    return [prompt, *map(items.as_agent_index, loaded), *_schemas(attachment.tools)]


def _schemas(tools: object, form: str | None = None) -> list[Item]:
    schemas = [t.get("schema", t) for t in msgspec.convert(tools or [], list[dict[str, Any]])]
    return [items.tool_item(str(s["name"]), msgspec.json.encode(s).decode(), form) for s in schemas]


_ITEMS: dict[str, Callable[[_Attachment, str | None], list[Item]]] = {
    "instructions": _instructions,
    "nested_memory": _nested,
    "relevant_memories": _recalled,
    "file": _file,
    "hook_success": _hook_output,
    "hook_additional_context": _hook_output,
    "prompt_snapshot": _snapshot,
    "deferred_tools_record": lambda a, _: _schemas(a.entries, "on_demand"),
    "skill_listing": lambda a, _: listings.skill_items(msgspec.convert(a.content, str), a.names),
    "invoked_skills": lambda a, _: [Item(Kind.SKILL_BODY, s.name, s.content) for s in a.skills],
    "agent_listing_delta": lambda a, _: [
        listings.agent_item(name, line, a.built_in_types)
        for name, line in zip(a.added_types, a.added_lines, strict=False)
    ],
    "deferred_tools_delta": lambda a, _: [
        items.tool_item(name, name, "name_only") for name in a.added_names
    ],
    "mcp_instructions_delta": lambda a, _: [
        items.server_item(name, block)
        for name, block in zip(a.added_names, a.added_blocks, strict=False)
    ],
}
