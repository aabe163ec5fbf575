"""Generated rows with known verdicts. No two texts of a workload are the same."""

import random
from dataclasses import dataclass


@dataclass(frozen=True)
class Sample:
    id: str
    statement: str
    code: str
    right: bool


# Binders and claim, and a proof. `a`, `b` and `c` stand for small numbers.
_MATHLIB = [
    ("(x y : ℝ) (h : {a} * x + y = {b}) (k : y ≤ 0) : {b} ≤ {a} * x", "linarith"),
    (
        "(x y : ℝ) : 2 * {a} * x * y ≤ {a} ^ 2 * x ^ 2 + y ^ 2",
        "nlinarith [sq_nonneg ({a} * x - y)]",
    ),
    ("(x y : ℝ) : (x + {a} * y) ^ 2 = x ^ 2 + 2 * {a} * x * y + {a} ^ 2 * y ^ 2", "ring"),
    ("(x : ℝ) (h : 0 < x) : 0 < {a} * x ^ 3 + {b} / x", "positivity"),
    ("(x : ℝ) (h : x = {a}) : x ^ 2 / {b} < {a} * {a} + {c}", "subst h\n  norm_num"),
    ("(x : ℚ) (h : x ≠ 0) : ({a} * x + {b}) / x = {a} + {b} / x", "field_simp"),
]
_CORE = [
    ("(m n : Nat) (h : m + {a} ≤ n) : m * {b} % {b} + m < n + {c}", "omega"),
    ("(l : List Nat) : (l ++ [{a}, {b}]).reverse.length = l.length + 2", "simp"),
    ("(x y : Int) (h : x = y + {a}) : x * x = y * y + 2 * {a} * y + {a} * {a}", "grind"),
]


def _claim(rng: random.Random, templates: list[tuple[str, str]], n: int) -> tuple[str, str]:
    numbers = {letter: rng.randrange(2, 90) for letter in "abc"}
    claim, proof = templates[n % len(templates)]
    return claim.format(**numbers), proof.format(**numbers)


def _templates(header: str) -> list[tuple[str, str]]:
    return _MATHLIB + _CORE[:2] if header else _CORE


def short(header: str, rows: int, rng: random.Random) -> list[Sample]:
    """One right one-line proof for each statement: nothing to share, and all of it to judge."""
    samples = []
    for n in range(rows):
        claim, proof = _claim(rng, _templates(header), n)
        start = f"{header}theorem short{n} {claim} := by\n  "
        samples.append(Sample(f"short{n}", f"{start}sorry\n", f"{start}{proof}\n", True))
    return samples


def attempts(header: str, rows: int, rng: random.Random) -> list[Sample]:
    """Eight attempts at each statement, as for pass@8, with no lemmas."""
    return _attempts(header, rows, rng, size=8, helpers=0)


def groups(header: str, rows: int, rng: random.Random) -> list[Sample]:
    """Thirty-two attempts at each statement, which share four proved lemmas."""
    return _attempts(header, rows, rng, size=32, helpers=4)


def _attempts(header: str, rows: int, rng: random.Random, size: int, helpers: int) -> list[Sample]:
    """Every second attempt is wrong, in its last tactic."""
    samples = []
    for g in range(-(-rows // size)):
        lemmas = ""
        for n in range(helpers):
            claim, proof = _claim(rng, _templates(header), g + 1 + n)
            lemmas += f"theorem step{g}_{n} {claim} := by\n  {proof}\n\n"
        claim, proof = _claim(rng, _templates(header), g)
        main = f"theorem group{g} {claim} := by\n  "
        for n in range(size):
            right = n % 2 == 0
            # Cheap, but no attempt can reuse a tactic of another.
            used = f"@step{g}_{n % helpers}" if helpers else "True.intro"
            first = f"have used{n} := {used}\n  clear used{n}\n  "
            last = proof if right else f"{proof}\n  rfl"
            code = f"{header}{lemmas}{main}{first}{last}\n"
            samples.append(Sample(f"group{g}", f"{header}{main}sorry\n", code, right))
    return samples


WORKLOADS = {"short": short, "attempts": attempts, "groups": groups}
