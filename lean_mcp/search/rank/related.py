"""Ranks the project's lemmas by how likely a proof of one declaration is to use them."""

import math
from collections import Counter
from collections.abc import Sequence

from lean_mcp.engine.operations.relating import NeededConstant, RelatedLemma
from lean_mcp.project.header import name_parts
from lean_mcp.search.words import words

_PER_LEVEL = 0.7
_CONCLUDED = 1.5
_COMMON = 0.3
_PER_OTHER = 0.5
_NAMED_ALIKE = 0.5
_JUST_BEFORE = 1.0
_BLANK = 0.5
_FADING = 3
"""After this many lemmas, standing before the declaration counts half as much."""
_MOST_ASIDE = 5
"""Of the lemmas that stand earlier in the file and mention none of the subjects."""


def is_subject(term: NeededConstant) -> bool:
    return term.role in ("own", "library")


def rank_related(
    name: str, line: int, terms: Sequence[NeededConstant], lemmas: Sequence[RelatedLemma]
) -> list[RelatedLemma]:
    """The best first, for the declaration `name` at `line`.

    A lemma scores for the near and rare constants that it shares with the declaration, for the
    words of its name, and for standing just before it.
    """
    counts = Counter(index for lemma in lemmas for index in lemma.mentions)
    weights = {
        index: math.log(1 + len(lemmas) / count) * _weight(terms[index])
        for index, count in counts.items()
    }
    about = [
        sum(weights[index] for index in lemma.mentions)
        / math.sqrt(lemma.size + 4)
        / (1 + _PER_OTHER * lemma.others)
        for lemma in lemmas
    ]
    best = max(about, default=0) or 1
    earlier = sorted((x.line for x in lemmas if x.line and x.line < line), reverse=True)
    distance = {at: count for count, at in enumerate(earlier)}
    wanted = _words(name)

    def score(lemma: RelatedLemma, shared: float) -> float:
        own = _words(lemma.name)
        alike = len(own & wanted) / (len(own | wanted) or 1)
        near = _FADING / (_FADING + distance[lemma.line]) if lemma.line in distance else 0
        total = shared / best + _NAMED_ALIKE * alike + _JUST_BEFORE * near
        return total * (_BLANK if lemma.blank else 1)

    ranked, aside = [], 0
    for lemma, _ in sorted(zip(lemmas, about, strict=True), key=lambda x: (-score(*x), x[0].name)):
        used = [terms[index] for index in lemma.mentions]
        if any(map(is_subject, used)):
            ranked.append(lemma)
        # One that shares only a bundle is about another of its fields.
        elif aside < _MOST_ASIDE and all(term.role != "bundle" for term in used):
            ranked.append(lemma)
            aside += 1
    return ranked


def _weight(term: NeededConstant) -> float:
    kind = 1 if is_subject(term) else _COMMON
    return kind * _PER_LEVEL**term.depth * (_CONCLUDED if term.concluded else 1)


def _words(name: str) -> set[str]:
    return set(words(name_parts(name)[-1]))
