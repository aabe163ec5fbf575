"""One compiled version of a module: Lake's, or a draft that a worker wrote."""

import itertools
import mmap
import os
import secrets
import shutil
import weakref
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from lean_mcp.engine.builds.sources import NoShortcut, OwnModule
from lean_mcp.engine.operations.building import BuildFiles, Patched
from lean_mcp.engine.operations.checking import Checked
from lean_mcp.engine.results import Note
from lean_mcp.system import process_folders
from lean_mcp.system.files import atomic_write, open_untrusted
from lean_mcp.system.process_folders import ProcessFolder
from lean_mcp.system.stamps import signature

_GROUPS = ((".olean", ".olean.server", ".olean.private"), (".ir.sig", ".ir"))


def new_id() -> str:
    return secrets.token_hex(8)


def identity(file: str) -> object:
    """Changes when the file is written or replaced, and not when it gets another link."""
    return (found := signature(file)) and found[1:]


def endings_of(module: OwnModule) -> list[list[str]]:
    return [*map(list, _GROUPS)] if module.header.module else [[".olean"]]


@dataclass(eq=False)
class Compiled:
    module: OwnModule
    """What it was made from."""
    stem: str
    """Its files' path, without their endings."""
    imports: tuple[str, ...]
    """The ids of the versions that it was made on."""
    notes: Sequence[Note] | None
    """None if its messages are not known."""
    id: str = field(default_factory=new_id)
    checked: Checked | None = None
    """For a draft."""
    patches: frozenset[Patched] = frozenset()
    """Those that lay over the imports of a draft."""
    exact: bool = True
    """Its proofs are spelled as Lake's would be."""
    private: bool = False
    """Its files are in our folder, where Lake leaves them alone."""

    def __post_init__(self) -> None:
        self._identity = identity(self.olean)

    @property
    def olean(self) -> str:
        return f"{self.stem}.olean"

    @property
    def intact(self) -> bool:
        return self._identity is not None and identity(self.olean) == self._identity

    @property
    def files(self) -> list[list[str]]:
        """In the form of Lean's `ImportArtifacts`."""
        return [[self.stem + ending for ending in group] for group in endings_of(self.module)]

    @cached_property
    def mentions_sorry(self) -> bool:
        """False only if it has no `sorry`, and exports nothing that rests on one."""
        try:
            return any(_holds(file, b"sorryAx") for file in self.files[0])
        except (OSError, ValueError):
            return True

    def to_replay(self) -> BuildFiles | None:
        if self.notes is None:
            return None
        return BuildFiles(self.id, self.module.text, self.olean, self.notes)


def _holds(file: str, word: bytes) -> bool:
    with Path(file).open("rb") as f, mmap.mmap(f.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return data.find(word) >= 0


class CompiledFolder:
    """Our own folder in `.lake`. Workers can read it, and no Lean process can write it."""

    def __init__(self, parent: Path) -> None:
        self._parent = parent
        self._folder: ProcessFolder | None = None

    def keep(self, compiled: Compiled) -> None:
        """Links the files of a version that Lake is going to replace."""
        if compiled.private or not compiled.intact:
            return
        with suppress(OSError):  # Then it lasts until Lake does replace it.
            stem = self._stem(compiled.id)
            for ending in itertools.chain(*endings_of(compiled.module)):
                os.link(compiled.stem + ending, stem + ending, follow_symlinks=False)
            compiled.stem, compiled.private = stem, True
            self.remove_with(compiled)

    def take(self, scratch: Path, name: str) -> str:
        """Moves here what a worker has written, and gives its stem."""
        try:
            stem = self._stem(name)
            for ending in itertools.chain(*_GROUPS):
                file = scratch / f"out{ending}"
                if os.path.lexists(file):
                    _move(file, Path(stem + ending))
        except OSError as error:
            raise NoShortcut(f"Cannot write in {self._parent}: {error}") from error
        return stem

    def remove_with(self, compiled: Compiled) -> None:
        """Deletes its files once nothing refers to it."""
        weakref.finalize(compiled, _remove, compiled.stem)

    def close(self) -> None:
        if self._folder:
            self._folder.remove()

    def _stem(self, name: str) -> str:
        if not (self._folder and self._folder.scratch.is_dir()):
            process_folders.sweep(self._parent)
            self._folder = ProcessFolder(self._parent)
        return f"{self._folder.scratch}/{name}"


def _move(source: Path, target: Path) -> None:
    """It is copied, since the worker could still write to the file that it made."""
    with open_untrusted(source) as file:
        if not target.exists():
            with atomic_write(target, cache=True) as copy:
                shutil.copyfileobj(file, copy)
    source.unlink()


def _remove(stem: str) -> None:
    for ending in itertools.chain(*_GROUPS):
        with suppress(OSError):
            Path(stem + ending).unlink()
