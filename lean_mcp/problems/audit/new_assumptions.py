"""Finds where a later build takes on a `sorry`, an axiom or native evaluation."""

from collections.abc import Iterable
from dataclasses import dataclass

from lean_mcp.problems.audit.assumptions import Assumption, AssumptionKind, kind_of, name_of
from lean_mcp.problems.audit.comparison import BuildComparison
from lean_mcp.problems.audit.declaration_graph import (
    Constant,
    Vertex,
    all_uses,
    reached,
    stated_uses,
    with_auxiliaries,
)
from safeverify.verdict import SORRY


@dataclass(eq=False)
class Entrance:
    """The declaration at which it enters."""

    vertex: Vertex
    assumption: Assumption
    resting: list[Vertex]
    """The other stated declarations that reach that one."""
    route: tuple[str, ...] = ()
    """The way to it, where not every way down to the assumption is new."""

    @property
    def kind(self) -> AssumptionKind:
        return kind_of(self.assumption)


def label(assumption: Assumption) -> str:
    """A person need not tell one native evaluation from another."""
    kind = kind_of(assumption)
    return {"sorry": "sorry", "native": "native evaluation"}.get(kind, name_of(assumption))


def entrances(comparison: BuildComparison) -> list[Entrance]:
    """Each new assumption, and each finished declaration that has come to rest on an old one."""
    return _Search(comparison).found


class _Search:
    def __init__(self, comparison: BuildComparison) -> None:
        self._original = comparison.pairing.original
        self._counterpart = comparison.pairing.counterpart
        self._rested, self._rests = comparison.rested, comparison.rests
        self._in_use = frozenset[Assumption]().union(*self._rested.resting.values())
        self.found: list[Entrance] = []
        stated = [vertex for vertex in self._rests.resting if vertex.stated]
        owned = {part for vertex in stated for part in with_auxiliaries(vertex)}
        with_sorry = {v.members[0].name for v in stated if SORRY in self._rests.direct(v)}
        carried: dict[Constant, set[Entrance]] = {}
        for vertex in self._rests.resting:
            reaching = set[Entrance]().union(*(carried.get(c, ()) for c in all_uses(vertex)))
            if vertex.stated:
                for entrance in reaching:
                    entrance.resting.append(vertex)
                new = [*self._own(vertex), *self._gained(vertex, reaching)]
            elif vertex in owned:
                new = []
            else:  # Lean makes copies of a definition, such as `f._sunfold`, that nothing uses.
                copied = any(vertex.name.startswith(f"{name}.") for name in with_sorry)
                new = [a for a in self._own(vertex) if not (copied and a == SORRY)]
                new = [a for a in new if label(a) not in {label(e.assumption) for e in reaching}]
            distinct = {label(assumption): assumption for assumption in sorted(new, key=name_of)}
            made = [Entrance(vertex, assumption, []) for assumption in distinct.values()]
            if vertex.stated and not made and (other := self._other_sorry(vertex)):
                made = [Entrance(vertex, SORRY, [], (vertex.name, other.name))]
            self.found += made
            carried.update(dict.fromkeys(vertex.members, reaching | {*made}))

    def _is_old(self, assumption: Assumption) -> bool:
        if isinstance(assumption, str):
            return assumption in self._in_use and kind_of(assumption) == "axiom"
        old = self._original.get(assumption)
        return old is not None and old.built.kind == "axiom"

    def _own(self, vertex: Vertex) -> Iterable[Assumption]:
        old = self._original.get(vertex)
        had = self._rested.direct(old) if old else set()
        return (a for a in self._rests.direct(vertex) if a not in had and not self._is_old(a))

    def _gained(self, vertex: Vertex, reaching: set[Entrance]) -> Iterable[Assumption]:
        old = self._original.get(vertex)
        if old is None or SORRY in self._rested.of(old):
            return ()
        earlier = self._rested.of(old)
        known = {*map(label, earlier), *(label(entrance.assumption) for entrance in reaching)}
        return (a for a in self._rests.of(vertex) if label(self._renamed(a)) not in known)

    def _other_sorry(self, vertex: Vertex) -> Vertex | None:
        """An old `sorry` that a written proof has come to use, beside or in place of others."""
        old = self._original.get(vertex)
        if old is None or SORRY not in self._rested.of(old) or self._is_open(old):
            return None
        kept = {*filter(None, map(self._counterpart.get, stated_uses(old)))}
        new = [v for v in stated_uses(vertex) if v not in kept and SORRY in self._rests.of(v)]
        if not new:
            return None
        known = reached(kept, all_uses) | {*map(self._counterpart.get, reached([old], all_uses))}
        found = (v for v in reached(new, all_uses) - known if v.stated and v in self._original)
        still = (v for v in found if SORRY in self._rests.direct(v))
        others = (v for v in still if self._is_open(self._original[v]))
        return min(others, key=lambda v: v.position, default=None)

    def _is_open(self, old: Vertex) -> bool:
        return SORRY in self._rested.direct(old)

    def _renamed(self, assumption: Assumption) -> Assumption:
        """Under its name in the earlier build."""
        return (
            assumption
            if isinstance(assumption, str)
            else self._original.get(assumption, assumption)
        )
