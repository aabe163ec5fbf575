"""Goals as text. Hypotheses that the reader has just seen are not said again."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from lean_mcp.server.replies.fitting import indented

_WORTH_FOLDING = 4
# Lean indents the later lines of a hypothesis.
_ENTRY = re.compile(r"\n(?=\S)")
_LATER_LINES = r"(?:\n +\S.*)*"
_GOAL = re.compile(
    rf"^(?:[^\s:]+(?: [^\s:]+)* :(?: .*)?{_LATER_LINES}\n)*⊢.*{_LATER_LINES}", re.MULTILINE
)


def _parts(goal: str) -> tuple[list[str], list[str], list[str]]:
    """Its case tag, its hypotheses and its target."""
    entries = _ENTRY.split(goal)
    start = int(entries[0].startswith("case ") and " : " not in entries[0])
    stop = next((i for i, entry in enumerate(entries) if entry.startswith("⊢")), start)
    return entries[:start], entries[start:stop], entries[stop:]


def folded(goal: str, previous: str, where: str = "above") -> str:
    """The goal, with one line for the leading hypotheses that it shares with `previous`."""
    tag, hypotheses, target = _parts(goal)
    pairs = zip(hypotheses, _parts(previous)[1], strict=False)
    shared = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
    if shared < _WORTH_FOLDING:
        return goal
    last = hypotheses[shared - 1].partition(" :")[0].split()[-1]
    return "\n".join([*tag, f"(through {last}: as {where})", *hypotheses[shared:], *target])


def has_goal(message: str) -> bool:
    return "\n⊢" in message


@dataclass
class GoalTrail:
    """The last goal that a reply has shown of one declaration, and how to refer to it."""

    goal: str = ""
    name: str = ""

    def copy(self) -> "GoalTrail":
        return replace(self)

    def folded_within(self, text: str, name: str) -> str:
        """The text, with each goal in it folded against the one before."""
        goals: list[str] = []

        def fold(found: re.Match[str]) -> str:
            before = (goals[-1], "above") if goals else (self.goal, self.name)
            goals.append(found[0])
            return folded(found[0], *before)

        text = _GOAL.sub(fold, text) if has_goal(f"\n{text}") else text
        if goals:
            # The name is that of a state, which stands for its first goal.
            self.goal, self.name = goals[0], name
        return text


def goal_list(goals: Sequence[str], previous: str = "") -> str:
    pairs = zip(goals, [previous, *goals], strict=False)
    return "\n\n".join(indented(folded(goal, before)) for goal, before in pairs)


def without_context(message: str, goal: str) -> str:
    """A tactic's complaint, without the hypotheses of the goal that it was given."""
    known = set(_parts(goal)[1])
    return "\n".join(entry for entry in _ENTRY.split(message) if entry not in known)
