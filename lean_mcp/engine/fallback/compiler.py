"""Compiles a problem or a submission with plain `lean` in the sandbox, and gives its export.

The plugin (`worker/Exporter.lean`) prints that as data at the end of the text. No compiled
file is written, and for a submission nothing that is printed is trusted.
"""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import anyio
import orjson

from lean_mcp.engine.activity import activity
from lean_mcp.engine.fallback.server import library_flags
from lean_mcp.engine.results import Stopped
from lean_mcp.engine.worker import Json, WorkerFailure, module_setup
from lean_mcp.project.header import Header
from lean_mcp.project.lake import ImportFailure, ImportsFailed, Setup
from lean_mcp.project.project import Project
from lean_mcp.system.process import Finished, run

OPERATIONS = {"export", "commands"}
# One command after another, so that the plugin sees each before the end, however many fail.
_OPTIONS = {"Elab.async": False, "weak.maxErrors": 0}


async def perform(
    project: Project, plugin: Path, header: Header, setup: Setup, request: Json, seconds: float
) -> Json:
    where, watcher = "", activity()
    # For `commands` the plugin reads the text itself, and Lean only loads the set-up's imports.
    text = request["text"] if "export" in request else ""

    def follow(line: str) -> None:
        nonlocal where
        for event in _objects(line):
            if "next" in event:
                where = f" in line {event['next']}"[:40]
                watcher.status = f"Lean is{where}"

    with tempfile.TemporaryDirectory(prefix="lean-mcp-") as name:
        folder = Path(name).resolve()
        # Libraries and plugins go on the command line, where ours has to be.
        plain = replace(setup, options={**setup.options, **_OPTIONS}, plugins=[], dynlibs=[])
        (folder / "setup.json").write_bytes(orjson.dumps(module_setup(header, plain)))
        (folder / "request.json").write_bytes(orjson.dumps(request.get("export", request)))
        flags = [f"--setup={folder / 'setup.json'}", *library_flags(setup), f"--plugin={plugin}"]
        launch = project.launch(
            [project.toolchain.lean, "--json", "--stdin", *flags],
            read=[folder, plugin.parent],
            env={"LEAN_MCP_EXPORT": str(folder / "request.json")},
        )
        with anyio.move_on_after(seconds):
            result = await run(launch, stdin=text.encode(), on_line=follow)
            return _reply(result, where)
    if text and not where:  # To tell slow imports from a slow first command.
        await perform(project, plugin, header, setup, {**request, "text": ""}, seconds)
    raise Stopped("timeout", f"after {seconds:g} s{where}", loading=not text)


def _objects(output: str) -> Iterator[Json]:
    """A program that the text starts may print anything in between."""
    for line in output.split("\n"):
        with suppress(orjson.JSONDecodeError):
            if isinstance(found := orjson.loads(line), dict):
                yield found


def _reply(result: Finished, where: str) -> Json:
    printed = list(_objects(result.stdout))
    try:
        messages = [_note(message) for message in printed if "severity" in message]
        errors = [message for message in messages if message["severity"] == "error"]
        last = next((x for x in reversed(printed) if "reply" in x or "failure" in x), None)
        if last is None and errors and not where:
            raise ImportsFailed(
                [ImportFailure(None, e["line"], e["column"], e["text"]) for e in errors]
            )
        if last is None or result.code != (1 if errors else 0):
            said = "\n".join(result.stderr.splitlines()[-3:])
            raise Stopped("crash", f"Lean {result.fate}{where}\n{said}".strip())
        if "failure" in last:
            raise WorkerFailure(str(last["failure"]))
        return {**last["reply"], "messages": messages}
    except (KeyError, TypeError):
        raise Stopped("crash", f"Lean wrote something that is not a reply{where}") from None


def _note(message: Json) -> Json:
    caption = f"{message['caption']}:\n" if message.get("caption") else ""
    end = message.get("endPos") or message["pos"]
    return {
        "severity": "info" if message["severity"] == "information" else message["severity"],
        "line": message["pos"]["line"],
        "column": message["pos"]["column"] + 1,
        "endLine": end["line"],
        "endColumn": end["column"] + 1,
        "error": None,
        "text": caption + message["data"],
        "sorry": message.get("kind") == "hasSorry",
    }
