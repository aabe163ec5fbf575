"""Ideas from the shape of a goal: its definitions, inductions, cases and witnesses."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain, count

from lean_mcp.api.automation.ideas import Argument, Idea, Tactic, closing, named
from lean_mcp.engine.operations.goal_facts import Accumulator, Definition, Facts, LocalFacts

GRIND = Tactic("grind", heartbeats=6000)
SIMP, SIMP_ALL = Tactic("simp"), Tactic("simp_all")

QUICK = [
    *closing(0, Tactic("rfl", heartbeats=300), Tactic("trivial", heartbeats=300), "omega"),
    *closing(0, SIMP, "ring1", "positivity", "linarith", GRIND, SIMP_ALL, "norm_num"),
]
"""For any goal, before it is read. Those that the imports lack do not parse."""

NUMBERS = {"Nat", "Int", "Rat", "Real", "Complex", "NNReal", "PNat"}
LOGIC = {
    *("Eq", "Ne", "Not", "And", "Or", "Iff", "Exists", "True", "False", "HEq", "ite", "dite", "id"),
    *("GE.ge", "GT.gt", "OfNat.ofNat", "Decidable.decide", "Bool.true", "Bool.false", "Bool"),
}
_NOTATION = re.compile(r"H[A-Z]|(L[ET]|Neg|Inv|Dvd|BEq|M(in|ax|embership)|GetElem\??)\.")
_BIT_VECTOR = re.compile(r"(BitVec|U?Int(8|16|32|64))\b")
_MOST_DEFINITIONS = 10
_MOST_INDUCTIONS = 3
_OPERATORS = ("++", "+", "*", "&&", "||")


def arguments(definitions: list[Definition]) -> tuple[Argument, ...]:
    return tuple(Argument(found.name, found.full) for found in definitions)


class Shape:
    """A goal's facts, with the tactics that fit it."""

    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.hypotheses = [local for local in facts.locals if local.proof]
        self.values = [local for local in facts.locals if local.value and not local.proof]
        self.own = [d for d in facts.definitions if d.own and d.depth < 3][:_MOST_DEFINITIONS]
        library = [d for d in facts.definitions if not (d.own or d.predicate or d.full in LOGIC)]
        # A method with a symbol for it has lemmas, and unfolding it hides them.
        self.library = [d for d in library if not (d.method and _NOTATION.match(d.full))]
        self.ordered_field = not {"Real", "Rat", "NNReal"}.isdisjoint(facts.constants)
        self.has_bit_vectors = any(map(_BIT_VECTOR.match, facts.constants))
        self.simp = SIMP.using(arguments([d for d in self.own if not d.predicate]))
        self.simp_all = replace(self.simp, head="simp_all")
        self.grind = GRIND.using(arguments([d for d in self.own if not d.bundle]))

    @cached_property
    def closers(self) -> tuple[Tactic, ...]:
        """What is tried on each goal that an opener leaves."""
        if self.ordered_field:
            return (*map(Tactic, ("norm_num", "linarith", "positivity")), self.grind)
        both = replace(self.simp_all, heartbeats=GRIND.heartbeats).then("<;> grind")
        return (self.simp_all, self.grind, Tactic("omega"), both)

    def opening(self, cost: float, opener: Tactic | str, follow: float, kind: str = "") -> Idea:
        """An idea that loses nothing."""
        opener = Tactic(opener) if isinstance(opener, str) else opener
        return Idea(cost, opener, self.closers, follow, safe=True, kind=kind)

    def guess(self, cost: float, opener: Tactic | str, follow: float, kind: str = "") -> Idea:
        return replace(self.opening(cost, opener, follow, kind), safe=False)

    def generalizing(self, *fixed: LocalFacts) -> str:
        needed = {name for local in fixed for name in (local.name, *local.needs)}
        free = [v.name for v in self.values if v.name not in needed and needed.isdisjoint(v.needs)]
        return f" generalizing {' '.join(free)}" if free else ""


def normal_form(shape: Shape) -> Idea | None:
    """A step that only uncovers what is there. The search goes on from its result."""
    if bundles := [d for d in shape.own if d.bundle and d.depth == 0]:
        at = "at *" if shape.hypotheses else ""
        return Idea(0, Tactic("simp only", arguments(bundles), at), (), 0, True, "unfolding")
    taken = {local.name for local in shape.facts.locals}

    def fresh(name: str) -> str:
        names = chain([name], (f"{name}_{number}" for number in count(1)))
        taken.add(found := next(name for name in names if name not in taken))
        return found

    needed = {name for local in shape.facts.locals for name in local.needs}
    lines = []
    for claim in shape.hypotheses:
        if claim.components[1:] and claim.name not in needed:
            names = ", ".join(fresh(part or claim.name) for part in claim.components)
            lines.append(f"obtain ⟨{names}⟩ := {claim.name}")
    return Idea(0, Tactic("\n".join(lines)), (), 0, True) if lines else None


def structural_ideas(shape: Shape, *, inductions: int) -> Iterator[Idea]:
    """`inductions` counts those that led to this goal."""
    yield from closing(0, shape.simp_all, shape.grind)
    yield from _unfoldings(shape)
    yield from _target_steps(shape)
    yield from _cases(shape)
    yield from _general_closers(shape)
    # The recursion that a definition hides is better seen once that is unfolded.
    hidden = any(d.recursive and d.depth for d in shape.own) and not any(
        d.recursive and not d.depth for d in shape.own
    )
    for idea in (*_inductions(shape), *_helper_lemmas(shape)) if inductions < 2 else ():
        yield replace(idea, cost=idea.cost + 2 * inductions + 1.5 * hidden)


def _general_closers(shape: Shape) -> Iterator[Idea]:
    yield from closing(0.5, shape.simp.using(named(["*"])), Tactic("decide", heartbeats=1000))
    yield from closing(1, *shape.closers, shape.simp.then("<;> omega"))
    yield from closing(2, Tactic("solve_by_elim", heartbeats=1500), "ac_rfl", "tauto")
    yield from closing(2, Tactic("aesop", heartbeats=8000))
    if shape.simp.arguments:
        yield from closing(2.5, Tactic("aesop (add simp", shape.simp.arguments, ")", 8000))
    if {"BitVec", "UInt8", "UInt16", "UInt32", "UInt64", "USize"} & set(shape.facts.constants):
        yield from closing(1.5, "bv_omega", "bv_normalize")
    yield from closing(1.5, Tactic("decide +revert", heartbeats=1000))
    computing = 3.5 if shape.facts.locals else 0.7
    yield from closing(computing, Tactic("decide +kernel", heartbeats=8000), "cbv")
    deeper = "grind (splits := 30) (ematch := 12) (gen := 14)"
    yield from closing(5, Tactic(deeper, shape.grind.arguments, heartbeats=25_000))
    yield from closing(5.5, Tactic("hammer", heartbeats=60_000))
    yield from closing(5.5, Tactic("duper", named(["*"]), heartbeats=30_000))


def _unfoldings(shape: Shape) -> Iterator[Idea]:
    at = "at *" if shape.hypotheses else ""
    seen = [d for d in shape.own if d.depth == 0 and not d.predicate]
    if wrappers := [d for d in seen if not d.recursive]:
        yield shape.opening(0.5, Tactic("simp only", arguments(wrappers), at), 0.3, "unfolding")
        yield shape.opening(1.5, shape.simp_all, 1)
        for wrapper in wrappers[:3] if wrappers[1:] else ():
            yield shape.opening(2, Tactic(f"unfold {wrapper.name} {at}".strip()), 1)
    else:
        yield shape.opening(2, shape.simp_all, 1)
    for definition in [d for d in seen if d.recursive and d.full in shape.facts.target][:2]:
        yield shape.opening(2, f"rw [{definition.name}]", 1.5, "unfolding")
        yield shape.opening(2.5, f"unfold {definition.name}", 1.5)
    library = arguments(shape.library[:6])
    for rank, one in enumerate(library):
        yield from closing(1.5 + rank / 4, shape.simp_all.using([one]), shape.grind.using([one]))
        yield shape.opening(2.5 + rank / 3, f"unfold {one.text} {at}".strip(), 1.5, "unfolding")
    if library[1:]:
        yield from closing(2, shape.simp_all.using(library), shape.grind.using(library))


def _target_steps(shape: Shape) -> Iterator[Idea]:
    facts = shape.facts
    if facts.head in ("And", "Iff"):
        yield shape.opening(1, "constructor", 0.7)
    elif facts.head == "Or":
        yield from (shape.guess(2, side, 1.5) for side in ("left", "right"))
    elif facts.head == "Exists":
        yield from _witnesses(shape)
    elif facts.head == "Eq":
        if facts.carrier == "Bool":
            yield shape.opening(2.5, "rw [Bool.eq_iff_iff]", 1.5)
        elif facts.carrier not in NUMBERS:
            yield shape.opening(1.5, "ext", 1.5, "extensionality")
            yield shape.opening(3, "ext1", 1.5)
        if facts.carrier == "List":
            yield shape.opening(2.5, "apply List.ext_getElem", 1.5)
        yield shape.guess(3, "congr 1", 1.5)
    elif any(d.predicate and d.full == facts.head for d in facts.definitions):
        yield from closing(1, Tactic("repeat' first | assumption | constructor", heartbeats=500))
        yield shape.guess(1.5, "constructor", 1)
    elif facts.head in ("Not", "Ne"):
        yield shape.opening(2, "intro _", 1)
    for claim in [h for h in shape.hypotheses if h.binders][-3:]:
        yield shape.guess(2.5, f"apply {claim.name}", 1.5)
        yield shape.opening(2.5, f"rw [{claim.name}]", 1.5)


def _witnesses(shape: Shape) -> Iterator[Idea]:
    facts = shape.facts
    yield from closing(0.5, "exact ⟨_, rfl⟩", "exact ⟨_, by assumption⟩")
    terms = facts.witnesses[:6]
    if facts.carrier in NUMBERS:
        terms = [*terms, "0", "1", *(f"{term} + 1" for term in terms[:3])]
        terms += [f"{term} {step}" for term in terms[:2] for step in ("- 1", "/ 2")]
        numbers = sorted({*range(2, 21), *facts.numerals[:8]})
        settle = tuple(Tactic(t, heartbeats=200) for t in ("decide", "omega", "norm_num"))
        yield from (Idea(2, Tactic(f"refine ⟨{n}, ?_⟩"), settle) for n in numbers)
    terms += {"List": ["[]"], "Bool": ["true", "false"]}.get(facts.carrier, [])
    for rank, term in enumerate(terms):
        yield shape.guess(1.2 + rank / 5, f"refine ⟨{term}, ?_⟩", 1, "witnesses")


def _cases(shape: Shape) -> Iterator[Idea]:
    facts = shape.facts
    if facts.branches:
        yield shape.opening(1.5, "split", 1, "cases")
        yield shape.opening(2.5, "repeat' split", 1.5)
        for claim in shape.hypotheses[-2:]:
            yield shape.opening(2.5, f"split at {claim.name}", 1)
    for call in [call for call in facts.calls if call.own and not call.recursive][:2]:
        yield shape.guess(1.7, f"fun_cases {call.text}", 1.5, "cases")
    finite = [v for v in shape.values if v.constructors and not v.recursive and v.head != "Real"]
    finite = sorted(finite, key=lambda value: (not value.in_target, value.constructors == 1))[:3]
    for rank, value in enumerate(finite):
        cost = 1.3 + rank / 3 + (value.constructors == 1 or value.head == "Int")
        yield shape.opening(cost, f"cases {value.name}", 1.5, "cases")
    for many in (2, 3):
        if len(finite) >= many:
            yield shape.opening(many, " <;> ".join(f"cases {v.name}" for v in finite[:many]), 2)
    for rank, value in enumerate([v for v in shape.values if v.recursive][::-1][:3]):
        yield shape.opening(2.2 + rank / 3, f"cases {value.name}", 1.5, "cases")
    for claim in shape.hypotheses:
        if claim.head == "Or" or (claim.constructors and claim.own):
            yield shape.opening(1.2, f"cases {claim.name}", 1, "cases")
        elif claim.head == "Dvd.dvd" and facts.carrier in NUMBERS:
            yield shape.opening(2.5, f"obtain ⟨_, rfl⟩ := {claim.name}", 1.5)


def _inductions(shape: Shape) -> Iterator[Idea]:
    calls = sorted(shape.facts.calls, key=lambda call: (not call.own, not call.general))
    calls = [call for call in calls if call.recursive]
    for rank, call in enumerate(calls[:_MOST_INDUCTIONS]):
        cost = 0.8 + rank / 3 + (not call.general) + 1.5 * (not call.own)
        idea = shape.opening(cost, f"fun_induction {call.text}", 1.2, "induction")
        yield replace(idea, safe=call.general)
    majors = [call.major for call in calls]
    variables = sorted(
        (value for value in shape.values if value.recursive),
        key=lambda value: (value.name not in majors, value.head == "Nat", not value.in_target),
    )
    rules = [h for h in shape.hypotheses if h.recursive and h.head not in ("Nat.le", "Acc")]
    for rank, local in enumerate([*rules[:2], *variables[:_MOST_INDUCTIONS]]):
        likely = local.proof or local.name in majors or (local.head != "Nat" and not majors)
        cost = 1 + rank / 3 + (not likely)
        plain = f"induction {local.name}"
        general = plain + shape.generalizing(local)
        yield shape.opening(cost, general, 1.2, "induction")
        yield shape.opening(cost + 0.8, plain, 2)
        if local.head == "List" and not local.proof:
            yield shape.opening(cost + 3, f"{plain} using List.reverseRecOn", 2)
        if local.head == "Nat":
            yield shape.opening(cost + 3.5, f"{plain} using Nat.strongRecOn", 2)


def _helper_lemmas(shape: Shape) -> Iterator[Idea]:
    """A call with a fixed accumulator gives too weak an induction hypothesis. These guess the
    claim for any accumulator. A guess counts only if the goal follows from it."""
    for call in sorted(shape.facts.calls, key=lambda call: not call.own)[:2]:
        for found in call.accumulators:
            for claim in _generalisations(found, shape.facts.head) if found.initial else ():
                initial = bracketed(found.initial or "")
                lemma = f"suffices general : ∀ {found.name} : {found.type}, {claim} by"
                opener = Tactic(f"{lemma}\n  simpa using general {initial}", heartbeats=500)
                yield Idea(1.2, opener, (), 0, kind="helper lemmas")


def _generalisations(found: Accumulator, head: str) -> Iterator[str]:
    side, alone, other = found.side, found.side_alone, found.other
    if side and alone and other:
        if head == "Iff":
            yield from (f"{side} ↔ ({alone}) {joint} ({other})" for joint in "∨∧")
            return
        for operator in _OPERATORS:
            yield f"{side} = ({bracketed(alone)} {operator} {bracketed(other)})"
        yield f"{side} = {bracketed(other)} ++ {bracketed(alone)}"
        yield f"{side} = {bracketed(alone)}.reverse ++ {bracketed(other)}"
        yield f"{side} = max {bracketed(alone)} {bracketed(other)}"
    if found.claim and found.claim_alone:
        yield f"({found.claim_alone}) → {found.claim}"


def bracketed(term: str) -> str:
    return f"({term})" if " " in term else term
