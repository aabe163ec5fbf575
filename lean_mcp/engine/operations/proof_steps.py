"""Operations that list the steps of proofs, and the statements around them. Spans are bytes."""

from collections.abc import Sequence
from typing import Literal

from lean_mcp.engine.operations.request import Request, Wire
from lean_mcp.engine.results import CommandResult

Span = tuple[int, int]
ShownGoals = Literal["none", "errors", "all"]
"""Whose goals are printed. `errors`: a step that fails, and the last of a block that fails."""

_FEATURE = "lean_fix and the goals of failing steps"


class StepRun(Wire):
    """One run of a step. After `<;>` or `all_goals`, a step runs once for each goal."""

    before: int
    after: int
    """The number of goals. After a failure it means nothing."""
    data: bool
    """One of the goals before it is no proposition."""
    goal: str | None
    """Its first goal, if that was asked for."""
    left: list[str]
    """The goals after it, if they were asked for."""


class StepSyntax(Wire):
    span: Span
    kind: str
    runs: list[StepRun]


class BlockSyntax(Wire):
    span: Span
    kind: str
    """Both are those of the node that opens it, such as `by`."""
    conv: bool
    steps: list[Span]


class ValueSyntax(Wire):
    span: Span
    kind: str
    stated: bool
    owner_span: Span
    owner: str


class CommandSteps(Wire):
    name: str
    theorem: bool
    span: Span
    read: Span
    """All that the parser read for it: text that it skipped, the command, and comments after it."""
    bodies: list[Span]
    steps: list[StepSyntax]
    """In the order of the text, so a step comes before those in it."""
    blocks: list[BlockSyntax]
    values: list[ValueSyntax]
    result: CommandResult
    syntax_errors: int
    """So many of the result's notes, which come first, are the parser's."""


class ListedSteps(Wire):
    proofs: list[CommandSteps]


class ListSteps(Request[ListedSteps]):
    """For the commands at these bytes. It reads the results of the last check."""

    op = "steps"
    feature = _FEATURE
    bytes: Sequence[int]
    goals: ShownGoals
    rerun: bool = True
    """False passes over a command whose steps the worker has dropped."""


class ParseSteps(Request[ListedSteps]):
    """For the command at a byte. Nothing runs, so it serves for a command that does not end."""

    op = "parseSteps"
    feature = _FEATURE
    byte: int


class CommandMeaning(Wire):
    name: str
    line: int
    text: str
    """All of it but its bodies."""
    remnant: bool
    """It fails and declares nothing, as the pieces of a proof do after a syntax error."""
    types: list[tuple[str, str]]
    """Its constants, each with a hash of its type."""
    values: list[tuple[str, str]]
    """The same with the value of a definition, less its proofs. Empty if the command fails."""


class Meanings(Wire):
    statements: list[CommandMeaning]


class ListStatements(Request[Meanings]):
    """For each command of the text."""

    op = "statements"
    feature = _FEATURE
