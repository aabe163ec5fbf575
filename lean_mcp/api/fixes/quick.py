"""The fixes that come with the errors of a reply. Each has been compiled in its place."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, groupby

import anyio

from lean_mcp.api.fixes.failures import Failure
from lean_mcp.api.fixes.proposals import advances, ends, grouped, propose
from lean_mcp.api.fixes.step_rules import ProposedFix
from lean_mcp.api.paste import Effect, effect_aside
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.racing import RaceTactics
from lean_mcp.engine.operations.trying import PasteAside
from lean_mcp.engine.results import Diagnostic
from lean_mcp.engine.source import Source, position_of
from lean_mcp.errors import LeanMcpError

logger = logging.getLogger(__name__)

_MOST_GROUPS = 12
_MOST_COMPILED = 16
_LONGEST_RACE_SECONDS = 3
_LONGEST_DELETION = 400
_SHORTEST_OLD = 8


@dataclass(frozen=True)
class QuickFix:
    """The arguments of a `lean_edit` that ends some errors, and brings no other but `then`."""

    failures: Sequence[Failure]
    """The first is the one to show it at."""
    old: str
    new: str
    line: int | None
    """Set if `old` occurs more than once. It does not count hidden lines."""
    what: str
    """A few words, such as "`linarith` → `nlinarith`"."""
    restates: bool = False
    """It changes a statement, or what a definition means."""
    then: Diagnostic | None = None
    """A later error that Lean then gets to. Its lines are those of the fixed text."""


async def quick_fixes(
    ws: Workspace, source: Source, failures: Sequence[Failure], seconds: float
) -> list[QuickFix]:
    """Those that are found in time, for the failures of a check of `source`. It never raises."""
    found: list[QuickFix] = []
    groups = grouped(failures)[:_MOST_GROUPS]
    if not groups or seconds <= 0:
        return found
    # In the background, so that the end of our time does not end a build.
    ws.tasks.start(ws.engine.prepare, RaceTactics, PasteAside)
    try:
        with anyio.move_on_after(seconds) as limit:
            for _, same in groupby(groups, key=lambda group: group[0].proof.start):
                await _fix_declaration(ws, source, list(same), limit.deadline, len(groups), found)
    except LeanMcpError:
        pass  # A call that needs what failed will report it.
    except Exception:  # A rule's bug must not cost the caller Lean's own answer.
        logger.exception("A fix failed")
    return sorted(found, key=lambda fix: fix.failures[0].offset)


async def _fix_declaration(
    ws: Workspace,
    source: Source,
    groups: list[list[Failure]],
    deadline: float,
    among: int,
    found: list[QuickFix],
) -> None:
    """Adds to `found`. The races of all the `among` groups share half of the time."""
    share = min((deadline - anyio.current_time()) / (among + 1), _LONGEST_RACE_SECONDS)
    # From the end, each race can start from the steps that the one before it ran.
    proposed = [(group, await propose(ws, group, share)) for group in reversed(groups)]
    proposed = [(group, short) for group, all_ in proposed[::-1] if (short := _short(group, all_))]
    best = [(group, proposals[0]) for group, proposals in proposed]
    if best[1:] and not any(
        a.rewrite.overlaps(b.rewrite) for (_, a), (_, b) in combinations(best, 2)
    ):
        effect = await _effect(ws, source, groups[0][0], [proposal for _, proposal in best])
        if not effect.brought and all(ends(effect, group) for group, _ in best):
            found += [_quick_fix(source, group, proposal, effect) for group, proposal in best]
            return
    for group, proposals in proposed:
        first = len(found)
        for proposal in proposals[:_MOST_COMPILED]:
            effect = await _effect(ws, source, group[0], [proposal])
            if ends(effect, group) and not effect.brought:
                found[first:] = [_quick_fix(source, group, proposal, effect)]
                break
            if proposal.sure and not found[first:] and advances(effect, group, proposal):
                found.append(_quick_fix(source, group, proposal, effect))


def _short(group: list[Failure], proposals: list[ProposedFix]) -> list[ProposedFix]:
    """A reply has no room for the text of many steps that a guess would replace."""
    return [
        proposal
        for proposal in proposals
        if proposal.rewrite.stop - proposal.rewrite.start <= _LONGEST_DELETION
        or group[0].kind == "syntax"
        or group[0].no_goal
    ]


async def _effect(
    ws: Workspace, source: Source, failure: Failure, proposals: list[ProposedFix]
) -> Effect:
    proof, rewrites = failure.proof, [proposal.rewrite for proposal in proposals]
    alone = None
    if proof.theorem and len(proof.bodies) == 1 and failure.kind != "syntax":
        body = source.text[proof.bodies[0].start : proof.stop]
        start = proof.stop - len(body.removeprefix(":=").lstrip())
        if all(start <= rewrite.start and rewrite.stop <= proof.stop for rewrite in rewrites):
            alone = (proof.result, start, proof.stop)
    return await effect_aside(ws, source, rewrites, alone)


def _quick_fix(
    source: Source, group: list[Failure], proposal: ProposedFix, effect: Effect
) -> QuickFix:
    text, rewrite = source.text, proposal.rewrite
    start, stop = rewrite.start, rewrite.stop
    line_start = text.rfind("\n", 0, start) + 1
    # `old` is whole words, and the only such text that starts on its line.
    while stop < len(text) and not text[stop].isspace():
        stop += 1
    line_stop = len(text) if (end := text.find("\n", start)) < 0 else end
    for word in reversed([*re.finditer(r"\S+", text[line_start : start + 1])]):
        start = line_start + word.start()
        alone = text.count(text[start:stop], line_start, line_stop + stop - start) == 1
        if alone and stop - start >= _SHORTEST_OLD:
            break
    else:
        stop = max(stop, line_stop) if text.count(text[start:stop], start, line_stop) > 1 else stop
    old = text[start:stop]
    new = text[start : rewrite.start] + rewrite.text + text[rewrite.stop : stop]
    again = text.find(old) < start or text.find(old, start + 1) >= 0
    line = position_of(text, start)[0] - source.hidden_lines if again else None
    ended = [failure for failure in group if failure.offset not in effect.kept]
    later = (replace(e, line=e.line - source.hidden_lines) for _, e in effect.brought)
    then = next(later, None)
    return QuickFix(ended, old, new, line, rewrite.what, proposal.restates, then)
