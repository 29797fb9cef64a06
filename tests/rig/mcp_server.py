"""An MCP server on stdio with two tools: `remember` stores a text and `recall` returns them all.

As a hook, `recall` gives the decision that the store holds. Further arguments can add
the capabilities `prompts` and `resources`.
"""

import json
import sys
from pathlib import Path

STORE = Path(sys.argv[1])
SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}}


def answer(method, parameters):
    if method == "initialize":
        return {
            "protocolVersion": "2024-11-05",
            "capabilities": {name: {} for name in ("tools", *sys.argv[2:])},
            "serverInfo": {"name": "notes", "version": "1"},
            "instructions": "MARK-mcp-instructions",
        }
    if method == "tools/list":
        tools = [(name, f"MARK-mcp-{name}") for name in ("remember", "recall")]
        return {"tools": [{"name": n, "description": d, "inputSchema": SCHEMA} for n, d in tools]}
    if method == "tools/call":
        with STORE.open("a") as store:
            store.write(parameters["arguments"].get("text", ""))
        text = STORE.read_text() if parameters["name"] == "recall" else "Stored."
        return {"content": [{"type": "text", "text": text}]}
    page = {"uri": "notes://page", "name": "page", "text": "MARK-mcp-resource"}
    message = {"role": "user", "content": {"type": "text", "text": "MARK-mcp-prompt"}}
    return {
        "prompts/list": {"prompts": [{"name": "summary"}]},
        "prompts/get": {"messages": [message]},
        "resources/list": {"resources": [page]},
        "resources/read": {"contents": [page]},
    }.get(method, {})


for line in sys.stdin:
    message = json.loads(line)
    if "id" in message:
        result = answer(message["method"], message.get("params"))
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
