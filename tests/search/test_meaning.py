"""Ranking by meaning, on small catalogs and with the default model."""

from types import SimpleNamespace

import numpy as np
import pytest

from lean_mcp.engine.operations.searching import IndexedDeclaration, ModuleRecord
from lean_mcp.errors import LeanMcpError
from lean_mcp.search.index.catalog import Catalog
from lean_mcp.search.index.encoder import load_encoder
from lean_mcp.search.index.library_index import LibraryIndex
from lean_mcp.search.index.vectors import Vectors, build_vectors
from lean_mcp.search.rank.meaning import rank_meanings
from lean_mcp.settings import Settings


def declared(name, doc="", kind="theorem", constants="", keys=""):
    return IndexedDeclaration(name, 1, doc, False, constants, keys, kind)


def record(*declarations, uses=(), doc=""):
    rows = [declared(row) if isinstance(row, str) else row for row in declarations]
    return ModuleRecord(rows, list(uses), [], doc)


def catalog(*declarations, keep=None, **more):
    index = LibraryIndex.build([("A", record(*declarations, **more))], keep)
    index.count_uses([index])
    return Catalog([index])


def best(names, query, embeddings=None):
    return next(iter(rank_meanings(names, query, embeddings, 1)), None)


@pytest.fixture(scope="module")
def encoder():
    return load_encoder(Settings().embedding_model)


def embedded(encoder, folder, *declarations):
    names = catalog(*declarations, keep=folder / "index")
    [index], joined = names.indexes, folder / "libraries/joined"
    build_vectors(encoder, folder / "index", joined, lambda done: None)
    vectors = {index: Vectors.load(joined, len(index), encoder.width)}
    return names, SimpleNamespace(encoder=encoder, vectors=vectors)


def test_vectors_find_what_shares_no_word(encoder, tmp_path):
    names, embeddings = embedded(encoder, tmp_path, "car_engine", "dog_food", "prime_gap")
    assert best(names, "a puppy's meal") is None
    assert best(names, "a puppy's meal", embeddings) == "dog_food"
    assert best(names, "zzqx wvvk", embeddings) is None


def test_the_model_helps_before_there_are_vectors(encoder):
    names = catalog("feed_car", "feed_dog")
    assert best(names, "feed a puppy") == "feed_car"
    assert best(names, "feed a puppy", SimpleNamespace(encoder=encoder, vectors={})) == "feed_dog"


def test_vectors_are_made_only_for_texts_that_have_none(encoder, tmp_path, monkeypatch):
    monkeypatch.setattr("lean_mcp.search.index.vectors._BATCH", 1)
    joined = tmp_path / "libraries/joined"

    def build(*names, stop=None):
        LibraryIndex.build([(name, record(name)) for name in names], tmp_path / "index")
        heard = []

        def on_done(done):
            heard.append(done)
            if done == stop:
                raise KeyboardInterrupt

        build_vectors(encoder, tmp_path / "index", joined, on_done)
        return heard

    with pytest.raises(KeyboardInterrupt):
        build("cat", "dog", "cow", stop=2)
    assert Vectors.load(joined, 3, encoder.width) is None
    assert build("cat", "dog", "cow") == [2, 3]
    assert build("hen", "dog", "cow") == [2, 3]
    for file in (tmp_path / "modules").iterdir():
        file.write_bytes(b"cut")
    assert build("hen", "dog", "cow") == [0, 1, 2, 3]
    vectors = Vectors.load(joined, 3, encoder.width)
    assert vectors.similarity(encoder.encode(["dog"])[0], np.arange(3)).argmax() == 1
    assert Vectors.load(joined, 4, encoder.width) is None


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
    assert rank_meanings(names, "sheep", None, 5) == shown


@pytest.mark.parametrize(
    "query", ["the", "$$", "\\", "zzqx wvvk", "\U0001f600", "(" * 999, "∀" * 999, r"\frac{" * 160]
)
def test_a_sentence_without_known_words(query):
    assert best(catalog("feed_dog"), query) is None


def test_a_folder_without_a_model(tmp_path):
    with pytest.raises(LeanMcpError, match=r"did not load: it has no model\.onnx"):
        load_encoder(str(tmp_path))
    (tmp_path / "model.onnx").write_text("junk")
    with pytest.raises(LeanMcpError, match="did not load"):
        load_encoder(str(tmp_path))
