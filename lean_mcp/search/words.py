"""The words in names and in prose. A name is a sequence of words: list, foldl, append."""

import re
import threading
import unicodedata
from functools import lru_cache

import Stemmer  # type: ignore[import-not-found]

# Split at punctuation and at humps, keeping acronyms whole: `toJSONString` is to, JSON, String.
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[^\W_A-Za-z0-9]")
_ACCENTED = re.compile("[À-ÖØ-öø-ž₀-₉]")
_IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z0-9]+")
_PREFIX = re.compile(r"^(?:[Ii]s|[Hh]as|inst(?:Is)?)(?=[A-Z])")
_SEPARATORS = str.maketrans("", "", "._ «»")
_STEMMER = Stemmer.Stemmer("english")
_STEMMING = threading.Lock()


def words(text: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(text)]


def unaccented(text: str) -> str:
    """`étale` as `etale`, and `T₂` as `T2`. Signs such as `≠` and `ℕ` stay."""
    return _ACCENTED.sub(lambda letter: unicodedata.normalize("NFKD", letter[0])[0], text)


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
    """The stems of a name's component, and of each part in camel case as a whole: `mergesort`.

    `IsOpenMap` also has `openmap`.
    """
    component = unaccented(component)
    parts = [part for part in component.split("_") if part.isalnum()]
    whole = [stem(part.lower()) for part in [*parts, *(_PREFIX.sub("", part) for part in parts)]]
    return tuple(dict.fromkeys([*map(stem, words(component)), *whole]))


def prose_terms(text: str) -> list[str]:
    """The same for each word of a text."""
    return [t for word in _IDENTIFIER.findall(unaccented(text)) for t in component_terms(word)]
