"""The mode `tidy`: shorter proofs of the theorems that compile, which are no slower to check."""

from collections.abc import Container
from contextlib import suppress

import anyio

from lean_mcp.api.fixes.proof_tree import ProofTree
from lean_mcp.api.fixes.rehearsal import Rehearsal, complaints, prepare_rehearsals
from lean_mcp.api.fixes.rewrites import Revision, Rewrite, changed_statement, statements_of
from lean_mcp.api.fixes.shortening import Shortener
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.checking import Check, Checked, Declaration, ListDeclarations
from lean_mcp.engine.results import Stopped
from lean_mcp.engine.source import Source

_LEAST_SECONDS = 3
"""The share of a theorem, while there is time."""


async def tidy(ws: Workspace, revision: Revision, only: Container[str] | None = None) -> None:
    """The longest proofs come first, and get the most time. `only` has full names."""
    seconds = revision.seconds_left
    await prepare_rehearsals(ws)
    checked = await ws.engine.call(Check(), revision.source, revision.timeout)
    revision.deadline = anyio.current_time() + seconds
    listed = await _declarations(ws, revision.source)
    pending = [
        i
        for i, found in enumerate(listed)
        if revision.covers(_offset(revision.source, found.head))
        and (only is None or found.name in only)
    ]
    unused: dict[int, list[str]] = {}
    # Those that needed more than their share get what the others have left.
    for _ in range(2):
        sizes = {i: listed[i].end - listed[i].body + 1 for i in pending}
        for i in sorted(sizes, key=lambda i: -sizes[i]):
            share = revision.seconds_left * (sizes[i] / sum(sizes.values()))
            del sizes[i]
            if seconds := min(max(share, _LEAST_SECONDS), revision.seconds_left):
                rehearsal = Rehearsal(ws, revision.source, listed[i])
                with suppress(Stopped):
                    finished, unused[i] = await _tidy_theorem(rehearsal, revision, checked, seconds)
                    if finished:
                        pending.remove(i)
                if revision.source is not rehearsal.source:
                    listed = await _declarations(ws, revision.source)
    notes = [(i, f"does not need {', '.join(names)}") for i, names in unused.items() if names]
    if pending and revision.seconds_left:
        more = f"and {len(pending) - 1} more " if pending[1:] else ""
        notes.append((pending[0], f"{more}may get shorter with more time"))
    for i, what in notes:
        place = listed[i]
        revision.remark(_offset(revision.source, place.head), f"{place.name or 'example'} {what}")


async def _declarations(ws: Workspace, source: Source) -> list[Declaration]:
    return (await ws.engine.call(ListDeclarations(), source)).declarations


def _offset(source: Source, byte: int) -> int:
    return len(source.text.encode()[:byte].decode())


async def _tidy_theorem(
    rehearsal: Rehearsal, revision: Revision, checked: Checked, seconds: float
) -> tuple[bool, list[str]]:
    """Whether the time sufficed, and the hypotheses that the theorem does not need."""
    place, began = rehearsal.declaration, anyio.current_time()
    if any(command.failed and command.name == place.name != "" for command in checked.commands):
        return True, []
    first = await rehearsal.run(rehearsal.body, min(revision.seconds_left, revision.timeout or 1e6))
    if first is None or first.run.result.failed or (first.run.result.sorry and not first.sorries):
        return True, []
    took = anyio.current_time() - began
    shortener = Shortener(rehearsal, first, took, began + seconds)
    await shortener.shorten()
    best, start = shortener.tree, _offset(rehearsal.source, place.body)
    rewrite = Rewrite(start, start + len(first.text), best.text, _summary(place, first, shortener))
    if best is not first and await _harmless(rehearsal.ws, revision, rewrite, checked):
        revision.adopt([rewrite])
    else:
        best = first
    return shortener.finished, [name for name, is_hypothesis in best.run.unused if is_hypothesis]


async def _harmless(ws: Workspace, revision: Revision, rewrite: Rewrite, checked: Checked) -> bool:
    """A later command may read the proof, as `#guard_msgs in #print axioms` does."""
    stated = await statements_of(ws, revision.source, revision.timeout)
    trial = revision.trial([rewrite])
    after = await ws.engine.call(Check(), trial, revision.timeout)
    return complaints(after.notes) <= complaints(checked.notes) and not changed_statement(
        stated, await statements_of(ws, trial, revision.timeout)
    )


def _summary(place: Declaration, first: ProofTree, shortener: Shortener) -> str:
    counts = (f"{n} {what}{'s' * (n > 1)}" for what, n in shortener.counts.items())
    sizes = f"{len(first.leaves)} → {len(shortener.tree.leaves)} tokens"
    return f"{place.name or 'example'}: {sizes} ({', '.join(counts)})"
