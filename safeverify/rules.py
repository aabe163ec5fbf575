"""The verdict: one set of rules for the legality check and for a submission."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from safeverify import legality
from safeverify.facts import Facts, Match
from safeverify.foundations import Foundations
from safeverify.problem import Problem
from safeverify.verdict import Answer, Policy, Rule, Status, Verdict, Violation
from safeverify.worker_export import Export, Item


def decide(
    problem: Problem,
    submission: Export,
    facts: Facts,
    answered: Sequence[Problem],
    policy: Policy,
    *,
    sketch: bool = False,
) -> Verdict:
    """`answered` are the variants that the judge was given. A `sketch` is never ACCEPTED."""
    case = _Case(problem, submission, facts, policy)
    base = case.foundations
    owed = list(case.owed.values())
    violations = [
        *legality.violations(problem, submission, policy),
        *case.changes(),
        *case.bad_disproofs(),
        *base.kernel_violations(),
        *base.axiom_violations(owed, case.unfinished, case.helpers if sketch else set()),
    ]
    if violations:
        return Verdict.rejected(*violations)
    answers = tuple(case.answer(i, answered) for i in problem.holes)
    if sketch:
        return Verdict(Status.NEEDS_REVIEW, answers=answers)
    # The wording above leans on the worker's account. This does not.
    for i in case.due:
        if i not in case.owed or (problem.items[i].proof and not base.sound(case.owed[i])):
            name = problem.items[i].name
            return Verdict.rejected(Violation(Rule.KERNEL, None, f"{name} is not established"))
    if any(base.forbidden(j) for j in owed) or any(c.status == "blocked" for c in facts.items):
        return Verdict.rejected(Violation(Rule.KERNEL, None, "a definition is not established"))
    status = Status.DISPROVED if case.disproved else Status.ACCEPTED
    unproved = {*case.disproved, *case.moot}
    assumed = {axiom for j in owed for axiom in base.axioms(j)} - base.certified
    return Verdict(
        Status.NEEDS_REVIEW if any(answer.needs_review for answer in answers) else status,
        proved=tuple(problem.items[i].name for i in problem.asked if i not in unproved),
        disproved=tuple(problem.items[i].name for i in case.disproved),
        answers=answers,
        axioms=tuple(sorted({*map(base.name, assumed)})),
        certificates=tuple(sorted(map(base.name, base.certified))),
    )


@dataclass(frozen=True)
class _Case:
    """`i` is an index into the problem's items, and `j` one into the submission's."""

    problem: Problem
    submission: Export
    facts: Facts
    policy: Policy

    @cached_property
    def foundations(self) -> Foundations:
        return Foundations(self.problem, self.submission, self.facts, self.policy)

    @cached_property
    def counterparts(self) -> dict[int, Match]:
        matches = {i: self.facts.findings[i].counterpart for i in self.problem.stated}
        found = {i: match for i, match in matches.items() if match and self._in_file(match)}
        return {i: match for i, match in found.items() if not self._is_namesake(i, match)}

    @cached_property
    def given(self) -> set[int]:
        return {match.item for match in self.counterparts.values()}

    @cached_property
    def attempts(self) -> dict[int, Match]:
        """The would-be disproofs of targets that are not proved."""
        attempts = {}
        for i in self.problem.targets:
            disproof, proof = self.facts.findings[i].disproof, self.counterparts.get(i)
            proved = proof and proof.difference is None and self.foundations.sound(proof.item)
            if (
                disproof
                and self._in_file(disproof)
                and disproof.item not in self.given
                and not proved
            ):
                attempts[i] = disproof
        return attempts

    @cached_property
    def disproved(self) -> list[int]:
        right = (i for i, match in self.attempts.items() if match.difference is None)
        return [i for i in right if not (self.problem.holes_in([i]) or self.problem.items[i].spare)]

    @cached_property
    def moot(self) -> set[int]:
        """The `where` lemmas of what is disproved. They too may be left out or stay `sorry`."""
        problem = self.problem
        lemmas = (i for i in problem.targets if problem.items[i].proof and i not in self.attempts)
        inner = (i for i in lemmas if problem.items[i].origin == "generated")
        return {i for i in inner if problem.parent(i) in self.disproved}

    @cached_property
    def due(self) -> list[int]:
        return sorted({*self.problem.targets, *self.problem.holes} - self.moot)

    @cached_property
    def owed(self) -> dict[int, int]:
        """For each target and hole, the submitted item that settles it."""
        matches = self.counterparts | self.attempts
        # The chain to a fault reads best from the last theorem.
        return {i: matches[i].item for i in reversed(self.due) if i in matches}

    @cached_property
    def unfinished(self) -> set[int]:
        """The submitted items that may stay `sorry`."""
        left = {m.item for i, m in self.counterparts.items() if i in self.problem.unfinished}
        return left - set(self.owed.values())

    @cached_property
    def helpers(self) -> set[int]:
        lemmas = {j for j, item in enumerate(self.submission.items) if item.stated and item.proof}
        return lemmas - self.given - set(self.owed.values())

    def changes(self) -> Iterator[Violation]:
        for i in self.problem.stated:
            locked, match = self.problem.items[i], self.counterparts.get(i)
            if match is None:
                if i not in self.attempts and i not in self.moot:
                    yield self._missing(locked)
            elif match.difference is not None:
                yield self._changed(locked, match, match.difference)
            elif self.policy.strict and not match.identical:
                yield self._changed(locked, match, "the strict policy wants it term for term")
            elif not match.identical and self.problem.states_sorry(i):
                yield self._changed(locked, match, "the sorry in its statement is owed a proof")
        for i in sorted(self.problem.pinned):
            match = self.facts.findings[i].counterpart
            if match and match.difference is not None:
                name = self.problem.items[i].name
                message = f"the imported {name} has changed since the problem was locked"
                yield Violation(Rule.DEFINITION, None, message, (match.difference,))

    def bad_disproofs(self) -> Iterator[Violation]:
        for i, match in self.attempts.items():
            locked, item = self.problem.items[i], self.submission.items[match.item]
            line = self.submission.line_of(item)
            if holes := self.problem.holes_in([i]):
                hole = self.problem.items[holes[0]].name
                message = f"{locked.name} depends on the hole {hole}, so it cannot be disproved"
                yield Violation(Rule.DISPROOF, line, message)
            elif locked.spare:
                message = (
                    f"a proof of {locked.name} may also use {', '.join(locked.spare)}, which its "
                    "statement leaves out, so it cannot be disproved"
                )
                yield Violation(Rule.DISPROOF, line, message)
            elif match.difference is not None:
                message = f"{item.name} must state ¬ (∀ all binders of {locked.name}, its claim)"
                yield Violation(Rule.DISPROOF, line, message, _side_by_side(locked, item))

    def answer(self, i: int, answered: Sequence[Problem]) -> Answer:
        hole, j = self.problem.items[i], self.counterparts[i].item
        item = self.submission.items[j]
        for variant, findings in zip(answered, self.facts.answered, strict=True):
            for k in variant.stated:
                match = findings[k].counterpart
                # An answer that does not elaborate leaves a sorry, which would match anything.
                filled = variant.items[k].name == hole.name and not variant.is_open(k)
                if filled and match and match.item == j and match.identical:
                    return Answer(hole.name, item.value or "", needs_review=False)
        return Answer(hole.name, item.value or "", True, self._new_definitions_in(j))

    def _new_definitions_in(self, j: int) -> tuple[str, ...]:
        """The text of an answer and of the helpers that give it its value, last first."""
        reached, texts = {j}, []
        for k in range(j, -1, -1):
            item = self.submission.items[k]
            if k in reached and not item.proof and (k == j or k not in self.given):
                reached.update(self.facts.items[k].uses)
                texts.append(item.shown)
        return tuple(filter(None, texts))

    def _is_namesake(self, i: int, match: Match) -> bool:
        """An example that is disproved and left out passes its number on to the next one."""
        locked, findings = self.problem.items[i], self.facts.findings
        disproof = findings[self.problem.parent(i)].disproof
        return locked.transient and locked.proof and bool(disproof) and match.difference is not None

    def _in_file(self, match: Match) -> bool:
        return self.submission.items[match.item].origin != "imported"

    def _missing(self, locked: Item) -> Violation:
        message, line = f"{locked.name} is not declared", None
        others = {other.name for other in self.problem.items} - {locked.name}
        for item in self.submission.items:
            alike = item.name.split(".")[-1] == locked.name.split(".")[-1]
            if item.stated and alike and item.name not in others:
                declared = f"{'private ' if item.private else ''}{item.name}"
                message = f"{locked.name} is not declared; the file has {declared}"
                line = self.submission.line_of(item)
        return Violation(Rule.MISSING, line, message, labelled("locked:", locked.shown))

    def _changed(self, locked: Item, match: Match, difference: str) -> Violation:
        item = self.submission.items[match.item]
        rule = Rule.STATEMENT if locked.proof else Rule.DEFINITION
        message = f"{locked.name} is changed: {difference}"
        return Violation(rule, self.submission.line_of(item), message, _side_by_side(locked, item))


def labelled(label: str, text: str) -> tuple[str, ...]:
    lines = enumerate(text.splitlines())
    return tuple(f"{'' if number else label:<11}{line}" for number, line in lines)


def _side_by_side(locked: Item, item: Item) -> tuple[str, ...]:
    return labelled("locked:", locked.shown) + labelled("submitted:", item.shown or locked.shown)
