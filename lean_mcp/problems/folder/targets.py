"""Finds the targets of a folder that is being locked, and what keeps it from being a problem."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from lean_mcp.problems.audit.assumptions import Assumptions
from lean_mcp.problems.audit.comparison import BuildComparison
from lean_mcp.problems.audit.declaration_graph import (
    Vertex,
    meaning_uses,
    reached,
    stated_uses,
    with_auxiliaries,
)
from lean_mcp.problems.audit.loose_text import loose_words
from lean_mcp.problems.audit.project_builds import in_scope
from lean_mcp.problems.folder.locked_folder import FolderTarget
from safeverify.problem import InvalidProblem
from safeverify.verdict import SORRY

_NAMED = 20


def is_hole(vertex: Vertex) -> bool:
    """Whether it, or what Lean has made for it, has a `sorry` that is not a proof."""
    return any(part.built.hole for part in with_auxiliaries(vertex, meaning_uses))


def find_targets(checked: BuildComparison, scope: str, chosen: Sequence[str]) -> list[FolderTarget]:
    """`checked` compares the folder's build with an empty one. Raises `InvalidProblem`."""
    graph, rests = checked.now, checked.rests
    inside = [v for v in graph.stated if in_scope(v.path, scope)]
    unfinished = [v for v in inside if _has_own_sorry(v, rests, scope)]
    opposites = _opposites(unfinished)
    if chosen:
        provable = [v for v in inside if v.built.is_proof or SORRY in rests.of(v)]
        asked = {vertex for name in chosen for vertex in _named(name, provable)}
    else:
        asked = set(unfinished)
    asked -= {opposite for vertex in asked for opposite in opposites.get(vertex, ())}
    meant = reached(asked if chosen else inside, meaning_uses)
    holes = {v for v in meant if v.stated and SORRY in rests.of(v) and is_hole(v)}
    targets = sorted(asked | holes, key=lambda vertex: vertex.position)
    if reasons := [*_unjudgeable(checked, targets), *(() if chosen else _loose(checked, scope))]:
        raise InvalidProblem(*dict.fromkeys(reasons))
    if not targets:
        raise InvalidProblem(
            f"There is nothing to prove: no module in {scope or 'the project'} has a sorry. State "
            "each claim as a theorem that ends in `:= by sorry`."
        )
    return [
        FolderTarget(v.name, v.position, [other.position for other in opposites.get(v, ())])
        for v in targets
    ]


def _has_own_sorry(vertex: Vertex, rests: Assumptions, scope: str) -> bool:
    """One that it takes from outside the folder counts too."""
    if SORRY not in rests.of(vertex):
        return False
    outside = (used for used in stated_uses(vertex) if not in_scope(used.path, scope))
    return SORRY in rests.direct(vertex) or any(SORRY in rests.of(used) for used in outside)


def _opposites(unfinished: list[Vertex]) -> dict[Vertex, list[Vertex]]:
    """A benchmark may offer a claim and its negation, of which a solution proves one."""
    by_name = {(v.module, v.built.names[0]): v for v in unfinished}
    found: dict[Vertex, list[Vertex]] = {}
    for vertex in unfinished:
        negated = vertex.built.negates
        claim = None if negated is None else by_name.get((vertex.module, negated))
        if claim and claim.built.negates is None and vertex.built.is_proof:
            found.setdefault(claim, []).append(vertex)
    return found


def _named(name: str, vertices: list[Vertex]) -> list[Vertex]:
    """By a full name, the end of one, or a pattern in which only `*` is special."""
    pattern = name.replace("[", "[[]").replace("?", "[?]")
    whole = [v for v in vertices if fnmatchcase(v.name, pattern)]
    ends = [v for v in vertices if fnmatchcase(v.name, f"*.{pattern}")]
    if found := [*whole, *ends] if "*" in name else whole or (ends if len(ends) == 1 else []):
        return found
    names = [v.name for v in ends or vertices]
    more = f" and {len(names) - _NAMED} more" if names[_NAMED:] else ""
    raise InvalidProblem(f"The target {name} is not one of: {', '.join(names[:_NAMED])}{more}")


def _unjudgeable(checked: BuildComparison, targets: list[Vertex]) -> Iterator[str]:
    for vertex, outcome in checked.facts.outcomes.items():
        if outcome.status == "native":
            why = "needs compiled code to be checked. Prove it another way, or make it a sorry."
            yield f"{vertex.path}:{vertex.line}: {vertex.name} {why}"
    for vertex in targets:
        built, place = vertex.built, f"{vertex.path}:{vertex.line}"
        if (built.is_proof or built.kind in ("axiom", "inductive")) and is_hole(vertex):
            yield (
                f"{place}: the statement of {vertex.name} holds a sorry that is not a proof. "
                "Make it an answer hole: `def answer : T := sorry`."
            )
        elif built.is_proof and checked.facts.outcomes[vertex].status == "unsafeOrPartial":
            yield f"{place}: the kernel cannot vouch for an unsafe proof. Remove its `unsafe`."


def _loose(checked: BuildComparison, scope: str) -> Iterator[str]:
    graph = checked.now
    paths = {path for path in graph.build.paths if in_scope(path, scope)}
    for passage in loose_words(graph, checked.rests, paths, bv_decide=True):
        if passage.kind == "sorry":
            yield (
                f"{passage.path}:{passage.line}: no named declaration rests on this sorry, so "
                "nothing can be held to it. State its claim as a theorem, or remove it."
            )
