"""The values of a JSON Lines file or of one JSON list, each with its line, in constant memory."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from lean_mcp.sets.task import BadRow, Record

_CHUNK = 1 << 16
_BETWEEN = re.compile(r"[\s,]*")
_DECODER = json.JSONDecoder()


def json_rows(path: Path, file: TextIO, line: int, text: str, limit: int) -> Iterator[Record]:
    """`text` has been read, and is the start of `line`. `limit` is the most characters in a row."""
    if text.lstrip().startswith("[") or text.strip() == "{":
        return _spread(path, file, line, text.lstrip(), limit)
    return _lines(path, file, line, text, limit)


def _lines(path: Path, file: TextIO, line: int, text: str, limit: int) -> Iterator[Record]:
    if not text.endswith("\n"):
        text += file.readline(limit)
    while text:
        if len(text) >= limit:
            yield _too_long(path, line)
            while text and not text.endswith("\n"):
                text = file.readline(_CHUNK)
        elif text := text.lstrip("\ufeff").strip():  # Joined files keep their marks.
            try:
                value = json.loads(text)
            except (ValueError, RecursionError) as error:
                yield BadRow(path, line, _not_json(error))
            else:
                yield line, value
        line, text = line + 1, file.readline(limit)


def _spread(path: Path, file: TextIO, line: int, text: str, limit: int) -> Iterator[Record]:
    """Values over many lines. Nothing marks the next one after broken JSON, so that ends it."""
    listed = text.startswith("[")
    at = int(listed)
    while True:
        start = at + len(gap[0] if (gap := _BETWEEN.match(text, at)) else "")
        line, at = line + text.count("\n", at, start), start
        if listed and text.startswith("]", at):
            if (text[at + 1 :] + file.read(_CHUNK)).strip():
                yield BadRow(path, line, "text follows the end of the list, and was not read")
            return
        try:
            value, end = _DECODER.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            if len(text) - at < limit and (more := file.read(max(_CHUNK, len(text) - at))):
                text, at = text[at:] + more, 0
                continue
            if listed or at < len(text):
                line += text.count("\n", at, getattr(error, "pos", at))
                yield BadRow(path, line, f"{_not_json(error)}; the rest of the file was not read")
            return
        yield line, value
        line, at = line + text.count("\n", at, end), end


def _not_json(error: Exception) -> str:
    return f"not JSON ({getattr(error, 'msg', error)})"


def _too_long(path: Path, line: int) -> BadRow:
    return BadRow(path, line, "the row is larger than the max_file_mb setting allows")
