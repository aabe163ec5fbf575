"""The dependency graph of an audited project, with how far each declaration is proved."""

from functools import lru_cache

from lean_mcp.problems.audit.assumptions import Assumption, Assumptions, kind_of
from lean_mcp.problems.audit.comparison import BuildComparison
from lean_mcp.problems.audit.declaration_graph import (
    Constant,
    Vertex,
    all_uses,
    grouped,
    with_auxiliaries,
)
from lean_mcp.problems.audit.loose_text import Passage, loose_words
from lean_mcp.problems.audit.new_assumptions import label
from lean_mcp.server.audit_view import GraphDeclaration, GraphModule, ProjectGraph, ProofState
from safeverify.verdict import SORRY, STANDARD_AXIOMS

_MOST_LINES, _MOST_CHARACTERS = 40, 4000


def project_graph(comparison: BuildComparison) -> ProjectGraph:
    graph, facts = comparison.now, comparison.facts
    # An audit is silent on what the settings allow, but that is still not plainly proved.
    library: dict[Constant, frozenset[Assumption]] = {
        constant: unusual
        for constant, names in facts.library_axioms.items()
        if (unusual := frozenset(names) - STANDARD_AXIOMS)
    }
    rests = Assumptions(graph, library, certified=())
    unchecked = {v for v, found in facts.outcomes.items() if found.status in ("native", "blocked")}
    on_unchecked = graph.spread(dict.fromkeys(unchecked, (True,)), all_uses)
    groups = grouped(graph.stated)
    numbers = {vertex: number for number, group in enumerate(groups.values()) for vertex in group}
    modules = {name: number for number, name in enumerate(graph.build.modules)}
    kinds_of = lru_cache(None)(lambda assumptions: frozenset(map(kind_of, assumptions)))
    lines_of = lru_cache(1)(lambda path: graph.build.sources.get(path, "").split("\n"))

    def described(assumption: Assumption) -> str:
        outcome = None if isinstance(assumption, str) else facts.outcomes.get(assumption)
        if outcome and outcome.certified:
            return "bv_decide, whose certificate the judge has checked"
        return f"{'the axiom ' if kind_of(assumption) == 'axiom' else ''}{label(assumption)}"

    def is_unsafe(vertex: Vertex) -> bool:
        """Such a definition can have any type, even `False`."""
        outcome = facts.outcomes.get(vertex)
        unchecked = outcome is not None and outcome.status == "unsafeOrPartial"
        return unchecked or "unsafe" in vertex.built.modifiers

    def declaration(holder: Vertex, group: list[Vertex]) -> GraphDeclaration:
        parts = {part for vertex in group for part in with_auxiliaries(vertex)}
        used = {numbers.get(c.vertex) for part in parts for c in all_uses(part) if c.vertex}
        direct = {assumption for vertex in group for assumption in rests.direct(vertex)}
        assumes = {*map(described, direct)}
        if not unchecked.isdisjoint(parts):
            assumes.add("native evaluation")
        kinds = {kind for vertex in group for kind in kinds_of(rests.of(vertex))}
        applies: dict[ProofState, bool] = {
            "open": SORRY in direct,
            "waiting": "sorry" in kinds,
            "axiom": "axiom" in kinds,
            "native": "native" in kinds or any(vertex in on_unchecked for vertex in group),
            "proved": holder.built.is_proof and not is_unsafe(holder),
            "defined": True,
        }
        return GraphDeclaration(
            holder.name,
            sorted({vertex.name for vertex in group} - {holder.name}),
            modules[holder.module],
            holder.line,
            _beginning(holder, lines_of(holder.path)),
            next(state for state, does in applies.items() if does),
            sorted(assumes),
            sorted(number for number in used if number is not None and number != numbers[holder]),
        )

    # Without these, a module whose `example` has a sorry would be shown as proved.
    loose = loose_words(graph, rests, graph.build.paths, bv_decide=False)
    module_at = {module.path: modules[name] for name, module in graph.build.modules.items()}
    return ProjectGraph(
        [
            GraphModule(name, module.path, [modules[imported] for imported in module.imports])
            for name, module in graph.build.modules.items()
        ],
        [
            *(declaration(holder, group) for holder, group in groups.items()),
            *(_unnamed(passage, module_at[passage.path]) for passage in dict.fromkeys(loose)),
        ],
    )


def _unnamed(passage: Passage, module: int) -> GraphDeclaration:
    state: ProofState = "open" if passage.kind == "sorry" else "native"
    what = "sorry" if state == "open" else "native evaluation"
    name, text = f"{what} in line {passage.line}", passage.text[:_MOST_CHARACTERS]
    return GraphDeclaration(name, [], module, passage.line, text, state, [what], [])


def _beginning(vertex: Vertex, lines: list[str]) -> str:
    if vertex.built.range is None:
        return ""
    first, _, last, _ = vertex.built.range
    text = "\n".join(lines[first - 1 : min(last, first - 1 + _MOST_LINES)])
    cut = last - first >= _MOST_LINES or len(text) > _MOST_CHARACTERS
    return text[:_MOST_CHARACTERS] + ("\n…" if cut else "")
