"""A scripted language model on loopback, with Anthropic's and OpenAI's streaming APIs.

    python model.py SCRIPT.json LOG.jsonl COMMAND...

serves while COMMAND runs, with the clients pointed at it, and exits as COMMAND does. A script is a
list of rules, and the first whose `when` texts are all in the prompt answers:

    {"when": ["two"], "fail": [529], "steps": [{"tool": "lean_edit", "input": {}}, {"say": "Done"}]}

The step is picked by the number of tool results in the request, so the model keeps no state but
for `fail`: statuses that the rule's first requests get. The last step repeats. A step with `signal`
sends that to COMMAND and never answers; one with `hang` just never answers. Each request is logged.
"""

import itertools
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

INPUT, CACHED, OUTPUT = 1000, 200, 50
TOKENS = INPUT + CACHED + OUTPUT
"""Of every answer."""

_numbers = itertools.count()
_CODE = """\
// @exec: {"yield_time_ms": 500000}
const name = "%s", input = %s, names = ALL_TOOLS.map(tool => tool.name);
const found = names.find(other => other.endsWith(name));
if (!found) text("No such tool. There are: " + names.join(" "));
else { const result = await tools[found](input); text(result.content?.[0].text ?? result); }
"""


def text_of(content):
    if isinstance(content, list):
        return "\n".join(map(text_of, content))
    return content.get("text", "") if isinstance(content, dict) else content or ""


class Anthropic:
    def __init__(self, request):
        said = [message["content"] for message in request["messages"] if message["role"] == "user"]
        blocks = [block for content in said if isinstance(content, list) for block in content]
        self.model = request["model"]
        self.prompt = text_of([message["content"] for message in request["messages"]])
        self.results = [text_of(b["content"]) for b in blocks if b.get("type") == "tool_result"]
        self.tools = {tool["name"]: {} for tool in request.get("tools", [])}

    def events(self, say, call):
        usage = {"input_tokens": INPUT, "cache_read_input_tokens": CACHED, "output_tokens": 1}
        message = {"id": f"msg_{next(_numbers)}", "type": "message", "role": "assistant"}
        message |= {"model": self.model, "content": [], "usage": usage}
        yield "message_start", {"message": message}
        blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": say})] * bool(say)
        if call:
            start = {"type": "tool_use", "id": f"toolu_{next(_numbers)}", "name": call[0]}
            delta = {"type": "input_json_delta", "partial_json": call[1]}
            blocks.append((start | {"input": {}}, delta))
        for index, (start, delta) in enumerate(blocks):
            yield "content_block_start", {"index": index, "content_block": start}
            yield "content_block_delta", {"index": index, "delta": delta}
            yield "content_block_stop", {"index": index}
        delta = {"stop_reason": "tool_use" if call else "end_turn"}
        yield "message_delta", {"delta": delta, "usage": {"output_tokens": OUTPUT}}
        yield "message_stop", {}


class OpenAI:
    def __init__(self, request):
        items = request["input"]
        self.prompt = text_of([i["content"] for i in items if i.get("role") == "user"])
        self.results = [text_of(i["output"]) for i in items if "output" in i]
        self.tools = {}
        for tool in [*request.get("tools", []), *(t for i in items for t in i.get("tools", []))]:
            for inner in tool.get("tools", []):
                address = {"namespace": tool["name"], "name": inner["name"]}
                self.tools[f"{tool['name']}__{inner['name']}"] = address
            if "tools" not in tool:
                self.tools[tool.get("name", tool["type"])] = {}

    def events(self, say, call):
        number = next(_numbers)
        yield "response.created", {"response": {"id": f"resp_{number}"}}
        if say:
            item = {"type": "message", "role": "assistant", "id": f"msg_{number}"}
            item["content"] = [{"type": "output_text", "text": say}]
            yield "response.output_item.done", {"item": item}
        if call:
            item = {"type": "function_call", "call_id": f"call_{number}", "name": call[0]}
            if call[0] in self.tools or "functions__exec" not in self.tools:
                item |= {"arguments": call[1], **self.tools.get(call[0], {})}
            else:  # Codex has its newer models call tools from JavaScript.
                item |= {"type": "custom_tool_call", "name": "exec", "input": _CODE % call}
            yield "response.output_item.done", {"item": item}
        usage = {"input_tokens": INPUT + CACHED, "output_tokens": OUTPUT, "total_tokens": TOKENS}
        usage["input_tokens_details"] = {"cached_tokens": CACHED}
        yield "response.completed", {"response": {"id": f"resp_{number}", "usage": usage}}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        api = {"/v1/messages": Anthropic, "/v1/responses": OpenAI}.get(self.path.split("?")[0])
        if api is None:
            return self.send_error(404)
        asked = api(json.loads(body))
        rule = next(r for r in self.server.script if all(w in asked.prompt for w in r["when"]))
        status = rule["fail"].pop(0) if rule.get("fail") else 200
        step = rule["steps"][min(len(asked.results), len(rule["steps"]) - 1)]
        answers = status == 200 and not {"signal", "hang"} & step.keys()
        seen = {"prompt": asked.prompt, "results": asked.results, "tools": list(asked.tools)}
        seen |= {"body": body.decode(), "key": self.headers["authorization"]}
        with self.server.log.open("a") as log:
            log.write(json.dumps(seen | {"answered": answers}) + "\n")
        if status != 200:
            error = {"type": "error", "error": {"type": "api_error", "message": "scripted"}}
            return self.answer(status, "application/json", json.dumps(error))
        if not answers:
            self.server.command.send_signal(step.get("signal", 0))
            return self.rfile.read()
        call = None
        if tool := step.get("tool"):
            name = next((name for name in asked.tools if name.endswith(f"__{tool}")), tool)
            call = name, json.dumps(step["input"])
        events = (
            f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n"
            for kind, data in asked.events(step.get("say"), call)
        )
        return self.answer(200, "text/event-stream", "".join(events))

    def answer(self, status, kind, text):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", len(text.encode()))
        self.end_headers()
        self.wfile.write(text.encode())


PORT = 18080
"""The namespace is new, so any port is free."""


def main(script, log, *command):
    server = ThreadingHTTPServer(("127.0.0.1", PORT), Handler)
    server.script, server.log = json.loads(Path(script).read_text()), Path(log)
    server.command = subprocess.Popen(command)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.command.wait()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
