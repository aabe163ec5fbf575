"""The words in names and in prose. A name is a sequence of words: list, foldl, append."""

import re
import threading
from functools import lru_cache

import Stemmer  # type: ignore[import-not-found]

# Split at punctuation and at humps, keeping acronyms whole: `toJSONString` is to, JSON, String.
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[^\W_A-Za-z0-9]")
_SEPARATORS = str.maketrans("", "", "._ «»")
_STEMMER = Stemmer.Stemmer("english")
_STEMMING = threading.Lock()


def words(text: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(text)]


def squash(name: str) -> str:
    """A name without its case and separators."""
    return name.translate(_SEPARATORS).lower()


@lru_cache(maxsize=1 << 16)
def stem(word: str) -> str:
    # Short words are the abbreviations of names, and `abs` is no plural.
    if len(word) <= 3:
        return word
    with _STEMMING:
        return str(_STEMMER.stemWord(word))


@lru_cache(maxsize=1 << 16)
def component_terms(component: str) -> tuple[str, ...]:
    """The stems of a name's component, and of each part in camel case as a whole: `mergesort`."""
    whole = [stem(part.lower()) for part in component.split("_") if part.isalnum()]
    return tuple(dict.fromkeys([*map(stem, words(component)), *whole]))
