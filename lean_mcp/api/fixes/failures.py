"""Says for each error which step it is about, with the goal there and what it kept from running.

It goes by the positions of errors and by Lean's info trees, and never by the words of a message.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Literal

from lean_mcp.api.fixes.proofs import Proof, ProofStep, SyntaxRange, TacticBlock, proofs_at
from lean_mcp.api.fixes.rewrites import Rewrite, hung, rewritten, variant
from lean_mcp.api.states import Goal
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.results import Diagnostic
from lean_mcp.engine.source import Source, offset_of, position_of

FailureKind = Literal["step", "goals", "term", "syntax", "statement"]


@dataclass(frozen=True)
class Failure:
    """One error. Lines count from the start of the text, with its hidden lines."""

    kind: FailureKind
    """`step`: a tactic fails. `goals`: a block leaves goals. `term`: a body fails outside any
    tactic. `statement`: the error is outside all bodies, as that of the kernel is."""
    error: Diagnostic
    offset: int
    source: Source
    proof: Proof
    step: ProofStep | None = None
    """The innermost one around the error. For `goals`, the last step of the block, if any."""
    block: TacticBlock | None = None
    """For `goals`."""
    unchecked: tuple[int, int] | None = None
    """The first and last line that Lean did not check because of it."""
    consequence: bool = False
    """For `goals`: a step of the block has failed, and that is why they are left."""

    @property
    def goals(self) -> list[str]:
        """Those that the block leaves, or else the step's first goal in each of its runs."""
        runs = self.step.runs if self.step else ()
        if self.kind == "goals":
            return [goal for run in runs for goal in run.left]
        return [run.goal for run in runs if run.goal]

    @property
    def no_goal(self) -> bool:
        """The step came after the last goal was closed."""
        runs = self.step.runs if self.step and self.kind == "step" else ()
        return bool(runs) and runs[-1].before == 0

    @property
    def node(self) -> SyntaxRange | None:
        """The step, or else the body's term."""
        terms = (value for value in self.proof.values if value.covers(self.offset))
        return self.step or (next(terms, None) if self.kind == "term" else None)

    @property
    def place(self) -> tuple[Source, Goal] | None:
        """Where `race` or `lean_try` runs tactics that would stand where `rewrite` puts them.

        The source is another text if the goal can only be reached at a new `sorry`.
        """
        node, source = self.node, self.source
        if node is None or self.no_goal or self.kind not in ("step", "goals", "term"):
            return None
        steps: tuple[str, ...] = ()
        at = node.start
        if self.step and self.kind == "goals":
            simple = not any(self.proof.inside(node)) and [r.before for r in self.step.runs] == [1]
            if simple:
                steps = (node.text(source.text),)
            else:
                added = self.rewrite("sorry")
                source = variant(source, rewritten(source.text, [added]), "continued")
                at = added.start + len(added.text) - len("sorry")
        return source, Goal(source, *position_of(source.text, at), steps)

    def rewrite(self, tactics: str, what: str = "") -> Rewrite:
        """Puts tactics in the place of `node`, or for `goals` after it. They are not compiled."""
        node, text = self.node, self.source.text
        assert node
        column = position_of(text, node.start)[1] - 1
        if self.kind == "goals":
            first = self.block.steps[0] if self.block else node
            column = position_of(text, first.start)[1] - 1
            new = f"\n{' ' * column}{hung(tactics, column)}"
            return Rewrite(node.stop, node.stop, new, what)
        if self.step is None:
            return Rewrite(node.start, node.stop, f"by {hung(tactics, column + 3)}", what)
        if self.step.block is None and ("\n" in tactics or ";" in tactics):
            return Rewrite(node.start, node.stop, f"({hung(tactics, column + 1)})", what)
        return Rewrite(node.start, node.stop, hung(tactics, column), what)


async def find_failures(
    ws: Workspace,
    source: Source,
    diagnostics: Iterable[Diagnostic],
    timeout: float | None = None,
    *,
    rerun: bool = True,
) -> list[Failure]:
    """One for each error among the diagnostics of a report on `source`, in the order of the text.

    It takes one request, in which nothing that was just checked runs again. Raises `Unsupported`
    on the fallback, and `Unfinished` if Lean is stopped.
    """
    errors = [
        (offset_of(source.text, (error.line + source.hidden_lines, error.column)), error)
        for error in diagnostics
        if error.severity == "error" and not error.sorry and error.path is None
    ]
    if not errors:
        return []
    # The parser reports an error at the next token, which may be that of the next command.
    offsets = [at for offset, _ in errors for at in _near(source.text, offset)]
    proofs = await proofs_at(ws, source, offsets, "errors", timeout, rerun=rerun)
    found = []
    for offset, error in sorted(errors, key=lambda pair: pair[0]):
        said = (error.line + source.hidden_lines, error.column, error.text)
        for proof in proofs:
            notes = [(note.line, note.column, note.text) for note in proof.result.notes]
            if said in notes:
                syntax = notes.index(said) < len(proof.syntax_errors)
                failure = Failure("syntax" if syntax else "statement", error, offset, source, proof)
                found.append(_located(failure))
                break
    return found


def _near(text: str, offset: int) -> tuple[int, int]:
    return max(len(text[:offset].rstrip()) - 1, 0), offset


def _located(failure: Failure) -> Failure:
    proof, offset = failure.proof, failure.offset
    step = next(reversed(proof.steps_at(offset)), None)
    if failure.kind == "syntax":
        return replace(failure, step=step)
    if not any(body.covers(offset) for body in proof.bodies):
        return failure
    for block in reversed(proof.blocks):
        if block.covers(offset) and block.parent is step:
            ran = [own for own in block.steps if own.runs]
            cut_short = bool(ran) and (ran != block.steps or _fails_itself(failure, ran[-1]))
            after_error = cut_short and offset < ran[0].start
            if after_error or _leaves_goals(block, failure):
                last = ran[-1] if ran else None
                return replace(
                    failure, kind="goals", step=last, block=block, consequence=after_error
                )
    if step is None:
        return replace(failure, kind="term")
    # A `by` among the step's arguments may have run before the step failed.
    after = step.stop - 1 if any(s.runs for s in proof.inside(step) if s.start > offset) else offset
    later = (other for other in proof.steps if other.start > after)
    unrun = list(takewhile(lambda other: not other.runs, later))
    lines = None
    if unrun:
        ends = (unrun[0].start, max(other.stop for other in unrun))
        first, last_line = (position_of(failure.source.text, at)[0] for at in ends)
        lines = (first, last_line)
    return replace(failure, kind="step", step=step, unchecked=lines)


def _leaves_goals(block: TacticBlock, failure: Failure) -> bool:
    if not block.steps:
        return failure.offset == block.start
    return any(run.after for run in block.steps[-1].runs)


def _fails_itself(failure: Failure, step: ProofStep) -> bool:
    """Whether the step has an error outside its own blocks, which Lean does not recover from."""
    proof, text = failure.proof, failure.source.text
    inner = [block for block in proof.blocks if block.parent is step]
    errors = (note for note in proof.result.notes if note.severity == "error" and not note.sorry)
    offsets = (offset_of(text, (note.line, note.column)) for note in errors)
    return any(step.covers(at) and not any(block.covers(at) for block in inner) for at in offsets)
