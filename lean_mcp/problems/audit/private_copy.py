"""A copy of the project in `cache_dir`, in which Lake builds what an audit compares.

The project's own build is neither written nor read: code that ran in it may have changed it.
"""

import hashlib
import os
import re
import shutil
import time
from collections.abc import AsyncIterator, Container
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Literal

import msgspec

from lean_mcp.api.workspace import Workspace
from lean_mcp.errors import LeanMcpError
from lean_mcp.problems.audit.module_reader import ModuleReader
from lean_mcp.project.header import module_name
from lean_mcp.project.manifest import OVERRIDES, manifest_text
from lean_mcp.project.project import Project
from lean_mcp.project.revision import Files, is_source
from lean_mcp.system.files import on_disk, write_atomically
from lean_mcp.system.locks import lock_for, locked

_KEEP_UNUSED_SECONDS = 30 * 24 * 3600
# Both may err on the side of a match, which costs only a rebuild.
_RUNS_CODE = re.compile(
    rb"#eval|run_(?:cmd|elab|meta|tac|io)|elab(?:\b|_)|Elab|Meta\b|initialize\b"
    rb"|[uU]nsafe|simproc|Lake"
)
_READS_FILES = re.compile(rb"include_|bv_check|FS\b")
_MAKES_SYNTAX = re.compile(
    rb"^(?:\w+ )*(?:macro|elab|notation)(?:_rules)?\b|_elab\b|@\[macro", re.M
)


class _History(msgspec.Struct):
    """What the build in a copy was made from."""

    commit: str = ""
    data: str = ""
    """A hash of the files that are not sources."""
    running: dict[str, int] = {}
    """The hash of each file that may run code of its own, with the time when it came."""


def digest(data: bytes) -> str:
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()


def audit_folder(ws: Workspace) -> Path:
    name = hashlib.sha256(os.fsencode(ws.project.root)).hexdigest()[:20]
    return ws.settings.cache_dir / "audits" / name


@asynccontextmanager
async def copies_in_use(ws: Workspace) -> AsyncIterator[None]:
    """One call at a time uses a project's copies. Those of forgotten projects are removed."""
    folder = audit_folder(ws)
    lock = lock_for(ws.settings.cache_dir, folder)
    try:
        async with locked(lock, lambda: ws.progress("Waiting for another audit")):
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            folder.touch()
            for other in folder.parent.iterdir():
                with suppress(OSError):
                    if time.time() - other.stat().st_mtime > _KEEP_UNUSED_SECONDS:
                        shutil.rmtree(other)
            yield
    except OSError as error:
        raise LeanMcpError(f"Cannot copy the project to {folder}: {error}") from error


class PrivateCopy:
    """`base` only ever holds commits, and `now` the working files. Use it in `copies_in_use`."""

    def __init__(self, ws: Workspace, side: Literal["base", "now"]) -> None:
        self._ws = ws
        self.folder = audit_folder(ws) / side
        self.root = self.folder / "project"
        self._history_file = self.folder / "history.json"

    async def open(self) -> tuple[Project, ModuleReader]:
        copy = await self._ws.project.open_copy(self.root, self._ws.progress)
        return copy, ModuleReader(self._ws, copy, self.folder / "modules")

    @property
    def commit(self) -> str:
        return self._history().commit

    @property
    def running(self) -> Container[str]:
        """The hashes of its files that may run code of their own."""
        return self._history().running

    def fill(
        self, files: Files, honest: Container[str], commit: str = "", locked: Container[str] = ()
    ) -> None:
        """Makes it hold these files. Lake then rebuilds what has changed.

        Code that runs in a build can write any of the build's files. So when a file that may have
        done that is gone, so is all that was built since it came, unless its hash is `honest`.
        One that a problem has `locked` is trusted for this call only, since an agent can lock too.
        """
        old = self._history()
        sources = {digest(data): data for name, data in files.items() if name.endswith(".lean")}
        spared = {key: at for key, at in old.running.items() if key in locked}
        left = old.running.keys() - sources.keys() - spared.keys()
        gone = [old.running[key] for key in left if key not in honest]
        if gone or not self._history_file.exists():
            self._discard_since(min(gone, default=0))
        data = sorted((name, digest(data)) for name, data in files.items() if not is_source(name))
        new = _History(commit, digest(repr(data).encode()))
        if new.data != old.data:  # Lake does not know which modules read them.
            readers = [n for n, text in files.items() if is_source(n) and _READS_FILES.search(text)]
            stems = {Path(name).stem for name in readers}
            anywhere = any(_MAKES_SYNTAX.search(files[name]) for name in readers)
            for file in self._built_files():
                if file.suffix == ".trace" and (anywhere or file.stem in stems):
                    file.unlink()
        self._mirror(files)
        self._history_file.touch()
        started = self._history_file.stat().st_ctime_ns
        running = (key for key, text in sources.items() if _RUNS_CODE.search(text))
        new.running = {key: old.running.get(key, started) for key in running if key not in honest}
        new.running |= spared
        write_atomically(self._history_file, msgspec.json.encode(new))

    def keep_only(self, lib_dir: Path, modules: Container[str]) -> None:
        """Lean would still import a module that has left the libraries, from its earlier build."""
        root = self.root.resolve()
        for built in self._built_files():
            file = root / built.relative_to(self.root)
            if file.suffix == ".olean" and file.is_relative_to(lib_dir):
                parts = file.relative_to(lib_dir).with_suffix("").parts
                if module_name(parts) not in modules:
                    file.unlink()

    def take_build_of(self, base: "PrivateCopy") -> None:
        """Starts again from what the other has built."""
        self._history_file.unlink(missing_ok=True)
        shutil.rmtree(self.root, ignore_errors=True)
        # A compiled lakefile can hold its own path.
        shutil.copytree(
            base.root, self.root, symlinks=True, ignore=shutil.ignore_patterns("config")
        )
        write_atomically(
            self._history_file, msgspec.json.encode(_History(data=base._history().data))
        )

    def _history(self) -> _History:
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode(self._history_file.read_bytes(), type=_History)
        self._history_file.unlink(missing_ok=True)
        return _History()

    def _built_files(self) -> list[Path]:
        found = (Path(folder, name) for folder, _, names in os.walk(self.root) for name in names)
        return [file for file in found if _is_built(file.relative_to(self.root))]

    def _discard_since(self, moment: int) -> None:
        """A program can set a file's modification time, but not its change time."""
        for file in self._built_files():
            if file.lstat().st_ctime_ns >= moment:
                file.unlink()

    def _mirror(self, files: Files) -> None:
        """Its dependencies are the project's, where they are."""
        fixed = [p.in_place() for p in self._ws.project.layout.packages if not p.editable]
        files = {name: data for name, data in files.items() if not _is_built(Path(name))}
        files[OVERRIDES] = manifest_text(fixed).encode()
        for folder, inner, names in os.walk(self.root, topdown=True):
            place = Path(folder).relative_to(self.root)
            inner[:] = [name for name in inner if not _is_built(place / name / "_")]
            for name in names:
                if (place / name).as_posix() not in files:
                    Path(folder, name).unlink()
        for name, data in files.items():
            if on_disk(file := self.root / name) != data:
                shutil.rmtree(file, ignore_errors=True)
                file.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(file, data, cache=True)


def _is_built(path: Path) -> bool:
    """Whether the sandbox may let a build write it."""
    return ".lake" in path.parts
