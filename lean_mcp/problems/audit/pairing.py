"""Finds, for the declarations of one build, those that stand for them in a later one.

No two get the same counterpart. So if a declaration and all that it reaches are written as their
counterparts are, it is the same declaration under other names.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable

from lean_mcp.problems.audit.declaration_graph import Constant, DeclarationGraph, Vertex


class Pairing:
    def __init__(self, before: DeclarationGraph, now: DeclarationGraph) -> None:
        self.counterpart: dict[Vertex, Vertex] = {}
        """For a vertex of the earlier build."""
        self.original: dict[Vertex, Vertex] = {}
        """For one of the later."""
        self.earlier: dict[Constant, Constant] = {}
        self._by_key(before, now, lambda v: (v.module, v.members[0].public_parts))
        self._by_key(before, now, lambda v: (v.module, v.name))
        self._by_key(before, now, lambda v: v.name)
        self._by_content(before, now)

    def same_statement(self, vertex: Vertex) -> bool:
        """Whether a later vertex has its original's text, and mentions the counterparts."""
        old = self.original.get(vertex)
        same_text = old is not None and old.built.statement_hash == vertex.built.statement_hash
        return same_text and old is not None and self._back(vertex.statement) == old.statement

    def same_proof(self, vertex: Vertex) -> bool:
        old = self.original[vertex]
        same_text = old.built.proof_hash == vertex.built.proof_hash
        return same_text and self._back(vertex.proof) == old.proof

    def _back(self, constants: list[Constant]) -> list[Constant]:
        return list(map(self.earlier.get, constants, constants))

    def _by_key(
        self, before: DeclarationGraph, now: DeclarationGraph, key: Callable[[Vertex], Hashable]
    ) -> None:
        free: dict[Hashable, list[Vertex]] = defaultdict(list)
        for old in before.stated:
            if old not in self.counterpart:
                free[key(old)].append(old)
        for vertex in now.stated if free else ():
            if vertex not in self.original and (found := free.get(key(vertex))):
                self._link(found.pop(0), vertex)

    def _by_content(self, before: DeclarationGraph, now: DeclarationGraph) -> None:
        """Finds auxiliaries and what was renamed. A vertex comes after those that it mentions."""
        free: dict[Hashable, list[Vertex]] = defaultdict(list)
        for old in before.vertices:
            if old not in self.counterpart:
                free[old.stated, old.built.statement_hash, *old.statement].append(old)
        for vertex in now.vertices:
            if vertex not in self.original:
                key = (vertex.stated, vertex.built.statement_hash, *self._back(vertex.statement))
                if found := free.get(key):
                    old = min(
                        found, key=lambda v: (v.module != vertex.module, v.name != vertex.name)
                    )
                    found.remove(old)
                    self._link(old, vertex)

    def _link(self, old: Vertex, vertex: Vertex) -> None:
        self.counterpart[old], self.original[vertex] = vertex, old
        if old.built.statement_hash == vertex.built.statement_hash:
            self.earlier.update(zip(vertex.members, old.members, strict=True))
            return
        named = {member.public_parts: member for member in old.members[1:]}
        self.earlier[vertex.members[0]] = old.members[0]
        for member in vertex.members[1:]:
            if member.public_parts in named:
                self.earlier[member] = named.pop(member.public_parts)
