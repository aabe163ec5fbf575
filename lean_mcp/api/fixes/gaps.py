"""The ways to take a failure out of a proof, from the one that keeps most to the whole proof."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

from lean_mcp.api.fixes.failures import Failure
from lean_mcp.api.fixes.proofs import Proof, ProofStep, SyntaxRange, TacticBlock
from lean_mcp.engine.source import position_of

_CHAIN = "Lean.Parser.Tactic.tactic_<;>_"
_ALTERNATIVES = ("Lean.Parser.Tactic.inductionAlt", "Lean.Parser.Term.matchAlt")
_CASE = "Lean.Parser.Tactic.case"
_BRANCHES = ("Lean.cdot", _CASE, "Lean.Parser.Tactic.tacticNext_=>_")
_ADDS_A_FACT = re.compile(
    r"\.(tactic)?(have|let|obtain|replace|setTactic|specialize|suffices)", re.I
)
_KNOWN_TYPE = re.compile(
    r"\.(calc(First)?Step|fromTerm|matchAlt|structInstField\w*|declValSimple)$"
)
_MOST_SORRIES = 4
_MOST_LINKS = 8


@dataclass(frozen=True)
class Excision:
    """`replace` puts `text` in the place of a range, and `drop` leaves nothing there. `append` adds
    `text` at the range's end, and `guard` admits only the goals on which the range fails."""

    how: Literal["replace", "drop", "append", "guard"]
    start: int
    stop: int
    text: str = "sorry"
    affects_until: int = 0
    """The failures before this offset may come from the one that it takes out."""


def exhausted(failure: Failure) -> bool:
    """Whether Lean seems to have run out of heartbeats. It only decides what is tried first."""
    return "maxHeartbeats" in failure.error.text


def excisions(failure: Failure, errors_in_step: int) -> Iterator[Excision]:
    """`errors_in_step` counts the failures with the same step. In a definition, only a tactic whose
    goal is a proposition is taken out."""
    proof, step, text = failure.proof, failure.step, failure.source.text
    if exhausted(failure):
        # Lean may report it at a `by`. The last step that ran is the one that was stopped.
        blocks = (block for block in proof.blocks if block.start == failure.offset)
        if ran := [inner for block in blocks for inner in proof.inside(block) if inner.runs]:
            yield from around(proof, ran[-1], ran[-1].start)
    if failure.kind == "goals" and failure.block:
        if not (failure.block.conv or failure.consequence) and (proof.theorem or _proves(step)):
            yield from _closing(proof, failure.block, text)
        step = step if failure.consequence else failure.block.parent
    elif step and not _in_conv(step) and (proof.theorem or _proves(step)):
        yield from _within(proof, step, failure.offset, text)
        if "maxRecDepth" in failure.error.text:
            yield from _shorter_chain(proof, step, text)
        last = step.block is None or step is step.block.steps[-1]
        if last and errors_in_step < len(step.runs):
            yield Excision("guard", step.start, step.stop, affects_until=_outer(step).stop)
    yield from around(proof, step, failure.offset)


def around(proof: Proof, step: ProofStep | None, offset: int) -> Iterator[Excision]:
    """The step, each step around it, and then the terms and the body around those."""
    while step:
        if not _in_conv(step) and (proof.theorem or _proves(step)):
            yield from _whole(step)
        step = step.parent
    if proof.theorem:
        for body in proof.bodies:
            yield from _values(proof, body, offset)
            whole = (value for value in proof.values if value.owner.start == body.start)
            yield from (
                Excision("replace", v.start, v.stop, "sorry", proof.stop)
                for v in whole
                if v.owner.kind.endswith(".declValSimple")
            )
            yield Excision("replace", body.start, body.stop, ":= sorry", proof.stop)


def _proves(step: ProofStep | None) -> bool:
    runs = step.runs if step else ()
    return bool(runs) and not any(run.data for run in runs)


def _in_conv(step: ProofStep) -> bool:
    return step.block is not None and step.block.conv


def _outer(step: ProofStep) -> SyntaxRange:
    """As far as later steps can depend on this one: its block, and any that goes on after that."""
    block = step.block
    closes = block and (block.kind in (*_BRANCHES, *_ALTERNATIVES) or ".byTactic" in block.kind)
    return _outer(step.parent) if step.parent and not closes else block or step


def _closing(proof: Proof, block: TacticBlock, text: str) -> Iterator[Excision]:
    if not block.steps:
        yield Excision("append", block.start, block.stop, " sorry")
        return
    first, last = block.steps[0], block.steps[-1]
    left = max(run.after for run in last.runs)
    few = len(last.runs) == 1 and left <= _MOST_SORRIES
    line = "\n" + " " * (position_of(text, first.start)[1] - 1)
    one_line = "\n" not in text[block.start : last.stop]
    if few and left == 1 and one_line and not any(proof.inside(last)):
        yield Excision("append", last.start, last.stop, "; sorry")
    if few:
        yield Excision("append", last.start, last.stop, f"{line}sorry" * left)
    yield Excision("append", last.start, last.stop, f"{line}all_goals sorry")


def _within(proof: Proof, step: ProofStep, offset: int, text: str) -> Iterator[Excision]:
    """What keeps the rest of the step: a term in it, or an alternative of `induction`."""
    yield from _values(proof, step, offset)
    if offset == step.start:  # Where `obtain` reports that its value has the wrong type.
        stated = (v for v in proof.values if v.stated and v.owner.start == step.start)
        yield from (Excision("replace", value.start, value.stop) for value in stated)
    alternatives = [b for b in proof.blocks if b.parent is step and b.kind in _ALTERNATIVES]
    if own := next((block for block in alternatives if block.covers(offset)), None):
        yield Excision("drop", own.start, own.stop, "", step.stop)
    elif alternatives and any(s.runs for block in alternatives for s in block.steps):
        column = position_of(text, alternatives[-1].start)[1] - 1
        added = f"\n{' ' * column}| _ => sorry"
        yield Excision("append", step.start, alternatives[-1].stop, added)


def _shorter_chain(proof: Proof, step: ProofStep, text: str) -> Iterator[Excision]:
    """A model may repeat `<;> rfl` until the chain is too deep for Lean. Its start may work."""
    links = [link for link in proof.steps if link.parent is step and link.block is None]
    if step.kind == _CHAIN and links[_MOST_LINKS:]:
        kept, first = links[_MOST_LINKS - 1], links[_MOST_LINKS]
        yield Excision(
            "drop", text.rfind("<;>", kept.stop, first.start), step.stop, "", _outer(step).stop
        )


def _values(proof: Proof, outer: SyntaxRange, offset: int) -> Iterator[Excision]:
    """The terms around the offset whose type is known without them, the innermost first."""
    for value in reversed(proof.values):
        typed = value.stated or _KNOWN_TYPE.search(value.owner.kind)
        if typed and value.covers(offset) and outer.holds(value):
            yield Excision("replace", value.start, value.stop)


def _whole(step: ProofStep) -> Iterator[Excision]:
    start, stop, reach = step.start, step.stop, _outer(step).stop
    if step.block is None:
        chain = step.parent if step.parent and step.parent.kind == _CHAIN else step
        yield Excision("replace", start, chain.stop, affects_until=reach)
        return
    steps = step.block.steps
    rest, end = steps[steps.index(step) + 1 :], steps[-1].stop
    goals = step.runs[-1].before if step.runs else None
    if goals == 0:
        yield Excision("drop", start, end, "skip" if step is steps[0] else "")
        return
    if rest and _can_go_on(step, rest, goals):
        yield Excision("drop", start, stop, "", reach)
    if goals == 1 or not rest:
        closes = goals == 1 and reach == step.block.stop
        yield Excision("replace", start, end, affects_until=0 if closes else reach)
    else:
        yield Excision("replace", start, stop, affects_until=reach)


def _can_go_on(step: ProofStep, rest: list[ProofStep], goals: int | None) -> bool:
    """Whether the later steps are worth checking on the goal that this one did not change."""
    branches = len(list(takewhile(lambda later: later.kind in _BRANCHES, rest)))
    if step.kind == _CASE:
        return True
    if step.kind in _BRANCHES:
        return False
    if branches:
        return branches == goals
    ahead = takewhile(lambda later: later.kind not in _BRANCHES, rest)
    facts = any(_ADDS_A_FACT.search(later.kind) for later in ahead)
    return bool(_ADDS_A_FACT.search(step.kind)) or (facts and goals in (1, None))
