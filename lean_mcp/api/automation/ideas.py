"""What the search deals in: tactics with lists of lemmas, ideas to try, and proofs."""

import textwrap
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from lean_mcp.engine.operations.racing import Entrant, Move

_WIDTH = 90


class Argument(NamedTuple):
    text: str
    constant: str = ""
    """Its full name, by which to tell whether a proof used it."""


@dataclass(frozen=True)
class Tactic:
    """`head [arguments] tail`."""

    head: str
    arguments: tuple[Argument, ...] = ()
    tail: str = ""
    heartbeats: int = 3000

    @property
    def text(self) -> str:
        listed = ", ".join(argument.text for argument in self.arguments)
        return " ".join(filter(None, [self.head, listed and f"[{listed}]", self.tail]))

    @property
    def move(self) -> Move:
        return Move(self.text, self.heartbeats)

    def using(self, *arguments: Iterable[Argument]) -> "Tactic":
        merged = dict.fromkeys(self.arguments) | {a: None for more in arguments for a in more}
        return replace(self, arguments=tuple(merged))

    def then(self, tail: str) -> "Tactic":
        return replace(self, tail=f"{self.tail} {tail}".strip())

    def only(self, arguments: Iterable[Argument]) -> "Tactic":
        return replace(self, arguments=tuple(arguments))

    def pruned(self, cites: Collection[str]) -> "Tactic":
        """Without the lemmas that a proof with these constants did not use."""
        used = {name.rsplit(".", cut)[0] for name in cites for cut in range(3)}
        kept = (a for a in self.arguments if not a.constant or a.constant in used)
        return replace(self, head=self.head.removesuffix(" +lax"), arguments=tuple(kept))


@dataclass(frozen=True)
class Idea:
    """An opening tactic, and the tactics to try on each goal that it leaves."""

    cost: float
    """The search tries the cheapest idea first. A step of 1 is about a halved chance."""
    opener: Tactic
    closers: tuple[Tactic, ...] = ()
    follow: float | None = None
    """The further cost of a search on the goals that stay open. With None there is none."""
    safe: bool = False
    """The goals that it leaves are true if the goal is."""
    kind: str = ""
    """What a reply calls it, when it lists what was tried."""

    @property
    def entrant(self) -> Entrant:
        closers = tuple(closer.move for closer in self.closers)
        return Entrant(self.opener.move, closers, misses=int(self.follow is not None))


def closing(cost: float, *tactics: Tactic | str, kind: str = "") -> list[Idea]:
    """Ideas that count only if they close the goal."""
    return [Idea(cost, Tactic(t) if isinstance(t, str) else t, kind=kind) for t in tactics]


@dataclass(frozen=True)
class FoundProof:
    """A tactic, and a proof of each goal that it leaves."""

    tactic: Tactic
    parts: tuple["FoundProof", ...] = ()
    cites: frozenset[str] = frozenset()
    """The constants in the term, for a tactic that leaves no goal."""

    @property
    def text(self) -> str:
        head, parts = self.tactic.text, [part.text for part in self.parts]
        if len(parts) < 2:
            return "\n".join([head, *parts])
        if len(set(parts)) == 1:
            return _on_all(head, parts[0])
        return "\n".join([head, *map(bulleted, parts)])


def bulleted(tactics: str) -> str:
    return f"· {textwrap.indent(tactics, '  ')[2:]}"


def _on_all(head: str, part: str) -> str:
    if "\n" in part:
        return f"{head}\nall_goals\n{textwrap.indent(part, '  ')}"
    simple = "\n" not in head and " by " not in head and ";" not in part.replace("<;>", "")
    return (
        f"{head} <;> {part}"
        if simple and len(head + part) < _WIDTH
        else f"{head}\nall_goals {part}"
    )


def named(names: Sequence[str]) -> tuple[Argument, ...]:
    """Hypotheses and other terms, which are never pruned by name."""
    return tuple(map(Argument, names))
