"""How the scripted API counts tokens, and its prompt cache, which holds prefixes."""

import hashlib
import json
from pathlib import Path

CHARS_PER_TOKEN = 4
AROUND_BLOCK = 3


def parts_of(request):
    """A request's blocks in the order of the cache, each with its role."""
    for tool in request.get("tools") or []:
        if not tool.get("defer_loading"):
            yield "tools", tool
    for block in as_blocks(request.get("system") or []):
        if "billing-header" not in block["text"]:
            yield "system prompt", block
    for message in request["messages"]:
        yield from ((message["role"], block) for block in as_blocks(message["content"]))


def as_blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def content_of(block):
    match block.get("type"):
        case "text" | "thinking":
            return block[block["type"]]
        case "tool_result":
            return "".join(map(content_of, as_blocks(block.get("content") or "")))
        case "tool_use":
            return block["name"] + json.dumps(block["input"])
    return json.dumps({key: value for key, value in block.items() if key != "cache_control"})


def tokens_of(block):
    return len(content_of(block)) // CHARS_PER_TOKEN + AROUND_BLOCK


class PrefixCache:
    """With a `path`, it outlasts the process. Deleting that file is an expiry."""

    def __init__(self, path=None):
        self._path = path and Path(path)
        self._held = set(self._path.read_text().split()) if path and self._path.exists() else set()

    def usage(self, request):
        """The longest cached prefix is read, and the rest is written up to the last breakpoint."""
        digest = hashlib.sha256(request["model"].encode())
        size = read = cached = 0
        marked = []
        for role, block in parts_of(request):
            digest.update(f"{role}\0{content_of(block)}\0".encode(errors="replace"))
            size += tokens_of(block)
            if digest.hexdigest() in self._held:
                read = size
            if block.get("cache_control"):
                marked.append(digest.hexdigest())
                cached = size
        self._held.update(marked)
        if self._path:
            self._path.write_text("\n".join(self._held))
        read = min(read, cached)
        return {
            "input_tokens": size - cached + AROUND_BLOCK,
            "cache_creation_input_tokens": cached - read,
            "cache_read_input_tokens": read,
        }
