"""A file's header as Lean's parser reports it, and the link between module names and paths."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Import:
    module: str
    public: bool = True
    meta: bool = False
    all: bool = False


@dataclass(frozen=True)
class Header:
    """`imports` includes the implicit imports of `Init`, so it can be empty under `prelude`."""

    module: bool
    imports: tuple[Import, ...]


def name_parts(name: str) -> tuple[str, ...]:
    """The components of a printed Lean name: `A.«b.c»` gives `("A", "b.c")`."""
    return tuple(quoted or plain for quoted, plain in re.findall(r"«([^»]*)»|([^.]+)", name))


def module_name(parts: tuple[str, ...]) -> str:
    """A name that Lean reads back as these components."""
    return ".".join(p if p.isascii() and p.isidentifier() else f"«{p}»" for p in parts)


def is_relative_name(parts: tuple[str, ...]) -> bool:
    """Whether a path made of these components stays inside its folder."""
    return bool(parts) and not any(part in ("", ".", "..") or "/" in part for part in parts)


def module_files(folders: Iterable[Path], module: str, suffix: str) -> Iterator[Path]:
    """The module's files that exist in these folders. No name leads out of them."""
    parts = name_parts(module)
    if is_relative_name(parts):
        for folder in folders:
            file = f"{folder}/{'/'.join(parts)}{suffix}"
            # Unlike Path.is_file, this answers False for a name that is too long.
            if os.path.isfile(file):  # noqa: PTH113
                yield Path(file)
