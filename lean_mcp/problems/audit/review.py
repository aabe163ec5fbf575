"""Turns a comparison of two builds into what a person must read."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from lean_mcp.api.tokens import tokens
from lean_mcp.problems.audit.comparison import BuildComparison
from lean_mcp.problems.audit.declaration_graph import (
    DeclarationGraph,
    Vertex,
    all_uses,
    grouped,
    holders,
    meaning_uses,
    reached,
    stated_uses,
)
from lean_mcp.problems.audit.findings import AuditedName, ReviewItem
from lean_mcp.problems.audit.loose_text import examples, lacking, loose_words, statement_of
from lean_mcp.problems.audit.new_assumptions import entrances, label
from lean_mcp.problems.audit.project_builds import in_scope
from safeverify.verdict import SORRY


class Review:
    """Of the declarations in `scope`, and of those outside it that they depend on."""

    def __init__(self, comparison: BuildComparison, scope: str, *, bv_decide: bool) -> None:
        self._compared, self._scope, self._bv_decide = comparison, scope, bv_decide
        self._before, self._now = comparison.before, comparison.now
        self._counterpart = comparison.pairing.counterpart
        self._original = comparison.pairing.original
        self.written_alike: dict[Vertex, int] = {}
        """The changed vertices whose text does not show the change, with their items' places."""
        self.items: list[ReviewItem] = []
        self._add_changes()
        self.items += [*self._removed(), *self._renamed(), *self._assumed(), *self._loose()]

    def filled(self) -> list[AuditedName]:
        rested, rests = self._compared.rested, self._compared.rests
        had = (old for old in rested.resting if old.stated and old in self._counterpart)
        return [
            self._with_foundation(vertex)
            for old in had
            if SORRY in rested.direct(old) or old.built.kind == "axiom"
            if in_scope((vertex := self._counterpart[old]).path, self._scope)
            and not {SORRY, vertex} & rests.direct(vertex)
        ]

    def added(self) -> list[AuditedName]:
        """Not those that one declaration makes beside itself, such as a structure's fields."""
        new = (v for v in self._now.stated if v not in self._original)
        known = (v for v in new if v.path not in self._before.build.unbuilt)
        groups = grouped([v for v in known if in_scope(v.path, self._scope)])
        return [self._with_foundation(holder, *group) for holder, group in groups.items()]

    def restated(self) -> list[AuditedName]:
        return self._mentions([old for old in self._compared.restated if old in self._relevant])

    @cached_property
    def _relevant(self) -> set[Vertex]:
        earlier, later = (
            [v for v in side.stated if in_scope(v.path, self._scope)]
            for side in (self._before, self._now)
        )
        needed = map(self._original.get, reached(later, meaning_uses))
        return reached([*earlier, *filter(None, needed)], meaning_uses)

    def _add_changes(self) -> None:
        compared = self._compared
        reasons = dict.fromkeys(compared.filled, "its sorry is filled")
        for old, how in compared.marked.items():
            reasons[old] = f"{reasons[old]}, and {how}" if old in reasons else how
        affected = compared.affected_by([*compared.changed, *compared.filled, *compared.vanished])
        own = (old for old in compared.changed if not self._only_follows(old, affected.get(old)))
        listed = {*own, *reasons}
        self._dependents: dict[Vertex, list[Vertex]] = defaultdict(list)
        for old, causes in affected.items():
            if old in self._counterpart and old not in listed and in_scope(old.path, self._scope):
                for cause in causes:
                    self._dependents[cause].append(old)
        listed &= self._relevant
        self._shown_whole = [old for old in listed if not old.built.is_proof]
        inside = self._shown_in_another([*compared.changed, *compared.filled])
        for old in sorted(listed - (inside - compared.marked.keys()), key=lambda v: v.position):
            vertex, alike = self._counterpart[old], self._reads_alike(old)
            if alike and old in compared.changed:
                self.written_alike[old] = len(self.items)
            note = reasons.get(old) or (compared.changed[old] if alike else "")
            texts = source_text(self._before, old), source_text(self._now, vertex)
            mentions = self._reaching(old, inside)
            self.items.append(
                ReviewItem("changed", old.name, vertex.path, vertex.line, note, *texts, mentions)
            )

    def _only_follows(self, old: Vertex, causes: list[Vertex] | None) -> bool:
        """Whether a changed declaration has only been elaborated anew, on top of these."""
        vertex = self._counterpart[old]
        if not causes or old.built.binders != vertex.built.binders or not self._reads_alike(old):
            return False
        was = {self._counterpart.get(used) for used in stated_uses(old, meaning_uses)}
        differing = was ^ {*stated_uses(vertex, meaning_uses)}
        parts = tuple(f"{cause.name}." for cause in causes)
        return all(used is None or used.name.startswith(parts) for used in differing)

    def _shown_in_another(self, olds: list[Vertex]) -> set[Vertex]:
        """Those that a listed text holds, before and after, such as a structure's fields."""
        later = self._counterpart.__getitem__
        outside = {*_outermost([*map(later, olds)], [*map(later, self._shown_whole)])}
        inside = {*olds} - {*_outermost(olds, self._shown_whole)}
        return {old for old in inside if later(old) not in outside}

    def _reaching(self, old: Vertex, inside: Iterable[Vertex]) -> list[AuditedName]:
        """The declarations whose meaning changed through it, or through a part of it."""
        parts = (p for p in inside if p.name.startswith(f"{old.name}.") and p.path == old.path)
        reaching = {d for part in (old, *parts) for d in self._dependents[part]}
        return self._mentions([d for d in _outermost([old, *reaching]) if d is not old])

    def _removed(self) -> Iterator[ReviewItem]:
        gone = [old for old in self._compared.vanished if old in self._relevant]
        for old in _outermost(gone, [*gone, *self._shown_whole]):
            text, mentions = source_text(self._before, old), self._reaching(old, ())
            yield ReviewItem("removed", old.name, old.path, old.line, "", text, "", mentions)

    def _renamed(self) -> Iterator[ReviewItem]:
        kept = [v for v in self._before.stated if v in self._counterpart and v in self._relevant]
        moved = [old for old in kept if old.path != self._counterpart[old].path]
        for old in _outermost(moved):
            vertex = self._counterpart[old]
            yield ReviewItem("moved", vertex.name, vertex.path, vertex.line, f"from {old.path}")
        told: list[tuple[str, str]] = []
        for old in kept:
            vertex = self._counterpart[old]
            for was, name in self._compared.renames(old):
                if not any(was.startswith(f"{a}.") and name == b + was[len(a) :] for a, b in told):
                    told.append((was, name))
                    yield ReviewItem("renamed", name, vertex.path, vertex.line, f"from {was}")

    def _assumed(self) -> Iterator[ReviewItem]:
        now, rests = self._now, self._compared.rests
        used = reached((v for v in now.vertices if in_scope(v.path, self._scope)), all_uses)
        for entrance in entrances(self._compared):
            vertex, assumption = entrance.vertex, entrance.assumption
            if vertex in used:
                own = assumption is vertex
                resting = [_mention(v) for v in entrance.resting if in_scope(v.path, self._scope)]
                yield ReviewItem(
                    entrance.kind,
                    vertex.name,
                    vertex.path,
                    vertex.line,
                    _route(entrance.route or rests.chain(vertex, assumption)),
                    after=source_text(now, vertex) if own else "",
                    dependents=resting,
                )
        for vertex, outcome in self._compared.facts.outcomes.items():
            if outcome.status in ("native", "blocked") and vertex.stated and vertex in used:
                why = "the kernel cannot check it without running compiled code"
                yield ReviewItem("native", vertex.name, vertex.path, vertex.line, why)

    def _loose(self) -> Iterator[ReviewItem]:
        compared, old, new = self._compared, self._before.build, self._now.build
        built = old.paths | new.paths
        edited = {p for p in built if old.sources.get(p) != new.sources.get(p)}
        paths = {path for path in edited if in_scope(path, self._scope)}
        later = loose_words(self._now, compared.rests, paths, bv_decide=self._bv_decide)
        earlier = loose_words(self._before, compared.rested, paths, bv_decide=self._bv_decide)
        for found in lacking(later, earlier):
            why = "no declaration rests on it"
            yield ReviewItem(found.kind or "sorry", "", found.path, found.line, why, "", found.text)
        pairs = ((old.name, v.name) for old, v in self._counterpart.items() if old.stated)
        ends = {a.rpartition(".")[2]: b.rpartition(".")[2] for a, b in pairs if a != b}

        def respell(word: str) -> str:
            return ".".join(ends.get(part, part) for part in word.split("."))

        for gone in lacking(examples(old.sources, paths), examples(new.sources, paths), respell):
            why = "no example has this text now"
            yield ReviewItem("removed", "example", gone.path, gone.line, why, gone.text)

    def _reads_alike(self, old: Vertex) -> bool:
        texts = source_text(self._before, old), source_text(self._now, self._counterpart[old])
        was, now = ([t.text for t in tokens(text) if t.kind != "comment"] for text in texts)
        return was == now

    def _mentions(self, olds: list[Vertex]) -> list[AuditedName]:
        """Theorems first, since a reader cares most for what is claimed."""
        ordered = sorted(_outermost(olds), key=lambda v: (not v.built.is_proof, v.position))
        return [_mention(self._counterpart[old]) for old in ordered]

    def _with_foundation(self, vertex: Vertex, *parts: Vertex) -> AuditedName:
        assumed = {a for part in (vertex, *parts) for a in self._compared.rests.of(part)}
        labels = sorted({*map(label, assumed - {vertex})})
        return AuditedName(vertex.name, vertex.path, vertex.line, labels)


def _mention(vertex: Vertex) -> AuditedName:
    return AuditedName(vertex.name, vertex.path, vertex.line)


def _route(chain: Sequence[str]) -> str:
    steps = [name for name in chain[1:] if name != SORRY and "._native." not in f".{name}"]
    return f"through {' → '.join(steps)}" if steps else ""


def source_text(graph: DeclarationGraph, vertex: Vertex) -> str:
    text = graph.text_of(vertex)
    if vertex.built.is_proof:
        return statement_of(text)
    return text[next((t.start for t in tokens(text) if t.kind != "comment"), 0) :]


def _outermost(vertices: list[Vertex], around: list[Vertex] | None = None) -> list[Vertex]:
    """Those not written inside one whose name theirs extends: of them, or else of `around`."""
    return [vertex for vertex, holder in holders(vertices, around).items() if holder is vertex]
