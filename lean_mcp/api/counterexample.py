"""Values that make a statement false. They count only once the kernel has checked a proof."""

from contextlib import suppress
from dataclasses import dataclass

from lean_mcp.api.states import Goal
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.checking import Check
from lean_mcp.engine.operations.trying import Effort, RefuteGoal, Sign, VetStatements
from lean_mcp.engine.results import Stopped, Unsupported
from lean_mcp.engine.source import Source

_NATURALS = [*map(str, range(13)), "15", "16", "20", "25", "32", "40", "41", "64", "100"]
_INTEGERS = "0 1 -1 2 -2 3 -3 4 -4 5 -5 6 7 8 9 10 -10 12 100 -100".split()  # noqa: SIM905
_FRACTIONS = "0 1 -1 2 1/2 -2 3 -1/2 1/3 4 1/4 3/2 -3 2/3 5 10 1/10 -10 100 1/100".split()  # noqa: SIM905
_CHARACTERS = ["'a'", "'b'", "' '", "'A'", "'0'", "'z'"]
_STRINGS = ["", "a", "b", "ab", "ba", "aa", " ", "A", "0", "a b", "aba", "abc", "12", "Ab ", "é"]
_SETS = ["∅", "{0}", "{1}", "{0, 1}", "{1, 2}"]
_FUNCTIONS = ["0", "1", "x", "x + 1", "-x", "2 * x", "x * x", "True", "False", "x = 0"]

# By the head of the type, the simplest first. One that does not fit its type is passed over.
# The values of other inductive types are made from their constructors.
_VALUES = {
    "Nat": _NATURALS,
    "Fin": _NATURALS[:8],
    "PNat": _NATURALS[1:],
    **{f"UInt{bits}": [*_NATURALS[:5], str(2**bits - 1)] for bits in (8, 16, 32, 64)},
    "BitVec": [*_NATURALS[:5], "-1"],
    "Int": _INTEGERS,
    "Rat": _FRACTIONS,
    "Real": _FRACTIONS,
    "Bool": ["false", "true"],
    "Prop": ["False", "True"],
    "Type": ["Nat", "Int"],
    "Char": _CHARACTERS,
    "String": [f'"{text}"' for text in _STRINGS],
    "Set": _SETS,
    "Finset": _SETS,
    "→": [f"fun x => {body}" for body in _FUNCTIONS],
}
_SETTLING = ["norm_num [DEFINITIONS]", "simp [DEFINITIONS]", "omega"]
_LIBRARIES = ["Init", "Std", "Lean", "Batteries", "Mathlib", "Aesop", "Qq"]
_CONTRADICTING = ["omega", "linarith", "simp_all [DEFINITIONS]", "grind", "nlinarith"]

# The search watches the clock between tactics. This is for a tactic that does not come back.
_GRACE_SECONDS = 5


@dataclass(frozen=True)
class Refuted:
    values: str
    assumed: list[str]
    """The general lemmas among the goal's hypotheses. If one is false, the goal may be provable."""


@dataclass(frozen=True)
class Sought:
    """The outcome of a search for a counterexample."""

    refuted: Refuted | None = None
    tested: int = 0
    """For how many values the hypotheses and the goal held. With 0, the search says nothing."""


def _effort(seconds: float) -> Effort:
    return Effort(
        _VALUES,
        _SETTLING,
        _CONTRADICTING,
        _LIBRARIES,
        milliseconds=round(seconds * 1000),
        heartbeats=5000,
        guesses=15_000,
        proofs=60,
        failures=4,
        work=3000,
        points=6000,
    )


async def signs(
    ws: Workspace, source: Source, theorems: list[str], seconds: float, *, everything: bool
) -> list[Sign]:
    """What speaks against the theorems, found in `seconds` for all of them together."""
    request = VetStatements(theorems, everything, _effort(seconds / len(theorems)))
    await ws.engine.call(Check(), source)  # The text's own time is not part of the budget.
    return (await ws.engine.call(request, source, seconds + _GRACE_SECONDS)).signs


async def counterexample(
    ws: Workspace, source: Source, theorem: str, *, seconds: float
) -> str | None:
    """Such as `n = 3, x = -1/2`, or empty for a false statement without variables.

    `theorem` is a full name, and `source` needs a `document`. None proves nothing.
    """
    with suppress(Stopped, Unsupported):
        for sign in await signs(ws, source, [theorem], seconds, everything=False):
            return sign.text
    return None


async def counterexample_to_goal(
    ws: Workspace, source: Source, goal: Goal, seconds: float
) -> Sought:
    request = RefuteGoal(goal.line, goal.column, (*goal.steps, "skip"), _effort(seconds))
    with suppress(Stopped, Unsupported):
        reply = await ws.engine.call(request, source, tactic_timeout=seconds + _GRACE_SECONDS)
        if found := reply.found:
            refuted = None if found.values is None else Refuted(found.values, found.assumed)
            return Sought(refuted, found.tested)
    return Sought()


def falsity(values: str) -> str:
    return f"false for {values}" if values else "false"
