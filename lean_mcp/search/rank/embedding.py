"""Static embeddings: a text is the mean of a model's token vectors.

No network is run, so this needs only numpy, and the index does not depend on the model. Any
BERT-style sentence model will do, as will a Model2Vec one.
"""

from collections.abc import Sequence
from pathlib import Path

import anyio
import numpy as np
from anyio.to_thread import run_sync
from cachetools import LRUCache

from lean_mcp.engine.background import Background
from lean_mcp.errors import LeanMcpError
from lean_mcp.search.index.library_index import Scores
from lean_mcp.settings import Settings

_FILES = ("tokenizer.json", "model.safetensors")
_TABLES = ("word_embeddings.weight", "embeddings", "embedding.weight")


class Model:
    def __init__(self, tokenizer: Path, weights: Path) -> None:
        from safetensors import safe_open
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_file(str(tokenizer)).compile()
        with safe_open(weights, "np") as tensors:
            name = next(name for name in tensors.keys() if name.endswith(_TABLES))  # noqa: SIM118
            table = tensors.get_tensor(name).astype(np.float32, copy=False)
        # All tokens share one direction, which says nothing.
        self._table: Scores = table - table.mean(axis=0)
        self._words: LRUCache[str, Scores] = LRUCache(20_000)

    def word(self, word: str) -> Scores:
        """A unit vector."""
        if (vector := self._words.get(word)) is None:
            tokens = self._tokenizer.encode(word, add_special_tokens=False, padding=None).ids
            vector = self._words[word] = _unit(self._table[tokens].sum(axis=0))
        return vector

    def text(self, words: Sequence[str]) -> Scores:
        """A unit vector, or zero for no words."""
        vectors = np.array([self.word(word) for word in words or [""]])
        return _unit(vectors.sum(axis=0))


def _unit(vector: Scores) -> Scores:
    return vector / (float(vector @ vector) ** 0.5 or 1.0)


def load_model(name: str) -> Model:
    """From a folder, or from Hugging Face, which is asked only for files that are not cached."""
    folder = Path(name).expanduser()
    try:
        if folder.is_absolute() or folder.is_dir():
            return Model(*(folder / file for file in _FILES))
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        def fetch(file: str) -> Path:
            cached = try_to_load_from_cache(name, file)
            return Path(cached if isinstance(cached, str) else hf_hub_download(name, file))

        return Model(*map(fetch, _FILES))
    except Exception as error:  # tokenizers raises nothing more specific.
        reason = str(error).partition("\n")[0][:120] or "it has no table of token vectors"
        raise LeanMcpError(f"the model {name} did not load: {reason}") from error


class Embedder:
    """Loads the model in the background, at the first search that wants it."""

    def __init__(self, settings: Settings, tasks: Background) -> None:
        self._name = settings.embedding_model
        self._wait = settings.index_wait
        self._tasks = tasks
        self._model: Model | None = None
        self._loaded: anyio.Event | None = None
        self.absence = "the model is still loading" if self._name else "embedding_model is empty"
        """Why `model` gave None."""

    async def model(self) -> Model | None:
        if self._name and self._loaded is None:
            self._loaded = anyio.Event()
            self._tasks.start(self._load, self._loaded)
            with anyio.move_on_after(self._wait):
                await self._loaded.wait()
        return self._model

    async def _load(self, loaded: anyio.Event) -> None:
        try:
            self._model = await run_sync(load_model, self._name, abandon_on_cancel=True)
        except LeanMcpError as error:
            self.absence = str(error)
        loaded.set()
