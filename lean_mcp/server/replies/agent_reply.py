"""The reply to an agent's check, which explains its errors and does not repeat its warnings."""

from collections import Counter
from collections.abc import Hashable

from lean_mcp.api.compile import Report
from lean_mcp.api.explanations import explain
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.activity import SharedAgent, activity
from lean_mcp.engine.results import Diagnostic
from lean_mcp.server.replies.fitting import MAX_BYTES
from lean_mcp.server.replies.report_text import ReportText, shown_notes
from lean_mcp.server.reply import Reply


async def agent_reply(ws: Workspace, report: Report, room: int = MAX_BYTES) -> Reply:
    explanations = await explain(ws, report)
    source, call = report.source, activity()
    if not source or source.document != str(source.path) or isinstance(call.agent, SharedAgent):
        return Reply(report.status, ReportText(report, explanations, room=room).text)
    warnings = [note for note in shown_notes(report) if note.severity == "warning"]
    lines = source.text.split("\n") if warnings else []

    def identity(note: Diagnostic) -> Hashable:
        """It stays the same when lines move."""
        line = "".join(lines[note.line - 1 : note.line])
        return hash((note.path, note.declaration, note.text, note.column, line))

    reader = (call.agent, source.document)
    known = Counter(ws.warned.get(reader, ()))
    repeated = []
    for note in warnings:
        if known[identity(note)]:
            known[identity(note)] -= 1
            repeated.append(note)
    written = ReportText(report, explanations, repeated, room=room)
    left_out = set(written.left_out)
    told = [identity(note) for note in warnings if note not in left_out]
    # A reply that is cancelled or out of date has told the agent nothing.
    call.on_delivery = lambda: ws.warned.update({reader: told})
    return Reply(report.status, written.text)
