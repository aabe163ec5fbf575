"""The `lean_goals` tool: shows the goals at a place."""

from lean_mcp.api.goals import Goals, goals_at
from lean_mcp.api.workspace import Workspace
from lean_mcp.server.replies.fitting import MAX_BYTES, indented, share
from lean_mcp.server.replies.goal_text import goal_list
from lean_mcp.server.replies.report_text import diagnostic_text
from lean_mcp.server.reply import Reply
from lean_mcp.server.tools.tool import Arguments, Position, Seconds, Tool


class GoalsArguments(Arguments):
    path: str
    line: Position
    column: Position | None = None
    timeout: Seconds | None = None


def _goals_reply(found: Goals) -> Reply:
    before, after = found.before, found.after
    parts = []
    if before is not None and after is not None and before != after:
        for label, goals, seen in (("before", before, []), ("after", after, before)):
            listed = goal_list(goals, "".join(seen[-1:]))
            parts.append(f"{label}:\n{listed}" if goals else f"{label}: no goals")
    elif before or after:
        parts.append(goal_list(before or after or []))
    elif found.expected and before is None:
        parts.append(f"expected type:\n{indented(found.expected)}")
    lines = share([*parts, *map(diagnostic_text, found.diagnostics)], MAX_BYTES - 100)
    if found.unreached:
        why = "Lean does not get to that place"
        return Reply.of("FAIL" if found.failed else "NO_GOALS", why, *lines)
    if parts:
        return Reply.of("GOALS", str(len(before or after or [found.expected])), *lines)
    if found.failed:
        why = "the declaration is not proved, and Lean has no goal to show here"
        return Reply.of("FAIL", why, *lines)
    outside = before is None and after is None
    return Reply.of("NO_GOALS", "not inside a proof" if outside else "", *lines)


async def _goals(ws: Workspace, args: GoalsArguments) -> Reply:
    return _goals_reply(await goals_at(ws, args.path, args.line, args.column, timeout=args.timeout))


TOOL = Tool(
    "lean_goals",
    "Goals before and after a line, or the goals or expected type at a column.",
    GoalsArguments,
    _goals,
)
