"""What a mended declaration rests on, beyond what its author wrote."""

import re
from contextlib import suppress

from lean_mcp.api.fixes.proofs import Proof
from lean_mcp.api.fixes.rewrites import statements_of, variant
from lean_mcp.api.tokens import outermost, tokens
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.naming import LookUp
from lean_mcp.engine.results import Unsupported
from lean_mcp.engine.source import Source
from safeverify.foundations import native_tactic
from safeverify.verdict import STANDARD_AXIOMS

_EXAMPLE = "leanMcpExample"


async def adds_axiom(ws: Workspace, old: Source, new: Source, proof: Proof) -> bool:
    """One that the proof names, as with its own `native_decide`, was there already."""
    if not (added := (await _axioms(ws, new, proof)).keys() - STANDARD_AXIOMS - {"sorryAx"}):
        return False
    code = (t.text for t in tokens(old.text[proof.start : proof.stop]) if t.kind != "comment")
    words = set(re.findall(r"[\w']+", " ".join(code)))
    if ws.settings.allow_bv_decide or "bv_check" in words:
        words.add("bv_decide")
    added -= (await _axioms(ws, old, proof)).keys()
    return any((native_tactic(axiom) or axiom.split(".")[-1]) not in words for axiom in added)


async def unproved_lemma(ws: Workspace, source: Source, proof: Proof) -> str | None:
    """Another declaration that it rests on, and that has a `sorry` or an error."""
    user = (await _axioms(ws, source, proof)).get("sorryAx")
    own = {name.rpartition(".")[2] for name in (_EXAMPLE, *await _names(ws, source, proof))}
    return user if user and own.isdisjoint(user.split(".")) else None


async def _axioms(ws: Workspace, source: Source, proof: Proof) -> dict[str, str | None]:
    """Each with a constant that uses it. Lean keeps no `example`, so one is given a name."""
    names, text = await _names(ws, source, proof), source.text
    header = text[proof.start : proof.bodies[0].start if proof.bodies else proof.stop]
    if word := next((t for t in outermost(header) if t.text == "example"), None):
        start, stop, names = proof.start + word.start, proof.start + word.stop, [_EXAMPLE]
        source = variant(source, f"{text[:start]}def {_EXAMPLE}{text[stop:]}", "named")
    axioms: dict[str, str | None] = {}
    with suppress(Unsupported):
        for name in names:
            request = LookUp(name, proof.result.line, show="axioms")
            for symbol in (await ws.engine.call(request, source)).found:
                axioms |= symbol.axioms or {}
    return axioms


async def _names(ws: Workspace, source: Source, proof: Proof) -> list[str]:
    """A `mutual` block has several, and an instance may have only the one that Lean gave it."""
    if proof.name and not proof.bodies[1:]:
        return [proof.name]
    own = (c for c in await statements_of(ws, source) if c.line == proof.result.line)
    return [name for command in own for name, _ in command.types]
