"""Search by goal: lemmas that close, reduce or rewrite a goal, as tactics that Lean has run.

The index picks candidates, the worker proposes a tactic for those that unify, and `lean_try`'s own
operation runs each one. Only what the file imports or declares can be checked, and found.
"""

from dataclasses import replace

from lean_mcp.api.goals import require_line
from lean_mcp.api.try_tactics import Unreached, try_tactics
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.searching import ProposeTactics, ShapeGoal
from lean_mcp.errors import LeanMcpError
from lean_mcp.search.hits import Hit, Query, Results

_CANDIDATES = 600
_SPARE_TRIES = 10


async def applicable(ws: Workspace, query: Query, path: str, line: int) -> Results:
    """Those that solve the goal come first, then those that leave the least."""
    local = await ws.searchers.local()
    from lean_mcp.search.rank.goal import goal_candidates

    assert query.file is not None
    require_line(query.file, line)
    scope = local.scope(query)
    catalog = await scope.open(query, "", goal=True)
    shape = (await ws.engine.call(ShapeGoal(line), query.file, query.timeout)).found
    if shape is None:
        raise LeanMcpError(f"Lean reaches no `sorry` or tactic at line {line}: see lean_goals.")
    names = goal_candidates(catalog, shape, query.text, _CANDIDATES)
    proposed = await ws.engine.call(
        ProposeTactics(line, names, scope.seconds_left() / 2), query.file
    )
    if proposed.cut:
        scope.ran_out_of_time()
    proposals = sorted(proposed.found, key=lambda proposal: proposal.left)
    hits: list[Hit] = []
    outcomes: set[object] = set()
    refusal = ""
    while proposals and len(hits) < query.limit and len(outcomes) < query.limit + _SPARE_TRIES:
        if outcomes and not scope.seconds_left():
            scope.ran_out_of_time()
            break
        proposal = proposals.pop(0)
        try:
            trial = await try_tactics(ws, [proposal.tactic], path=path, line=line)
        except Unreached:
            raise LeanMcpError(f"An earlier error keeps Lean from line {line}.") from None
        [attempt] = trial.attempts
        # Lemmas that leave the same goals are one idea.
        outcome = tuple(attempt.goals) or proposal.name
        if (attempt.outcome == "solved" or attempt.goals) and outcome not in outcomes:
            tactic, goals = attempt.paste or attempt.tactic, tuple(attempt.goals)
            found = Hit(proposal.name, text=attempt.message or None)  # It may name an axiom.
            hits.append(replace(found, tactic=tactic, goals=goals, state=attempt.state))
        outcomes.add(outcome)
        refusal = refusal or attempt.message
    if refusal and not hits:
        scope.notes.append(f"Lemmas seemed to fit, but Lean refused them: {refusal}")
    described = await scope.describe([hit.name or "" for hit in hits])
    hits = [
        replace(hit, signature=known.signature, module=known.module, deprecated=known.deprecated)
        for hit in sorted(hits, key=lambda hit: bool(hit.goals))
        for known in [described.get(hit.name or "", hit)]
    ]
    return Results(tuple(hits), bool(proposals), tuple(scope.notes))
