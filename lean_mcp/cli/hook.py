"""`lean-mcp hook EVENT`: the hooks of the Claude Code plugin. The event is JSON on stdin.

`edited` reports Lean's verdict on a file that the agent wrote with its own tools. `opened` notes
that the session works on a problem, and `stop` refuses to stop while one of those is unproved.
"""

import argparse
import hashlib
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lean_mcp.errors import LeanMcpError
from lean_mcp.project.root import find_root
from lean_mcp.server.daemon.attach import send_command
from lean_mcp.server.daemon.messages import EditedHook, StopHook
from lean_mcp.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "event", choices=["edited", "opened", "stop"], help="the hook; its event is JSON on stdin"
    )


def run(settings: Settings, args: argparse.Namespace) -> int:
    with _reading_the_event():
        event = json.load(sys.stdin.buffer)
    hook = {"edited": _edited, "opened": _opened, "stop": _stop}[args.event]
    if (output := hook(settings, event)) is not None:
        print(json.dumps(output, ensure_ascii=False))
    return 0


@contextmanager
def _reading_the_event() -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise LeanMcpError(f"Cannot use this hook event: {error!r}") from error


def _edited(settings: Settings, event: Any) -> object:
    with _reading_the_event():
        file = Path(event["cwd"], event["tool_input"]["file_path"])
        if file.suffix != ".lean":
            return None
        # The file's own project, or its folder if it has none.
        project = settings.project or file.resolve().parent
    reply = send_command(settings.model_copy(update={"project": project}), EditedHook(str(file)))
    if reply.status == "RUNNING":
        verdict = "RUNNING Lean has not finished. Call lean_compile for the verdict."
    else:
        verdict = f"not checked. {reply.text}" if reply.is_error else reply.text
    context = f"Lean on {file.name}: {verdict}"
    return {"hookSpecificOutput": {"hookEventName": "PostToolUse", "additionalContext": context}}


def _problem_list(settings: Settings, event: Any) -> Path:
    """The file with the names of the session's problems, one JSON string on each line."""
    digest = hashlib.sha256(event["session_id"].encode()).hexdigest()[:32]
    return settings.data_dir / "sessions" / digest


def _opened(settings: Settings, event: Any) -> object:
    with _reading_the_event():
        (file := _problem_list(settings, event)).parent.mkdir(parents=True, exist_ok=True)
        with file.open("ab") as names:
            names.write(json.dumps(event["tool_input"]["name"]).encode() + b"\n")
    return None


def _stop(settings: Settings, event: Any) -> object:
    with _reading_the_event():
        if not (file := _problem_list(settings, event)).exists():
            return None
        names = map(json.loads, file.read_bytes().splitlines())
        command = StopHook([name for name in names if isinstance(name, str)])
        # The server started there, wherever the agent has gone since.
        os.chdir(os.environ.get("CLAUDE_PROJECT_DIR", "."))
        project = find_root(settings)
    reply = send_command(settings.model_copy(update={"project": project}), command)
    if reply.status not in ("OPEN", "SOLVED"):
        raise LeanMcpError(reply.text)
    return {"decision": "block", "reason": reply.text} if reply.status == "OPEN" else {}
