"""Changes one key of a TOML text, and keeps its comments and layout.

Each function raises `ValueError` for a text that is no TOML.
"""

import secrets
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from typing import Any

import tomlkit
from tomlkit.items import Table

load = tomllib.loads


def _parent(document: tomlkit.TOMLDocument, path: Sequence[str]) -> Any:
    parent: Any = document
    for key in path[:-1]:
        parent = parent[key]
    return parent


def put(text: str, path: Sequence[str], value: object) -> str:
    """Sets a key of a table that exists."""
    if isinstance(value, dict):
        # tomlkit would put a new table between the next one and the comment above that.
        nested: Any = reduce(lambda inner, key: {key: inner}, reversed(path), value)
        longer = (text and text + "\n") + tomlkit.dumps(nested)
        with suppress(tomllib.TOMLDecodeError):  # An inline table cannot be continued.
            load(longer)
            return longer
    document = tomlkit.parse(text)
    _parent(document, path)[path[-1]] = value
    return tomlkit.dumps(document)


def drop(text: str, path: Sequence[str]) -> str:
    """Removes a key. Comments on lines of their own stay: they may be about the next table."""
    document, mark = tomlkit.parse(text), secrets.token_hex()

    def empty(parent: Any, key: str) -> None:
        if isinstance(table := parent[key], Table) and not table.is_super_table():
            for inner in list(table):
                empty(table, inner)
            table.comment(mark)
        else:
            del parent[key]

    empty(_parent(document, path), path[-1])
    kept: list[str] = []
    for line in tomlkit.dumps(document).split("\n"):
        if mark not in line:
            kept.append(line)
        elif kept[-1:] == [""]:
            kept.pop()
    return "\n".join(kept)
