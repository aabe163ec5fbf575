"""A Lake project with its toolchain: the layers above start Lean only through it."""

import os
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path

import anyio

from lean_mcp.errors import LeanMcpError
from lean_mcp.project.certificates import save_certificates
from lean_mcp.project.find_toolchain import find_toolchain
from lean_mcp.project.header import Header
from lean_mcp.project.lake import ImportFailure, Lake, Setup
from lean_mcp.project.launcher import Launcher
from lean_mcp.project.layout import Layout
from lean_mcp.project.manifest import (
    LAKEFILES,
    MANIFEST,
    OVERRIDES,
    Package,
    lakefile_in,
    read_packages,
)
from lean_mcp.project.pin import pin_files, read_pin
from lean_mcp.project.root import create_scratch, find_root, scratch_root
from lean_mcp.project.setups import Setups
from lean_mcp.project.toolchain import Progress, Toolchain
from lean_mcp.project.warm_up import YIELDING
from lean_mcp.settings import Settings
from lean_mcp.system import posix, process_folders
from lean_mcp.system.locks import lock_for, locked
from lean_mcp.system.process import Child
from lean_mcp.system.sandbox import choose_sandbox
from lean_mcp.system.stamps import Stamps
from lean_mcp.system.supervisor import Launch


@contextmanager
def _file_errors(root: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LeanMcpError(f"Cannot set up the project in {root}: {error}") from error


class Project:
    _layout: Layout
    _setups: Setups
    _configuration: Stamps

    def __init__(
        self, settings: Settings, root: Path, pin: str | None, toolchain: Toolchain
    ) -> None:
        """Use `open`."""
        self.settings = settings
        self.root = root
        self.toolchain = toolchain
        self.scratch = root == scratch_root(settings)
        sandbox = choose_sandbox(settings.sandbox)
        self.sandbox_name: str | None = sandbox.name if sandbox else None
        self._pin = pin
        self._lake_in_use = anyio.Lock()
        self._asking_options = anyio.Lock()
        self._yielding: set[anyio.CancelScope] = set()
        self.compiled_dir = root / ".lake" / "lean-mcp.d"
        """For our own compiled files. No `buildDir` can have such a name, so no build writes it."""
        self._launcher = Launcher(root, toolchain, settings, sandbox)
        self._lake = Lake(self._launcher)

    @classmethod
    async def open(cls, settings: Settings, progress: Progress) -> "Project":
        """Find the project and its Lean, installing or creating whichever is missing."""
        posix.require()
        root = find_root(settings)
        with _file_errors(root):
            if root == scratch_root(settings):
                create_scratch(root)
            process_folders.sweep(settings.cache_dir)
            pin = read_pin(root)
            toolchain = await find_toolchain(pin, settings.cache_dir, progress)
        return await cls(settings, root, pin, toolchain)._loaded(progress)

    async def open_copy(self, root: Path, progress: Progress) -> "Project":
        """The project in another folder, with this one's Lean and settings."""
        return await Project(self.settings, root, read_pin(root), self.toolchain)._loaded(progress)

    async def _loaded(self, progress: Progress) -> "Project":
        async with self._lake_lock(progress):
            # The first look at a large folder is slow, and nothing else can use the project yet.
            await anyio.to_thread.run_sync(self._find_secrets, read_packages(self.root))
            await self._load(progress)
        return self

    @property
    def layout(self) -> Layout:
        return self._layout

    @property
    def source_dirs(self) -> list[Path]:
        """Module roots: the project's own, its dependencies', then the toolchain's."""
        return self._layout.source_dirs

    @property
    def lean_path(self) -> tuple[Path, ...]:
        return self._layout.lean_path

    @property
    def own_lib_dirs(self) -> tuple[Path, ...]:
        """The part of `lean_path` that is built from files that an agent can edit."""
        return self._layout.own_lib_dirs

    def resolve(self, path: str, *, write: bool = False) -> Path:
        """The real file behind a path from a tool call, if the call may use it."""
        file = self._layout.resolve(path, write=write)
        self.require_visible(file, path)
        # A package's folder is judged by its own rules, which would lay it open.
        new_package = write and file.name in LAKEFILES and not file.exists()
        if new_package and self._launcher.visibility.holds_secrets(file.parent):
            raise LeanMcpError(f"{path} would make a package of a folder with secret files.")
        return file

    def is_visible(self, file: Path) -> bool:
        """False for a secret file of the project or a dependency, also behind a link."""
        real = Path(os.path.realpath(file))
        is_leans = real.is_relative_to(self.toolchain.source_dirs[0])
        return is_leans or not self._launcher.visibility.is_secret(real)

    def require_visible(self, file: Path, name: str | None = None) -> None:
        if not self.is_visible(file):
            raise LeanMcpError(
                f"{name or file} is hidden, ignored by git or part of lean-mcp's data, so it is "
                "not read. The user can allow it with the sandbox_read setting."
            )

    def read(self, path: Path) -> str:
        """The text of a file that is not secret, with its own line ends."""
        self.require_visible(path)
        try:
            if not path.is_file():
                raise LeanMcpError(f"There is no file {self.display(path)}.")
            self.require_size(path.stat().st_size, path.name)
            data = path.read_bytes()
            return data.decode()
        except OSError as error:
            raise LeanMcpError(f"Cannot read {self.display(path)}: {error.strerror}.") from None
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            why = f"is not UTF-8 (line {line}). Lean reads only UTF-8: save it so."
            raise LeanMcpError(f"{self.display(path)} {why}") from None

    def require_size(self, size: int, what: str) -> None:
        if size > (limit := self.settings.max_file_mb) << 20:
            raise LeanMcpError(f"{what} is larger than {limit} MB (the max_file_mb setting).")

    def display(self, path: Path) -> str:
        """A short name that `resolve` accepts back."""
        return self._layout.display(path)

    def context_file(self, context: str | None) -> Path | None:
        """The file whose module name and options a statement takes, if it names one."""
        return self.root / context if context else None

    def owns(self, path: Path) -> bool:
        """Whether this is one of the project's own files, and not a library's."""
        return self._layout.is_own(path)

    def source_of(self, module: str) -> Path | None:
        return self._layout.source_of(module)

    def has_module(self, module: str) -> bool:
        return bool(self._layout.source_of(module) or self._layout.olean_of(module))

    def in_toolchain(self, module: str) -> bool:
        return self._setups.in_toolchain(module)

    def revisions(self) -> dict[str, str]:
        """Each dependency's commit, or `path:FOLDER` for one that is used in place."""
        entries = (package.entry for package in self._layout.packages)
        return {entry.name: entry.rev or f"path:{entry.dir}" for entry in entries}

    def toolchain_changed(self) -> bool:
        """If so, it is of no more use: open another."""
        return not self._configuration.current() and read_pin(self.root) != self._pin

    @property
    def building(self) -> bool:
        return self._lake_in_use.locked()

    def is_laid_out(self, layout: Layout) -> bool:
        """Whether this is still the project's layout."""
        return layout is self._layout and self._configuration.current()

    async def current_layout(self, progress: Progress) -> Layout:
        if not self._configuration.current():
            async with self._lake_lock(progress):
                if not self._configuration.current():
                    await self._load(progress)
        return self._layout

    async def stale(self, modules: Sequence[str]) -> set[tuple[str, ...]] | None:
        """None if these modules are up to date. Otherwise, some that they reach which are not."""
        return await self._lake.stale(self._layout, modules)

    async def build(
        self, modules: Sequence[str], progress: Progress
    ) -> tuple[list[str], list[ImportFailure]]:
        """Has Lake build these modules. Gives those that it could, and the errors of the others."""
        async with self._lake_lock(progress):
            return await self._lake.build(self._layout, modules, progress)

    def known_setup(self, header: Header, path: Path | None) -> Setup | None:
        """`setup`, if that needs no Lake."""
        if not self._configuration.current():
            return None
        return self._setups.cached(self._setups.question(header, path))

    async def recorded_setup(self, header: Header, path: Path | None) -> Setup | None:
        """As `known_setup`, also from what Lake has told an earlier server."""
        if self._configuration.current():
            await self._setups.recall(self._setups.question(header, path))
        return self.known_setup(header, path)

    async def refresh_setup(self, header: Header, path: Path | None, progress: Progress) -> None:
        """Asks Lake again. If that fails, the next `setup` asks too, and reports it.

        The old answer stands meanwhile, or each call that rests on it would start over.
        """
        async with self._lake_lock(progress):
            question = self._setups.question(header, path)
            try:
                await self._setups.ask(question, progress)
            except LeanMcpError:
                self._setups.forget(question)

    async def setup(self, header: Header, path: Path | None, progress: Progress) -> Setup:
        """How to elaborate a file (or snippet) with this header, its imports built and current.

        Raises `ImportsFailed` when an import is unknown or does not build.
        """
        if setup := self.known_setup(header, path) or await self.recorded_setup(header, path):
            return setup
        if self._configuration.current():
            setups = self._setups
            question = setups.question(header, path)
            if not question.imports:  # With nothing to build, it need not wait for a slow build.
                async with self._asking_options:
                    return setups.cached(question) or await setups.ask(question, progress)
        async with self._lake_lock(progress):
            if not self._configuration.current():
                await self._load(progress)
            question = self._setups.question(header, path)
            return self._setups.cached(question) or await self._setups.ask(question, progress)

    async def spawn(self, executable: Path, *args: str, read: Iterable[Path] = ()) -> Child:
        return Child(self.launch([executable, *args], read=read))

    def keep_certificates(self, child: Child, source: Path | None) -> None:
        """Puts what `bv_decide?` wrote for one of the project's files beside it, as Lean would."""
        if source and os.path.lexists(f"{child.scratch}/certificates") and self.owns(source):
            save_certificates(child.scratch, source)

    def launch(
        self,
        command: Sequence[str | Path],
        *,
        read: Iterable[Path] = (),
        env: Mapping[str, str] = {},
        lean_path: Iterable[Path] | None = None,
    ) -> Launch:
        """A Lean program in the project's folder, with the sandbox and the memory limit.

        One with a `lean_path` of its own is the judge, which runs none of the project's code.
        """
        search = self.lean_path if lean_path is None else tuple(lean_path)
        return self._launcher.confined(
            command,
            self._layout.packages,
            read=[*read, *(folder for folder in search if folder not in self.lean_path)],
            env={**env, "LEAN_PATH": os.pathsep.join(map(str, search))},
            guarded=lean_path is None,
        )

    @contextmanager
    def _giving_way(self) -> Iterator[None]:
        """A call that needs Lake ends the builds that nobody waits for, running or queued."""
        if (own := YIELDING.get()) is None:
            for scope in self._yielding:
                scope.cancel()
        mine = {own} if own else set()
        self._yielding |= mine
        try:
            yield
        finally:
            self._yielding -= mine

    @asynccontextmanager
    async def _lake_lock(self, progress: Progress) -> AsyncIterator[None]:
        """Two Lakes that build one module at once can spoil each other's files."""
        lock = lock_for(self.settings.cache_dir, self.root)
        limit = self.settings.build_timeout
        with self._giving_way(), _file_errors(self.root), anyio.move_on_after(limit) as scope:
            async with (
                self._lake_in_use,
                locked(lock, lambda: progress("Waiting for another lean-mcp")),
            ):
                yield
        if scope.cancelled_caught:
            raise LeanMcpError(
                f"Lake was stopped after {limit:g} s (the build_timeout setting). Finished modules "
                "are kept: call again to go on, or run `lake build` in a shell."
            )

    async def _load(self, progress: Progress) -> None:
        while True:
            if (pin := read_pin(self.root)) != self._pin:
                raise LeanMcpError(
                    f"lean-toolchain now names {pin or 'nothing'}, but this call began with Lean "
                    f"{self.toolchain.version}. Call again."
                )
            files = [self.root / name for name in (*LAKEFILES, MANIFEST, OVERRIDES)]
            files += pin_files(self.root)
            # A manifest that is made during the load would count as a change, and repeat it.
            await self._lake.provide_manifest(progress)
            before = Stamps(files)
            layout = await self._lake.load(progress)
            if before.current():
                break
        in_place = [package.folder for package in layout.packages if package.checkout is None]
        files += [folder / name for folder in in_place for name in LAKEFILES]
        files += [p.checkout / ".git" / "HEAD" for p in layout.packages if p.checkout]
        self._configuration = Stamps(files)
        if layout.lakefile:  # A worker can read it only if it is there when the worker starts.
            with suppress(OSError):
                self.compiled_dir.mkdir(parents=True, exist_ok=True)
        self._find_secrets(layout.packages)
        self._layout = layout
        self._setups = Setups(self._lake, layout)

    def _find_secrets(self, packages: list[Package]) -> None:
        """Finds the secret files of the project and of these packages."""
        trees, _ = self._launcher.visibility.parts(p for p in packages if lakefile_in(p.folder))
        for tree in trees:
            tree.view()
