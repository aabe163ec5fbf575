"""Ranking by meaning, on small catalogs."""

import pytest

from lean_mcp.engine.operations.searching import IndexedDeclaration, ModuleRecord
from lean_mcp.search.index.catalog import Catalog
from lean_mcp.search.index.library_index import LibraryIndex
from lean_mcp.search.rank.meaning import rank_meanings


def declared(name, doc="", kind="theorem", constants="", keys=""):
    return IndexedDeclaration(name, 1, doc, False, constants, keys, kind)


def record(*declarations, uses=(), doc=""):
    rows = [declared(row) if isinstance(row, str) else row for row in declarations]
    return ModuleRecord(rows, list(uses), [], doc)


def catalog(*declarations, **more):
    index = LibraryIndex.build([("A", record(*declarations, **more))])
    index.count_uses([index])
    return Catalog([index])


def best(names, query):
    return next(iter(rank_meanings(names, query, 1)), None)


def test_use_decides_between_equals():
    assert best(catalog("feed_car", "feed_dog", uses=[("feed_dog", 50)]), "feed") == "feed_dog"


def test_a_description_finds_the_concept_by_its_fields():
    names = catalog(
        declared("Barn", kind="concept"),
        declared("Barn.roof", kind="field"),
        declared("Barn.hay", "The fodder.", kind="field"),
        "Barn.roof_le_hay_of_wet",
    )
    assert best(names, "a building with a roof and fodder") == "Barn"


def test_the_documentation_of_the_module_counts():
    names = catalog("Farm.one", "Farm.two", doc="# Farms\n* `one`: sheep\n* `two`: Gödel's goats")
    assert best(names, "Godel goat") == "Farm.two"


@pytest.mark.parametrize(
    "query", ["`x * (y + z) = w`", "`w = p * (q + r)`", r"$a \cdot (b + c) = d$", "$a(b+c) = d$"]
)
def test_a_formula_is_matched_by_how_it_nests(query):
    constants = "Eq\nHMul.hMul\nHAdd.hAdd"
    names = catalog(
        declared("first", constants=constants, keys="= HAdd.hAdd * HMul.hMul\n⊢ Eq HAdd.hAdd *"),
        declared("other", constants=constants, keys="= HMul.hMul * HAdd.hAdd\n⊢ Eq HMul.hMul *"),
    )
    assert best(names, query) == "other"


def test_a_docstring_is_shown_where_it_adds_something():
    names = catalog(
        declared("sheep_le", "Few sheep graze here. More follows."),
        declared("flock_le", "Few sheep graze here. More follows."),
        declared("Sheep", "A woolly animal.", kind="concept"),
    )
    shown = {"sheep_le": None, "flock_le": "Few sheep graze here.", "Sheep": "A woolly animal."}
    assert rank_meanings(names, "sheep", 5) == shown


@pytest.mark.parametrize(
    "query", ["the", "$$", "\\", "zzqx wvvk", "\U0001f600", "(" * 999, "∀" * 999, r"\frac{" * 160]
)
def test_a_sentence_without_known_words(query):
    assert best(catalog("feed_dog"), query) is None
