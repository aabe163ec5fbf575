"""A sentence encoder, run by ONNX Runtime on one thread."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lean_mcp.errors import LeanMcpError

# The first of these that the model has. Quantized weights are nearly three times as fast.
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_MAX_TOKENS = 96
_BATCH = 32


class Encoder:
    def __init__(self, tokenizer: Path, weights: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        self.files = (tokenizer, weights)
        self._tokenizer = Tokenizer.from_file(str(tokenizer)).compile()
        self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        self._inputs = [wanted.name for wanted in self._session.get_inputs()]
        content = hashlib.sha256(tokenizer.read_bytes())
        with weights.open("rb") as file:
            self.identity = hashlib.file_digest(file, lambda: content).hexdigest()[:32]
        """Changes with the model's content."""
        self.width = len(self._run([self._ids("")])[0])

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """A unit vector for each text."""
        ids = [self._ids(text) for text in texts]
        # Texts of about one length go together, so that little is padding.
        order = sorted(range(len(ids)), key=lambda n: len(ids[n]))
        vectors = np.zeros((len(ids), self.width), np.float32)
        while order:
            longest = len(ids[order[0]]) * 1.2 + 1
            batch = [n for n in order[:_BATCH] if len(ids[n]) <= longest]
            vectors[batch] = self._run([ids[n] for n in batch])
            del order[: len(batch)]
        return vectors

    def _ids(self, text: str) -> list[int]:
        ids = self._tokenizer.encode(text, padding=None, truncation=None).ids
        return [*ids[:-1][: _MAX_TOKENS - 1], *ids[-1:]] or [0]

    def _run(self, texts: list[list[int]]) -> NDArray[np.float32]:
        """The mean of each text's token vectors."""
        mask = np.arange(max(map(len, texts))) < np.array([[len(ids)] for ids in texts])
        tokens = np.zeros(mask.shape, np.int64)
        tokens[mask] = np.concatenate(texts)
        given = {"input_ids": tokens, "attention_mask": mask.astype(np.int64)}
        feed = {name: given.get(name, np.zeros_like(tokens)) for name in self._inputs}
        sums = (self._session.run(None, feed)[0] * mask[:, :, None]).sum(axis=1)
        unit: NDArray[np.float32] = sums / (np.linalg.norm(sums, axis=1, keepdims=True) + 1e-9)
        return unit


def load_encoder(name: str) -> Encoder:
    """From a folder, or from Hugging Face, which is asked only for files that are not cached."""
    try:
        folder = Path(name).expanduser()
        if not (folder.is_absolute() or folder.is_dir()):
            return Encoder(_fetched(name, [_TOKENIZER]), _fetched(name, _WEIGHTS))
        for file in _WEIGHTS:
            if (folder / file).exists():
                return Encoder(folder / _TOKENIZER, folder / file)
        raise FileNotFoundError("it has no model.onnx")
    except Exception as error:  # tokenizers and onnxruntime raise nothing more specific.
        reason = str(error).partition("\n")[0][:120]
        raise LeanMcpError(f"the model {name} did not load: {reason}") from error


def _fetched(model: str, files: Sequence[str]) -> Path:
    """The first of `files` that the model has."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError

    for file in files:
        if isinstance(cached := try_to_load_from_cache(model, file), str):
            return Path(cached)
    for file in files:
        with suppress(EntryNotFoundError):  # Also when there is no network.
            return Path(hf_hub_download(model, file))
    raise FileNotFoundError(f"{files[0]} could not be downloaded from Hugging Face")
