"""The rules on what a submission rests on: the kernel's checks, axioms and `sorry`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from safeverify.facts import Facts
from safeverify.problem import Problem
from safeverify.verdict import SORRY, STANDARD_AXIOMS, Policy, Rule, Violation
from safeverify.worker_export import Export

Axiom = int | str
"""A submitted item, or the name of a trusted import's axiom."""

_NATIVE = {"Lean.ofReduceBool", "Lean.ofReduceNat", "Lean.trustCompiler"}
_MOST = 100
"""How many axioms are explained, and how long a chain gets, whatever a submission holds."""
NEEDS_SETTING = "which the judge refuses without the operator's setting allow_bv_decide"


def native_tactic(axiom: str) -> str | None:
    """The tactic that adds an axiom with such a name. Any axiom can have one, so it is a hint."""
    parts = axiom.split(".")
    if "_native" in parts[:-1]:
        return parts[parts.index("_native") + 1]
    return "native_decide" if axiom in _NATIVE else None


@dataclass(frozen=True)
class _Route:
    names: tuple[str, ...]
    """From a submitted item down to an axiom."""
    entry: int
    """The last item on the way that the submission answers for, if `blamed`."""
    blamed: bool


@dataclass(frozen=True)
class Foundations:
    """Declarations are indices into the submission's items."""

    problem: Problem
    submission: Export
    facts: Facts
    policy: Policy

    @cached_property
    def allowed(self) -> set[Axiom]:
        matches = (
            self.facts.findings[i].counterpart for i in self.problem.axioms(self.policy.axioms)
        )
        given = {match.item for match in matches if match and match.difference is None}
        imported = STANDARD_AXIOMS | self.policy.axioms | set(self.facts.inherited_axioms)
        return {*given, *(imported - {SORRY}), *self.certified}

    @cached_property
    def certified(self) -> set[Axiom]:
        return set(self.facts.certified if self.policy.bv_decide else ())

    def axioms(self, j: int) -> list[Axiom]:
        return [*self.facts.items[j].submitted_axioms, *self.facts.items[j].imported_axioms]

    def forbidden(self, j: int) -> list[Axiom]:
        return [axiom for axiom in self.axioms(j) if axiom not in self.allowed]

    def sound(self, j: int) -> bool:
        return self.facts.items[j].status == "checked" and not self.forbidden(j)

    def name(self, axiom: Axiom) -> str:
        return axiom if isinstance(axiom, str) else self.submission.items[axiom].name

    def kernel_violations(self) -> Iterator[Violation]:
        for item, checked in zip(self.submission.items, self.facts.items, strict=True):
            line = self.submission.line_of(item)
            where = " (in an imported file of the project)" if item.origin == "imported" else ""
            if checked.status == "native":
                yield Violation(Rule.NATIVE, line, f"{item.name}{where} trusts compiled code")
            elif checked.status == "refused":
                message = f"the kernel refuses {item.name}{where}: {checked.reason}"
                yield Violation(Rule.KERNEL, line, message)

    def axiom_violations(
        self, owed: list[int], unfinished: set[int], sketched: set[int]
    ) -> Iterator[Violation]:
        """`owed` must be sound. `unfinished` may hold a `sorry` if unused, `sketched` even if used.

        Each fault is reported once, where it enters, with a chain from an owed item if any uses it.
        """
        items, due = self.submission.items, set(owed)
        excused = self._with_siblings(unfinished | sketched) - due
        # Nothing can use an example, so one that is not owed is only kept free of `sorry`.
        usable = (j for j, x in enumerate(items) if x.origin != "imported" and not x.transient)
        others = [j for j in usable if j not in due]
        starts = [*owed, *sorted(others, key=lambda j: not items[j].stated)]
        sorried: set[int | None] = set()
        for axiom in list(dict.fromkeys(a for j in starts for a in self.forbidden(j)))[:_MOST]:
            spared = excused if axiom == SORRY else set()
            routes = self._routes(axiom, spared & self._with_siblings(sketched), spared)
            reported = sorried if axiom == SORRY else set()
            for j in starts:
                route = routes.get(j)
                if route and j not in spared and items[route.entry].command not in reported:
                    reported.add(items[route.entry].command)
                    yield from self._explain(axiom, route)
        yield from self._unchecked(excused, sorried)

    def _unchecked(self, excused: set[int], reported: set[int | None]) -> Iterator[Violation]:
        """Faults in what the kernel never sees: new examples, and unsafe or partial code."""
        submission = self.submission
        for j, item in enumerate(submission.items):
            unchecked = self.facts.items[j].status != "checked"
            if item.kind == "axiom" and unchecked and j not in self.allowed:
                yield Violation(Rule.AXIOM, submission.line_of(item), f"{item.name} is a new axiom")
        skipped = reported | {submission.items[j].command for j in excused}
        given = len(self.problem.export.nameless_sorries()) if self.problem.chosen else 0
        tolerated = submission.nameless_sorries()[:given]
        for index, command in enumerate(submission.commands):
            if command.has_sorry and index not in skipped and command not in tolerated:
                for line in command.sorry_lines or (() if command.failed else [command.line]):
                    yield Violation(Rule.SORRY, line, "no sorry may remain, even unused")

    def _with_siblings(self, chosen: set[int]) -> set[int]:
        """These items and the auxiliaries that their commands made."""
        items = self.submission.items
        commands = {items[j].command for j in chosen} - {None}
        return chosen | {j for j, x in enumerate(items) if not x.stated and x.command in commands}

    def _routes(self, axiom: Axiom, barred: set[int], spared: set[int]) -> dict[int, _Route]:
        """For each item that reaches the axiom without passing a barred one, a shortest way."""
        routes: dict[int, _Route] = {}
        for j, checked in enumerate(self.facts.items):
            blamed = self.submission.items[j].origin != "imported" and j not in spared
            direct = () if j == axiom else next((p for p in checked.paths if p[-1] == axiom), None)
            onward = [routes[used] for used in checked.uses if used in routes]
            if j in barred or axiom not in self.axioms(j):
                continue
            if direct is not None:
                routes[j] = _Route((self.name(j), *direct), j, blamed)
            elif onward:
                rest = min(onward, key=lambda route: len(route.names))
                names = (self.name(j), *rest.names)
                names = names if len(names) <= _MOST else (*names[:10], "…", *names[-10:])
                routes[j] = _Route(names, rest.entry if rest.blamed else j, blamed or rest.blamed)
        return routes

    def _explain(self, axiom: Axiom, route: _Route) -> Iterator[Violation]:
        names, entry = route.names, route.entry
        details = (" → ".join(names),) if len(names) > 1 + (axiom == SORRY) else ()
        item = self.submission.items[entry]
        command = self.submission.command_of(item)
        lines: tuple[int | None, ...] = (self.submission.line_of(item),)
        name = self.name(axiom)
        if axiom == SORRY:
            rule, message = Rule.SORRY, f"{names[0]} rests on sorry"
            lines = command.sorry_lines if command and command.sorry_lines else lines
        elif native_tactic(name) == "bv_decide":
            unchecked = "but the judge finds no valid certificate"
            why = unchecked if self.policy.bv_decide else NEEDS_SETTING
            rule, message = Rule.NATIVE, f"{names[0]} uses bv_decide, {why}"
        elif native_tactic(name):
            rule, message = Rule.NATIVE, f"{names[0]} trusts compiled code. Try `decide +kernel`."
        elif axiom == entry:
            rule, message = Rule.AXIOM, f"{name} is a new axiom"
        else:
            rule, message = Rule.AXIOM, f"{names[0]} rests on the axiom {name}"
        # Lean itself puts a sorry or an axiom where a command fails, and that error is reported.
        failed = command and command.failed and not command.sorry_lines and self.submission.errors
        if failed and axiom in (SORRY, entry):
            return
        for line in lines:
            yield Violation(rule, line, message, details)
