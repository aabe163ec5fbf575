import json

import numpy as np
import pytest
from safetensors.numpy import save_file

from lean_mcp.engine.operations.searching import IndexedDeclaration, ModuleRecord
from lean_mcp.errors import LeanMcpError
from lean_mcp.search.index.catalog import Catalog
from lean_mcp.search.index.library_index import LibraryIndex
from lean_mcp.search.rank.embedding import load_model
from lean_mcp.search.rank.meaning import rank_meanings


def catalog(*names, uses=()):
    declarations = [IndexedDeclaration(name, 1, "", False, "", "") for name in names]
    index = LibraryIndex.build([("A", ModuleRecord(declarations, list(uses), []))])
    index.count_uses([index])
    return Catalog([index])


@pytest.fixture
def model(tmp_path):
    """Five tokens, of which `puppy` and `dog` point the same way."""
    vocabulary = {word: i for i, word in enumerate(["?", "feed", "car", "dog", "puppy"])}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "?"},
    }
    (tmp_path / "tokenizer.json").write_text(json.dumps(tokenizer))
    table = np.eye(4, dtype=np.float32)[[0, 1, 2, 3, 3]]
    save_file({"embeddings": table}, tmp_path / "model.safetensors")
    return load_model(str(tmp_path))


def test_the_model_decides_what_words_cannot(model):
    names = catalog("feed_car", "feed_dog")
    assert rank_meanings(names, "feed a puppy", None, 1) == ["feed_car"]
    assert rank_meanings(names, "feed a puppy", model, 1) == ["feed_dog"]


def test_use_decides_between_equals():
    names = catalog("feed_car", "feed_dog", uses=[("feed_dog", 50)])
    assert rank_meanings(names, "feed", None, 1) == ["feed_dog"]


@pytest.mark.parametrize("query", ["the", "$$", "\\", "zzqx wvvk", "\U0001f600"])
def test_a_sentence_without_known_words(model, query):
    assert rank_meanings(catalog("feed_dog"), query, model, 5) == []


def test_a_folder_without_a_model(tmp_path):
    with pytest.raises(LeanMcpError, match="did not load"):
        load_model(str(tmp_path))
