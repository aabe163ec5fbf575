"""Operations that read a goal for automation. Every name and term is as a tactic would write it.

As in `TrySteps`, they go to a place and run steps there. They take the place of the last step.
"""

from collections.abc import Sequence

from lean_mcp.engine.operations.request import Request, Wire


class Definition(Wire):
    """A definition or an inductive predicate that the goal mentions, or that one of those does."""

    name: str
    full: str
    own: bool
    """It is the project's."""
    depth: int
    """How many definitions lie between it and the goal."""
    recursive: bool
    predicate: bool
    bundle: bool
    """It only gathers values in a structure."""
    method: bool
    """It is a field of a class."""


class Accumulator(Wire):
    """The target with a variable in the place of a call's argument. None is a term that has no
    type, or that cannot be written."""

    name: str
    type: str | None
    initial: str | None
    """The argument that the variable replaces."""
    call: str | None
    claim: str | None
    claim_alone: str | None
    """The target with the variable in the place of the whole call."""
    side: str | None
    """Of an equation or equivalence, the side that has the call."""
    side_alone: str | None
    other: str | None


class FunctionCall(Wire):
    function: str
    text: str
    own: bool
    recursive: bool
    in_target: bool
    general: bool
    """All its arguments are variables, so an induction along it loses nothing."""
    major: str | None
    """The variable on which it recurses structurally."""
    accumulators: list[Accumulator]


class NumberTerm(Wire):
    """An `atom`, a `number`, or an operation on `parts`. `/` and `^` take one part and `number`."""

    op: str = ""
    parts: Sequence["NumberTerm"] = ()
    number: int = 0
    atom: str = ""


class Comparison(Wire):
    margin: NumberTerm
    """The larger side less the smaller."""
    equal: bool


class LocalFacts(Wire):
    """A variable or a hypothesis."""

    name: str
    proof: bool
    value: bool
    """It is no type, function, instance, quantified claim or local definition."""
    head: str
    """The head of its type."""
    constructors: int
    recursive: bool
    own: bool
    in_target: bool
    needs: list[str]
    """The variables that its type mentions."""
    binders: int
    domain: str
    """The head of the type of its first binder."""
    defines: bool
    """It has the form `∀ x, f x = …`, for a variable `f`."""
    components: list[str]
    """The names of what it holds, through `∧` and `∃`. Those of proofs are empty."""
    comparison: Comparison | None


class Facts(Wire):
    """The goal after `rename_i` with `renamed` and `intro` with `introduced`."""

    renamed: list[str]
    introduced: list[str]
    proposition: bool
    comparison: Comparison | None
    head: str
    carrier: str
    """The head of the type that the target compares or quantifies over."""
    target: list[str]
    """The constants that the target applies."""
    constants: list[str]
    """The same, with those of the hypotheses."""
    definitions: list[Definition]
    calls: list[FunctionCall]
    locals: list[LocalFacts]
    witnesses: list[str]
    """For an existential target: the terms at hand that have its variable's type."""
    branches: bool
    """It has an `if` or a `match`."""
    numerals: list[int]
    denominators: list[str]
    moduli: list[int]


class GoalRead(Wire):
    found: Facts | None = None


class ReadGoal(Request[GoalRead]):
    op = "goalFacts"
    feature = "automation that reads the goal"
    line: int
    column: int | None
    steps: Sequence[str]
    roots: Sequence[str]
    """The first components of the names of the project's modules."""


class FittedPremise(Wire):
    """A proved theorem, and how it fits the goal."""

    name: str
    full: str
    topics: list[str]
    """The constants of its statement, without classes and instances."""
    concludes: list[str]
    """Those of its conclusion that are no types."""
    distance: int | None
    """For a theorem of the file: how many others lie between it and the goal."""
    simp: bool
    equation: bool
    applies: bool
    rewrites: bool
    """Its left side occurs in the goal or a hypothesis."""
    backwards: bool
    """Its right side does."""


class PremisesFitted(Wire):
    found: list[FittedPremise] | None = None


class FitPremises(Request[PremisesFitted]):
    """The file's theorems that mention something of `about`, and the `imported` ones."""

    op = "premises"
    feature = ReadGoal.feature
    line: int
    column: int | None
    steps: Sequence[str]
    about: Sequence[str]
    imported: Sequence[str]
