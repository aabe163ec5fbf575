"""The steps of proofs, as Lean parsed and ran them. Offsets count the characters of the text."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.proof_steps import (
    CommandSteps,
    ListSteps,
    ParseSteps,
    ShownGoals,
    Span,
    StepRun,
)
from lean_mcp.engine.results import CommandResult, Note
from lean_mcp.engine.source import Source, byte_of


@dataclass(eq=False)
class SyntaxRange:
    start: int
    stop: int
    kind: str
    """The name of its kind of syntax, such as `Lean.Parser.Tactic.simp`."""

    def covers(self, offset: int) -> bool:
        return self.start <= offset < self.stop

    def holds(self, other: "SyntaxRange") -> bool:
        return self.start <= other.start and other.stop <= self.stop

    def text(self, whole: str) -> str:
        """Its text, with the later lines moved left as far as the first one."""
        first, *rest = whole[self.start : self.stop].split("\n")
        column = self.start - whole.rfind("\n", 0, self.start) - 1
        indents = [len(line) - len(line.lstrip(" ")) for line in rest if line.strip()]
        # A line that starts further left must not become a step of its own.
        cut = column if min(indents, default=column) >= column else max(min(indents) - 2, 0)
        return "\n".join([first, *(line[cut:] for line in rest)])


@dataclass(eq=False)
class ProofStep(SyntaxRange):
    """A tactic of a block, or the right side of a `<;>`. The left side is no step of its own."""

    runs: Sequence[StepRun]
    """Empty if Lean did not get to it."""
    parent: "ProofStep | None" = field(default=None, repr=False)
    block: "TacticBlock | None" = field(default=None, repr=False)
    """None on the right of `<;>`."""


@dataclass(eq=False)
class TacticBlock(SyntaxRange):
    """Tactics in sequence. The range and kind are those of what opens it, such as `by` or `·`."""

    conv: bool
    steps: list[ProofStep]
    parent: ProofStep | None = field(default=None, repr=False)


@dataclass(eq=False)
class ValueTerm(SyntaxRange):
    """A term after `:=`, `=>` or `from`."""

    owner: SyntaxRange
    """What it is the value of, such as a step of `calc`."""
    stated: bool
    """Its owner gives its type, as in `have h : P := _`."""


@dataclass(eq=False)
class Proof:
    """A command with its steps. Lists are in the order of the text, outer ones first."""

    name: str
    theorem: bool
    """It is a theorem or an example, so all of its body is a proof."""
    start: int
    stop: int
    skipped_from: int
    """After a syntax error, the parser skips the text from here to `start`."""
    next: int
    """Where the parser goes on, after the comments that follow it."""
    bodies: list[SyntaxRange]
    """Each starts at its `:=`, `where` or first `|`. Only `mutual` has several."""
    steps: list[ProofStep]
    blocks: list[TacticBlock]
    values: list[ValueTerm]
    result: CommandResult
    syntax_errors: Sequence[Note]

    def steps_at(self, offset: int) -> list[ProofStep]:
        """The innermost is the last."""
        return [step for step in self.steps if step.covers(offset)]

    def inside(self, node: SyntaxRange) -> Iterator[ProofStep]:
        return (step for step in self.steps if step is not node and node.holds(step))


async def proofs_at(
    ws: Workspace,
    source: Source,
    offsets: Iterable[int],
    goals: ShownGoals = "none",
    timeout: float | None = None,
    *,
    rerun: bool = True,
) -> list[Proof]:
    """The commands at these offsets, each once. After a check of `source`, nothing runs again.

    Raises `Unsupported` on the fallback, and `Unfinished` if Lean is stopped.
    """
    request = ListSteps([byte_of(source.text, offset) for offset in offsets], goals, rerun)
    return _proofs(source.text, (await ws.engine.call(request, source, timeout)).proofs)


async def parsed_proof(ws: Workspace, source: Source, offset: int) -> Proof:
    """The command at an offset, which is only parsed: no step has `runs`."""
    reply = await ws.engine.call(ParseSteps(byte_of(source.text, offset)), source)
    return _proofs(source.text, reply.proofs)[0]


def _proofs(text: str, found: Sequence[CommandSteps]) -> list[Proof]:
    data = text.encode()
    return [_proof(command, _decoder(data, command.read[0])) for command in found]


def _decoder(data: bytes, first: int) -> Callable[[Span], Span]:
    before = len(data[:first].decode())
    return lambda span: (
        before + len(data[first : span[0]].decode()),
        before + len(data[first : span[1]].decode()),
    )


def _proof(found: CommandSteps, chars: Callable[[Span], Span]) -> Proof:
    steps = [ProofStep(*chars(step.span), step.kind, step.runs) for step in found.steps]
    steps.sort(key=lambda step: (step.start, -step.stop))
    around: list[ProofStep] = []
    for step in steps:
        while around and not around[-1].holds(step):
            around.pop()
        step.parent = around[-1] if around else None
        around.append(step)
    by_span = {(step.start, step.stop): step for step in steps}
    blocks = []
    for listed in found.blocks:
        own = [by_span[span] for span in map(chars, listed.steps) if span in by_span]
        block = TacticBlock(*chars(listed.span), listed.kind, listed.conv, own)
        outer = (s for s in reversed(steps) if s.holds(block) and s not in own)
        block.parent = own[0].parent if own else next(outer, None)
        for step in own:
            step.block = block
        blocks.append(block)
    return Proof(
        found.name,
        found.theorem,
        *chars(found.span),
        *chars(found.read),
        [SyntaxRange(*chars(span), "body") for span in found.bodies],
        steps,
        blocks,
        [
            ValueTerm(
                *chars(value.span),
                value.kind,
                SyntaxRange(*chars(value.owner_span), value.owner),
                value.stated,
            )
            for value in found.values
        ],
        found.result,
        found.result.notes[: found.syntax_errors],
    )
