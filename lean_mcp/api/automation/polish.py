"""Makes a proof that the search found shorter: fewer lemmas, and one tactic for all the cases."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import anyio

from lean_mcp.api.automation.ideas import Proof, Tactic
from lean_mcp.api.race import race
from lean_mcp.api.states import Goal
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.racing import Entrant
from lean_mcp.engine.results import Stopped
from lean_mcp.engine.source import Source

_WORD = re.compile(r"[^\s\[\](),.⟨⟩]+")


async def polished(
    ws: Workspace, source: Source, goal: Goal, proof: Proof, seconds: float
) -> Proof:
    """It is only a proposal, like the proof itself."""
    deadline = anyio.current_time() + seconds

    async def first_that_works(at: Goal, proofs: Sequence[Proof]) -> Proof | None:
        if proofs and (left := deadline - anyio.current_time()) > 0:
            entrants = [Entrant(Tactic(p.text, heartbeats=30_000).move) for p in proofs]
            finishes = await race(ws, source, at, entrants, left, patience=0.05)
            return next((p for p, f in zip(proofs, finishes, strict=True) if f and f.won), None)
        return None

    async def polish(at: Goal, proof: Proof) -> Proof:
        inner = [
            await polish(_part_of(at, proof, index), part) if part.parts else part
            for index, part in enumerate(proof.parts)
        ]
        proof = replace(proof, parts=tuple(inner))
        shorter = {v.text: v for v in _variants(proof) if len(v.text) < len(proof.text)}
        return await first_that_works(at, sorted(shorter.values(), key=_length)) or proof

    with suppress(Stopped):
        return await polish(goal, proof)
    return proof


def _length(proof: Proof) -> int:
    return len(proof.text)


def _part_of(goal: Goal, proof: Proof, index: int) -> Goal:
    return replace(goal, steps=(*goal.steps, proof.tactic.text, *[f"rotate_left {index}"][:index]))


def _variants(proof: Proof) -> Iterator[Proof]:
    tactic, parts = proof.tactic, proof.parts
    if not parts:
        yield from map(Proof, _fewer_lemmas(tactic, proof.cites))
        return
    word, *names = tactic.text.split()
    if word in ("rename_i", "intro") and not set(names) & set(_WORD.findall(parts[0].text)):
        yield from (parts[0], *_variants(parts[0]))
    if " generalizing " in tactic.text:
        plain = replace(proof, tactic=Tactic(tactic.text.partition(" generalizing ")[0]))
        yield from (plain, *_variants(plain))
    leaves = [part for part in parts if not part.parts]
    for closer in dict.fromkeys(leaf.tactic for leaf in leaves):
        cites = frozenset().union(*(leaf.cites for leaf in leaves))
        for one in (closer, *_fewer_lemmas(closer, cites)):
            yield replace(proof, parts=tuple(p if p.parts else Proof(one) for p in parts))
    pruned = (p if p.parts else Proof(p.tactic.pruned(p.cites)) for p in parts)
    yield replace(proof, parts=tuple(pruned))


def _fewer_lemmas(tactic: Tactic, cites: frozenset[str]) -> Iterator[Tactic]:
    """A definition that is unfolded by `rfl` leaves no trace in the term, and nor does a hint."""
    pruned = tactic.pruned(cites)
    yield pruned
    yield replace(pruned, arguments=tactic.arguments)
    if not tactic.head.endswith(("only", "simp", "unsafe")) or " " not in tactic.head:
        yield pruned.only(())
    if len(arguments := pruned.arguments) > 1:
        yield pruned.only(argument for argument in arguments if argument.constant)
        yield from (pruned.only([argument]) for argument in arguments[:6])
        yield from (pruned.only(a for a in arguments if a != one) for one in arguments[:6])
