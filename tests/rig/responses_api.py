"""A Responses API that plays a script and logs what it was sent and what it billed."""

import hashlib
import json
import re
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from cache import AROUND_BLOCK, CHARS_PER_TOKEN

SUMMARY = "MARK-summary of the work so far"
_ASKS_FOR_SUMMARY = "CONTEXT CHECKPOINT COMPACTION"


def text_of(item):
    """What the model reads of one item of a request or a reply."""
    content = item.get("content") or item.get("output") or item.get("summary") or ""
    if not isinstance(content, str):
        content = "".join(part.get("text") or part.get("encrypted_content", "") for part in content)
    tools = json.dumps(item["tools"], separators=(",", ":")) if item.get("tools") else ""
    return content + tools + item.get("input", "") + str(item.get("arguments", ""))


def tokens_of(item):
    return len(text_of(item)) // CHARS_PER_TOKEN + AROUND_BLOCK


def items_of(request):
    """With the tools and instructions that some models get beside their input."""
    front = [{"tools": request.get("tools")}, {"content": request.get("instructions")}]
    return [*filter(text_of, front), *request["input"]]


class ResponsesApi(ThreadingHTTPServer):
    """`script` maps a prompt to the steps that answer it, in order; after those it gets "Done."."""

    daemon_threads = True

    def __init__(self, script, cache_file):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.log = script, []
        self._cache_file, self._lock = Path(cache_file), threading.Lock()

    def reply(self, request):
        with self._lock:
            items = [{"id": _new_id("item"), **item} for item in self._next_items(request)]
            sent, written = sum(map(tokens_of, items_of(request))), sum(map(tokens_of, items))
            thought = sum(tokens_of(item) for item in items if item["type"] == "reasoning")
            usage = {
                "input_tokens": sent,
                "input_tokens_details": {"cached_tokens": self._cached(request)},
                "output_tokens": written,
                "output_tokens_details": {"reasoning_tokens": thought},
                "total_tokens": sent + written,
            }
            self.log.append({"request": request, "items": items, "usage": usage})
            return items, usage

    def _cached(self, request):
        """The longest prefix of any earlier request. Deleting the cache's file is an expiry."""
        self._cache_file.touch()
        held, digest = set(self._cache_file.read_text().split()), hashlib.sha256()
        size = cached = 0
        digest.update(request["model"].encode())
        for item in items_of(request):
            digest.update(text_of(item).encode())
            size += tokens_of(item)
            cached = size if digest.hexdigest() in held else cached
            held.add(digest.hexdigest())
        self._cache_file.write_text("\n".join(held))
        return cached

    def _next_items(self, request):
        said = [item for item in request["input"] if item["type"].endswith("message")]
        if _ASKS_FOR_SUMMARY in text_of(said[-1]):
            return [_item({"say": SUMMARY}, request)]
        asked = (text_of(item) for item in reversed(said) if item.get("role") != "assistant")
        scripts = (steps for text in asked for key, steps in self.script.items() if key in text)
        steps = next(scripts, None)
        step = steps.pop(0) if steps else {"say": "Done."}
        self.script.update(step.get("script", {}))
        summary = [{"type": "summary_text", "text": step.get("think")}]
        thought = [{"type": "reasoning", "summary": summary}] if "think" in step else []
        return [*thought, _item(step, request)]


def _new_id(kind):
    return f"{kind}_{uuid.uuid4().hex}"


def _item(step, request):
    """A step, in the form that this version and model offer for it."""
    offered = text_of(items_of(request)[0])
    if "say" in step:
        content = [{"type": "output_text", "text": step["say"]}]
        return {"type": "message", "role": "assistant", "content": content}
    if "agent" in step:
        return _agent_call(step, request, is_new='"collaboration"' in offered)
    if '"name":"exec"' in offered:
        lines = (f"text(await tools.{name}({json.dumps(given)}));" for name, given in step["calls"])
        return _call("custom_tool_call", "exec", input=step.get("code") or "\n".join(lines))
    ((name, given),) = step["calls"]
    if name == "apply_patch":
        return _call("custom_tool_call", name, input=given)
    server, _, tool = name.rpartition("__")
    where = {"namespace": server} if server else {}
    return _call("function_call", tool, arguments=json.dumps(given), **where)


def _agent_call(step, request, *, is_new):
    if step["agent"] == "wait":
        spawned = re.findall(r'"agent_id":"([\w-]+)"', "".join(map(text_of, request["input"])))
        given = {} if is_new else {"targets": spawned[-1:]}
    elif is_new:
        given = {"task_name": _new_id("task"), "fork_turns": "all" if step["forks"] else "none"}
    else:
        given = {"fork_context": step["forks"]}
    arguments = json.dumps({**given, **step.get("given", {})})
    namespace = "collaboration" if is_new else "multi_agent_v1"
    return _call(
        "function_call", f"{step['agent']}_agent", arguments=arguments, namespace=namespace
    )


def _call(kind, name, **fields):
    return {"type": kind, "name": name, "call_id": _new_id("call"), **fields}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        (items, usage), response = self.server.reply(request), {"id": _new_id("resp")}
        events = [
            {"type": "response.created", "response": response},
            *({"type": "response.output_item.done", "item": item} for item in items),
            {"type": "response.completed", "response": {**response, "usage": usage}},
        ]
        body = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
