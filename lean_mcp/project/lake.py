"""Asks Lake about a workspace, and has it build imports. Nothing is cached here.

Lake runs in the sandbox whenever it loads the project, since a lakefile.lean is code too.
"""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from lean_mcp.errors import LeanMcpError
from lean_mcp.project import dependencies
from lean_mcp.project.header import Import, module_name, name_parts
from lean_mcp.project.lakefile import Lakefile, Options
from lean_mcp.project.lakelog import ImportFailure, ImportsFailed, failures, report_progress
from lean_mcp.project.launcher import Launcher
from lean_mcp.project.layout import Layout
from lean_mcp.project.locks import lock_for, locked
from lean_mcp.project.manifest import (
    MANIFEST,
    Entry,
    Package,
    lakefile_in,
    package_of,
    read_packages,
    with_lake_dirs,
    write_manifest,
)
from lean_mcp.project.process import Finished, run
from lean_mcp.project.records import RunFolder
from lean_mcp.project.root import SCRATCH_LAKEFILE
from lean_mcp.project.toolchain import Progress

__all__ = ["Answer", "ImportFailure", "ImportsFailed", "Lake", "Setup"]

_READ_ONLY = (
    "The project is read-only here. Run `lake build` where it can be written, or use a copy."
)


@dataclass(frozen=True)
class Setup:
    """How to elaborate one file. Treat it as read-only: its parts are shared."""

    module_name: str
    options: Options
    lean_path: tuple[Path, ...]
    plugins: list[Any]
    dynlibs: list[str]
    stamp: str  # Equal for the same imports, and changes when any of them does.


class Answer(BaseModel):
    """What `lake setup-file` prints."""

    name: str = "_unknown"
    options: Options = {}
    plugins: list[Any] = []
    dynlibs: list[str] = []
    importArts: dict[str, list[list[str] | str]] = {}


class Lake:
    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        self._root = launcher.root
        self._lake = (launcher.toolchain.lake, "--no-ansi", "--keep-toolchain")
        self._untouched_scratch = False

    async def load(self, progress: Progress) -> Layout:
        root, toolchain = self._root, self._launcher.toolchain
        file = lakefile_in(root)
        self._untouched_scratch = bool(file and file.read_bytes() == SCRATCH_LAKEFILE.encode())
        if file is None:
            return Layout(root, toolchain)
        if not (root / MANIFEST).exists():
            await self._create_manifest(progress)
        if self._untouched_scratch:
            lib = root / ".lake" / "build" / "lib" / "lean"
            return Layout(root, toolchain, [], (root,), (lib,), Lakefile(root, SCRATCH_LAKEFILE))
        packages = read_packages(root)
        for package in packages:
            await dependencies.fetch(self._launcher, package, progress)
        printed = await self._configure(root, ["env"], packages)
        env = dict(line.partition("=")[::2] for line in printed.splitlines())

        def folders(variable: str) -> tuple[Path, ...]:
            """Only those in a package: the lakefile must not widen what tools can read."""
            known = with_lake_dirs([root, *(package.folder for package in packages)])
            named = [(root / d).resolve() for d in env.get(variable, "").split(os.pathsep) if d]
            return tuple(
                folder
                for folder in dict.fromkeys(named)
                if any(map(folder.is_relative_to, known))
                and not folder.is_relative_to(toolchain.lib_dir)
                and folder not in toolchain.source_dirs
            )

        lakefile = await self._read_lakefile(file, packages)
        sources, libs = folders("LEAN_SRC_PATH"), folders("LEAN_PATH")
        return Layout(root, toolchain, packages, sources, libs, lakefile)

    async def setup_file(
        self, layout: Layout, path: Path | None, imports: Sequence[Import], progress: Progress
    ) -> Answer:
        """Build these imports of the file at `path`, which need not exist."""
        if layout.lakefile is None or (self._untouched_scratch and not imports):
            return Answer()
        _require_mathlib_build(layout, imports)
        args = ["setup-file", str(path or self._root / "_stdin"), "-"]
        result = await self._build(layout, args, progress, _header(imports))
        if result.code != 0 and await self._build_dependencies(layout, imports, result, progress):
            result = await self._build(layout, args, progress, _header(imports))
        if result.code != 0:
            errors = _errors(result, layout)
            folder = layout.lakefile.build_dir
            if self._launcher.sandbox and folder not in self._launcher.build_dirs(layout):
                advice = f"The sandbox does not let Lake write {folder}; put buildDir in .lake."
                errors.append(ImportFailure(None, 1, 1, advice))
            if _is_read_only(self._root) and not any(error.path for error in errors):
                errors.append(ImportFailure(None, 1, 1, _READ_ONLY))
            raise ImportsFailed(errors)
        try:
            return Answer.model_validate_json(result.stdout.strip().rpartition("\n")[2])
        except ValidationError as error:
            raise LeanMcpError(f"Cannot read the answer of `lake setup-file`: {error}") from error

    async def _build(
        self, layout: Layout, args: list[str], progress: Progress, stdin: bytes = b""
    ) -> Finished:
        write = self._launcher.build_dirs(layout)
        launch = self._launcher.confined([*self._lake, *args], layout.packages, write=write)
        return await run(launch, stdin=stdin, on_line=report_progress(progress))

    async def _build_dependencies(
        self, layout: Layout, imports: Sequence[Import], failed: Finished, progress: Progress
    ) -> bool:
        """If the build may have failed for want of writing to dependencies, build those apart."""
        fixed = [package for package in layout.packages if not package.editable]
        if not (fixed and self._launcher.sandbox):
            return False
        errors = _errors(failed, layout)
        if any(error.path and layout.is_own(self._root / error.path) for error in errors):
            return False
        sources = {i.module: layout.source_of(i.module) for i in imports}
        own = [module for module, file in sources.items() if file and layout.is_own(file)]
        if own:
            query = ["query", *(f"+{module}:transImports" for module in own)]
            for line in (await self._build(layout, query, progress)).stdout.split("\n"):
                sources[module_name(name_parts(line))] = layout.source_of(line)
        needed = [Import(m) for m, file in sources.items() if file and not layout.is_own(file)]
        if not needed:
            return False
        _require_mathlib_build(layout, needed)
        progress("Building dependencies")
        with dependencies.workspace_of(fixed, self._launcher.settings.cache_dir) as workspace:
            launch = self._launcher.confined(
                # The project's lakefile can write where an older Lake keeps theirs compiled.
                [*self._lake, "--reconfigure", "setup-file", "_stdin", "-"],
                fixed,
                write=[workspace, *with_lake_dirs([package.folder for package in fixed])],
                cwd=workspace,
            )
            # Projects that share these dependencies, as those of named tokens do, take turns.
            lock = lock_for(
                self._launcher.settings.cache_dir, min(p.folder for p in fixed) / ".lake"
            )
            async with locked(lock, lambda: progress("Waiting for another build of dependencies")):
                result = await run(launch, stdin=_header(needed), on_line=report_progress(progress))
        if result.code != 0:
            advice = "A dependency did not build. If it needs the network, run `lake build` once."
            raise ImportsFailed([*_errors(result, layout), ImportFailure(None, 1, 1, advice)])
        if self._launcher.dependency_config_dirs(fixed):  # Those now fit the other workspace.
            await self._configure(self._root, ["env"], layout.packages)
        return True

    async def _configure(
        self, folder: Path, args: list[str], packages: list[Package], *write: Path
    ) -> str:
        """The output of a command that loads the package in `folder` and builds nothing."""
        launcher = self._launcher
        writable = [launcher.config_dir(folder), *launcher.dependency_config_dirs(packages), *write]
        result = await run(
            launcher.confined([*self._lake, *args], packages, write=writable, cwd=folder)
        )
        if result.code != 0:
            why = result.log or f"It {result.fate}."
            if _is_read_only(folder):
                why += f"\n{_READ_ONLY}"
            elif launcher.sandbox and launcher.toolchain.before(4, 31):
                why += "\nIf it could not save a compiled lakefile, run `lake env true` there once."
            raise LeanMcpError(f"Lake cannot load the project in {folder}:\n{why}")
        return result.stdout

    async def _read_lakefile(self, file: Path, packages: list[Package]) -> Lakefile:
        if file.suffix == ".toml":
            return Lakefile.read(file.parent, file)
        folder = RunFolder(self._launcher.settings.cache_dir)
        try:
            out = folder.scratch / "lakefile.toml"
            args = ["translate-config", "toml", str(out)]
            await self._configure(file.parent, args, packages, folder.scratch)
            if out.is_symlink() or not out.is_file():
                raise LeanMcpError(f"Lake did not describe {file}.")
            return Lakefile.read(file.parent, out)
        finally:
            folder.remove()

    async def _create_manifest(self, progress: Progress) -> None:
        """The manifest decides what is trusted, so code in the sandbox never gets to write it."""
        root = self._root
        if not os.access(root, os.W_OK):
            raise LeanMcpError(f"{root} has no {MANIFEST}. {_READ_ONLY}")
        found: dict[str, Package] = {}
        remote, has_code = False, False
        pending = [root]
        for folder in pending:
            file = lakefile_in(folder)
            writable = [d / ".lake" / name for d in pending for name in ("build", "config")]
            # Build folders are writable, so a package in one could be swapped for another.
            if file is None or any(map(folder.is_relative_to, writable)):
                raise LeanMcpError(f"The project requires {folder}, which is not a Lake package.")
            has_code |= folder.is_relative_to(root) and (folder != root or file.suffix == ".lean")
            lakefile = await self._read_lakefile(file, list(found.values()))
            for name, path in lakefile.requires.items():
                remote |= path is None
                if path is not None and name not in found:
                    place = os.path.relpath(path, root)
                    entry = Entry(name=name, type="path", dir=place, inherited=folder != root)
                    found[name] = package_of(entry, root)
                    pending.append(path)
        if not remote:
            write_manifest(root, [package.entry for package in found.values()])
        elif has_code and self._launcher.sandbox:
            raise LeanMcpError(f"{root} has no {MANIFEST}. Run `lake update` there once.")
        else:
            progress("Fetching dependencies")
            # Named, so that a lakefile.lean that appears meanwhile is not loaded instead.
            named = [] if has_code else ["--file", "lakefile.toml"]
            launch = self._launcher.unconfined([*self._lake, *named, "--reconfigure", "update"])
            result = await run(launch, on_line=progress)
            if result.code != 0:
                raise LeanMcpError(f"`lake update` failed in {root}:\n{result.log}")


def _is_read_only(package: Path) -> bool:
    return not any(os.access(folder, os.W_OK) for folder in (package, package / ".lake"))


def _require_mathlib_build(layout: Layout, imports: Sequence[Import]) -> None:
    """In a fresh clone Lake would compile Mathlib for hours, where a download takes minutes."""
    fetched = any(p.checkout and p.entry.name == "mathlib" for p in layout.packages)
    if (
        fetched
        and any(name_parts(i.module)[:1] == ("Mathlib",) for i in imports)
        and not any((folder / "Mathlib").is_dir() for folder in layout.package_libs)
    ):
        how = "run `lake exe cache get` in the project"
        if layout.toolchain.from_conda:
            how = f"install elan, {how}, then `lean-mcp stop`"
        raise ImportsFailed([ImportFailure(None, 1, 1, f"Mathlib is not built: {how}.")])


def _header(imports: Sequence[Import]) -> bytes:
    # Asked about a `module`, Lake would leave out what its imports import privately.
    listed = [
        {"module": i.module, "importAll": i.all, "isExported": True, "isMeta": False}
        for i in imports
    ]
    return json.dumps({"isModule": False, "imports": listed}, ensure_ascii=False).encode() + b"\n"


def _errors(result: Finished, layout: Layout) -> list[ImportFailure]:
    unexplained = ImportFailure(None, 1, 1, f"Lake {result.fate}\n{result.log}".strip())
    return failures(result.stderr, layout.display_logged) or [unexplained]
