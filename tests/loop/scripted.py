"""A command agent that follows a script: {problem: [the steps of each iteration]}.

It reflects by counting iterations in its notes. The last iteration's steps repeat.
"""

import json
import os
import re
import subprocess
import sys
import urllib.request
from pathlib import Path


def call(tool, arguments):
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
    message["params"] = {"name": tool, "arguments": arguments}
    headers = {
        "Authorization": f"Bearer {os.environ['LEAN_MCP_TOKEN']}",
        "Accept": "application/json, text/event-stream",
        "Content-Type": "application/json",
    }
    body = json.dumps(message).encode()
    with urllib.request.urlopen(
        urllib.request.Request(os.environ["LEAN_MCP_URL"], body, headers)
    ) as reply:
        reply.read()


prompt = sys.stdin.buffer.read().decode()
tried = int(found[1]) if (found := re.search(r"Tried (\d+) times", prompt)) else 0
iterations = json.loads(Path(sys.argv[1]).read_text())[os.environ["LEAN_MCP_PROBLEM"]]
if os.environ["LEAN_MCP_ROLE"] == "reflect":
    print(f"Tried {tried + 1} times")
    sys.exit()
for step in iterations[min(tried, len(iterations) - 1)]:
    match step:
        case {"tool": tool, "input": arguments}:
            call(tool, arguments)
        case {"say": text}:
            print(text, flush=True)
        case {"usage": _}:
            print(json.dumps(step), flush=True)
        case {"exit": code}:
            sys.exit(code)
        case "hang":
            child = subprocess.Popen(["sleep", "1000"])
            print(child.pid, flush=True)
            child.wait()
