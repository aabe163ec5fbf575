"""The declarations of a build, and which of them each one uses.

Modules that never meet may declare the same name, so a name is resolved by a module's imports.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from lean_mcp.problems.audit.built_modules import BuiltDeclaration, NameParts, ProjectBuild

T = TypeVar("T")


@dataclass(eq=False, slots=True)
class Constant:
    parts: NameParts
    vertex: "Vertex | None" = field(default=None, repr=False)
    """None for a library's."""

    @property
    def public_parts(self) -> NameParts:
        private = self.parts[:1] == ("_private",) and 0 in self.parts
        return self.parts[self.parts.index(0) + 1 :] if private else self.parts

    @property
    def name(self) -> str:
        return ".".join(map(str, self.public_parts))


@dataclass(eq=False, slots=True, repr=False)
class Vertex:
    """One declaration."""

    built: BuiltDeclaration
    module: str
    path: str
    index: int
    """In its module."""
    position: int
    """In the graph."""
    members: list[Constant] = field(default_factory=list)
    statement: list[Constant] = field(default_factory=list)
    """What its statement mentions besides its members. That includes a definition's value."""
    proof: list[Constant] = field(default_factory=list)
    means: list[Constant] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"<{self.module} {self.members[0].name}>"

    @property
    def name(self) -> str:
        return self.built.name

    @property
    def stated(self) -> bool:
        return self.built.stated

    @property
    def line(self) -> int:
        return self.built.range[0] if self.built.range else 1


Edges = Callable[[Vertex], list[Constant]]


def statement_uses(vertex: Vertex) -> list[Constant]:
    return vertex.statement


def meaning_uses(vertex: Vertex) -> list[Constant]:
    return vertex.means


def all_uses(vertex: Vertex) -> list[Constant]:
    return vertex.statement + vertex.proof


class DeclarationGraph:
    def __init__(self, build: ProjectBuild, library: dict[NameParts, Constant]) -> None:
        """Graphs that share `library` have the same objects for the libraries' constants."""
        self.build = build
        self.vertices: list[Vertex] = []
        """Each comes after those that it uses, unless it is unsafe or its module is damaged."""
        declared: dict[NameParts, list[tuple[int, Constant]]] = {}
        visible: dict[str, int] = {}
        for number, (name, module) in enumerate(build.modules.items()):
            content, first, sees = build.contents[name], len(self.vertices), 1 << number
            for imported in module.imports:
                sees |= visible[imported]
            visible[name] = sees
            own: dict[int, Constant] = {}
            for index, built in enumerate(content.declarations):
                vertex = Vertex(built, name, module.path, index, first + index)
                for place in built.names[: built.own]:
                    own[place] = Constant(content.names[place], vertex)
                    vertex.members.append(own[place])
                self.vertices.append(vertex)
            table = []
            for place, parts in enumerate(content.names):
                found = own.get(place)
                if found is None and parts in declared:
                    found = next((c for at, c in declared[parts] if sees >> at & 1), None)
                table.append(
                    found or library.get(parts) or library.setdefault(parts, Constant(parts))
                )
            for constant in own.values():
                declared.setdefault(constant.parts, []).append((number, constant))
            for vertex in self.vertices[first:]:
                built = vertex.built
                vertex.statement = [table[i] for i in built.names[built.own :]]
                vertex.proof = [table[i] for i in built.proof_names]
                vertex.means = [table[i] for i in built.means]

    @cached_property
    def stated(self) -> list[Vertex]:
        return [vertex for vertex in self.vertices if vertex.stated]

    def spread(
        self,
        marks: Mapping[Vertex, Iterable[T]],
        edges: Edges,
        given: Mapping[Constant, frozenset[T]] = {},
    ) -> dict[Vertex, frozenset[T]]:
        """For each vertex that has any: its own marks, and those of all that it reaches."""
        carried, found = dict(given), {}
        keys = carried.keys()
        for vertex in self.vertices if marks or given else ():
            uses = edges(vertex)
            if vertex in marks or not keys.isdisjoint(uses):
                inherited = (carried[constant] for constant in uses if constant in carried)
                found[vertex] = frozenset(marks.get(vertex, ())).union(*inherited)
                carried.update(dict.fromkeys(vertex.members, found[vertex]))
        return found

    def text_of(self, vertex: Vertex) -> str:
        """As it is written, with its docstring. It is empty if Lean has recorded no place."""
        if vertex.built.range is None:
            return ""
        line, column, end_line, end_column = vertex.built.range
        lines = self.build.sources.get(vertex.path, "").split("\n", end_line)[line - 1 : end_line]
        if len(lines) != end_line - line + 1 or not lines:
            return ""
        lines[-1] = lines[-1][:end_column]
        return "\n".join(lines)[column:]


def reached(roots: Iterable[Vertex], edges: Edges) -> set[Vertex]:
    """These, and all that they lead to."""
    found = set(roots)
    pending = list(found)
    while pending:
        new = {vertex for used in edges(pending.pop()) if (vertex := used.vertex)} - found
        found |= new
        pending += new
    return found


def with_auxiliaries(vertex: Vertex, edges: Edges = all_uses) -> set[Vertex]:
    """It, and what Lean has made for it."""
    return reached([vertex], lambda v: [c for c in edges(v) if c.vertex and not c.vertex.stated])


def stated_uses(vertex: Vertex, edges: Edges = all_uses) -> Iterator[Vertex]:
    """The other stated declarations that it or its auxiliaries mention, in order."""
    used = {c.vertex for part in with_auxiliaries(vertex, edges) for c in edges(part) if c.vertex}
    return iter(sorted((v for v in used if v.stated and v is not vertex), key=lambda v: v.position))


def holders(vertices: list[Vertex], around: list[Vertex] | None = None) -> dict[Vertex, Vertex]:
    """For each, the outermost one whose text declares it under its name, or else itself.

    That one is looked for in `around`, or else among them.
    """
    named: dict[tuple[str, str], Vertex] = {}
    for vertex in vertices if around is None else around:
        # A `partial def` and its code have one name.
        if vertex.built.range or (vertex.path, vertex.name) not in named:
            named[vertex.path, vertex.name] = vertex

    def holder_of(vertex: Vertex) -> Vertex:
        parts = vertex.name.split(".")
        place = vertex.built.range or named.get((vertex.path, vertex.name), vertex).built.range
        for count in range(1, len(parts) + 1):
            holder = named.get((vertex.path, ".".join(parts[:count])))
            whole = holder and holder.built.range
            if holder and whole and place and whole[:2] <= place[:2] and place[2:] <= whole[2:]:
                return holder
        return vertex

    return {vertex: holder_of(vertex) for vertex in vertices}


def grouped(vertices: list[Vertex]) -> dict[Vertex, list[Vertex]]:
    """Each outermost one, with itself and those that its text declares under its name."""
    groups: dict[Vertex, list[Vertex]] = defaultdict(list)
    for vertex, holder in holders(vertices).items():
        groups[holder].append(vertex)
    return dict(sorted(groups.items(), key=lambda group: group[0].position))
