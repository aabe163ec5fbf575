"""The sketch behind an accepted proof, from the problem's plan."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from lean_mcp.engine.source import normalise
from lean_mcp.errors import LeanMcpError
from lean_mcp.loop.events import Call, Text
from lean_mcp.loop.records import ProblemRecord
from lean_mcp.plans.graph import Plan, reachable
from lean_mcp.plans.nodes import Piece
from lean_mcp.plans.plan_store import PlanStore
from lean_mcp.store.database import Store
from lean_mcp.store.receipt import sha256


@dataclass(frozen=True)
class Sketch:
    text: str
    """The accepted file, with `sorry` for the lemmas that its targets cite, and no others."""
    proof: str
    """That file, as it was assembled and accepted before any tidying."""
    roots: frozenset[str]
    lemmas: frozenset[str]

    def made_by(self, step: Text | Call) -> bool:
        """Whether this call left a target waiting for these lemmas and no others."""
        return isinstance(step, Call) and any(
            goal in self.roots and self.lemmas.issuperset(lemmas)
            for goal, lemmas in step.waiting.items()
        )


def find_sketch(record: ProblemRecord, source: str) -> Sketch | None:
    """None unless the plan assembled `source`, from a step that waited for lemmas."""
    planned = any(call.tool == "lean_plan" for session in record.sessions for call in session.calls)
    if not (planned and record.opened):
        return None
    if not (path := Path(record.opened.store)).is_file():
        raise LeanMcpError(f"its plan was in {path}, which is gone")
    with closing(Store(path)) as store:
        plans = PlanStore(store, record.opened.name)
        plan, assembled = plans.load(), {attempt.detail for attempt in plans.attempts("assembled")}
        versions = [text for text in store.sources(record.opened.name) if sha256(text) in assembled]
    texts = [source, *(versions if sha256(normalise(source)) in assembled else ())]
    return next(filter(None, (_sketch_of(plan, text) for text in texts)), None)


def _sketch_of(plan: Plan, source: str) -> Sketch | None:
    if not plan.roots or not all(root in plan.proofs for root in plan.roots):
        return None
    pieces = plan.assembly()
    if not any(pieces[root].waits for root in plan.roots):
        return None
    kept = reachable(plan.roots, lambda name: _in_sketch(plan, name).needs)
    text, at = "", 0
    for name, piece in pieces.items():
        if (start := source.find(piece.text, at)) < 0:
            return None
        text += source[at:start]
        text = text + _in_sketch(plan, name).text if name in kept else text.removesuffix("\n\n")
        at = start + len(piece.text)
    lemmas = frozenset(plan.goal_of[name] for name in kept if _is_left_open(plan, name))
    return Sketch(text + source[at:], source, frozenset(plan.roots), lemmas) if lemmas else None


def _is_left_open(plan: Plan, name: str) -> bool:
    return plan.nodes[name].kind == "lemma" and not plan.nodes[name].root


def _in_sketch(plan: Plan, name: str) -> Piece:
    return plan.nodes[name].assumed if _is_left_open(plan, name) else plan.proofs[name]
