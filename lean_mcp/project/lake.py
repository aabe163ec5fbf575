"""Asks Lake about a workspace, and has it build imports.

Lake runs in the sandbox whenever it loads the project, since a lakefile.lean is code too.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from lean_mcp.errors import LeanMcpError
from lean_mcp.project import checkouts, mathlib
from lean_mcp.project.dependencies import Dependencies
from lean_mcp.project.header import Import, name_parts
from lean_mcp.project.lakefile import Lakefile, Options
from lean_mcp.project.lakelog import ImportFailure, ImportsFailed, current_modules, stale_modules
from lean_mcp.project.lakerun import LakeRunner, errors_of, header_json
from lean_mcp.project.launcher import Launcher
from lean_mcp.project.layout import Layout
from lean_mcp.project.manifest import (
    LAKEFILES,
    MANIFEST,
    OVERRIDES,
    ManifestEntry,
    Package,
    has_checkouts,
    lakefile_in,
    package_of,
    read_packages,
    with_lake_dirs,
    write_manifest,
)
from lean_mcp.project.root import SCRATCH_LAKEFILE
from lean_mcp.project.startup_records import Records
from lean_mcp.project.toolchain import Progress
from lean_mcp.project.warm_up import refuse_while_warming_up
from lean_mcp.system.process import Finished, run
from lean_mcp.system.process_folders import ProcessFolder
from lean_mcp.system.stamps import signature

__all__ = ["ImportFailure", "ImportsFailed", "Lake", "LakeAnswer", "Setup"]

_LAYOUT = "layout"
_TARGET_WORDS = (b"needs", b"extraDepTargets", b"precompileModules")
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
    newest: int = 0
    """When the last of the imports' files was written, in nanoseconds."""
    artifacts: dict[str, list[list[str]]] = field(default_factory=dict)
    """The files to load for a module, where those are not Lake's."""
    unchanged: Callable[[], bool] = field(default=lambda: True, compare=False)
    """Whether the files are still those that `stamp` stands for."""


class LakeAnswer(BaseModel):
    """What `lake setup-file` prints."""

    name: str = "_unknown"
    options: Options = {}
    plugins: list[Any] = []
    dynlibs: list[str] = []
    importArts: dict[str, list[list[str] | str]] = {}


@dataclass(frozen=True)
class _Described:
    source_path: str
    lean_path: str
    toml: str
    """The lakefile in that form."""


class Lake:
    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        self._root = launcher.root
        self._runner = LakeRunner(launcher)
        self._untouched_scratch = False

    async def provide_manifest(self, progress: Progress) -> None:
        if lakefile_in(self._root) and not (self._root / MANIFEST).exists():
            await self._create_manifest(progress)

    async def load(self, progress: Progress) -> Layout:
        root, toolchain = self._root, self._launcher.toolchain
        file = lakefile_in(root)
        self._untouched_scratch = bool(file and file.read_bytes() == SCRATCH_LAKEFILE.encode())
        if file is None:
            return Layout(root, toolchain)
        await self.provide_manifest(progress)
        if self._untouched_scratch:
            lib = root / ".lake" / "build" / "lib" / "lean"
            return Layout(root, toolchain, [], (root,), (lib,), Lakefile(root, SCRATCH_LAKEFILE))
        packages = read_packages(root)
        await checkouts.provide(self._launcher, packages, progress)
        described, records = await self._describe(file, packages)

        def folders(search_path: str) -> tuple[Path, ...]:
            """Only those in a package: the lakefile must not widen what tools can read."""
            known = with_lake_dirs([root, *(package.folder for package in packages)])
            named = [(root / d).resolve() for d in search_path.split(os.pathsep) if d]
            return tuple(
                folder
                for folder in dict.fromkeys(named)
                if any(map(folder.is_relative_to, known))
                and not folder.is_relative_to(toolchain.lib_dir)
                and folder not in toolchain.source_dirs
            )

        lakefile = Lakefile(root, described.toml)
        sources, libs = folders(described.source_path), folders(described.lean_path)
        fixed = mathlib.packages_of(root, packages)
        edited = (p for p in packages if not (p.fetched or p.entry.name in fixed))
        if lakefile.needs_targets or lakefile.precompiles or any(map(_has_targets, edited)):
            records = None
        layout = Layout(root, toolchain, packages, sources, libs, lakefile, records)
        self._launcher.build_dirs(layout)  # A worker can read only those that exist at its start.
        return layout

    async def setup_file(
        self, layout: Layout, path: Path | None, imports: Sequence[Import], progress: Progress
    ) -> LakeAnswer:
        """Build these imports of the file at `path`, which need not exist."""
        if layout.lakefile is None or (self._untouched_scratch and not imports):
            return LakeAnswer()
        args, header = ["setup-file", str(path or self._root / "_stdin"), "-"], header_json(imports)
        result = await self._with_dependencies(layout, args, imports, progress, header)
        folder = layout.lakefile.build_dir
        errors = errors_of(result, layout) if result.code != 0 else []
        if any(not error.path and str(folder) in error.message for error in errors):
            # The user's own Lake may have replaced a built file under ours.
            await checkouts.wait_to_change(self._root, progress)
            result = await self._runner.build(layout, args, progress, header)
        if result.code != 0:
            errors = errors_of(result, layout)
            if self._launcher.sandbox and folder not in self._launcher.build_dirs(layout):
                advice = f"The sandbox does not let Lake write {folder}; put buildDir in .lake."
                errors.append(ImportFailure(None, 1, 1, advice))
            if _is_read_only(self._root) and not any(error.path for error in errors):
                errors.append(ImportFailure(None, 1, 1, _READ_ONLY))
            raise ImportsFailed(errors)
        try:
            return LakeAnswer.model_validate_json(result.stdout.strip().rpartition("\n")[2])
        except ValidationError as error:
            raise LeanMcpError(f"Cannot read the answer of `lake setup-file`: {error}") from error

    async def build(
        self, layout: Layout, modules: Sequence[str], progress: Progress
    ) -> tuple[list[str], list[ImportFailure]]:
        """Builds as many of these modules as it can. Gives those, and the errors of the others."""
        if not modules:
            return [], []
        args, imports = _building(modules), [Import(module) for module in modules]
        try:
            result = await self._with_dependencies(layout, args, imports, progress)
        except ImportsFailed as failed:
            return [], failed.errors
        if result.code == 0:
            return list(modules), []
        listed = await self._runner.build(layout, ["--no-build", "--verbose", *args], progress)
        current = current_modules(listed.stdout + listed.stderr)
        built = [module for module in modules if name_parts(module) in current]
        # A module can print anything into the log, so only the exit code vouches for these.
        if built and await self.stale(layout, built) is not None:
            built = []
        return built, errors_of(result, layout)

    async def _with_dependencies(
        self,
        layout: Layout,
        args: list[str],
        imports: Sequence[Import],
        progress: Progress,
        stdin: bytes = b"",
    ) -> Finished:
        """Runs a command that builds these imports, and first what they need of dependencies."""
        dependencies = Dependencies(self._launcher, layout, progress)
        # The first run must change neither a dependency nor Mathlib.
        only_look = not dependencies.safe_from_builds()
        first = ["--no-build", *args] if only_look else args
        result = await self._runner.build(layout, first, progress, stdin)
        if result.code != 0:
            built = await dependencies.prepare(imports, result)
            if built and self._launcher.dependency_config_dirs(layout.packages):
                # Those now fit the workspace in which the dependencies were built.
                await self._configure(self._root, ["env"], layout.packages)
            if built or only_look:
                result = await self._runner.build(layout, args, progress, stdin)
        return result

    async def stale(self, layout: Layout, modules: Sequence[str]) -> set[tuple[str, ...]] | None:
        """None if these modules are up to date. Otherwise, some that they reach which are not."""
        args = ["--no-build", "--quiet", *_building(modules)]
        result = await self._runner.build(layout, args, lambda _: None)
        return stale_modules(result.stdout + result.stderr) if result.code != 0 else None

    def other_inputs(self, layout: Layout, answer: LakeAnswer) -> list[Path | str]:
        """The files other than Lean sources that this answer may have been built from."""
        lakefile = layout.lakefile
        if lakefile is None or not (lakefile.needs_targets or answer.dynlibs):
            return []
        inputs: list[Path | str] = [*lakefile.inputs]
        inputs += (path for folder in lakefile.inputs for path in folder.rglob("*"))
        if (self._root / "lakefile.lean").exists():  # A target in Lean can read any file.
            inputs += self._launcher.visibility.data_files()
        return inputs

    async def _describe(
        self, file: Path, packages: list[Package]
    ) -> tuple[_Described, Records | None]:
        """What Lake says of the workspace, and the records that hold for that configuration."""
        before = self._basis(packages)
        records = self._records(before)
        if records and (described := records.read(_LAYOUT, _Described)):
            return described, records
        printed = await self._configure(self._root, ["env"], packages)
        env = dict(line.partition("=")[::2] for line in printed.splitlines())
        toml = (await self._read_lakefile(file, packages)).toml
        described = _Described(env.get("LEAN_SRC_PATH", ""), env.get("LEAN_PATH", ""), toml)
        if records := self._records(before) if self._basis(packages) == before else None:
            records.write(_LAYOUT, described)
        return described, records

    def _basis(self, packages: list[Package]) -> object:
        launcher, root = self._launcher, self._root
        folders = [root, *(package.folder for package in packages)]
        files = [folder / name for folder in folders for name in (*LAKEFILES, MANIFEST)]
        files += [root / OVERRIDES, launcher.toolchain.lake]
        files += (p.folder / p.entry.configFile for p in packages)
        files += (p.checkout / ".git" / "HEAD" for p in packages if p.checkout)
        sandbox = launcher.sandbox and launcher.sandbox.name, launcher.settings.sandbox_read
        return launcher.toolchain, sandbox, [(file, signature(str(file))) for file in files]

    def _records(self, basis: object) -> Records | None:
        """They also rest on the compiled lakefiles, which `lake -R -K` changes.

        An older Lake keeps those in the dependencies, and has to make them at each load.
        """
        if self._launcher.toolchain.before(4, 31):
            return None
        compiled = sorted((self._root / ".lake" / "config").rglob("*.olean"))
        signatures = [(file, signature(str(file))) for file in compiled]
        return Records(self._launcher.settings.cache_dir, (basis, signatures))

    async def _configure(
        self, folder: Path, args: list[str], packages: list[Package], *write: Path
    ) -> str:
        """The output of a command that loads the package in `folder` and builds nothing."""
        launcher = self._launcher
        writable = [launcher.config_dir(folder), *launcher.dependency_config_dirs(packages), *write]
        result = await self._runner.run(folder, args, packages, writable)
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
        folder = ProcessFolder(self._launcher.settings.cache_dir)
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
        copies: list[str] = []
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
                    entry = ManifestEntry(
                        name=name, type="path", dir=place, inherited=folder != root
                    )
                    copies += [name] if name in lakefile.copied else []
                    found[name] = package_of(entry, root)
                    pending.append(path)
        if not remote:
            entries = (package.entry for package in found.values())
            write_manifest(
                root, [e.model_copy(update={"copied": e.name in copies}) for e in entries]
            )
        # An update may move or delete the checkouts that are there.
        elif (has_code and self._launcher.sandbox) or has_checkouts(root):
            raise LeanMcpError(f"{root} has no {MANIFEST}. Run `lake update` there once.")
        else:
            refuse_while_warming_up()
            progress("Fetching dependencies")
            # Named, so that a lakefile.lean that appears meanwhile is not loaded instead.
            named = [] if has_code else ["--file", "lakefile.toml"]
            launch = self._launcher.unconfined(
                [*self._runner.command, *named, "--reconfigure", "update"]
            )
            result = await run(launch, on_line=progress)
            if result.code != 0:
                raise LeanMcpError(f"`lake update` failed in {root}:\n{result.log}")


def _building(modules: Sequence[str]) -> list[str]:
    return ["build", *(f"+{module}" for module in modules)]


def _has_targets(package: Package) -> bool:
    """Whether a dependency could be built from more than Lean sources."""
    file = lakefile_in(package.folder)
    return file is not None and any(map(file.read_bytes().__contains__, _TARGET_WORDS))


def _is_read_only(package: Path) -> bool:
    return not any(os.access(folder, os.W_OK) for folder in (package, package / ".lake"))
