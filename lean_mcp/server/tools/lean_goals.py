"""The `lean_goals` tool: shows the goals at a place."""

from lean_mcp.api.goals import Goals, goals_at
from lean_mcp.api.workspace import Workspace
from lean_mcp.server.replies.fitting import MAX_BYTES, indented, share
from lean_mcp.server.replies.goal_text import goal_list
from lean_mcp.server.replies.report_text import diagnostic_text
from lean_mcp.server.tools.tool import Arguments, Position, Seconds, Tool


class GoalsArguments(Arguments):
    path: str
    line: Position
    column: Position | None = None
    timeout: Seconds | None = None


def goals_text(found: Goals) -> str:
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
    if found.unreached:
        head = f"{'FAIL' if found.failed else 'NO_GOALS'} Lean does not get to that place"
    elif parts:
        head = f"GOALS {len(before or after or [found.expected])}"
    elif found.failed:
        head = "FAIL the declaration is not proved, and Lean has no goal to show here"
    else:
        head = "NO_GOALS" + (" not inside a proof" if before is None and after is None else "")
    parts += map(diagnostic_text, found.diagnostics)
    return "\n".join([head, *share(parts, MAX_BYTES - 100)])


async def _goals(ws: Workspace, args: GoalsArguments) -> str:
    return goals_text(await goals_at(ws, args.path, args.line, args.column, timeout=args.timeout))


TOOL = Tool(
    "lean_goals",
    "Goals before and after a line, or the goals or expected type at a column.",
    GoalsArguments,
    _goals,
)
