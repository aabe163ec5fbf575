"""Squares for `nlinarith`, found by exact arithmetic on a goal's polynomials."""

from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from itertools import combinations, product
from math import lcm, prod

from lean_mcp.engine.operations.goal_facts import Comparison, NumberTerm

Polynomial = dict[tuple[str, ...], Fraction]
"""The coefficient of each product of atoms."""

_MOST_PRODUCTS = 4000
_GRID = [Fraction(n) for n in (1, 0, -1, 2, -2, 3, -3, 4, 5, 6, "1/2", "-1/2", "1/3", "3/2", "1/4")]
_GRID_SIZES = (15, 15, 6, 3)
"""By the number of atoms."""


def _sum(a: Polynomial, b: Polynomial, factor: Fraction | int = 1) -> Polynomial:
    found = {key: a.get(key, 0) + factor * b.get(key, Fraction(0)) for key in a | b}
    return {key: value for key, value in found.items() if value}


def _product(a: Polynomial, b: Polynomial) -> Polynomial:
    if len(a) * len(b) > _MOST_PRODUCTS:
        raise OverflowError
    found: Polynomial = defaultdict(Fraction)
    for (left, x), (right, y) in product(a.items(), b.items()):
        found[tuple(sorted(left + right))] += x * y
    return _sum({}, found)


def polynomial(term: NumberTerm) -> Polynomial:
    """Raises `OverflowError` if it has too many terms."""
    parts = [*map(polynomial, term.parts)]
    match term.op:
        case "+" | "-":
            return _sum(parts[0], parts[1], 1 if term.op == "+" else -1)
        case "*":
            return _product(*parts)
        case "/":
            return _sum({}, parts[0], Fraction(1, term.number))
        case "^":
            found: Polynomial = {(): Fraction(1)}
            for _ in range(term.number):
                found = _product(found, parts[0])
            return found
    return {(term.atom,): Fraction(1)} if term.atom else _sum({}, {(): Fraction(term.number)})


def _written(form: Polynomial) -> str:
    """A multiple with whole coefficients, the first of them positive."""
    terms = sorted(form.items(), key=lambda term: (-len(term[0]), term[0]))
    scale = lcm(*(value.denominator for value in form.values())) * (1 if terms[0][1] > 0 else -1)
    text = ""
    for atoms, value in terms:
        size = abs(value * scale)
        factors = [str(size)] * (size != 1 or not atoms) + [*atoms]
        text += f" {'-' if value * scale < 0 else '+'} {' * '.join(factors)}"
    return text.removeprefix(" + ")


def completed_squares(form: Polynomial) -> Iterator[str]:
    """Completes the square in one variable after another. For a quadratic that is never negative,
    these squares add up to it."""
    for atom in sorted({atom for atoms in form for atom in atoms}):
        if (lead := form.get((atom, atom), 0)) <= 0:
            continue
        base: Polynomial = {(atom,): Fraction(1)}
        for atoms, value in form.items():
            if atoms.count(atom) == 1:
                base[tuple(a for a in atoms if a != atom)] = value / (2 * lead)
        yield _written(base)
        form = _sum(form, _product(base, base), -lead)


def _tight_point(goal: Polynomial, given: list[tuple[Polynomial, bool]]) -> dict[str, Fraction]:
    """Values at which the hypotheses hold and both sides of the goal are equal."""
    atoms = sorted({atom for form, _ in [(goal, True), *given] for key in form for atom in key})
    if not 0 < len(atoms) <= len(_GRID_SIZES):
        return {}
    for values in product(_GRID[: _GRID_SIZES[len(atoms) - 1]], repeat=len(atoms)):
        point = dict(zip(atoms, values, strict=True))
        margins = ((_value(form, point), equal) for form, equal in [(goal, True), *given])
        if any(values) and all(m == 0 if equal else m >= 0 for m, equal in margins):
            return point
    return {}


def _value(form: Polynomial, point: dict[str, Fraction]) -> Fraction | int:
    return sum(value * prod(point[atom] for atom in atoms) for atoms, value in form.items())


def square_hints(target: Comparison | None, hypotheses: list[Comparison]) -> Iterator[list[str]]:
    """Sets of terms whose squares may give the target, the likeliest first."""
    try:
        given = [(polynomial(found.margin), found.equal) for found in hypotheses[:8]]
        goal = polynomial(target.margin) if target else {}
        yield [*completed_squares(goal)]
        forms = [_sum(goal, form, -1) for form, _ in given]
        forms += [_sum(goal, form) for form, equal in given if equal]
        forms += [_sum({}, form, sign) for form, _ in given for sign in (1, -1)]
        yield [*dict.fromkeys(square for form in forms for square in completed_squares(form))][:6]
    except (OverflowError, RecursionError):
        return
    if goal and len(goal) < 40 and target and not target.equal:
        point = _tight_point(goal, given)
        apart = (_sum({(a,): point[b]}, {(b,): -point[a]}) for a, b in combinations(point, 2))
        shifted = (_sum({(atom,): Fraction(1)}, {(): -value}) for atom, value in point.items())
        yield [_written(form) for form in (*shifted, *apart) if form]
