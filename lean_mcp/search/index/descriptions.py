"""What a module says about each of its declarations: as terms to match, and as a text to embed."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import IntFlag
from functools import lru_cache
from typing import NamedTuple

from lean_mcp.engine.operations.searching import IndexedDeclaration, ModuleRecord
from lean_mcp.search.formulas import nesting_terms, shape_terms
from lean_mcp.search.glossary import SPELLED_OUT
from lean_mcp.search.words import component_terms, prose_terms


class WordPlace(IntFlag):
    """Where a declaration has a term."""

    NAME = 1
    NAMESPACE = 2
    SUMMARY = 4  # the first paragraph of its docstring
    STATEMENT = 8
    DETAILS = 16  # the rest of its docstring, and the docstrings of its fields
    BODY = 32  # a definition's value, or the names and types of a structure's fields
    MENTION = 64  # what the module's documentation says of it
    TOPIC = 128  # the module's name and title


class Description(NamedTuple):
    terms: dict[str, int]
    """The places of each term."""
    summary: str
    about: str
    """What is embedded with its name."""
    size: int
    """How many terms its statement has."""


_NUMERALS = {"0": "zero", "1": "one", "2": "two"}
_IGNORED_CONSTANTS = ("OfNat.", "DFunLike.", "outParam", "optParam", "autoParam")
# Instances, and the projections from a class to its parents, such as `Ring.toSemiring`.
_INSTANCE = re.compile(r"(?:^|\.)inst|^[A-Z]\w*\.to[A-Z](?!.*(?:[Ss]et|List|Array|Nat|Int|Real)$)")
_ITEM = re.compile(r"\n\s*\n|\n\s*[*+-] |\n#+ .*")
_CODE = re.compile(r"`([^`\s]+)[^`]*`")
_TITLE = re.compile(r"^# +(.*)", re.MULTILINE)
_SUMMARY, _DETAILS, _MENTION, _TEXT = 400, 1000, 250, 320


@lru_cache(maxsize=1 << 16)
def _constant_terms(constant: str) -> tuple[str, ...]:
    if constant.startswith(_IGNORED_CONSTANTS) or _INSTANCE.search(constant):
        return ()
    parts = _NUMERALS.get(constant, constant).split(".")
    return tuple(term for part in parts for term in component_terms(part))


def _used(constants: str) -> Iterator[str]:
    return (term for constant in constants.splitlines() for term in _constant_terms(constant))


def _nested(declaration: IndexedDeclaration) -> Iterator[str]:
    return (term for line in declaration.nestings.splitlines() for term in nesting_terms(line))


def _mentions(record: ModuleRecord) -> dict[str, str]:
    """For a name, the paragraph or list item of the module's documentation that is about it."""
    named: dict[str, str] = {}
    for declaration in reversed(record.declarations if record.doc else []):
        parts = declaration.name.split(".")
        named |= {".".join(parts[start:]): declaration.name for start in range(len(parts))}
    found: dict[str, str] = {}
    items = (item.lstrip("*+- \n").rstrip() for item in _ITEM.split(record.doc))
    # An item that starts with a name says more of it than one that names it in passing.
    for item in sorted(items, key=lambda item: item[:1] != "`"):
        quoted = [code for code in _CODE.findall(item) if code in named and len(code) > 2]
        for code in quoted[:2]:
            found.setdefault(named[code], item.removeprefix(f"`{code}`").lstrip(" :,")[:_MENTION])
    return found


def describe(module: str, record: ModuleRecord) -> Iterator[Description]:
    """One for each declaration, in order."""
    title = "".join(_TITLE.findall(record.doc)[:1])
    topic = prose_terms(" ".join([*module.split(".")[1:], title[:_MENTION]]))
    mentions = _mentions(record)
    fields: defaultdict[str, list[IndexedDeclaration]] = defaultdict(list)
    for declaration in record.declarations:
        if declaration.kind == "field":
            fields[declaration.name.rpartition(".")[0]].append(declaration)
    for declaration in record.declarations:
        summary, _, details = declaration.doc.strip().partition("\n\n")
        summary = " ".join(summary[:_SUMMARY].split())
        *namespaces, last = declaration.name.split(".")
        mention = mentions.get(declaration.name, "")
        stated = dict.fromkeys(_used(declaration.constants))
        places: list[tuple[WordPlace, Iterable[str]]] = [
            (WordPlace.NAME, component_terms(last)),
            *((WordPlace.NAMESPACE, component_terms(namespace)) for namespace in namespaces),
            (WordPlace.SUMMARY, prose_terms(summary)),
            (WordPlace.STATEMENT, stated),
            (WordPlace.STATEMENT, shape_terms(declaration.keys.splitlines())),
            (WordPlace.STATEMENT, _nested(declaration)),
            (WordPlace.DETAILS, prose_terms(details[:_DETAILS])),
            (WordPlace.BODY, _used(declaration.body)),
            (WordPlace.MENTION, prose_terms(mention)),
            (WordPlace.TOPIC, topic),
        ]
        members = fields.get(declaration.name, [])
        for member in members:
            places += [
                (WordPlace.BODY, component_terms(member.name.rpartition(".")[2])),
                (WordPlace.BODY, _used(member.constants)),
                (WordPlace.BODY, _nested(member)),
                (WordPlace.DETAILS, prose_terms(member.doc[:_MENTION])),
            ]
        terms: dict[str, int] = {}
        for place, found in places:
            bit = place.value
            for term in found:
                terms[term] = terms.get(term, 0) | bit
        listed = ", ".join(member.name.rpartition(".")[2] for member in members)
        about = f"{summary or mention} {listed}".strip()
        yield Description(terms, summary, about, len(stated))


def spelled(text: str) -> str:
    """Lean's names as words, and without markup: as a sentence encoder can read them."""
    text = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=\w)\.(?=\w)", " ", text)
    return " ".join(re.sub(r"[`$\\{}_]|\*\*", " ", text).split())


def text_to_embed(name: str, about: str) -> str:
    said, left = [], spelled(name).split()
    while left:
        count = 2 if "".join(left[:2]).lower() in SPELLED_OUT else 1  # As in `SMul`.
        word = "".join(left[:count])
        said += [] if word == "inst" else [SPELLED_OUT.get(word.lower(), word)]
        del left[:count]
    return ": ".join(filter(None, [" ".join(said), spelled(about)]))[:_TEXT]
