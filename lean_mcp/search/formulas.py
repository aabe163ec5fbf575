"""Guesses the operators of a formula in Lean or LaTeX, and how they nest.

A query is often not valid Lean, so this reads anything and may be wrong. It only affects ranking.
Variables and types are dropped, and an equation has no direction.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from lean_mcp.search.words import squash

ANY = "*"
_NUMERAL = "OfNat.ofNat"
# Precedence, constant, spellings. A relation in `_FLIPPED` has its sides the other way round.
_INFIX = r"""
10 Iff ↔ ⇔ <-> \iff \leftrightarrow \Leftrightarrow
15 -> → ⇒ -> \to \implies \Rightarrow \rightarrow
20 Equiv ≃ \simeq
20 CategoryTheory.Iso ≅ \cong
20 CategoryTheory.Equivalence ≌
20 CategoryTheory.Adjunction ⊣ \dashv
22 CategoryTheory.Functor ⥤
22 Quiver.Hom ⟶
22 Function.Embedding ↪ \hookrightarrow
22 MonoidHom →*
22 AddMonoidHom →+
22 RingHom →+*
22 LinearMap →ₗ
22 AlgHom →ₐ
22 ContinuousLinearMap →L
22 Finsupp →₀
22 MulEquiv ≃*
22 AddEquiv ≃+
22 RingEquiv ≃+*
22 LinearEquiv ≃ₗ
22 AlgEquiv ≃ₐ
22 Homeomorph ≃ₜ
22 OrderIso ≃o
30 Or ∨ \lor \vee
35 And ∧ \land \wedge
50 Eq =
50 Ne ≠ != \ne \neq
50 LE.le ≤ <= \le \leq ≥ >= \ge \geq
50 LT.lt < \lt > \gt
50 Membership.mem ∈ ∉ \in \notin
50 HasSubset.Subset ⊆ \subseteq \subset
50 Dvd.dvd ∣ \mid
55 Prod ×
65 HAdd.hAdd +
65 HSub.hSub - −
65 HAppend.hAppend ++
65 Union.union ∪ \cup
67 List.cons ::
68 Max.max ⊔ \sqcup
69 Min.min ⊓ \sqcap
70 HMul.hMul * · \cdot \times
70 HDiv.hDiv / \div
70 HMod.hMod % \bmod
70 Inter.inter ∩ \cap
70 SDiff.sdiff \ \setminus
70 HasQuotient.Quotient ⧸
70 TensorProduct ⊗ \otimes
73 HSMul.hSMul •
75 HPow.hPow ^
80 Set.image ''
80 Set.preimage ⁻¹'
80 CategoryTheory.CategoryStruct.comp ≫
80 CategoryTheory.Functor.comp ⋙
90 Function.comp ∘ \circ
"""
_FLIPPED = frozenset([r"≥", r">=", r"\ge", r"\geq", r">", r"\gt"])
_PREFIX = r"""
5 -> ∀ \forall
5 Exists ∃ \exists
40 Not ¬ \neg \lnot
66 Finset.sum ∑ \sum
66 Finset.prod ∏ \prod
66 tsum ∑'
60 MeasureTheory.integral ∫ \int
60 MeasureTheory.lintegral ∫⁻
60 Set.iUnion ⋃ \bigcup
60 Set.iInter ⋂ \bigcap
60 iSup ⨆
60 iInf ⨅
74 Neg.neg - −
95 Real.sqrt √ \sqrt
95 Finset.card #
"""
_OTHER = r"""
0 Inv.inv ⁻¹
0 Compl.compl ᶜ
0 Nat.factorial !
0 Norm.norm ‖ \| \lVert \rVert
0 abs | \lvert \rvert
0 Inner.inner ⟪ \langle
0 Int.floor ⌊ \lfloor
0 Int.ceil ⌈ \lceil
0 Top.top ⊤ \top
0 Bot.bot ⊥ \bot
0 EmptyCollection.emptyCollection ∅ \emptyset \varnothing
0 Nat ℕ
0 Int ℤ
0 Rat ℚ
0 Real ℝ
0 Complex ℂ
0 NNReal ℝ≥0
0 ENNReal ℝ≥0∞
0 nhds 𝓝
0 CategoryTheory.CategoryStruct.id 𝟙
"""


def _table(text: str) -> dict[str, tuple[int, str]]:
    rows = (line.split() for line in text.strip().split("\n"))
    return {sign: (int(level), name) for level, name, *signs in rows for sign in signs}


_INFIXES, _PREFIXES = _table(_INFIX), _table(_PREFIX)
NOTATION = {sign: name for sign, (_, name) in (_PREFIXES | _INFIXES | _table(_OTHER)).items()}
"""The constant that a sign stands for. Implication and `∀` are `->`."""
_SIGNS = sorted((s for s in NOTATION if not s[1:].isascii() or not s[1:].isalpha()), key=len)
_TOKEN = re.compile(
    "|".join([r"\\[A-Za-z]+", r"\\[,;! {}]", "=>", ":=", *map(re.escape, reversed(_SIGNS))])
    + r"|\.?[^\W\dᶜ¹](?:[^\Wᶜ¹]|['?]|\.(?=[^\W\d]))*|\d+|\S"
)
_CLOSERS = dict(zip("([{⟨⟪⌊⌈‖|", ")]}⟩⟫⌋⌉‖|", strict=True)) | {r"\|": r"\|"}
_CLOSERS |= {rf"\l{name}": rf"\r{name}" for name in ("Vert", "vert", "angle", "floor", "ceil")}
_POSTFIXES = ("⁻¹", "ᶜ", "!")
_LAYOUT = re.compile(r"\\(?:left|right|[bB]ig[lr]?|mathrm|operatorname|text)(?![a-z])|\\[,;!]|[$`]")
_ESCAPE = re.compile(r"\\(?=['{}#_ ])")
_QUOTED = re.compile(r"`([^`]+)`|\$([^$]+)\$")
_MAX_TOKENS = 300
_LETTERS = (
    "alpha beta gamma delta epsilon eta theta iota kappa lambda mu nu xi rho sigma tau phi psi"
)
GREEK = frozenset(f"\\{var}{letter}" for letter in _LETTERS.split() for var in ("", "var"))
"""Letters that are mostly variables."""
_MAX_DEPTH = 40
# In LaTeX, `a (b + c)` is a product and `f (b + c)` is not.
_FACTORS = frozenset("abckmnrstxyz")


class Term(NamedTuple):
    head: str
    arguments: tuple["Term", ...] = ()


_VARIABLE = Term(ANY)


def tokens(text: str) -> list[str]:
    return _TOKEN.findall(text)


class _Parser:
    """By precedence climbing. What it does not understand, it takes for a variable."""

    def __init__(self, signs: Sequence[str], latex: bool) -> None:
        self._left = list(reversed(signs[:_MAX_TOKENS]))
        self._latex = latex
        self._closers: list[str] = []
        self._depth = 0
        self.parts: list[Term] = []
        """Every term that was read, including those of hypotheses."""

    def last(self) -> Term:
        """The last of several terms, as in `hypothesis, hypothesis : conclusion`."""
        term = self._term(0)
        while self._next():
            self._left.pop()
            if self._next():
                term = self._term(0)
        return term

    def _make(self, head: str, *arguments: Term) -> Term:
        self.parts.append(Term(head, arguments))
        return self.parts[-1]

    def _next(self) -> str:
        ended = not self._left or self._left[-1] in self._closers[-1:]
        return "" if ended else self._left[-1]

    def _term(self, least: int) -> Term:
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            self._left.clear()
        term = self._operand()
        while (sign := self._next()) in _INFIXES and _INFIXES[sign][0] >= least:
            self._left.pop()
            level, name = _INFIXES[sign]
            if name == "HPow.hPow" and self._left[-4:] == ["}", "1", "-", "{"]:
                del self._left[-4:]
                term = self._make("Inv.inv", term)
                continue
            to_the_right = level < 50 or name in ("HPow.hPow", "List.cons")
            right = self._term(level + (not to_the_right))
            sides = (right, term) if sign in _FLIPPED or "Membership" in name else (term, right)
            if name == "Ne":
                term = self._make("Not", self._make("Eq", *sides))
            else:
                term = right if name == "->" else self._make(name, *sides)
        self._depth -= 1
        return term

    def _operand(self) -> Term:
        if (sign := self._next()) in _PREFIXES:
            self._left.pop()
            level, name = _PREFIXES[sign]
            if self._latex and level > 5:
                self._skip_scripts("_", "^")
            elif level < 70 and name != "Not":
                while self._next() not in ("", ","):
                    self._atom()
                del self._left[len(self._left) - bool(self._next()) :]
            body = self._term(level)
            return body if name == "->" else self._make(name, body)
        atoms: list[Term] = []
        factor = sign in _FACTORS
        while (sign := self._next()) and sign not in _INFIXES and sign not in (",", ":"):
            atoms.append(self._operand() if sign in _PREFIXES else self._atom())
        first, *rest = atoms or [_VARIABLE]
        if rest and self._latex and (factor or first.arguments or first.head == _NUMERAL):
            return self._make("HMul.hMul", first, rest[0])
        return first if first.head == ANY else Term(first.head, (*first.arguments, *rest))

    def _atom(self) -> Term:
        sign = self._left.pop()
        if sign in _CLOSERS:
            self._closers.append(_CLOSERS[sign])
            term = self.last()
            del self._left[-1:], self._closers[-1]
            if sign in NOTATION:
                term = self._make(NOTATION[sign], term)
        elif sign in (r"\frac", r"\tfrac", r"\dfrac") and self._next() == "{":
            term = self._make(
                "HDiv.hDiv", self._atom(), self._atom() if self._next() else _VARIABLE
            )
        elif sign.isdigit():
            term = Term(_NUMERAL)
        else:
            name = NOTATION.get(sign, sign.removeprefix("\\"))
            term = Term(name) if is_constant(name) and sign not in GREEK else _VARIABLE
            if self._latex and len(sign) == 2 and sign.isascii() and sign.isalpha():
                term = Term("HMul.hMul", (_VARIABLE, _VARIABLE))
        if self._latex:
            self._skip_scripts("_")
        while (sign := self._next()) in _POSTFIXES or (sign[:1] == "." and sign[1:]):
            self._left.pop()
            term = self._make(NOTATION.get(sign, sign[1:]), term)
        return term

    def _skip_scripts(self, *marks: str) -> None:
        while self._next() in marks:
            self._left.pop()
            if self._next() and (sign := self._left.pop()) == "{":
                while self._left and sign != "}":
                    sign = self._left.pop()


def is_constant(name: str) -> bool:
    """Whether a name is more than a variable such as `x`, `hs` or `α₁'`."""
    return sum(c.isascii() and c.isalpha() for c in name.rpartition(".")[2]) > 2


def is_latex(text: str) -> bool:
    return "$" in text or bool(re.search(r"\\[A-Za-z]", text))


def without_layout(latex: str) -> str:
    return _ESCAPE.sub("", _LAYOUT.sub(" ", latex))


def parse(text: str) -> tuple[Term, list[Term]]:
    """The conclusion of a formula, and all of its parts."""
    if latex := is_latex(text):
        text = without_layout(text).replace("_", " _ ")
    parser = _Parser(tokens(text), latex)
    return parser.last(), parser.parts


def _outline(term: Term) -> str:
    return " ".join([term.head, *[ANY, ANY, *(argument.head for argument in term.arguments)][-2:]])


def nestings(parts: Sequence[Term]) -> list[str]:
    """What `nestings` in `worker/Parts/Search/Index.lean` gives for a term with these parts."""
    return list(dict.fromkeys(map(_outline, parts)))


def outlines(conclusion: Term) -> list[str]:
    """What `keys` in `worker/Parts/Search/Index.lean` gives for a theorem that concludes this."""
    sides = conclusion.arguments if conclusion.head in ("Eq", "Iff") else ()
    return [*(f"= {_outline(side)}" for side in sides), f"⊢ {_outline(conclusion)}"]


def shape_terms(keys: Sequence[str]) -> Iterator[str]:
    """Terms for the index: `⊢eq` for a conclusion, and `hmul>hadd` for a sum within a product."""
    for key in keys:
        mark, *names = key.split(" ")
        head, *arguments = (squash(name.rpartition(".")[2]) for name in names)
        if mark == "⊢" and head != ANY:
            yield f"⊢{head}"
        # An order's sides cannot be swapped, and neither can the arguments of an operator.
        places = ("", "") if head in ("eq", "iff") or not is_operator(names[0]) else ("1", "2")
        for place, argument in zip(places, arguments, strict=False):
            if head != ANY and (place or head == "eq" or argument != ANY):
                yield f"{head}>{place}{argument}"


_OPERATORS = frozenset(name for _, name in _INFIXES.values())


# Types are left out, so that a lemma about a more general one matches. Bars mean several things.
_SIGNIFIED = {
    name: squash(name.rpartition(".")[2])
    for name in [*NOTATION.values(), _NUMERAL]
    if name not in ("Nat", "Int", "Rat", "Real", "Complex", "NNReal", "ENNReal")
} | dict.fromkeys(["Norm.norm", "Finset.card", "Fintype.card", "Nat.card"], "abs")


@lru_cache(maxsize=1 << 16)
def nesting_terms(outline: str) -> tuple[str, ...]:
    """`hmul(*,hadd)` for `a * (b + c)`, and a term for each argument that has a sign."""
    head, *arguments = (_SIGNIFIED.get(name, ANY) for name in outline.split(" "))
    if head == ANY or len(arguments) != 2:
        return ()
    if head in ("eq", "iff"):
        parts = [f"{head}({argument})" for argument in arguments if argument != ANY]
        arguments.sort()
    else:
        parts = [
            f"{head}({n}{argument})" for n, argument in enumerate(arguments) if argument != ANY
        ]
    return (*parts, f"{head}({','.join(arguments)})") if parts else ()


def is_operator(name: str) -> bool:
    return name in _OPERATORS


def query_shape(query: str) -> tuple[set[str], set[str]]:
    """The `shape_terms` of a query's last formula, and the `nesting_terms` of them all.

    The formulas are those in quotes, or else the whole query.
    """
    formulas = [found[0] for found in _QUOTED.finditer(query)] or [query]
    parsed = [parse(formula.strip("`")) for formula in formulas]
    last = [term for term, _ in parsed if any(map(is_operator, _heads(term)))][-1:]
    nested = nestings([part for _, parts in parsed for part in parts])
    return (
        {found for term in last for found in shape_terms(outlines(term))},
        {found for outline in nested for found in nesting_terms(outline)},
    )


def _heads(term: Term) -> list[str]:
    return [term.head, *(argument.head for argument in term.arguments)]
