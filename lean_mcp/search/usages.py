"""Where built modules use a constant, as the `.ilean` files of their build record it."""

from collections.abc import Sequence
from pathlib import Path

import anyio
import orjson

from lean_mcp.search.text_search import files_with


async def built_usages(
    ripgrep: Path, module: str, name: str, folders: Sequence[Path]
) -> dict[str, list[int]]:
    """The lines, in each module under `folders`, that use the `name` that `module` declares."""
    key = orjson.dumps({"c": {"m": module, "n": name}}).decode()
    # The key is itself JSON, so the file has it quoted once more.
    files = await files_with(ripgrep, orjson.dumps(key).decode(), folders, ".ilean")
    return await anyio.to_thread.run_sync(_read, files, key)


def _read(files: Sequence[Path], key: str) -> dict[str, list[int]]:
    found = {}
    for file in files:
        try:
            built = orjson.loads(file.read_bytes())
        except (OSError, orjson.JSONDecodeError):  # Lake is writing it now.
            continue
        if usages := built["references"].get(key, {}).get("usages"):
            found[built["module"]] = sorted({usage[0] + 1 for usage in usages})
    return found
