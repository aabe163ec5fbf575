"""The `lean_plan` tool: splits a long proof into lemmas."""

from pydantic import Field

from lean_mcp.api.workspace import Workspace
from lean_mcp.plans.actions import Action, plan_problem
from lean_mcp.server.replies.plan_text import planned_text
from lean_mcp.server.tools.tool import Arguments, Seconds, Tool


class PlanArguments(Arguments):
    problem: str
    goal: str | None = None
    code: str | None = Field(
        None, description="A proof, or new `sorry` lemmas and the goal proved from them"
    )
    action: Action | None = Field(
        None,
        description="add: code, default the working file. lift: the same, making each inner sorry "
        "a lemma. claim: lease goal, default the best free one",
    )
    reason: str | None = Field(None, description="Why you prune; your name for claim, release")
    timeout: Seconds | None = None


async def _plan(ws: Workspace, args: PlanArguments) -> str:
    planned = await plan_problem(
        ws,
        args.problem,
        goal=args.goal,
        code=args.code,
        action=args.action,
        reason=args.reason,
        timeout=args.timeout,
    )
    return planned_text(planned)


TOOL = Tool(
    "lean_plan",
    "Split a long proof into lemmas. problem alone: the outline. goal: its statement and the "
    "proved lemmas. goal and code: prove or sketch it. When all is proved, it writes the file "
    "and submits.",
    PlanArguments,
    _plan,
    read_only=False,
)
