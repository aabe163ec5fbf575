"""Which store is a project's, though projects move and paths are used again.

The store in use is always the one for the project's path. A marker in the project's `.lake` holds a
token that its store has too. Where the two disagree, the store at the path is first copied aside
for whoever has its token. A project that has moved, or is a copy, then gets the contents of its own
store. Since a `.lake` can be lost or replaced, every project also keeps the other problems that
were at its path. With no marker, their receipts count as inherited.
"""

import hashlib
import os
import secrets
from contextlib import closing, suppress
from pathlib import Path

from filelock import FileLock

from lean_mcp.errors import LeanMcpError
from lean_mcp.store.database import Store, store_path
from lean_mcp.system.files import atomic_write


def _marker_file(store: Path, root: Path) -> Path:
    """There is one for each `data_dir`, which may be inside the project and move with it."""
    folder = store.parent.relative_to(root) if store.is_relative_to(root) else store.parent
    return root / ".lake" / f"lean-mcp-store-{hashlib.sha256(os.fsencode(folder)).hexdigest()[:8]}"


def has_store(data_dir: Path, root: Path) -> bool:
    path = store_path(data_dir, root)
    return path.is_file() or _marker_file(path, root).is_file()


def attach(store: Store, root: Path) -> None:
    """Makes the store at a project's path hold that project's data."""
    marker = _marker_file(store.path, root)
    # A `.lake` that is a link may be shared, and so cannot tell one project from another.
    if _read(marker) == (store.token, store.path.name) or marker.parent.is_symlink():
        return
    try:
        with FileLock(store.path.with_suffix(".lock")):
            token, name = _read(marker)
            if (token, name) != (store.token, store.path.name):
                _adopt(store, marker, token, name)
    except OSError as error:
        raise LeanMcpError(f"Cannot use the problem store {store.path}: {error}") from error


def _adopt(store: Store, marker: Path, token: str, name: str) -> None:
    new = secrets.token_hex(16)
    writable = False
    try:
        marker.parent.mkdir(exist_ok=True)
        # The new marker takes its place last, once the store has its token.
        with atomic_write(marker) as draft:
            draft.write(os.fsencode(f"{new} {store.path.name}"))
            draft.flush()
            writable = True
            _take_contents(store, token, name, new)
    except OSError:
        if writable:  # Else the project is read-only, and is known by its path alone.
            raise


def _take_contents(store: Store, token: str, name: str, new: str) -> None:
    folder = store.path.parent
    aside = folder / f"{store.token or new + '-before'}.sqlite"
    if occupied := bool(store.recent_names(1)):
        with closing(Store(aside)) as copy:
            copy.copy_from(store)
    moved = False
    for path in (folder / f"{token}.sqlite", folder / name) if token else ():
        if not moved and path.is_file():
            with closing(Store(path)) as own:
                if moved := own.token == token:
                    store.copy_from(own)
    if moved and occupied:
        store.add_missing(aside)
    store.claim(new, inherited=not moved)


def _read(marker: Path) -> tuple[str, str]:
    """Its token and the name of its store. Code that Lake builds may have written anything."""
    with suppress(OSError):
        token, _, name = os.fsdecode(marker.read_bytes()[:400]).partition(" ")
        if token.isalnum() and name.endswith(".sqlite") and not {"/", "\0"} & set(name):
            return token, name
    return "", ""
