"""Tidies the file of a closed plan. The problem's own text and the agent's statements stay."""

from collections.abc import Mapping
from contextlib import suppress

import anyio

from lean_mcp.api.fixes.cuts import cut_text
from lean_mcp.api.fixes.dead_steps import dead_steps
from lean_mcp.api.fixes.rehearsal import Rehearsal, prepare_rehearsals
from lean_mcp.api.fixes.rewrites import Revision, Rewrite
from lean_mcp.api.fixes.tidy import tidy
from lean_mcp.engine.operations.checking import Check, ListDeclarations
from lean_mcp.engine.source import Source, difference
from lean_mcp.errors import LeanMcpError
from lean_mcp.plans.graph import Plan
from lean_mcp.plans.lifted_lemmas import inlined, without_unused
from lean_mcp.plans.nodes import Piece
from lean_mcp.plans.plan_session import PlanSession

TIDY_SECONDS = 5
_SHORTENING_SHARE = 0.7


async def tidied(session: PlanSession, plan: Plan, text: str) -> str:
    """The assembled `text`, as tidy as it gets in `TIDY_SECONDS`. Lean has compiled it."""
    ws = session.ws
    source = Source(text, session.path, document=f"assembled {session.locked.name}")
    revision = Revision(source, timeout=TIDY_SECONDS)
    with suppress(LeanMcpError):
        await prepare_rehearsals(ws)
        revision.deadline = anyio.current_time() + TIDY_SECONDS * _SHORTENING_SHARE
        with anyio.move_on_after(TIDY_SECONDS):
            pieces = await _inline(session, plan, revision)
            lemmas = [name for name in pieces if name in plan.nodes and plan.nodes[name].lifted]
            await _trim(session, revision, lemmas)
            rounds = len(revision.rounds)
            await tidy(ws, revision, only=pieces)
            if len(revision.rounds) > rounds:
                await _trim(session, revision, lemmas)
    return revision.source.text


async def _adopt(session: PlanSession, revision: Revision, rewrites: list[Rewrite]) -> bool:
    """Only if the file then compiles."""
    if not rewrites or (await session.ws.engine.call(Check(), revision.trial(rewrites))).errors:
        return False
    revision.adopt(rewrites)
    return True


async def _inline(session: PlanSession, plan: Plan, revision: Revision) -> Mapping[str, Piece]:
    """Does without the aliases and the one-line lemmas of `lift`, all at once if that compiles."""

    async def accepted(pieces: Mapping[str, Piece]) -> bool:
        text = session.template.render(plan.nodes, pieces).text.rstrip() + "\n"
        start, old_stop, stop = difference(revision.source.text, text)
        return await _adopt(session, revision, [Rewrite(start, old_stop, text[start:stop])])

    pieces = together = plan.assembly()
    names = [name for name in pieces if name in plan.nodes and plan.nodes[name].lifted]
    for name in names:
        together = inlined(plan, together, name, searching=False) or together
    if together is not pieces and await accepted(together):
        return together
    for name in names:
        for searching in (False, True):
            if (fewer := inlined(plan, pieces, name, searching=searching)) and await accepted(
                fewer
            ):
                pieces = fewer
                break
    return pieces


async def _trim(session: PlanSession, revision: Revision, lemmas: list[str]) -> None:
    """In the order of the file, since a lemma may only have passed a hypothesis on to another."""
    for name in lemmas:
        listed = await session.ws.engine.call(ListDeclarations(), revision.source)
        for declaration in (found for found in listed.declarations if found.name == name):
            rehearsal = Rehearsal(session.ws, revision.source, declaration)
            if not (tree := await rehearsal.run(rehearsal.body, TIDY_SECONDS)):
                continue
            # `tidy` keeps a dead step if it is the last to name a hypothesis, which may go here.
            for body in dict.fromkeys([cut_text(tree.text, dead_steps(tree)), tree.text]):
                if await _adopt(session, revision, without_unused(rehearsal, tree.run, body)):
                    break
