"""Calls one method on a thread of `codex app-server`: METHOD PARAMETERS COMMAND..."""

import json
import subprocess
import sys

method, parameters, *command = sys.argv[1:]
given = json.loads(parameters)
hello = {"clientInfo": {"name": "rig", "version": "1"}, "capabilities": {"experimentalApi": True}}
calls = [("initialize", hello), ("thread/resume", {"threadId": given["threadId"]}), (method, given)]
with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
    for number, (name, values) in enumerate(calls):
        call = {"id": number, "method": name, "params": values}
        print(json.dumps(call), file=server.stdin, flush=True)
        answer = next(one for one in map(json.loads, server.stdout) if one.get("id") == number)
        assert "result" in answer, answer
print(json.dumps(answer["result"]))
