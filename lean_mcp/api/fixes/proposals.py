"""Gathers the proposals for some errors, and keeps those that are worth compiling."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from lean_mcp.api.fixes import step_rules
from lean_mcp.api.fixes.failures import Failure
from lean_mcp.api.fixes.old_syntax import respellings, stand_ins
from lean_mcp.api.fixes.proofs import SyntaxRange, parsed_proof
from lean_mcp.api.fixes.renames import renamings
from lean_mcp.api.fixes.rewrites import Rewrite, rewritten
from lean_mcp.api.fixes.step_rules import ProposedFix, dropping, whole_step
from lean_mcp.api.paste import Effect
from lean_mcp.api.race import race
from lean_mcp.api.states import Goal
from lean_mcp.api.tokens import outermost, tokens
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.racing import Entrant, Finish, Move
from lean_mcp.engine.results import Stopped
from lean_mcp.engine.source import difference, offset_of, position_of

_HEARTBEATS = 30_000
_MOST_RESPELLINGS = 12
_UNSOUND = re.compile(r"\b(?:sorry(?:Ax)?|admit|stop|native(?:_decide)?)\b")
_BV_DECIDE = re.compile(r"\bbv_(?:decide|check)\b")
_DECLARATION = re.compile(
    r"^ *(?:@\[.*?\] *)?(?:(?:private|protected|public|noncomputable|partial) +)*"
    r"(?:theorem|lemma|example|def|abbrev|instance)\b",
    re.MULTILINE,
)
_GOES_ON = ("begin", "by", "calc", "where", "termination_by", "decreasing_by")
_MUST_CLOSE = ("byTactic", "byTactic'", "cdot")


def grouped(failures: Iterable[Failure]) -> list[list[Failure]]:
    """The errors that need one fix: those of a step, or of a declaration that does not parse.

    The first of a group is its syntax error, if it has one. The goals that a block leaves after a
    step of its own has failed are in no group.
    """
    failures = list(failures)
    around = {f.offset: declaration_around(f) for f in failures if f.kind == "syntax"}
    failing = [whole_step(f.step).block for f in failures if f.kind == "step" and f.step]
    groups: dict[object, list[Failure]] = {}
    for failure in failures:
        spans = (span for span in around.values() if span[0] <= failure.offset <= span[1])
        if failure.kind == "syntax":
            key: object = around[failure.offset]
        elif failure.kind == "goals":
            key = next(spans, failure.offset)
            if key == failure.offset and failure.block in failing:
                continue
        else:
            key = next(spans, (failure.proof.start, failure.kind, failure.step))
        groups.setdefault(key, []).append(failure)
    return [sorted(group, key=lambda f: f.kind != "syntax") for group in groups.values()]


def next_declaration(text: str, offset: int) -> int:
    """Where the next one starts, by its look, or else the end of the text."""
    found = _DECLARATION.search(text, offset + 1)
    return found.start() if found else len(text)


def is_sound(ws: Workspace, text: str, rewrite: Rewrite) -> bool:
    """It adds no word that admits a goal, and no tactic that the judge would refuse."""
    old = text[rewrite.start : rewrite.stop]
    banned = [_UNSOUND] if ws.settings.allow_bv_decide else [_UNSOUND, _BV_DECIDE]
    return all(len(words.findall(rewrite.text)) <= len(words.findall(old)) for words in banned)


async def propose(ws: Workspace, group: list[Failure], seconds: float) -> list[ProposedFix]:
    """For one of the `grouped`, the likeliest first. `seconds` is for the race among them."""
    failure = group[0]
    text = failure.source.text
    if failure.kind == "syntax":
        return await _parsing(ws, group)
    if failure.no_goal:
        return list(step_rules.needless(failure))
    found = [ProposedFix(_merged(text, way), sure) for way, sure in await renamings(ws, group)]
    if failure.kind == "statement":
        return [replace(proposal, restates=True) for proposal in found] + _assuming(failure)
    if failure.node is None and failure.kind != "goals":
        return []
    if failure.kind != "goals":
        sure, near = [p for p in found if p.sure], [p for p in found if not p.sure]
        # If a list does as well without an unknown lemma, any lemma would do in its place.
        found = [*sure, *step_rules.shorter_lists(group), *near, *step_rules.guesses(group)]
    found += step_rules.closers(failure)
    sound = (p for p in reversed(found) if is_sound(ws, text, p.rewrite))
    unique = {rewritten(text, [p.rewrite]): p for p in sound}
    found = [proposal for proposal in found if proposal in unique.values()]
    if failure.step:
        found = await _raced(ws, failure, found, seconds)
    data = not failure.step or any(run.data for run in failure.step.runs)
    if data and not failure.proof.theorem:
        found = [replace(proposal, restates=True) for proposal in found]
    return found + _assuming(failure)


def ends(effect: Effect, group: Sequence[Failure]) -> bool:
    """None of these errors is left as it was. Of a text that did not parse, only that counts."""
    own = (failure for failure in group if failure.kind == group[0].kind)
    return not any(failure.offset in effect.kept for failure in own)


def advances(effect: Effect, group: Sequence[Failure], proposal: ProposedFix) -> bool:
    """The errors end, and the new text has none itself. Before, it may not even have parsed."""
    inside = any(at == proposal.rewrite.start for at, _ in effect.brought)
    return ends(effect, group) and (
        group[0].kind == "syntax" or not inside or not proposal.rewrite.text
    )


async def _raced(
    ws: Workspace, failure: Failure, found: list[ProposedFix], seconds: float
) -> list[ProposedFix]:
    """Runs each new step on the goal. A proposal that deletes the step is passed on as it is."""
    assert failure.step
    source, step = failure.source, whole_step(failure.step)
    goal = Goal(source, *position_of(source.text, step.start))
    if failure.kind == "goals" and (place := failure.place):
        source, goal = place
    tactics = {p: tactic for p in found if (tactic := _new_step(failure, p.rewrite))}
    if not tactics or (step.block and step.block.conv):
        return [proposal for proposal in found if not proposal.closing]
    finishes: Sequence[Finish | None] = [None] * len(tactics)
    with suppress(Stopped):
        entrants = [Entrant(Move(tactic, _HEARTBEATS)) for tactic in tactics.values()]
        # The race sees only the first goal, so a winner there may lose on another.
        patience = None if failure.goals[1:] else seconds / 3
        finishes = await race(ws, source, goal, entrants, seconds, patience=patience)
    results = dict(zip(tactics, finishes, strict=True))
    kept = [_judged(failure, p, results[p]) if p in results else (p, False) for p in found]
    # What closes the goal is nearly certain, unless the author's own later steps would go.
    ranked = sorted((pair for pair in kept if pair), key=lambda p: not (p[0].sure or p[1]))
    return [proposal for proposal, _ in ranked]


def _new_step(failure: Failure, rewrite: Rewrite) -> str | None:
    assert failure.step
    if failure.kind == "goals":
        return rewrite.text.lstrip("; \n")
    step = whole_step(failure.step)
    if rewrite.start < step.start or step.stop < rewrite.stop:
        return None
    stop = step.stop + len(rewrite.text) - (rewrite.stop - rewrite.start)
    return SyntaxRange(step.start, stop, "").text(rewritten(failure.source.text, [rewrite]))


def _judged(
    failure: Failure, proposal: ProposedFix, finish: Finish | None
) -> tuple[ProposedFix, bool] | None:
    """The proposal if it may still work, and whether it ends the block as it stands."""
    assert failure.step
    step, text = whole_step(failure.step), failure.source.text
    if finish is None or finish.opener.error is not None:
        # In a race, a step also fails for an error or a `sorry` in a block of its own.
        nested = any(inner.block for inner in failure.proof.inside(step))
        return (proposal, False) if proposal.sure and (finish is None or nested) else None
    if failure.kind == "goals":
        return (proposal, True) if finish.won else None
    assert step.block
    last, alone = step.block.steps[-1], all(run.before == 1 for run in step.runs)
    if finish.won and alone and step is not last:
        rest = dropping(text, step.block.steps[step.block.steps.index(step) + 1], last)
        what = f"{proposal.rewrite.what}, which ends the block"
        rewrite = replace(_merged(text, [proposal.rewrite, rest]), what=what)
        return replace(proposal, rewrite=rewrite), False
    if finish.won:
        return proposal, step is last
    leaves = step is last and step.block.kind.endswith(_MUST_CLOSE)
    if proposal.closing or ((leaves or finish.idle) and not proposal.sure):
        return None
    return proposal, False


def _merged(text: str, rewrites: Sequence[Rewrite]) -> Rewrite:
    start, stop = min(r.start for r in rewrites), max(r.stop for r in rewrites)
    new = rewritten(text, rewrites)
    what = ", ".join(dict.fromkeys(rewrite.what for rewrite in rewrites))
    return Rewrite(start, stop, new[start : stop + len(new) - len(text)], what)


def _assuming(failure: Failure) -> list[ProposedFix]:
    """Makes a missing instance an argument, if it is about a variable of the statement."""
    instance, proof = step_rules.missing_instance(failure), failure.proof
    if not (instance and proof.bodies):
        return []
    header = failure.source.text[proof.start : proof.bodies[0].start]
    colon = next((token.start for token in outermost(header) if token.text == ":"), len(header))
    binders = {token.text for token in tokens(header[:colon]) if token.kind == "word"}
    words = instance.split()[1:]
    if not words or not all(word in binders or len(word) == 1 for word in words):
        return []
    if any(word.isdigit() or word in "ℕℤℚℝℂ" for word in words[:1]):
        return []
    at = proof.start + len(header[:colon].rstrip())
    return [ProposedFix(Rewrite(at, at, f" [{instance}]", f"added `[{instance}]`"), restates=True)]


def declaration_around(failure: Failure) -> tuple[int, int]:
    """By its look, since the parser gave up on it. The error may be at the next token."""
    text = failure.source.text
    at = failure.offset
    if not text.startswith("lemma", at):
        at = len(text[:at].rstrip()) - 1
    starts = [found.start() for found in _DECLARATION.finditer(text) if found.start() <= at]
    rest = tokens(text, starts[-1] if starts else min(failure.proof.start, max(at, 0)))
    if (first := next(rest, None)) is None:
        return at, len(text)
    start, blocks = first.start, 0
    for token in rest:
        opens = token.kind == "word" or token.text.startswith(("@[", "/--"))
        opens &= token.first and token.column <= first.column and token.text not in _GOES_ON
        if opens and not blocks:
            if token.start > at:
                return start, len(text[: token.start].rstrip())
            start = token.start
        blocks = max(blocks + (token.text == "begin") - (token.text == "end"), 0)
    return start, len(text)


async def _parsing(ws: Workspace, group: list[Failure]) -> list[ProposedFix]:
    """Respellings of the declaration that parse. Each one that does not may lead to others."""
    source = group[0].source
    start, stop = declaration_around(group[0])
    old, before, after = source.text[start:stop], source.text[:start], source.text[stop:]
    respelled = respellings(old)
    waiting = [(new, "today's syntax") for new in respelled]
    waiting += [] if waiting else _stood_in(old, group[0].offset - start)
    found: list[ProposedFix] = []
    for new, what in waiting:
        if waiting.index((new, what)) == _MOST_RESPELLINGS:
            break
        text = before + new + after
        proof = await parsed_proof(ws, replace(source, text=text), start)
        if proof.syntax_errors:
            note = proof.syntax_errors[0]
            waiting += _stood_in(new, offset_of(text, (note.line, note.column)) - start)
        elif all(token.kind == "comment" for token in tokens(text[proof.stop : start + len(new)])):
            first, old_stop, new_stop = difference(source.text, text)
            rewrite = Rewrite(first, old_stop, text[first:new_stop], what)
            restates = not proof.bodies or first < proof.bodies[0].start
            found.append(
                ProposedFix(rewrite, sure=new in respelled and not found, restates=restates)
            )
    return found


def _stood_in(text: str, offset: int) -> list[tuple[str, str]]:
    """For the word at a syntax error. Lean points one character into an unknown tactic."""
    word = next((token.text for token in tokens(text) if token.stop >= offset), "")
    return [(new, f"replaced `{word}`, which is unknown here") for new in stand_ins(text, word)]
