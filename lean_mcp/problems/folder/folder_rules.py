"""Applies the judge's rules to a comparison of a locked folder with a later build."""

from collections import defaultdict
from collections.abc import Container, Iterator
from functools import cached_property
from itertools import chain, islice, takewhile

from lean_mcp.problems.audit.assumptions import Assumption, kind_of, name_of
from lean_mcp.problems.audit.comparison import BuildComparison
from lean_mcp.problems.audit.declaration_graph import (
    Vertex,
    all_uses,
    meaning_uses,
    reached,
    stated_uses,
    statement_uses,
)
from lean_mcp.problems.audit.loose_text import examples, lacking, loose_words
from lean_mcp.problems.audit.project_builds import in_scope
from lean_mcp.problems.audit.review import source_text
from lean_mcp.problems.folder.folder_verdict import FileViolation, FolderVerdict, OpenTarget
from lean_mcp.problems.folder.locked_folder import LockedFolder
from lean_mcp.settings import Settings
from safeverify.foundations import NEEDS_SETTING, native_tactic
from safeverify.rules import labelled
from safeverify.verdict import SORRY, Answer, Rule

_MOST = 100
"""How many axioms and how many definitions of an answer are explained."""
_REREAD = "Its text is as locked. A new import, instance, notation or variable changes its meaning."


def decide_folder(
    locked: LockedFolder, compared: BuildComparison, settings: Settings
) -> FolderVerdict:
    return _Case(locked, compared, settings).verdict()


def _at(vertex: Vertex, rule: Rule, message: str, *details: str) -> FileViolation:
    return FileViolation(rule, vertex.line, message, details, vertex.path)


class _Case:
    """`old` is a vertex of the locked build, and `vertex` one of the later."""

    def __init__(self, locked: LockedFolder, compared: BuildComparison, settings: Settings) -> None:
        self._locked, self._compared, self._settings = locked, compared, settings
        before, now = self._before, self._now = compared.before, compared.now
        self._counterpart, self._original = compared.pairing.counterpart, compared.pairing.original
        self._rests, self._outcomes = compared.rests, compared.facts.outcomes
        self._targets = {
            before.vertices[t.position]: [before.vertices[at] for at in t.opposites]
            for t in locked.targets
        }
        self._inside = [old for old in before.stated if in_scope(old.path, locked.scope)]
        axioms = (old for old in before.vertices if old.built.kind == "axiom")
        self._about = {old: {old, *stated_uses(old, statement_uses)} for old in axioms}
        """Each axiom with what it mentions. That of a `native_decide` has no `means`."""
        self._fixed = reached(chain(self._inside, *self._about.values()), meaning_uses)
        """The folder's declarations, and those elsewhere that give them their meaning."""
        kept = (self._counterpart[old] for old in self._inside if old in self._counterpart)
        own = (vertex for vertex in now.vertices if in_scope(vertex.path, locked.scope))
        self._disproofs = {old: vertex for old, (vertex, _) in compared.facts.disproofs.items()}
        self._used = reached([*kept, *own, *self._disproofs.values()], all_uses)
        self._given = frozenset[Assumption]().union(*compared.rested.resting.values())

    def verdict(self) -> FolderVerdict:
        proved = [old for old in self._targets if self._is_proved(old)]
        disproved = [old for old in self._targets if old in self._disproved]
        unsettled = self._targets.keys() - {*proved, *disproved} - self._altered
        left = [self._counterpart[old] for old in self._targets if old in unsettled]
        unfinished = [vertex for vertex in left if self._has_sorry(vertex)]
        violations = [
            *self._dropped_files(),
            *self._changes(),
            *self._kernel_violations(),
            *self._axiom_violations(),
            *self._foreign_axioms(),
            *self._bad_disproofs(),
            *self._text_violations(),
        ]
        violations += self._sorries(indirect=not unfinished)
        if not (violations or unfinished):
            violations += (_at(v, Rule.KERNEL, f"{v.name} is not established") for v in left)
        settling = [self._counterpart[old] for old in proved]
        settling += (self._disproved[old] for old in disproved)
        return FolderVerdict(
            tuple(old.name for old in self._targets),
            tuple(dict.fromkeys(violations)),
            tuple(old.name for old in proved),
            tuple(old.name for old in disproved),
            tuple(map(self._open_target, unfinished)),
            answers=tuple(self._answer(old) for old in self._compared.filled if old in self._fixed),
            axioms=self._axioms(settling),
            certificates=tuple(sorted(v.name for v, o in self._outcomes.items() if o.certified)),
        )

    @cached_property
    def _altered(self) -> set[Vertex]:
        """What no longer is, or means, what was locked."""
        compared = self._compared
        causes = [*compared.vanished, *compared.changed]
        renamed = (o for o in self._before.stated if o in self._counterpart and compared.renames(o))
        return {*causes, *compared.affected_by(causes), *compared.marked, *renamed}

    def _has_sorry(self, vertex: Vertex) -> bool:
        return SORRY in self._rests.of(vertex)

    def _is_given(self, assumption: Assumption) -> bool:
        """Whether it is an axiom that the locked build declares or rests on."""
        if isinstance(assumption, str):
            return assumption != SORRY and assumption in self._given
        old = self._original.get(assumption)
        return old is not None and old.built.kind == "axiom"

    @cached_property
    def _tainted(self) -> Container[Vertex]:
        """What reaches a declaration that the kernel did not pass, or an axiom that has changed."""
        failed = ("refused", "native", "blocked")
        causes = [vertex for vertex, outcome in self._outcomes.items() if outcome.status in failed]
        axioms = (old for old, about in self._about.items() if about & self._altered)
        causes += filter(None, map(self._counterpart.get, axioms))
        return self._now.spread({cause: [True] for cause in causes}, all_uses)

    @cached_property
    def _imported(self) -> dict[str, set[Assumption]]:
        """For each locked module, what it and its imports declare as axioms or rest on."""
        found: dict[str, set[Assumption]] = defaultdict(set)
        for old, assumptions in self._compared.rested.resting.items():
            found[old.module] |= assumptions
        for name, module in self._before.build.modules.items():
            found[name].update(*(found[imported] for imported in module.imports))
        return found

    def _foreign(self, vertex: Vertex, old: Vertex) -> list[str]:
        """The given axioms under a vertex that the file of `old` could not see when it was locked.

        Two files may assume opposite things, or one `False`. Native evaluation assumes nothing.
        """
        given = (a for a in self._rests.of(vertex) if kind_of(a) == "axiom" and self._is_given(a))
        earlier = (a if isinstance(a, str) else self._original[a] for a in given)
        unseen = {name_of(a) for a in earlier if a not in self._imported[old.module]}
        return sorted(unseen.difference(self._settings.allowed_axioms))

    def _settles(self, vertex: Vertex, old: Vertex) -> bool:
        """Whether it may stand for `old`. An unsafe or partial definition meets no kernel."""
        outcome = self._outcomes.get(vertex)
        unchecked = old.built.is_proof and outcome and outcome.status != "checked"
        if unchecked or vertex in self._tainted:
            return False
        return all(map(self._is_given, self._rests.of(vertex))) and not self._foreign(vertex, old)

    def _is_proved(self, old: Vertex) -> bool:
        return old not in self._altered and self._settles(self._counterpart[old], old)

    @cached_property
    def _refutations(self) -> dict[Vertex, Vertex]:
        """For each claim whose negation is proved, what proves it."""
        found = {
            old: self._counterpart[opposite]
            for old, opposites in self._targets.items()
            for opposite in opposites
            if self._is_proved(opposite)
        }
        for old, (vertex, right) in self._compared.facts.disproofs.items():
            if right and self._settles(vertex, old):
                found[old] = vertex
        return {o: v for o, v in found.items() if o not in self._altered and not self._is_proved(o)}

    @cached_property
    def _holes(self) -> dict[Vertex, frozenset[Vertex]]:
        """For each vertex, the holes that its meaning depends on."""
        marks = {old: [old] for old in self._before.vertices if old.built.hole}
        return self._before.spread(marks, meaning_uses)

    @cached_property
    def _disproved(self) -> dict[Vertex, Vertex]:
        return {old: found for old, found in self._refutations.items() if old not in self._holes}

    def _dropped_files(self) -> Iterator[FileViolation]:
        """A lakefile could have Lake build a solved copy, and leave the locked file as it is."""
        old, new = self._before.build, self._now.build
        for path in sorted((old.paths - new.paths) & new.sources.keys()):
            if in_scope(path, self._locked.scope):
                yield FileViolation(Rule.MISSING, 1, "the file is no longer in a library", (), path)

    def _changes(self) -> Iterator[FileViolation]:
        compared = self._compared
        following = compared.affected_by([*compared.vanished, *compared.changed])
        for old in (old for old in self._before.stated if old in self._fixed):
            vertex = self._counterpart.get(old)
            if vertex is None:
                was = labelled("locked:", source_text(self._before, old))
                yield _at(old, Rule.MISSING, f"{old.name} is not declared", *was)
                continue
            for earlier, name in compared.renames(old):
                yield _at(vertex, Rule.MISSING, f"{earlier} is not declared; it is now {name}")
            if old in compared.marked:
                yield _at(vertex, Rule.UNSAFE, f"{old.name} is locked, but {compared.marked[old]}")
            if old in compared.changed:
                texts = source_text(self._before, old), source_text(self._now, vertex)
                # One that reads as it did has only followed what it mentions.
                if texts[0] != texts[1] or old not in following:
                    rule = Rule.STATEMENT if old.built.is_proof else Rule.DEFINITION
                    both = (*labelled("locked:", texts[0]), *labelled("submitted:", texts[1]))
                    message = f"{old.name} is changed: {compared.changed[old]}"
                    yield _at(vertex, rule, message, *(both if texts[0] != texts[1] else [_REREAD]))

    def _kernel_violations(self) -> Iterator[FileViolation]:
        for vertex, outcome in self._outcomes.items():
            if outcome.status == "refused":
                message = f"the kernel refuses {vertex.name}: {outcome.reason}"
                yield _at(self._place_of(vertex), Rule.KERNEL, message)
            elif outcome.status == "native" and vertex in self._used:
                yield _at(
                    self._place_of(vertex), Rule.NATIVE, f"{vertex.name} trusts compiled code"
                )

    def _place_of(self, vertex: Vertex) -> Vertex:
        """An auxiliary has no line. It comes just before the declaration that it was made for."""
        later = islice(self._now.vertices, vertex.position, None)
        same_file = takewhile(lambda other: other.module == vertex.module, later)
        return next((other for other in same_file if other.stated), vertex)

    def _axiom_violations(self) -> Iterator[FileViolation]:
        """Each is reported once, at the first stated declaration that rests on it."""
        first: dict[Assumption, Vertex] = {}
        resting = (vertex for vertex in self._rests.resting if vertex in self._used)
        for vertex in sorted(resting, key=lambda vertex: not vertex.stated):
            for assumption in sorted(self._rests.of(vertex) - first.keys(), key=name_of):
                first[assumption] = vertex
        forbidden = [a for a in first if a != SORRY and not self._is_given(a)]
        for assumption in forbidden[:_MOST]:
            vertex, name = first[assumption], name_of(assumption)
            if kind_of(assumption) != "native":
                what = "is a new axiom" if assumption is vertex else f"rests on the axiom {name}"
                yield _at(vertex, Rule.AXIOM, f"{vertex.name} {what}")
            elif native_tactic(name) == "bv_decide":
                unchecked = "but the judge finds no valid certificate"
                why = unchecked if self._settings.allow_bv_decide else NEEDS_SETTING
                yield _at(vertex, Rule.NATIVE, f"{vertex.name} uses bv_decide, {why}")
            else:
                advice = "trusts compiled code. Try `decide +kernel`."
                yield _at(vertex, Rule.NATIVE, f"{vertex.name} {advice}")

    def _foreign_axioms(self) -> Iterator[FileViolation]:
        for old, opposites in self._targets.items():
            kept = map(self._counterpart.get, (old, *opposites))
            for vertex in filter(None, (*kept, self._disproofs.get(old))):
                for name in self._foreign(vertex, old)[:1]:
                    why = f"which {old.path} did not import when it was locked"
                    yield _at(vertex, Rule.AXIOM, f"{vertex.name} rests on the axiom {name}, {why}")

    def _bad_disproofs(self) -> Iterator[FileViolation]:
        for old, vertex in self._refutations.items():
            if old in self._holes:
                hole = min(hole.name for hole in self._holes[old])
                message = f"{old.name} depends on the hole {hole}, so it cannot be disproved"
                yield _at(vertex, Rule.DISPROOF, message)
        for old, (vertex, right) in self._compared.facts.disproofs.items():
            wrong = not right and vertex not in self._original
            if wrong and not (self._is_proved(old) or old in self._disproved):
                message = f"{vertex.name} must state ¬ (∀ all binders of {old.name}, its claim)"
                yield _at(vertex, Rule.DISPROOF, message)

    def _sorries(self, *, indirect: bool) -> list[FileViolation]:
        """Those beside the targets'. What only uses one is reported once there is no other."""
        could_stay = {*self._targets, *self._disproved}.union(*self._targets.values())
        rested, scope = self._compared.rested, self._locked.scope

        def is_excused(old: Vertex) -> bool:
            unasked = self._locked.chosen or not in_scope(old.path, scope)
            return old in could_stay or bool(unasked and SORRY in rested.of(old))

        found = [
            vertex
            for vertex in self._rests.resting
            if vertex.stated and vertex in self._used and self._has_sorry(vertex)
            if not (vertex in self._original and is_excused(self._original[vertex]))
        ]
        own = [vertex for vertex in found if SORRY in self._rests.direct(vertex)]
        if own or not indirect:
            return [_at(v, Rule.SORRY, f"{v.name} has a sorry, and is no target") for v in own]
        return [
            _at(v, Rule.SORRY, f"{v.name} rests on sorry", " → ".join(self._rests.chain(v, SORRY)))
            for v in found[:_MOST]
        ]

    def _text_violations(self) -> Iterator[FileViolation]:
        """For what no build holds."""
        compared, old, new = self._compared, self._before.build, self._now.build
        edited = {
            path for path in old.paths | new.paths if old.sources.get(path) != new.sources.get(path)
        }
        paths = {path for path in edited if in_scope(path, self._locked.scope)}
        bv_decide = self._settings.allow_bv_decide
        later = loose_words(self._now, compared.rests, paths, bv_decide=bv_decide)
        earlier = loose_words(self._before, compared.rested, paths, bv_decide=bv_decide)
        for found in lacking(later, earlier):
            if found.kind == "sorry":
                rule, message = Rule.SORRY, "no sorry may remain, even unused"
            else:
                rule, message = Rule.NATIVE, "this trusts compiled code"
            yield FileViolation(rule, found.line, message, (), found.path)
        for gone in lacking(examples(old.sources, paths), examples(new.sources, paths)):
            was = labelled("locked:", gone.text)
            yield FileViolation(Rule.MISSING, gone.line, "an example is gone", was, gone.path)

    def _open_target(self, vertex: Vertex) -> OpenTarget:
        if SORRY in self._rests.direct(vertex):
            return OpenTarget(vertex.name, vertex.path, vertex.line)
        return OpenTarget(
            vertex.name, vertex.path, vertex.line, self._rests.chain(vertex, SORRY)[-2]
        )

    def _answer(self, old: Vertex) -> Answer:
        """With the new definitions that give it its value, last first."""
        vertex = self._counterpart[old]
        meant = reached([vertex], meaning_uses)
        helpers = (v for v in meant if v.stated and v not in self._original)
        ordered = sorted(helpers, key=lambda v: -v.position)[:_MOST]
        texts = tuple(filter(None, (source_text(self._now, v) for v in ordered)))
        return Answer(old.name, source_text(self._now, vertex), True, texts)

    def _axioms(self, vertices: list[Vertex]) -> tuple[str, ...]:
        """All that these rest on, the standard ones too."""
        library = self._compared.facts.library_axioms
        used = {constant for v in reached(vertices, all_uses) for constant in all_uses(v)}
        names = {name for constant in used for name in library.get(constant, ())}
        names.update(name_of(a) for vertex in vertices for a in self._rests.of(vertex))
        return tuple(sorted(names))
