"""Which store is a project's, though projects move and paths are used again.

The store in use is always the one for the project's path. A marker in the project's `.lake` holds a
token that its store has too. Where the two disagree, the store at the path is first copied aside
for whoever has its token. A project that has moved, or is a copy, then gets the contents of its own
store. One with no marker is either new or has lost its `.lake`, so it keeps the problems that were
here, but their receipts count as inherited.
"""

import os
import secrets
from contextlib import closing, suppress
from pathlib import Path

from filelock import FileLock

from lean_mcp.errors import LeanMcpError
from lean_mcp.problems.store import Store, store_path

_MARKER = ".lake/lean-mcp-store"


def has_store(data_dir: Path, root: Path) -> bool:
    return store_path(data_dir, root).is_file() or (root / _MARKER).is_file()


def attach(store: Store, root: Path) -> None:
    """Makes the store at a project's path hold that project's data."""
    if _marker(root) == (store.token, store.path.name):
        return
    try:
        with FileLock(store.path.with_suffix(".lock")):
            token, name = _marker(root)
            if (token, name) != (store.token, store.path.name):
                _adopt(store, root, token, name)
    except OSError as error:
        raise LeanMcpError(f"Cannot use the problem store {store.path}: {error}") from error


def _adopt(store: Store, root: Path, token: str, name: str) -> None:
    folder, new = store.path.parent, secrets.token_hex(16)
    draft = root / f"{_MARKER}.{new}"
    try:
        draft.parent.mkdir(exist_ok=True)
        draft.write_bytes(os.fsencode(f"{new} {store.path.name}"))
    except OSError:  # A read-only project is known by its path alone.
        return
    try:
        if store.recent_names(1):
            with closing(Store(folder / f"{store.token or new + '-before'}.sqlite")) as aside:
                aside.copy_from(store)
        moved = False
        for path in (folder / f"{token}.sqlite", folder / name) if token else ():
            if not moved and path.is_file():
                with closing(Store(path)) as own:
                    if moved := own.token == token:
                        store.copy_from(own)
        store.claim(new, inherited=not moved)
        draft.replace(root / _MARKER)
    finally:
        draft.unlink(missing_ok=True)


def _marker(root: Path) -> tuple[str, str]:
    """Its token and the name of its store. Code that Lake builds may have written anything."""
    with suppress(OSError):
        token, _, name = os.fsdecode((root / _MARKER).read_bytes()[:400]).partition(" ")
        if token.isalnum() and name.endswith(".sqlite") and not {"/", "\0"} & set(name):
            return token, name
    return "", ""
