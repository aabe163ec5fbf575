"""Environments that import the build as it is, so that Lake never runs and nothing is elaborated.

One process imports the project's built modules, and another the toolchain and the dependencies. A
process may hold the old build of a module that was edited since, and then does not speak for it.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import anyio
from anyio.to_thread import run_sync
from cachetools import LRUCache

from lean_mcp.engine.backend import Backend
from lean_mcp.engine.engine import Engine
from lean_mcp.engine.lean_process import Work
from lean_mcp.engine.operations.request import R, Request
from lean_mcp.engine.operations.searching import IndexBuiltFile, ListImportedModules
from lean_mcp.engine.results import Stopped, Unsupported
from lean_mcp.engine.source import Opening, Source
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.header import Header
from lean_mcp.project.lake import ImportsFailed, Setup
from lean_mcp.project.project import Project
from lean_mcp.project.toolchain import Progress
from lean_mcp.search.build_status import Builds, BuildStatus, CompiledModule
from lean_mcp.search.index.library_index import LibraryIndex
from lean_mcp.search.lean_environments import LeanEnvironment
from lean_mcp.search.modules import canonical, module_of, toolchain_libraries

_MAX_HEADERS = 4
_NEEDS_NATIVE_CODE = "native implementation"
# It may take in too much, as from a comment: Lean keeps only the names of namespaces.
_OPENED = re.compile(r"\n[ \t]*(?:open|namespace)\b(.*(?:\n[ \t]+\S.*){0,3})")
_NAME = re.compile(r"(?:«[^»\n]*»|[\w.'!?])+")


@dataclass(eq=False)
class _Imports:
    """Modules that one process has imported together."""

    project: Project
    backend: Backend
    source: Source
    header: Header
    setup: Setup
    base: Setup
    """Its `setup`, apart from the project's own modules."""
    modules: frozenset[str] = frozenset()
    own: Mapping[str, CompiledModule] = field(default_factory=dict)
    """The project's modules among them, as they were then."""

    async def call(self, request: Request[R], source: Source) -> R:
        module = module_of(self.project, source.path) if source.path else None
        work = Work(source, self.project.settings.timeout)
        setup = replace(self.setup, module_name=module) if module else self.setup
        opening = Opening(self.header, None)
        return await self.backend.dispatcher.perform(request, work, opening, "search", setup)

    def holds(self, status: BuildStatus) -> set[str]:
        return {m for m, was in self.own.items() if m in status.built and status.compiled[m] == was}


@dataclass
class _Imported:
    """The processes for one version of a build, and the modules that Lean could not import."""

    version: object = None
    groups: list[_Imports] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)


class BuiltEnvironments:
    def __init__(
        self, project: Project, engine: Engine, backend: Backend, builds: Builds, progress: Progress
    ) -> None:
        self._project = project
        self._engine = engine
        self._backend = backend
        self._builds = builds
        self._progress = progress
        self._own = _Imported()
        self._libraries = _Imported()
        self._turns = {"own": anyio.Lock(), "libraries": anyio.Lock()}
        self._files: LRUCache[object, tuple[LibraryIndex, frozenset[str]]] = LRUCache(32)

    @property
    def failed(self) -> list[str]:
        return self._own.failed + self._libraries.failed

    async def libraries(self) -> list[LeanEnvironment]:
        async with self._turns["libraries"]:
            base = await self._base_setup()
            if self._libraries.version != base or not self._libraries.groups:
                dependencies = await self._builds.dependencies()
                roots = (*toolchain_libraries(self._project), *dependencies.roots)
                self._libraries = _Imported(base, *await self._import(roots, base, base.stamp))
        if not self._libraries.groups:
            raise LeanMcpError(f"Lean cannot import {', '.join(self._libraries.failed)}.")
        built = self._builds.library_is_built
        return [
            LeanEnvironment(group, group.source, None, group.modules, up_to_date=built)
            for group in self._libraries.groups
        ]

    async def own(self) -> list[LeanEnvironment]:
        async with self._turns["own"]:
            status = await self._update_own()
        return [self._environment(group, status) for group in self._own.groups]

    async def file(
        self, source: Source
    ) -> tuple[LeanEnvironment, LeanEnvironment, frozenset[str]] | None:
        """If it is built: its private declarations, what it sees, and its imported modules."""
        module = module_of(self._project, source.path) if source.path else None
        status = await self._builds.own()
        if not module or self._project.source_of(module) != source.path:
            return None
        if module in status.files:
            envs = await self.own() if module in status.built else []
        else:
            envs = await self.libraries() if self._builds.library_is_built(module) else []
        if (shared := next((env for env in envs if module in env.modules), None)) is None:
            return None
        opens = list(dict.fromkeys(_NAME.findall(" ".join(_OPENED.findall(f"\n{source.text}")))))
        env = replace(shared, source=Source(shared.source.text, source.path), opens=opens)
        if (known := self._files.get((env.lean, module))) is None:
            try:
                reply = await env.call(IndexBuiltFile())
            except Unsupported:
                return None
            index = await run_sync(LibraryIndex.build, [(module, reply)])
            known = index, frozenset({module, *map(canonical, reply.modules)})
            self._files[env.lean, module] = known
        index, seen = known
        imports = replace(
            env,
            modules=seen & env.modules,
            up_to_date=lambda module: module in seen and env.up_to_date(module),
        )
        return replace(env, modules=frozenset(), index=index), imports, seen

    def _environment(self, group: _Imports, status: BuildStatus) -> LeanEnvironment:
        outdated = group.own.keys() - group.holds(status)

        def up_to_date(module: str) -> bool:
            if module in group.own:
                return module not in outdated
            return self._builds.library_is_built(module)

        modules = group.modules - outdated if outdated else group.modules
        return LeanEnvironment(group, group.source, None, modules, up_to_date=up_to_date)

    async def _update_own(self) -> BuildStatus:
        """An older process goes on serving the modules that cannot be imported for the moment."""
        base, status = await self._base_setup(), await self._builds.own()
        version = (base, status.version, status.importable)
        groups = [
            group
            for group in self._own.groups
            if group.base == base and group.holds(status) and await self._answers(group, status)
        ]
        if version == self._own.version and groups == self._own.groups:
            return status
        if status.importable <= set().union(*(group.holds(status) for group in groups)):
            self._own = _Imported(version, groups)
            return status
        covered = {name for module in status.importable for name in status.compiled[module].imports}
        roots, stamp = sorted(status.importable - covered), f"{base.stamp} {status.version}"
        new = _Imported(version, *await self._import(roots, base, stamp))
        for group in new.groups:
            group.own = {m: was for m, was in status.compiled.items() if m in group.modules}
        new.groups += [group for group in groups if group.holds(status) - status.importable][:1]
        self._own = new
        return status

    async def _answers(self, group: _Imports, status: BuildStatus) -> bool:
        """Its files may be gone, and then it does only while its process lives."""
        if all(status.compiled.get(module) == was for module, was in group.own.items()):
            return True
        try:
            await group.call(ListImportedModules(), group.source)
        except (ImportsFailed, Stopped):
            return False
        return True

    async def _base_setup(self) -> Setup:
        """That of a snippet that imports nothing. Asking for it also reads a changed lakefile."""
        setup = await self._project.setup(Header(False, ()), None, self._progress)
        return replace(setup, stamp=str((await self._builds.dependencies()).version))

    async def _import(
        self, roots: Iterable[str], base: Setup, stamp: str
    ) -> tuple[list[_Imports], list[str]]:
        """In halves, if Lean cannot import them all together. It also gives those that failed."""
        groups: list[_Imports] = []
        failed: list[str] = []
        pending = [list(roots)]
        while pending and len(groups) < _MAX_HEADERS:
            modules = pending.pop(0)
            try:
                groups.append(await self._import_together(modules, base, stamp))
            except (ImportsFailed, Stopped) as cause:
                # The outcome is kept, and a busy machine is no fault of the modules.
                if isinstance(cause, Stopped) and cause.kind == "timeout":
                    raise
                if half := len(modules) // 2:
                    pending[:0] = [modules[:half], modules[half:]]
                else:
                    failed += modules
        return groups, failed + [module for modules in pending for module in modules]

    async def _import_together(self, modules: list[str], base: Setup, stamp: str) -> _Imports:
        text = "".join(f"import {module}\n" for module in modules)
        header = await self._engine.header(text)
        source, setup = Source(text, document=text), replace(base, stamp=stamp)
        group = _Imports(self._project, self._backend, source, header, setup, base)
        try:
            reply = await group.call(ListImportedModules(), group.source)
        except ImportsFailed as failed:
            if _NEEDS_NATIVE_CODE not in str(failed):
                raise
            # Only Lake knows the shared libraries of precompiled modules.
            native = await self._project.setup(header, None, self._progress)
            group.setup = replace(setup, plugins=native.plugins, dynlibs=native.dynlibs)
            reply = await group.call(ListImportedModules(), group.source)
        group.modules = frozenset(map(canonical, reply.modules))
        return group
