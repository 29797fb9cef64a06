"""A Messages API that plays a script and logs what it was sent and what it billed."""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cache import PrefixCache, tokens_of


class ScriptedApi(ThreadingHTTPServer):
    """`script` maps a prompt to the replies it gets, in order; after those it gets "Done."."""

    daemon_threads = True

    def __init__(self, script, cache_file=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script
        self.log = []
        self._cache = PrefixCache(cache_file)
        self._lock = threading.Lock()

    def reply(self, request):
        with self._lock:
            step = self._next_step(request)
            blocks = step["blocks"]
            usage = {
                **self._cache.usage(request),
                "output_tokens": sum(map(tokens_of, blocks)),
                **step.get("usage", {}),
            }
            self.log.append({"request": request, "blocks": blocks, "usage": usage})
            return blocks, usage

    def _next_step(self, request):
        offered = {tool["name"] for tool in request.get("tools") or []}
        steps = self._steps_for(request["messages"]) if offered else None
        if not steps:
            return {"blocks": [{"type": "text", "text": "Done."}]}
        step = steps.pop(0)
        self.script.update(step.get("script", {}))
        for block in step["blocks"]:
            if block["type"] == "tool_use":
                block["id"] = f"toolu_{uuid.uuid4().hex[:24]}"
                if block["name"] == "Agent" and "Agent" not in offered:
                    block["name"] = "Task"
        return step

    def _steps_for(self, messages):
        for message in reversed(messages):
            if message["role"] != "user":
                continue
            content = message["content"]
            texts = [content] if isinstance(content, str) else [b.get("text", "") for b in content]
            for prompt, steps in self.script.items():
                if any(prompt in text for text in texts):
                    return steps
        return None


def _events(model, blocks, usage):
    message = {
        "id": f"msg_{uuid.uuid4().hex[:24]}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [],
        "stop_reason": None,
        "usage": {**usage, "output_tokens": 1},
    }
    yield "message_start", {"message": message}
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            start, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
        elif block["type"] == "thinking":
            start = {**block, "thinking": ""}
            delta = {"type": "thinking_delta", "thinking": block["thinking"]}
        else:
            start = {**block, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield "content_block_start", {"index": index, "content_block": start}
        yield "content_block_delta", {"index": index, "delta": delta}
        if block["type"] == "thinking":
            signature = {"type": "signature_delta", "signature": "signed"}
            yield "content_block_delta", {"index": index, "delta": signature}
        yield "content_block_stop", {"index": index}
    stop = "tool_use" if blocks[-1]["type"] == "tool_use" else "end_turn"
    yield "message_delta", {"delta": {"stop_reason": stop}, "usage": usage}
    yield "message_stop", {}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        route = self.path.split("?")[0]
        if route == "/v1/messages/count_tokens":
            self._send("application/json", json.dumps({"input_tokens": len(str(request)) // 4}))
        elif route == "/v1/messages":
            events = _events(request["model"], *self.server.reply(request))
            stream = (f"event: {e}\ndata: {json.dumps({'type': e, **d})}\n\n" for e, d in events)
            self._send("text/event-stream", "".join(stream))
        else:
            self.send_error(404)

    def _send(self, content_type, text):
        body = text.encode()
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("request-id", f"req_{uuid.uuid4().hex[:24]}")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
