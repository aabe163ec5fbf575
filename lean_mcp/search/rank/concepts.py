"""Reads a query in English, LaTeX or Lean as concepts, each with the terms that stand for it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from lean_mcp.search.formulas import GREEK, NOTATION, is_latex, tokens, without_layout
from lean_mcp.search.glossary import FILLER, GLOSSARY
from lean_mcp.search.index.catalog import Catalog
from lean_mcp.search.words import component_terms, stem, unaccented, words

_TOKEN = re.compile(r"\\[A-Za-z]+|[A-Za-z]+|[0-9]+|[^\s{}()$_,.`]")
_HYPHEN = re.compile(r"(?<=[A-Za-z])-(?=[A-Za-z]{2})")  # No minus, as in AM-GM.
_COMPOUND = re.compile(r"[A-Za-z][a-z0-9]*[A-Z0-9][A-Za-z0-9]*")
# Laws that a formula shows by its form: `a + b = b + a`, `(a b) c = a (b c)`.
_OPERATOR, _SAME = r"(\\[a-z]+?|[^\w()=]{0,2})", r"(?:=|↔|\\iff)"
_LAWS = (
    ("comm", re.compile(rf"(\w){_OPERATOR}(?!\1)(\w)\)?(\.\w+)?{_SAME}[\w.\\]*\(?\3\2\1")),
    ("assoc", re.compile(rf"\((\w){_OPERATOR}(\w)\)\2(\w){_SAME}\1\2\(\3\2\4\)")),
)
_LETTERED = re.compile(r"\b([A-Za-z])\$?-([a-z]{3,})")  # As in p-group.
_NO_WORDS = GREEK.union(NOTATION)
_MAX_TOKENS = 80
_WEAK = 0.3
_SHORTENED = 0.7
_SIGN = 0.7


class Concept(NamedTuple):
    terms: dict[str, float]
    """How well each term stands for it, up to 1."""
    weight: float = 1.0


def _tokens(text: str) -> list[str]:
    return [
        part
        for token in _TOKEN.findall(_HYPHEN.sub(" ", unaccented(text)))
        for part in (words(token) if token.isascii() and token.isalpha() else [token])
    ]


def _phrases() -> dict[tuple[str, ...], list[str]]:
    phrases: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    for names, sayings in GLOSSARY:
        for saying in sayings:
            phrases[tuple(map(stem, _tokens(saying)))] += map(stem, names)
    return dict(phrases)


_PHRASES = _phrases()
_LONGEST = max(map(len, _PHRASES))


def _shortened(word: str) -> dict[str, float]:
    """Names cut words short: `iso`, `coprod`."""
    return {word[:end]: _SHORTENED for end in range(4, min(len(stem(word)), len(word) - 1))}


def _said(tokens: Sequence[str]) -> Iterator[Concept]:
    stems = [stem(token) for token in tokens]
    start = 0
    while start < len(tokens):
        ends = range(min(start + _LONGEST, len(tokens)), start, -1)
        end = next((end for end in ends if tuple(stems[start:end]) in _PHRASES), start + 1)
        terms = dict.fromkeys(_PHRASES.get(tuple(stems[start:end]), []), 1.0)
        word = tokens[start].removeprefix("\\")
        if end > start + 1:
            yield Concept(terms | {stem("".join(tokens[start:end])): 1.0})
            # A docstring would have the phrase's own words.
            spelled = (token for token in tokens[start:end] if token not in FILLER)
            yield from (Concept({stem(t): 1.0}, _WEAK) for t in spelled if len(t) > 2)
        elif word != tokens[start] or not (word.isalpha() and word.isascii()):
            if terms:
                yield Concept(terms, _SIGN)
            elif len(word) > 2 and word not in FILLER and tokens[start] not in _NO_WORDS:
                yield Concept({stem(word.lower()): 1.0})
        elif word not in FILLER and len(word) > 1:
            yield Concept(_shortened(word) | terms | {stem(word): 1.0})
        elif word in ("and", "or", "left", "right", "two", "if", "some"):
            yield Concept({word: 1.0}, _WEAK)
        start = end


def _notation(query: str) -> Iterator[Concept]:
    """The signs that the glossary lacks."""
    for sign in tokens(without_layout(query) if is_latex(query) else query):
        if sign in NOTATION and tuple(_tokens(sign)) not in _PHRASES:
            terms = component_terms(NOTATION[sign].rpartition(".")[2])
            yield from (Concept({term: 1.0}, _SIGN) for term in terms[-1:])


def concepts(catalog: Catalog, query: str) -> list[Concept]:
    """Each once, with the terms that the catalog has. Rare ones weigh more, and all add up to 1."""
    bare = re.sub(r"[\s{}]", "", query)
    said = _tokens(query)[:_MAX_TOKENS] + [law for law, form in _LAWS if form.search(bare)]
    joined = [a + b for a, b in pairwise(said) if len(a) > 1 or b.isdigit()]
    found = [
        *(Concept({stem(word): 1.0}, _WEAK) for word in joined),
        *(Concept({stem(word.lower()): 1.0}) for word in _COMPOUND.findall(unaccented(query))),
        *(Concept({stem("".join(pair).lower()): 1.0}) for pair in _LETTERED.findall(query)),
        *_said(said),
        *_notation(query),
    ]
    unique: dict[frozenset[str], Concept] = {}
    for terms, weight in sorted(found, key=lambda concept: concept.weight):
        counts = {term: number for term in terms if (number := catalog.count(term))}
        if counts:
            # A rare way to say a common thing is no more telling than the common way.
            rarity = catalog.rarity(max(int(terms[t] ** 4 * n) for t, n in counts.items()))
            unique[frozenset(counts)] = Concept({t: terms[t] for t in counts}, weight * rarity)
    total = sum(concept.weight for concept in unique.values())
    return [Concept(terms, weight / total) for terms, weight in unique.values()]
