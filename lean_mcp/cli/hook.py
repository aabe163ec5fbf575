"""`lean-mcp hook EVENT`: the hooks of the Claude Code plugin. The event is JSON on stdin.

`edited` reports Lean's verdict on a file that the agent wrote with its own tools. `opened` notes
that the session works on a problem, and `stop` refuses to stop while one of those is unproved.
"""

import argparse
import hashlib
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import orjson

from lean_mcp.errors import LeanMcpError
from lean_mcp.project.root import find_root
from lean_mcp.server.daemon.attach import run_command
from lean_mcp.settings import Settings

if TYPE_CHECKING:
    from lean_mcp.api.workspace import Workspace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "event", choices=["edited", "opened", "stop"], help="the hook; its event is JSON on stdin"
    )


def run(settings: Settings, args: argparse.Namespace) -> int:
    try:
        event = orjson.loads(sys.stdin.buffer.read())
        if args.event == "edited":
            file = Path(event["cwd"], event["tool_input"]["file_path"])
            if file.suffix != ".lean":
                return 0
            args.file = str(file)
            # The file's own project, or its folder if it has none.
            project = settings.project or file.resolve().parent
        else:
            digest = hashlib.sha256(event["session_id"].encode()).hexdigest()[:32]
            opened = settings.data_dir / "sessions" / digest
            if args.event == "opened":
                opened.parent.mkdir(parents=True, exist_ok=True)
                with opened.open("ab") as names:
                    names.write(orjson.dumps(event["tool_input"]["name"]) + b"\n")
            if args.event == "opened" or not opened.exists():
                return 0
            args.problems = list(map(orjson.loads, opened.read_bytes().splitlines()))
            # The server started there, wherever the agent has gone since.
            os.chdir(os.environ.get("CLAUDE_PROJECT_DIR", "."))
            project = find_root(settings)
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise LeanMcpError(f"Cannot use this hook event: {error!r}") from error
    return run_command(settings.model_copy(update={"project": project}), args)


async def answer(ws: "Workspace", args: argparse.Namespace) -> tuple[str, int]:
    """Runs in the background process."""
    if args.event == "edited":
        context = await _verdict(ws, args.file)
        reply: dict[str, object] = {
            "hookSpecificOutput": {"hookEventName": "PostToolUse", "additionalContext": context}
        }
    elif unproved := await _unproved(ws, args.problems):
        reason = (
            f"Not proved yet: {', '.join(unproved)}. Resume with lean_problem and go on until "
            "lean_submit accepts the working file. If a statement is false, prove its disproof."
        )
        reply = {"decision": "block", "reason": reason}
    else:
        reply = {}
    return orjson.dumps(reply).decode(), 0


async def _verdict(ws: "Workspace", file: str) -> str:
    import anyio

    from lean_mcp.api.compile import compile_file
    from lean_mcp.server.replies.report_text import report_text

    verdict = "RUNNING Lean has not finished. Call lean_compile for the verdict."
    try:
        with anyio.move_on_after(ws.settings.reply_within):
            verdict = report_text(await compile_file(ws, file))
    except LeanMcpError as error:
        verdict = f"not checked. {error}"
    return f"Lean on {Path(file).name}: {verdict}"


async def _unproved(ws: "Workspace", names: list[str]) -> list[str]:
    """An answer that waits for a person's review is as far as the agent can get."""
    import anyio

    from lean_mcp.problems.standing import standing

    store = ws.store
    left = {name: locked for name in names if (locked := store.get(name))}
    with anyio.move_on_after(ws.settings.reply_within):
        for name, locked in list(left.items()):
            if (await standing(ws, locked)).verdict:
                del left[name]
    return list(left)
