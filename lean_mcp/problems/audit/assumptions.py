"""What the declarations of a build rest on, beyond the standard axioms."""

from collections.abc import Container, Mapping
from typing import Literal

from lean_mcp.problems.audit.declaration_graph import (
    Constant,
    DeclarationGraph,
    Vertex,
    all_uses,
    with_auxiliaries,
)
from safeverify.foundations import native_tactic
from safeverify.verdict import SORRY

Assumption = Vertex | str
"""One of the project's axioms, or the name of a library's. `SORRY` is such a name."""
AssumptionKind = Literal["sorry", "native", "axiom"]


def name_of(assumption: Assumption) -> str:
    return assumption if isinstance(assumption, str) else assumption.name


def kind_of(assumption: Assumption) -> AssumptionKind:
    if assumption == SORRY:
        return "sorry"
    written = isinstance(assumption, Vertex) and assumption.stated
    return "native" if native_tactic(name_of(assumption)) and not written else "axiom"


class Assumptions:
    def __init__(
        self,
        graph: DeclarationGraph,
        library: Mapping[Constant, frozenset[Assumption]],
        certified: Container[Vertex],
    ) -> None:
        """`library` has the unusual axioms of library constants. `certified` axioms are true."""
        self._library = library
        axioms = (v for v in graph.vertices if v.built.kind == "axiom" and v not in certified)
        own: dict[Vertex, list[Assumption]] = {vertex: [vertex] for vertex in axioms}
        self._own = own
        self.resting = graph.spread(own, all_uses, library)
        """Each vertex that rests on any, in order, with all of them."""

    def of(self, vertex: Vertex) -> frozenset[Assumption]:
        return self.resting.get(vertex, frozenset())

    def direct(self, vertex: Vertex) -> set[Assumption]:
        """Those that it does not owe to another stated declaration of the project."""
        found: set[Assumption] = set()
        for part in with_auxiliaries(vertex) if vertex in self.resting else ():
            found.update(self._own.get(part, ()))
            found.update(*(self._library.get(used, ()) for used in all_uses(part)))
        return found

    def chain(self, vertex: Vertex, assumption: Assumption) -> list[str]:
        """The stated declarations and the library constant on a way from a vertex down to it."""
        names = [vertex.name]
        while vertex is not assumption:
            uses = all_uses(vertex)
            if last := next((c for c in uses if assumption in self._library.get(c, ())), None):
                return [*dict.fromkeys([*names, last.name, name_of(assumption)])]
            earlier = (c.vertex for c in uses if c.vertex and c.vertex.position < vertex.position)
            vertex = next(used for used in earlier if assumption in self.of(used))
            names += [vertex.name] if vertex.stated or vertex is assumption else []
        return names
