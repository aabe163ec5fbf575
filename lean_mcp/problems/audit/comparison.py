"""What has become of each declaration of one build in a later one, by the judge's comparison."""

from collections.abc import Callable
from dataclasses import dataclass, field

from anyio.to_thread import run_sync

from lean_mcp.api.workspace import Workspace
from lean_mcp.problems.audit.assumptions import Assumption, Assumptions
from lean_mcp.problems.audit.built_modules import NameParts, ProjectBuild
from lean_mcp.problems.audit.declaration_graph import (
    Constant,
    DeclarationGraph,
    Vertex,
    meaning_uses,
    with_auxiliaries,
)
from lean_mcp.problems.audit.kernel_check import KernelFacts, check_changes
from lean_mcp.problems.audit.pairing import Pairing
from safeverify.verdict import SORRY, STANDARD_AXIOMS

_SORRY = (SORRY,)


@dataclass
class BuildComparison:
    """The vertices in the collections are stated ones of the earlier build."""

    before: DeclarationGraph
    now: DeclarationGraph
    pairing: Pairing
    facts: KernelFacts
    rested: Assumptions
    """In the earlier build. The operator's `allowed_axioms` are left out."""
    rests: Assumptions
    """In the later one."""
    vanished: list[Vertex] = field(default_factory=list)
    changed: dict[Vertex, str] = field(default_factory=dict)
    """Each with the first difference."""
    marked: dict[Vertex, str] = field(default_factory=dict)
    """Those that mean the same but are now private, or run other code. Each with how."""
    restated: list[Vertex] = field(default_factory=list)
    """Statements that differ, but are equal for the kernel."""
    filled: list[Vertex] = field(default_factory=list)
    """Definitions in which only a `sorry` for data has given way to something else."""

    def affected_by(self, causes: list[Vertex]) -> dict[Vertex, list[Vertex]]:
        """The stated vertices whose meaning depends on some of these, each with those."""
        marks = {cause: [cause] for cause in causes if not cause.built.is_proof}
        return {
            vertex: sorted(found - {vertex}, key=lambda cause: cause.position)
            for vertex, found in self.before.spread(marks, meaning_uses).items()
            if vertex.stated and found - {vertex}
        }

    def renames(self, old: Vertex) -> list[tuple[str, str]]:
        """The earlier and later name of a vertex, and of constructors that did not just follow."""
        vertex = self.pairing.counterpart[old]
        found = [(old.name, vertex.name)] if old.name != vertex.name else []
        for member in vertex.members[1:]:
            earlier = self.pairing.earlier.get(member, member)
            follows = member.name.removeprefix(vertex.name) == earlier.name.removeprefix(old.name)
            if not follows and earlier.name != member.name and member.parts[-1] != "rec":
                found.append((earlier.name, member.name))
        return found


async def compare_builds(
    ws: Workspace,
    earlier: ProjectBuild,
    later: ProjectBuild,
    disprovable: Callable[[Vertex], bool] = lambda _: False,
) -> BuildComparison:
    """The earlier build is taken to be honest. Whatever differs from it goes through the kernel.

    `facts.disproofs` has the later `NAME.disproof` of each earlier vertex that is `disprovable`.
    """
    library: dict[NameParts, Constant] = {}

    def paired() -> tuple[DeclarationGraph, DeclarationGraph, Pairing, list[Vertex]]:
        before, now = DeclarationGraph(earlier, library), DeclarationGraph(later, library)
        pairing, names = Pairing(before, now), {vertex.name for vertex in now.stated}
        compared = [
            old
            for old in before.stated
            if (vertex := pairing.counterpart.get(old))
            and (
                not pairing.same_statement(vertex)
                or (f"{old.name}.disproof" in names and disprovable(old))
            )
        ]
        return before, now, pairing, compared

    before, now, pairing, compared = await run_sync(paired)
    facts = await check_changes(ws, before, now, pairing, compared, library.values())
    allowed = STANDARD_AXIOMS | set(ws.settings.allowed_axioms) - {SORRY}

    def conclude() -> BuildComparison:
        unusual: dict[Constant, frozenset[Assumption]] = {
            constant: found
            for constant, names in facts.library_axioms.items()
            if (found := frozenset(names) - allowed)
        }
        certified = {vertex for vertex, outcome in facts.outcomes.items() if outcome.certified}
        rested, rests = Assumptions(before, unusual, ()), Assumptions(now, unusual, certified)
        comparison = BuildComparison(before, now, pairing, facts, rested, rests)
        for old in before.stated:
            _classify(comparison, old, strict=ws.settings.policy == "strict")
        return comparison

    return await run_sync(conclude)


def _classify(comparison: BuildComparison, old: Vertex, *, strict: bool) -> None:
    vertex = comparison.pairing.counterpart.get(old)
    if vertex is None:
        comparison.vanished.append(old)
        return
    was, now = set(old.built.modifiers), set(vertex.built.modifiers)
    if marks := [
        *(f"is now {m}" for m in now - was),
        *(f"is no longer {m}" for m in was - now - {"private"}),
    ]:
        comparison.marked[old] = f"it {' and '.join(sorted(marks))}"
    if comparison.pairing.same_statement(vertex):
        return
    likeness = comparison.facts.likeness.get(old)
    parts = with_auxiliaries(old, meaning_uses)
    if likeness and (likeness.identical or (old.built.whole_hole and not likeness.difference)):
        if any(part.built.hole for part in parts):
            comparison.filled.append(old)
    elif likeness is None or likeness.difference is not None:
        difference = (likeness and likeness.difference) or "it is another kind of declaration"
        comparison.changed[old] = difference.replace("the problem has", "it had")
    elif strict or any(c.parts == _SORRY for part in parts for c in part.statement):
        comparison.changed[old] = "it is equal for the kernel, but not term for term"
    else:
        comparison.restated.append(old)
