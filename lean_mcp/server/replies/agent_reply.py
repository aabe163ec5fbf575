"""The reply to an agent's check, which explains its errors and does not repeat its warnings."""

from collections import Counter
from collections.abc import Hashable

from lean_mcp.api.compile import Report
from lean_mcp.api.explanations import explain
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.activity import SharedAgent, activity
from lean_mcp.engine.results import Diagnostic, Hole
from lean_mcp.server.replies.fitting import MAX_BYTES
from lean_mcp.server.replies.report_text import ReportText, shown_notes
from lean_mcp.server.reply import Reply

_MANY_SORRIES = 10


async def agent_reply(
    ws: Workspace, report: Report, room: int = MAX_BYTES, *, edited: bool = False
) -> Reply:
    """After an edit, it does not repeat a long list of sorries either."""
    explanations = await explain(ws, report)
    source, call = report.source, activity()
    if not source or source.document != str(source.path) or isinstance(call.agent, SharedAgent):
        return Reply(report.status, ReportText(report, explanations, room=room).text)
    warnings = [note for note in shown_notes(report) if note.severity == "warning"]
    items: list[Diagnostic | Hole] = [*warnings, *report.holes]
    lines = source.text.split("\n") if warnings else []

    def identity(item: Diagnostic | Hole) -> Hashable:
        """It stays the same when lines move."""
        if isinstance(item, Hole):
            return hash((item.declaration, item.goal))
        line = "".join(lines[item.line - 1 : item.line])
        return hash((item.path, item.declaration, item.text, item.column, line))

    reader = (call.agent, source.document)
    known = Counter(ws.warned.get(reader, ()))
    repeated = []
    for item in items:
        if known[identity(item)]:
            known[identity(item)] -= 1
            repeated.append(item)
    if not edited or sum(isinstance(item, Hole) for item in repeated) < _MANY_SORRIES:
        repeated = [item for item in repeated if not isinstance(item, Hole)]
    written = ReportText(report, explanations, repeated, room=room)
    left_out = set(written.left_out)
    told = [identity(item) for item in items if item not in left_out]
    # A reply that is cancelled or out of date has told the agent nothing.
    call.on_delivery = lambda: ws.warned.update({reader: told})
    return Reply(report.status, written.text)
