"""`lean_run`: a snippet, alone or after other text.

A snippet in context is checked as the context's text followed by its own, so the worker reuses
the results for the context and any worker can replay it.
"""

import itertools
from dataclasses import replace

from lean_mcp.api.compile import Report, check, unfinished
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.checking import CutBefore
from lean_mcp.engine.source import Source
from lean_mcp.errors import LeanMcpError, Unfinished

# A command that does nothing. It keeps the snippet from continuing the command before it.
_FENCE = "\n/-! Snippet -/\n"
_numbers = itertools.count(1)


async def run_snippet(
    ws: Workspace,
    code: str,
    *,
    path: str | None = None,
    line: int | None = None,
    state: str | None = None,
    timeout: float | None = None,
) -> Report:
    if state is not None and path is not None:
        raise LeanMcpError("Give `state` or `path`, not both.")
    if line is not None and path is None:
        raise LeanMcpError("`line` needs `path`.")
    code = ws.accept(code)
    if not code.strip():
        raise LeanMcpError("`code` is empty.")
    context = Source("") if state is None else ws.states.snippet(state)
    if path is not None:
        try:
            context = await _before(ws, ws.source(path), line, timeout)
        except Unfinished as cause:
            return unfinished(cause)
    before = context.text + _FENCE if context.document else ""
    source = Source(
        before + code,
        context.path,
        document=f"snippet {next(_numbers)}",
        base=context.document,
        hidden_lines=before.count("\n"),
    )
    report = await check(ws, source, timeout)
    if report.status in ("PASS", "SORRY"):
        return replace(report, state=ws.states.name(source))
    return report


async def _before(ws: Workspace, source: Source, line: int | None, timeout: float | None) -> Source:
    """The file's commands that end before the line."""
    line = line or source.text.count("\n") + 2
    reply = await ws.engine.call(CutBefore(line), source, timeout)
    return replace(source, text=source.text.encode()[: reply.byte].decode())
