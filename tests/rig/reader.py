"""Runs inside a fresh network namespace: a command that starts sessions, and an API that reads.

The API plays every part of the document experiment from the request alone. Each document has a
line `The code of TOPIC is CODE.` The job on stdin may add:

- `faults`: by the number of the request, from 1, or `*`: an HTTP `status` with its `message`,
  another `model`, other `blocks`, or a `signal` to send to the command in place of a reply.

The outcome is printed as JSON, with every request in `log`.
"""

import fcntl
import json
import re
import socket
import struct
import subprocess
import sys
import threading

from api import ScriptedApi, _events, _Handler
from sandbox import SIOCSIFFLAGS, UP_LOOPBACK_RUNNING


def texts_of(request):
    for message in request["messages"]:
        content = message["content"]
        for block in [{"text": content}] if isinstance(content, str) else content:
            yield str(block.get("text") or block.get("content") or "")


def play(request):
    seen = "\n".join(texts_of(request))
    tools = {tool["name"] for tool in request.get("tools") or []}
    asked = re.search(r"Question: ASKED (\w+)\?", seen)
    if not asked:
        topic, code = re.search(r"The code of (\w+) is ([^.]+)\.", seen).groups()
        is_question = "factual question" in seen
        return say(
            f"QUESTION: ASKED {topic}?\nANSWER: {code}" if is_question else f"DIGEST {topic}"
        )
    topic = asked[1]
    if code := re.search(rf"The code of {topic} is ([^.]+)\.", seen):
        return say(f"Found it.\nANSWER: {code[1]}")
    used = [
        block["name"]
        for message in request["messages"]
        for block in message["content"]
        if isinstance(block, dict) and block["type"] == "tool_use"
    ]
    path = re.search(rf"[\w/]*{topic}\.md", seen)
    if path and "Read" in tools and "Read" not in used:
        folder = re.search(r"working directory: (.+)", seen)[1]
        return call("Read", file_path=f"{folder}/{path[0]}")
    if "Grep" in tools and not used:
        return call("Grep", pattern=f"code of {topic}")
    return say("ANSWER: I cannot tell")


def say(text):
    return [{"type": "text", "text": text}]


def call(tool, **arguments):
    return [{"type": "tool_use", "name": tool, "input": arguments}]


class ReadingApi(ScriptedApi):
    def __init__(self, faults):
        super().__init__({})
        self.RequestHandlerClass = ReadingHandler
        self.faults, self.command = faults, None

    def _next_step(self, request):
        number = len(self.log) + 1
        fault = self.faults.get(str(number)) or self.faults.get("*") or {}
        request["fault"] = fault
        blocks = fault.get("blocks") or play(request)
        named = {"id": f"toolu_{number}"}
        return {"blocks": [b | named if b["type"] == "tool_use" else b for b in blocks]}


class ReadingHandler(_Handler):
    def do_POST(self):  # noqa: N802
        if self.path.split("?")[0] != "/v1/messages":
            super().do_POST()
            return
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request["login"] = self.headers["Authorization"] or self.headers["X-Api-Key"]
        blocks, usage = self.server.reply(request)
        fault = request["fault"]
        if "signal" in fault:
            self.server.command.send_signal(fault["signal"])
            self.server.command.wait()
        elif "status" in fault:
            error = {"type": "error", "error": {"type": "api_error", "message": fault["message"]}}
            self.send_response(fault["status"])
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(error).encode())
        else:
            events = _events(fault.get("model", request["model"]), blocks, usage)
            stream = (f"event: {e}\ndata: {json.dumps({'type': e, **d})}\n\n" for e, d in events)
            self._send("text/event-stream", "".join(stream))


def main():
    job = json.load(sys.stdin)
    with socket.socket() as probe:
        fcntl.ioctl(probe, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", UP_LOOPBACK_RUNNING))
    api = ReadingApi(job["faults"])
    threading.Thread(target=api.serve_forever, daemon=True).start()
    api.command = subprocess.Popen(
        job["command"],
        cwd=job["cwd"],
        env={**job["env"], "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{api.server_port}"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    try:
        stdout, stderr = api.command.communicate(timeout=job["timeout"])
    finally:
        api.command.terminate()
    outcome = {"code": api.command.returncode, "out": stdout, "err": stderr, "log": api.log}
    json.dump(outcome, sys.stdout)


if __name__ == "__main__":
    main()
