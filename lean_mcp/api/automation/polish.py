"""Makes a proof that the search found shorter: fewer lemmas, and one tactic for all the cases."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import anyio

from lean_mcp.api.automation.ideas import FoundProof, Tactic
from lean_mcp.api.race import race
from lean_mcp.api.states import Goal
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.racing import Entrant
from lean_mcp.engine.results import Stopped
from lean_mcp.engine.source import Source


async def polished(
    ws: Workspace, source: Source, goal: Goal, proof: FoundProof, seconds: float
) -> FoundProof:
    """It is only a proposal, like the proof itself. `seconds` is the budget of the whole search.

    The longer a proof is, the more time it gets.
    """
    deadline = anyio.current_time() + seconds * min(len(proof.text) / 1500, 0.15)

    async def first_that_works(at: Goal, proofs: Sequence[FoundProof]) -> FoundProof | None:
        if proofs and (left := deadline - anyio.current_time()) > 0:
            entrants = [Entrant(Tactic(p.text, heartbeats=30_000).move) for p in proofs]
            finishes = await race(ws, source, at, entrants, left, patience=0.05)
            return next((p for p, f in zip(proofs, finishes, strict=True) if f and f.won), None)
        return None

    async def polish(at: Goal, proof: FoundProof) -> FoundProof:
        inner = [
            await polish(_part_of(at, proof, index), part) if part.parts else part
            for index, part in enumerate(proof.parts)
        ]
        proof = replace(proof, parts=tuple(inner))
        # The first round has the few variants that are likely to work.
        for bold in (False, True, True, True):
            variants = {v.text: v for v in _variants(proof, bold) if _length(v) < _length(proof)}
            better = await first_that_works(at, sorted(variants.values(), key=_length))
            if bold and not better:
                break
            proof = better or proof
        return proof

    with suppress(Stopped):
        return await polish(goal, proof)
    return proof


def _length(proof: FoundProof) -> int:
    return len(proof.text)


def _part_of(goal: Goal, proof: FoundProof, index: int) -> Goal:
    return replace(goal, steps=(*goal.steps, proof.tactic.text, *[f"rotate_left {index}"][:index]))


def _variants(proof: FoundProof, bold: bool) -> Iterator[FoundProof]:
    tactic, parts = proof.tactic, proof.parts
    if not parts:
        yield from (replace(proof, tactic=t) for t in _fewer_lemmas(tactic, proof.cites, bold))
        return
    if bold and not parts[1:]:
        yield parts[0]
    if bold and " generalizing " in tactic.text:
        yield replace(proof, tactic=Tactic(tactic.text.partition(" generalizing ")[0]))
    leaves = [part for part in parts if not part.parts]
    cites = frozenset().union(*(leaf.cites for leaf in leaves))
    for closer in dict.fromkeys(leaf.tactic for leaf in leaves):
        for one in (closer, *_fewer_lemmas(closer, cites, bold)):
            same = FoundProof(one, cites=cites)
            yield replace(proof, parts=tuple(p if p.parts else same for p in parts))
    pruned = (p if p.parts else replace(p, tactic=p.tactic.pruned(p.cites)) for p in parts)
    yield replace(proof, parts=tuple(pruned))


def _fewer_lemmas(tactic: Tactic, cites: frozenset[str], bold: bool) -> Iterator[Tactic]:
    """The term does not tell which hints were needed, or which definitions were unfolded."""
    arguments = tactic.arguments
    if not bold:
        yield tactic.pruned(cites)
        yield tactic.pruned(cites).only(arguments)
    elif arguments:
        half = len(arguments) // 2
        yield from map(tactic.only, ((), arguments[:half], arguments[half:]))
        yield from (tactic.only([argument]) for argument in arguments[:6])
        yield from (tactic.only(a for a in arguments if a != one) for one in arguments[:8])
