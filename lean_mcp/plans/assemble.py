"""Assembles a closed plan into the working file, has the judge decide on it, and tidies it."""

from contextlib import suppress
from dataclasses import dataclass

import anyio

from lean_mcp.api.backup import keep_beside
from lean_mcp.engine.source import same_text
from lean_mcp.errors import LeanMcpError
from lean_mcp.plans.graph import Plan
from lean_mcp.plans.plan_session import PlanSession
from lean_mcp.plans.tidying import tidied
from lean_mcp.problems.standing import standing
from lean_mcp.problems.submission import Submission
from lean_mcp.problems.submit import submit
from lean_mcp.store.receipt import sha256
from safeverify.verdict import Verdict

_SLOW_JUDGE_SECONDS = 10
"""A file that takes longer is not worth checking and judging again."""


@dataclass(frozen=True)
class Assembled:
    verdict: Verdict
    kept: str | None
    """Where the agent's own version of the working file went."""
    reopened: list[str]


async def finish(session: PlanSession, plan: Plan, *, again: bool) -> Assembled | None:
    """None if this very file has been judged and written. `again` retries, unless it is solved."""
    pieces = plan.assembly()
    file = session.template.render(plan.nodes, pieces)
    text = file.text.rstrip() + "\n"
    written = session.store.attempts("assembled")
    if any(attempt.detail == sha256(text) for attempt in written) and (
        not again or (await standing(session.ws, session.locked, session.timeout)).verdict
    ):
        return None
    began = anyio.current_time()
    verdict = await _judged(session, text)
    kept = await _write(session, text, verdict)
    if not verdict.violations and anyio.current_time() - began < _SLOW_JUDGE_SECONDS:
        # The proof is safe by now, whatever becomes of this.
        with suppress(LeanMcpError):
            if (neat := await tidied(session, plan, text)) != text:
                second = await _judged(session, neat)
                if second.status == verdict.status and not second.violations:
                    verdict, kept = second, await _write(session, neat, second) or kept

    # Each step compiled in its own context. One that fails among the others must be done again.
    faults = {file.owner(v.line): v.message for v in reversed(verdict.violations) if v.line}
    at_fault = {n: why for n, why in faults.items() if n and pieces[n] in plan.nodes[n].steps}

    def reopen(now: Plan) -> Plan:
        for name in at_fault.keys() & now.nodes.keys():
            steps = tuple(step for step in now.nodes[name].steps if step != pieces[name])
            now = now.changed(name, steps=steps)
        return now

    session.store.change(reopen)
    for name, why in at_fault.items():
        session.store.log(name, "failed", f"in the assembled file: {why}")
    return Assembled(verdict, kept, list(at_fault))


async def _judged(session: PlanSession, text: str) -> Verdict:
    submission = Submission(session.locked, text)
    return (await submit(session.ws, submission, timeout=session.timeout)).verdict


async def _write(session: PlanSession, text: str, verdict: Verdict) -> str | None:
    """Anything in the working file but the statement or an earlier assembly is copied first."""
    ws, project = session.ws, session.ws.project
    file = project.resolve(str(project.root / (session.locked.working_file or "")), write=True)
    ours = {attempt.detail for attempt in session.store.attempts("assembled")}
    kept, digest = None, sha256(text)
    if file.exists():
        old = ws.read(file)
        plain = ws.accept(old)
        known = same_text(plain, session.locked.problem.source) or sha256(plain) in ours
        if not known and plain != text:
            kept = keep_beside(ws, file, old)
            if ws.read(file) != old:
                return await _write(session, text, verdict)
        text = text.replace("\n", "\r\n") if "\r\n" in old else text
    ws.write(file, text)
    session.store.log(verdict.status, "assembled", digest)
    return project.display(kept) if kept else None
