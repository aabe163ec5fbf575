"""Ideas for goals about numbers. Most need Mathlib's tactics, and without them do not parse."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, product

from lean_mcp.api.automation.ideas import Argument, Idea, Tactic, closing, named
from lean_mcp.api.automation.shape import GRIND, NUMBERS, Shape, bracketed
from lean_mcp.api.automation.squares import square_hints

NLINARITH = Tactic("nlinarith", heartbeats=10_000)
_NORM_NUM = Tactic("norm_num", heartbeats=6000)
_ORDERS = ("LE.le", "LT.lt", "GE.ge", "GT.gt")
_MOST_CASES = 200

# The lemmas that turn a constant into plain arithmetic.
_EXPANSIONS = {
    "Nat.ModEq": ("Nat.ModEq",),
    "Int.ModEq": ("Int.ModEq",),
    "Even": ("Nat.even_iff", "Int.even_iff"),
    "Odd": ("Nat.odd_iff", "Int.odd_iff"),
    "abs": ("abs_le", "abs_lt"),
    "Finset.sum": ("Finset.sum_range_succ", "Finset.sum_Icc_succ_top"),
    "Finset.prod": ("Finset.prod_range_succ", "Finset.prod_Icc_succ_top"),
    "Nat.factorial": ("Nat.factorial_succ",),
    "Complex": ("Complex.ext_iff", "sq"),
    "Int.floor": ("Int.floor_eq_iff",),
    "Int.ceil": ("Int.ceil_eq_iff",),
    "IsLeast": ("IsLeast", "lowerBounds"),
    "IsGreatest": ("IsGreatest", "upperBounds"),
    "Prod": ("Prod.ext_iff",),
}


def _lemmas(*names: str) -> tuple[Argument, ...]:
    return tuple(Argument(name, name) for name in names)


def arithmetic_ideas(shape: Shape) -> Iterator[Idea]:
    facts = shape.facts
    if NUMBERS.isdisjoint(facts.constants) and not facts.numerals:
        return
    # In a goal about programs, arithmetic is seldom the hard part.
    aside = 2.0 if shape.own else 0.0
    for source in (_normal_forms, _inequalities, _denominators, _bounded_cases, _instances):
        for idea in source(shape):
            yield replace(idea, cost=idea.cost + aside)


def _normal_forms(shape: Shape) -> Iterator[Idea]:
    facts = shape.facts
    lemmas = _lemmas(*(name for c in facts.constants for name in _EXPANSIONS.get(c, ())))
    defining = named([h.name for h in shape.hypotheses if h.defines])
    known = named(["*"] if shape.hypotheses else [])
    yield from closing(0.7, _NORM_NUM.using(lemmas, known), NLINARITH)
    if lemmas or defining:
        yield shape.opening(0.7, Tactic("simp only", (*defining, *lemmas), "at *"), 0.5)
    yield shape.opening(1.2, _NORM_NUM.using(defining, lemmas).then("at *"), 1)
    yield shape.opening(1.5, "subst_vars", 1)
    yield shape.opening(2.2, "ring_nf at *", 1.5)
    if {"Nat.cast", "Int.cast", "Rat.cast", "NNReal.toReal"} & set(facts.constants):
        yield shape.opening(1.2, "norm_cast at *", 1, "casts")
        yield shape.opening(1.7, "push_cast at *", 1, "casts")
    if "Complex.I" in facts.constants:
        yield shape.opening(1.5, "ring_nf\nsimp only [Complex.I_sq]", 1)
    if "HPow.hPow" in facts.constants and any(h.name.startswith("ih") for h in shape.hypotheses):
        steps = _lemmas("pow_succ", "mul_add", "pow_add")
        yield shape.opening(1, Tactic("simp only", steps, "at *"), 1)


def _inequalities(shape: Shape) -> Iterator[Idea]:
    """`nlinarith` multiplies the hypotheses and hints in pairs, so it lacks only squares."""
    facts = shape.facts
    if not {"HMul.hMul", "HPow.hPow", "HDiv.hDiv"} & set(facts.constants):
        return
    names = [v.name for v in shape.values if v.head in ("Real", "Rat", "Int")][:4]
    pairs = list(combinations(names, 2))
    given = [claim.comparison for claim in shape.hypotheses if claim.comparison]
    groups = [
        *square_hints(facts.comparison, given),
        [f"{a} - {b}" for a, b in pairs],
        [*names, *(f"{a} {sign} {b}" for a, b in pairs for sign in "-+")],
        [*(f"{a} - {b}" for a, b in pairs), *(f"{a} {sign} 1" for a in names for sign in "-+")],
        [f"{a} {s} {b} {t} 1" for a, b in pairs[:1] for s, t in product("-+", repeat=2)],
        [f"{a} * {b} - {c} * {d}" for (a, b), (c, d) in combinations(pairs[:3], 2)],
    ]
    for rank, squares in enumerate(filter(None, groups)):
        hints = named([f"sq_nonneg {bracketed(square)}" for square in squares])
        yield from closing(0.5 + rank * 0.6, NLINARITH.using(hints), kind="nlinarith with squares")
    if facts.head in _ORDERS:
        yield from closing(2, "bound")
        yield shape.guess(2.5, "gcongr", 1.5)
    elif facts.head == "Eq" and facts.carrier in NUMBERS - {"Complex"}:
        yield shape.opening(3, "apply le_antisymm", 1)


def _denominators(shape: Shape) -> Iterator[Idea]:
    facts = shape.facts
    if not (shape.ordered_field or "Complex" in facts.constants) or not facts.denominators:
        return
    kind = "clearing denominators"
    yield shape.opening(1, "field_simp at *", 0.7, kind)
    yield shape.opening(1.5, "field_simp", 1, kind)
    for tactic in ("grind", "positivity", "intro _; simp_all", "intro _; nlinarith"):
        for relation in ("≠ 0", "> 0")[: 1 + (tactic == "grind")]:
            haves = (f"have : {d} {relation} := by {tactic}" for d in facts.denominators[:4])
            yield shape.opening(1.8, "\n".join([*haves, "field_simp at *"]), 1, kind)


def _bounded_cases(shape: Shape) -> Iterator[Idea]:
    facts = shape.facts
    whole = [v for v in shape.values if v.head in ("Nat", "Int")]
    settle = tuple(Tactic(t, heartbeats=1000) for t in ("omega", "simp_all +decide", "grind"))
    bounds = sorted({10, *(n for n in facts.numerals if 2 < n <= _MOST_CASES)})
    kind = "bounded cases"
    for rank, value in enumerate(whole[:3]):
        name = value.name
        split = f"interval_cases {name}"
        yield Idea(1.5, Tactic(split, heartbeats=8000), settle, 1.5, True, kind)
        for bound in dict.fromkeys([bounds[0], *bounds[-2:]]):
            for how in ("omega", "nlinarith"):
                limits = [f"{name} ≤ {bound}", f"-{bound} ≤ {name}"][: 1 + (value.head == "Int")]
                haves = "".join(f"have : {limit} := by {how}\n" for limit in limits)
                opener = Tactic(f"{haves}{split}", heartbeats=12_000)
                yield Idea(2.2 + rank / 2 + (how != "omega") / 2, opener, settle, 2, True, kind)
        for modulus in [m for m in dict.fromkeys(facts.moduli) if 1 < m <= 24][:2]:
            space = value.head
            rules = ("add_mod", "mul_mod", "pow_mod", "dvd_iff_mod_eq_zero")
            if space == "Int":
                rules = ("add_emod", "sub_emod", "mul_emod", "dvd_iff_emod_eq_zero")
            lemmas = (*_lemmas(*(f"{space}.{rule}" for rule in rules), f"{space}.ModEq"),)
            residues = " ∨ ".join(f"{name} % {modulus} = {k}" for k in range(modulus))
            pattern = " | ".join(["hr"] * modulus)
            opener = Tactic(f"obtain {pattern} : {residues} := by omega")
            closer = Tactic("simp_all", lemmas + _lemmas("pow_succ") * (space == "Int"))
            yield Idea(1.5, opener, (closer, GRIND), None, True, "residues")
    if len(whole) == 2:
        a, b = (value.name for value in whole)
        opener = Tactic(f"interval_cases {a} <;> interval_cases {b}", heartbeats=15_000)
        yield from closing(3.5, opener.then("<;> first | omega | simp_all"), kind=kind)
    for value in whole[:1]:
        for claim in shape.hypotheses:
            if claim.head in _ORDERS and claim.needs == [value.name] and value.head == "Nat":
                induction = f"induction {value.name}, {claim.name} using Nat.le_induction"
                yield shape.opening(2.2, induction, 1, "induction")


def _instances(shape: Shape) -> Iterator[Idea]:
    """A hypothesis about all numbers, at the numbers that are about."""
    facts = shape.facts
    general = [h for h in shape.hypotheses if h.domain in NUMBERS and not h.name.startswith("ih")]
    small = [n for n in facts.numerals if n <= 1000]
    for cost, points in ((1.7, sorted({0, 1, *small})[:8]), (2.7, range(10)), (3.2, range(-3, 4))):
        instances = [
            f"{claim.name} {point if point >= 0 else f'({point})'}"
            for claim in general[:3]
            for point in points
            if point >= 0 or claim.domain != "Nat"
        ]
        if instances:
            kind = "instances of hypotheses"
            yield from closing(cost - 1, Tactic("linarith", named(instances)), kind=kind)
            lines = [f"have := {instance}" for instance in instances]
            lines += [f"clear {' '.join(claim.name for claim in general[:3])}", "norm_num at *"]
            yield shape.guess(cost, Tactic("\n".join(lines), heartbeats=8000), 2.5, kind)
