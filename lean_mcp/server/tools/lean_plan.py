"""The `lean_plan` tool: splits a long proof into lemmas."""

from pydantic import Field

from lean_mcp.api.workspace import Workspace
from lean_mcp.plans.actions import Action, plan_problem
from lean_mcp.server.operation import Effects, Once
from lean_mcp.server.replies.plan_text import planned_reply
from lean_mcp.server.reply import Reply
from lean_mcp.server.tools.tool import Arguments, Seconds, Tool


class PlanArguments(Arguments):
    problem: str
    goal: str | None = None
    code: str | None = Field(
        None, description="A proof, or new `sorry` lemmas and the goal proved from them"
    )
    old: str | None = Field(None, description="With new: patches the last rejected code")
    new: str | None = None
    action: Action | None = Field(
        None,
        description="add: code, default the working file. lift: the same, making each inner sorry "
        "or failing step a lemma. claim: lease goal, default the best free one",
    )
    reason: str | None = Field(None, description="Why you prune; your name for claim, release")
    timeout: Seconds | None = None

    def effects(self) -> Effects:
        async def outline(ws: Workspace) -> Reply:
            return await _plan(ws, PlanArguments(problem=self.problem))

        sends = self.code is not None or self.old is not None
        once = sends or self.action in ("prune", "claim", "release")
        return Effects(
            problem=self.problem,
            stores=sends or self.action is not None,
            once=Once(self.model_dump(exclude={"timeout"}), outline) if once else None,
        )


async def _plan(ws: Workspace, args: PlanArguments) -> Reply:
    planned = await plan_problem(
        ws,
        args.problem,
        goal=args.goal,
        code=args.code,
        old=args.old,
        new=args.new,
        action=args.action,
        reason=args.reason,
        timeout=args.timeout,
    )
    return planned_reply(planned)


TOOL = Tool(
    "lean_plan",
    "Split a long proof into lemmas. problem alone: the outline. goal: its statement and the "
    "proved lemmas. goal and code: prove or sketch it. When all is proved, it writes the file "
    "and submits.",
    PlanArguments,
    _plan,
    read_only=False,
)
