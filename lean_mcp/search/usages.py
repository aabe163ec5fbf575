"""Where built modules use a constant, as the `.ilean` files of their build record it."""

import json
from collections.abc import Sequence
from pathlib import Path

import anyio
import orjson

from lean_mcp.project.header import module_name
from lean_mcp.search.text_search import files_with


async def built_usages(
    ripgrep: Path, module: str, name: str, folders: Sequence[Path]
) -> dict[str, list[int]]:
    """The lines, in each module under `folders`, that use the `name` that `module` declares."""
    # The key is itself JSON, so the file has it quoted once more.
    key = orjson.dumps(orjson.dumps({"c": {"m": module, "n": name}}).decode()).decode()
    files = await files_with(ripgrep, key, folders, ".ilean")
    return await anyio.to_thread.run_sync(_read, files, folders, key)


def _read(files: Sequence[Path], folders: Sequence[Path], key: str) -> dict[str, list[int]]:
    """Only the key's own value is parsed, which is a small part of a file."""
    found = {}
    for file in files:
        try:
            rest = file.read_bytes().partition(f"{key}:".encode())[2]
            usages = json.JSONDecoder().raw_decode(rest.decode().lstrip())[0]["usages"]
        except (OSError, ValueError):  # Lake is writing it now.
            continue
        if usages:
            folder = next(folder for folder in folders if file.is_relative_to(folder))
            module = module_name(file.relative_to(folder).with_suffix("").parts)
            found[module] = sorted({usage[0] + 1 for usage in usages})
    return found
