"""The mode `mend`: applies the checked fixes, and then automation, until nothing more helps.

A change is kept if it ends an error and brings none. If it lets Lean get to later errors, those are
mended too, and the whole is kept or dropped together. Only a fix that says what the author meant
may stay without them, and never if the declaration then has more errors.
"""

import itertools
import re
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import anyio

from lean_mcp.api.automation.proof_search import automate
from lean_mcp.api.fixes.failures import Failure, find_failures
from lean_mcp.api.fixes.new_axioms import adds_axiom, unproved_lemma
from lean_mcp.api.fixes.proofs import Proof, ProofStep, SyntaxRange, proofs_at
from lean_mcp.api.fixes.proposals import (
    advances,
    declaration_around,
    ends,
    grouped,
    is_sound,
    next_declaration,
    propose,
)
from lean_mcp.api.fixes.renames import successor
from lean_mcp.api.fixes.rewrites import (
    Revision,
    Rewrite,
    changed_statement,
    rewritten,
    statements_of,
    variant,
)
from lean_mcp.api.fixes.step_rules import ProposedFix, appended, dropping, whole_step
from lean_mcp.api.paste import Effect, Position, effect_of
from lean_mcp.api.states import Goal
from lean_mcp.api.try_tactics import Unreached
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.checking import Check
from lean_mcp.engine.results import CommandResult, Diagnostic, Stopped
from lean_mcp.engine.source import Source, offset_of, position_of
from lean_mcp.search.unknown import unknown_at

_RACE_SECONDS = 4.0
_STEP_SECONDS = 4.0
_HOLE_SECONDS = 10.0
_LEAST_CHECK_SECONDS = 15.0
_MOST_COMPILED = 5
_MOST_GOALS = 4
_MOST_DEPTH = 16
_GUESS_DEPTH = 9
"""What it costs of the depth to follow a guess, so that no guess rests on another."""


@dataclass(frozen=True)
class _Text:
    """A checked text, with the rewrites that lead to it from what has been adopted."""

    source: Source
    commands: Sequence[CommandResult]
    rounds: tuple[Sequence[Rewrite], ...] = ()

    def notes(self, severity: str) -> list[Diagnostic]:
        notes = (note for command in self.commands for note in command.diagnostics)
        return [note for note in notes if note.severity == severity and not note.sorry]

    @property
    def errors(self) -> int:
        return len(self.notes("error"))

    def errors_from(self, start: int) -> set[Position]:
        """Up to the next declaration."""
        stop = next_declaration(self.source.text, start)
        return {at for at in map(_place, self.notes("error")) if start <= self.offset(at) <= stop}

    def offset(self, position: Position) -> int:
        return offset_of(self.source.text, position)


async def mend(ws: Workspace, revision: Revision) -> None:
    """The rules come first for the whole text, since they take little of the time."""
    began = anyio.current_time()
    checked = await ws.engine.call(Check(), revision.source, revision.timeout)
    text = _Text(replace(revision.source, hidden_lines=0), checked.commands)
    mender = _Mender(ws, revision, text, began)
    await mender.end_errors()
    await mender.replace_deprecated()
    mender.automatic = True
    await mender.end_errors()
    await mender.fill_holes()
    await mender.note_unproved_lemmas()


class _Mender:
    def __init__(self, ws: Workspace, revision: Revision, text: _Text, began: float) -> None:
        self.automatic = False
        self._ws, self._revision, self._text = ws, revision, text
        self._check_seconds = _LEAST_CHECK_SECONDS + 3 * (anyio.current_time() - began)
        self._numbers = itertools.count()
        self._no_rule: set[tuple[str, str]] = set()

    def _adopt(self, text: _Text) -> None:
        for rewrites in text.rounds:
            self._revision.adopt(rewrites)
        self._text = replace(text, rounds=())

    def _within(self, positions: Iterable[Position]) -> list[int]:
        return sorted(filter(self._covers, map(self._text.offset, positions)))

    def _covers(self, offset: int) -> bool:
        """The parser may report an error at the first token after a declaration."""
        before = len(self._text.source.text[:offset].rstrip())
        return self._revision.covers(offset) or self._revision.covers(before)

    async def end_errors(self) -> None:
        """One declaration after another. `left` counts from the end, which no change moves."""
        left = len(self._text.source.text) + 1
        while self._revision.seconds_left:
            whole = self._text.source.text
            errors = self._within(map(_place, self._text.notes("error")))
            if not (errors := [at for at in errors if at > len(whole) - left]):
                return
            left = len(whole) - next_declaration(whole, errors[0])
            places = self._text.errors_from(errors[0])
            async for text in self._sweep(self._text, places, _MOST_DEPTH, adopting=True):
                self._adopt(text)

    async def _sweep(
        self, text: _Text, places: set[Position], depth: int, *, adopting: bool = False
    ) -> AsyncIterator[_Text]:
        """The text after each mended error. It goes from the last, so that the others stay put.

        Unless the caller is `adopting` each text, it ends at the first error that stays.
        """
        while places and self._revision.seconds_left:
            notes = [note for note in text.notes("error") if _place(note) in places]
            if not (groups := grouped(await find_failures(self._ws, text.source, notes))):
                return
            group = max(groups, key=lambda group: (group[0].kind == "syntax", group[0].offset))
            places = places - {_place(failure.error) for failure in group}
            if adopting and not any(self._covers(failure.offset) for failure in group):
                continue
            if mended := await self._repair(text, group, depth):
                yield mended
                text = replace(mended, rounds=()) if adopting else mended
                if group[0].kind == "syntax":
                    places = text.errors_from(declaration_around(group[0])[0])
            elif not adopting:
                return

    async def _repair(self, text: _Text, group: list[Failure], depth: int) -> _Text | None:
        failure, partly = group[0], None
        key = (text.source.text[failure.proof.start : failure.offset], failure.error.text)
        proposals = [] if key in self._no_rule else await self._proposals(group)
        promising = False
        for proposal in proposals[: _MOST_COMPILED if failure.step else None]:
            if not (tried := await self._try(text, [proposal.rewrite], failure.proof, proposal)):
                continue
            after, effect = tried
            if ends(effect, group) and not effect.brought:
                return after
            if failure.kind == "syntax":
                partly = partly or (after if ends(effect, group) else None)
                continue
            cost = 1 if proposal.sure else _GUESS_DEPTH
            stop = next_declaration(text.source.text, failure.offset)
            near = all(failure.proof.start <= at <= stop for at, _ in effect.brought)
            follow = depth >= cost and (proposal.sure or not promising)
            if not (follow and near and advances(effect, group, proposal)):
                continue
            promising = True
            places = {_place(note) for _, note in effect.brought}
            async for further in self._sweep(after, places, depth - cost):
                after = further
            if after.errors <= text.errors - len(group):
                return after
            if proposal.sure and after.errors <= text.errors:
                partly = partly or after
        if not promising:
            self._no_rule.add(key)
        if not self.automatic:
            return partly
        return await self._automated(text, group) or partly

    async def _proposals(self, group: list[Failure]) -> list[ProposedFix]:
        found = await propose(self._ws, group, min(_RACE_SECONDS, self._revision.seconds_left))
        return [proposal for proposal in found if not proposal.restates]

    async def _try(
        self,
        text: _Text,
        rewrites: list[Rewrite],
        proof: Proof,
        proposal: ProposedFix | None = None,
    ) -> tuple[_Text, Effect] | None:
        """None if the new text is too slow to check, changes a statement or adds an axiom."""
        ws, old = self._ws, text.source
        name = f"{self._revision.source.document} mended {next(self._numbers)}"
        new = replace(old, text=rewritten(old.text, rewrites), document=name, base=old.document)
        sure, left = bool(proposal and proposal.sure), self._revision.seconds_left
        # After a sure fix, Lean gets to steps that it has not run yet, and which may be slow.
        if not (seconds := min(max(self._check_seconds, sure * left / 2), left)):
            return None
        with suppress(Stopped):
            checked = await ws.engine.call(Check(), new, seconds)
            after = _Text(new, checked.commands, (*text.rounds, rewrites))
            if (proof.syntax_errors or not proof.theorem) and changed_statement(
                await statements_of(ws, old), await statements_of(ws, new)
            ):
                return None
            if sure or not await adds_axiom(ws, old, new, proof):
                return after, effect_of(old.text, rewrites, text.commands, after.commands)
        return None

    async def _automated(self, text: _Text, group: list[Failure]) -> _Text | None:
        """Proves the goal at the error, or else that of a block around it."""
        failure = group[0]
        async for rewrite in self._new_proofs(failure):
            tried = await self._try(text, [rewrite], failure.proof)
            if tried and ends(tried[1], group) and not tried[1].brought:
                return tried[0]
        return None

    async def _new_proofs(self, failure: Failure) -> AsyncIterator[Rewrite]:
        source = failure.source
        if failure.kind == "syntax" or (failure.kind == "statement" and not _too_deep(failure)):
            return
        if failure.kind == "goals" and (added := await self._proofs_of_rest(failure)):
            yield added
        # `exact?` may find what an unknown name stood for.
        thorough = unknown_at(failure.error, source) is not None
        for i, node in enumerate(_fresh_starts(failure)):
            if found := await self._solve(source, node.start, _STEP_SECONDS, thorough=thorough):
                yield found
            if i == 0:
                for unused in _unused_facts(failure):
                    yield unused

    async def _proofs_of_rest(self, failure: Failure) -> Rewrite | None:
        """Tactics for the goals that a block leaves, each of which is first given to a `sorry`."""
        count, source = len(failure.goals) if failure.step else 1, failure.source
        if not 0 < count <= _MOST_GOALS or not failure.proof.theorem:
            return None
        holes = appended(failure, "sorry" if count == 1 else "\n".join(["· sorry"] * count))
        text = rewritten(source.text, [holes])
        for hole in reversed([*re.finditer("sorry", holes.text)]):
            opened = variant(source, text, "rest")
            if not (found := await self._solve(opened, holes.start + hole.start(), _STEP_SECONDS)):
                return None
            text = rewritten(text, [found])
        new = text[holes.start : holes.stop + len(text) - len(source.text)]
        return replace(holes, text=new, what=f"added {_brief(new.lstrip('; '))}")

    async def _solve(
        self, source: Source, offset: int, seconds: float, *, thorough: bool = False
    ) -> Rewrite | None:
        if not (seconds := min(seconds, self._revision.seconds_left)):
            return None
        goal = Goal(source, *position_of(source.text, offset))
        with suppress(Stopped, Unreached):
            solved = (await automate(self._ws, source, goal, seconds, thorough=thorough)).solved
            if solved and solved.start and solved.end:
                start, stop = (offset_of(source.text, at) for at in (solved.start, solved.end))
                what = f"{_brief(source.text[start:stop])} → {_brief(solved.paste)}"
                rewrite = Rewrite(start, stop, solved.paste, what)
                return rewrite if is_sound(self._ws, source.text, rewrite) else None
        return None

    async def replace_deprecated(self) -> None:
        """In proofs only, from the last declaration to the first."""
        whole = self._text.source.text
        found = (successor(whole, note) for note in self._text.notes("warning"))
        renamed = {r.start: r for r in found if r and self._revision.covers(r.start)}
        if not renamed:
            return
        for proof in reversed(await proofs_at(self._ws, self._text.source, sorted(renamed))):
            own = [renamed[at] for at in sorted(renamed, reverse=True) if _is_proof(proof, at)]
            if not own or await self._replace(own, proof) or not own[1:]:
                continue
            for rewrite in own:
                await self._replace([rewrite], proof)

    async def _replace(self, rewrites: list[Rewrite], proof: Proof) -> bool:
        tried = await self._try(self._text, rewrites, proof)
        if tried and not tried[1].brought:
            self._adopt(tried[0])
        return bool(tried and not tried[1].brought)

    async def fill_holes(self) -> None:
        """From the first, since a later proof may need a lemma that an earlier hole is in."""
        holes = (hole for command in self._text.commands for hole in command.holes if hole.goal)
        whole = self._text.source.text
        lefts = [len(whole) - at for at in self._within((h.line, h.column) for h in holes)]
        for done, left in enumerate(lefts):
            source = self._text.source
            at = len(source.text) - left
            share = max(self._revision.seconds_left / (len(lefts) - done), 1)
            for proof in await proofs_at(self._ws, source, [at]):
                if _is_proof(proof, at):
                    found = await self._solve(source, at, min(share, _HOLE_SECONDS), thorough=True)
                    if found:
                        await self._replace([found], proof)
            if not self._revision.seconds_left:
                return

    async def note_unproved_lemmas(self) -> None:
        """A mended proof may have no error of its own, and still not be finished."""
        source, changed = self._text.source, self._revision.changed_offsets
        for proof in await proofs_at(self._ws, source, changed) if changed else ():
            if lemma := await unproved_lemma(self._ws, source, proof):
                self._revision.remark(proof.start, f"it rests on `{lemma}`, which is not proved")


def _place(note: Diagnostic) -> Position:
    return note.line, note.column


def _is_proof(proof: Proof, offset: int) -> bool:
    """What stands there can change without a change of what the declaration means."""
    steps = proof.steps_at(offset)
    proves = bool(steps and steps[-1].runs) and not any(run.data for run in steps[-1].runs)
    return any(body.covers(offset) for body in proof.bodies) and (proof.theorem or proves)


def _too_deep(failure: Failure) -> bool:
    """The proof's fault, though Lean reports it at the theorem's name."""
    return bool(re.search(r"\(kernel\)|timeout|recursion", failure.error.text))


def _around(failure: Failure) -> list[ProofStep]:
    """The steps of blocks that hold the error, the innermost first."""
    steps, step = [], failure.step
    while step:
        steps.append(step := whole_step(step))
        step = step.parent
    return steps


def _fresh_starts(failure: Failure) -> Sequence[SyntaxRange]:
    """The failing step, and the first steps of its block, the next one out and the outermost."""
    proof, around = failure.proof, _around(failure)
    if failure.kind == "term":
        return [failure.node] if failure.node and proof.theorem else []
    firsts = [step.block.steps[0] for step in around if step.block and not step.block.conv]
    own = around[:1] if failure.kind == "step" else []
    whole = proof.steps[:1] if failure.kind == "statement" else []
    steps = dict.fromkeys([*own, *firsts[:2], *firsts[-1:], *whole])
    return [step for step in steps if _is_proof(proof, step.start)]


def _unused_facts(failure: Failure) -> Iterator[Rewrite]:
    """Deletes a `have` around the error, if what follows is finished and so cannot need it."""
    text, result = failure.source.text, failure.proof.result
    errors = [offset_of(text, _place(n)) for n in result.diagnostics if n.severity == "error"]
    for step in _around(failure):
        is_fact = re.match(r"have\b", text[step.start :]) and step.block and step.block.steps[1:]
        # In data, a later name could come to mean something else.
        in_proof = _is_proof(failure.proof, step.start)
        if is_fact and in_proof and not result.goals and max(errors) < step.stop:
            name = text[step.start : step.stop].partition(":")[0].strip()
            yield dropping(text, step, step, f"removed {_brief(name)}, which nothing needs")


def _brief(code: str) -> str:
    lines = code.strip().splitlines() or [""]
    return f"`{lines[0][:60]}{' …' if lines[1:] or lines[0][60:] else ''}`"
