"""Whether a source file still has the text that Lake built, whatever its time stamp says.

Lake keeps the hash of a module's source in its `.trace` file. That is Lean's hash of strings,
MurmurHash64A. It is computed here, so that comparing needs no Lean process.
"""

import struct
from functools import lru_cache

import orjson

from lean_mcp.system.stamps import signature

_FACTOR = 0xC6A4A7935BD1E995
_MASK = (1 << 64) - 1
_LEAN_SEED = 11
_LAKE_SEED = 1723
_KEPT_FILES = 1 << 15


def text_hash(data: bytes) -> str:
    """Lake's `Hash.ofText`."""
    data = data.replace(b"\r\n", b"\n")
    whole = len(data) & ~7
    state = _LEAN_SEED ^ (len(data) * _FACTOR & _MASK)
    for (word,) in struct.iter_unpack("<Q", data[:whole]):
        word = word * _FACTOR & _MASK
        state = (state ^ (word ^ word >> 47) * _FACTOR) * _FACTOR & _MASK
    if whole < len(data):
        state = (state ^ int.from_bytes(data[whole:], "little")) * _FACTOR & _MASK
    state = (state ^ state >> 47) * _FACTOR & _MASK
    state = (state ^ state >> 47) * _FACTOR & _MASK
    return f"{(_LAKE_SEED ^ state ^ state >> 47 ^ _FACTOR) * _FACTOR & _MASK:016x}"


def source_hash(source: str) -> str | None:
    """None if the file cannot be read."""
    return _source_hash(source, signature(source))


def built_hash(trace: str) -> str | None:
    """The hash of the source that was built. A trace from a download or a cache may not have it."""
    return _built_hash(trace, signature(trace))


@lru_cache(_KEPT_FILES)
def _source_hash(source: str, _signature: object) -> str | None:
    try:
        with open(source, "rb") as file:  # noqa: PTH123
            return text_hash(file.read())
    except OSError:
        return None


@lru_cache(_KEPT_FILES)
def _built_hash(trace: str, _signature: object) -> str | None:
    try:
        with open(trace, "rb") as file:  # noqa: PTH123
            inputs = orjson.loads(file.read())["inputs"]
        # The caption is the source's path when it was built, and the project may have moved since.
        hashes = [h for caption, h in inputs if caption.endswith(".lean") and isinstance(h, str)]
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None
    return hashes[0] if hashes else None
