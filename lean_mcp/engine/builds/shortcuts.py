"""Serves requests about a project's files from what is compiled already, and from workers.

Submissions and the judge never come here.
"""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import cast

import anyio
from anyio.to_thread import run_sync
from cachetools import LRUCache
from msgspec import structs

from lean_mcp.engine.activity import activity
from lean_mcp.engine.background import Background
from lean_mcp.engine.builds.built_results import built_results, shows_all
from lean_mcp.engine.builds.compiled import Compiled
from lean_mcp.engine.builds.follow_up import FollowUp
from lean_mcp.engine.builds.sources import ModuleSources, NoShortcut, OwnModule, as_saved, below
from lean_mcp.engine.builds.updater import Update, Updater
from lean_mcp.engine.builds.versions import Version, changes_of
from lean_mcp.engine.dispatcher import Dispatcher
from lean_mcp.engine.lean_process import Work
from lean_mcp.engine.operations.building import Changes, CompiledSorry, FindRestsOn, ListSorries
from lean_mcp.engine.operations.checking import Check, Checked
from lean_mcp.engine.operations.refactoring import ReadNames
from lean_mcp.engine.operations.request import InexactImports, R, Request
from lean_mcp.engine.results import Stopped
from lean_mcp.engine.source import Opening, Source
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.header import Header
from lean_mcp.project.lake import ImportFailure, ImportsFailed, Setup
from lean_mcp.project.project import Project
from lean_mcp.project.running_lake import user_is_building
from lean_mcp.project.toolchain import Progress
from lean_mcp.system.stamps import Stamps, signature

_TRIES = 4
_QUICK_SECONDS = 5.0
"""For a module that nobody has asked about, since a call for it would wait that long."""
_MOST_REMEMBERED = 2000  # modules


@dataclass(frozen=True)
class ModuleResult:
    """An empty one is for a module that only a check of its file can tell of."""

    checked: Checked | None = None
    faults: Sequence[ImportFailure] = ()
    blocked_by: Path | None = None
    stopped: Stopped | None = None
    version: Version | None = field(default=None, compare=False)


@dataclass(eq=False)
class _Imports:
    """The versions that a header reaches, each after its own imports."""

    versions: list[Version]
    sources: Stamps
    files: Stamps
    setups: dict[Opening, Setup] = field(default_factory=dict)
    bases: dict[Path, Compiled] = field(default_factory=dict)
    """For files with these imports: the compiled version whose results hold."""
    with_sorry: list[str] | None = None

    @cached_property
    def changes(self) -> Changes | None:
        return changes_of(self.versions)

    @cached_property
    def without_lake(self) -> set[Path]:
        return {v.module.path for v in self.versions if v.checked or v.approximate}

    @cached_property
    def importable(self) -> bool:
        return all(version.compiled for version in self.versions)

    @cached_property
    def errors(self) -> list[tuple[Path, ImportFailure]]:
        return [(v.module.path, error) for v in self.versions for error in v.errors]


class Shortcuts:
    """Valid for one layout of the project, and one build of its dependencies.

    Every method may raise `NoShortcut`.
    """

    def __init__(
        self,
        project: Project,
        dispatcher: Dispatcher,
        header: Callable[[str], Awaitable[Header]],
        load_part: Callable[[], Awaitable[object]],
        follow_up: FollowUp,
        tasks: Background,
        progress: Progress,
    ) -> None:
        assert project.layout.lakefile is not None
        self._project = project
        self._layout = project.layout
        self._dispatcher = dispatcher
        self._load_part = load_part
        self._follow_up = follow_up
        self._tasks = tasks
        self._progress = progress
        self._sources = ModuleSources(project, project.layout.lakefile, header)
        self._updater = Updater(project, dispatcher, self._sources, follow_up, progress, load_part)
        self._imports: LRUCache[tuple[Path, ...], _Imports] = LRUCache(32)
        self._sorries: LRUCache[str, list[CompiledSorry]] = LRUCache(1 << 16)
        self._traces: Stamps | None = None
        self._remembering = anyio.Lock()

    def valid(self) -> bool:
        return self._project.is_laid_out(self._layout) and self._updater.libraries.current()

    def fork(self) -> "Shortcuts":
        """A copy that can be given texts with `propose`. No other call sees those."""
        fork = copy(self)
        fork._sources, fork._updater = self._sources.fork(), self._updater.fork()
        fork._imports = LRUCache(self._imports.maxsize)
        return fork

    def propose(self, path: Path, text: str) -> None:
        """From now on, it answers as if the file had this text."""
        self._sources.propose(path, text)
        self._imports.clear()

    def absorb(self, fork: "Shortcuts") -> None:
        """Keeps the patches and drafts of a fork whose texts have been written."""
        if fork._updater.lake is self._updater.lake:
            self._updater.absorb(fork._updater)

    async def perform(self, request: Request[R], work: Work, opening: Opening) -> R:
        exact = opening.path in self._follow_up.distrusted
        for _ in range(_TRIES):
            try:
                return await self._perform(request, work, opening, exact)
            except InexactImports:
                if exact:
                    break
                exact = True
            except _Replaced:
                pass
        raise NoShortcut("The imports keep changing.")

    async def setup(self, opening: Opening) -> Setup:
        """For work ahead of any call, so it builds nothing."""
        imports, _ = await self._update(opening.header, None, quick=True)
        if not imports.importable:
            raise NoShortcut("An import has failed.")
        return await self._setup(opening, imports)

    async def check_modules(
        self, paths: Sequence[Path], timeout: float | None
    ) -> dict[Path, ModuleResult]:
        """Also for their imports."""
        modules = await self._sources.closure(filter(self._sources.owns, paths))
        seconds = timeout or self._project.settings.build_timeout
        update = Update(modules, seconds, timed=timeout is not None)
        await self._run(update, "project")
        await self._scan(version.compiled for version in update.versions.values())
        found = {}
        for path, v in update.versions.items():
            checked = v.checked
            if v.compiled and not checked:
                sorries = await self._sorries_in(v.compiled)
                checked = self._built_results(v.compiled, sorries, v.imports)
            found[path] = ModuleResult(checked, v.faults, v.blocked_by, v.stopped, v)
        return found

    async def read_compiled(self, request: Request[R], *files: Compiled) -> R:
        """Serves a request that reads these files, and needs no imports."""
        work = Work(Source(""), self._project.settings.timeout, passing=True)
        setup = Setup("_stdin", {}, self._project.lean_path, [], [], "")
        opening = Opening(Header(False, ()), None)
        found = await self._dispatcher.perform(request, work, opening, "reader", setup)
        if not all(compiled.intact for compiled in files):
            raise NoShortcut("Lake has replaced a compiled file.")
        return found

    async def remember_builds(self, *, idle: bool) -> None:
        """Asks Lake what it has built since it was last asked. An edit would hide that."""
        async with self._remembering:
            if self._traces and self._traces.current():
                return
            project = self._project
            if idle and (project.building or await run_sync(user_is_building, project.root)):
                return
            lake, files = self._updater.lake, await run_sync(self._layout.modules)
            if len(files) > _MOST_REMEMBERED:
                self._traces = Stamps([])
                return
            traces = Stamps([*map(lake.trace, files.values()), *lake.folders(files.values())])
            built = [path for path, name in files.items() if signature(lake.trace(name))]
            modules = await self._sources.closure(built)
            if any(lake.news(m) and not self._updater.has_copy(m) for m in modules):
                with suppress(LeanMcpError):  # It would fail again before each edit.
                    await lake.ask(modules)
            self._traces = traces

    async def _perform(self, request: Request[R], work: Work, opening: Opening, exact: bool) -> R:
        source, checks = work.source, isinstance(request, Check)
        is_module = source.document == str(source.path) and self._sources.owns(source.path)
        held = not is_module or self._dispatcher.held_text(str(source.path)) is not None
        base = None
        if held:
            imports, _ = await self._update(opening.header, None, exact=exact)
            if is_module and imports.importable:
                setup = await self._setup(opening, imports)
                held = self._dispatcher.holds(str(source.path), opening, setup)
        if not held:
            imports, base = await self._update(opening.header, source, exact=exact)
        errors = [replace(e, path=self._project.display(path)) for path, e in imports.errors]
        if not (errors or imports.importable):
            raise NoShortcut("An import has no compiled file.")
        if errors and not (isinstance(request, Check | ReadNames) and imports.importable):
            raise ImportsFailed(errors)
        if base and (base.module.header != opening.header or not opening.lakefile_options):
            base = None
        checked = await self._known_results(base, source, imports) if checks and base else None
        if checked is None:
            build = base.to_replay() if base else None
            if base and base.module.text != source.text:
                self._tasks.start(self._updater.prepare_importers, base)
            work = replace(work, changes=imports.changes, build=build)
            reply = await self._call(request, work, opening, imports, exact)
            if not isinstance(reply, Checked):
                return reply
            checked = reply
            with suppress(NoShortcut):
                if not (errors or checked.errors) and (modules := await self._with_sorry(imports)):
                    await self._load_part()
                    found = await self._call(FindRestsOn(modules), work, opening, imports, exact)
                    checked.rests_on = found
        if is_module and not (errors or checked.errors):
            checked = await self._with_lakes_errors(checked, source, imports)
        return cast("R", structs.replace(checked, import_errors=errors) if errors else checked)

    async def _call(
        self, request: Request[R], work: Work, opening: Opening, imports: _Imports, exact: bool
    ) -> R:
        if not imports.versions:
            return await self._dispatcher.perform(request, work, opening, "edit")
        setup = await self._setup(opening, imports)
        try:
            return await self._dispatcher.perform(request, work, opening, "edit", setup)
        except ImportsFailed:
            if not setup.unchanged():
                raise _Replaced from None
            if not exact and any(v.checked for v in imports.versions):
                raise InexactImports from None
            raise

    async def _setup(self, opening: Opening, imports: _Imports) -> Setup:
        if not imports.versions:
            return await self._dispatcher.setup(opening)
        if opening not in imports.setups:
            imports.setups[opening] = await self._updater.drafter.setup(opening, imports.versions)
        return imports.setups[opening]

    async def _update(
        self, header: Header, source: Source | None, *, exact: bool = False, quick: bool = False
    ) -> tuple[_Imports, Compiled | None]:
        """The header's imports, and the compiled file of `source` if it can be used on them."""
        target = source.path if source else None
        direct, _ = self._sources.split(header.imports)
        known = self._imports.get(direct)
        distrusted = self._follow_up.distrusted
        whole = self._sources.imported_whole(header)
        if known and not (known.sources.current() and known.files.current()):
            known = None
        if known and known.without_lake and (exact or known.without_lake & {*whole, *distrusted}):
            known = None
        if known and not target:
            self._depend(direct, known.sources)
            return known, None
        if known and target and target in known.bases and not exact:
            base = known.bases[target]
            if source and base.module.text == source.text and base.intact:
                self._depend(direct, known.sources)
                return known, base
        modules = below(await self._sources.closure(direct), direct)
        if any(module.faults for module in modules):
            raise NoShortcut("An import cannot be read.")
        opened = None
        if source and target and target not in {*distrusted, *(m.path for m in modules)}:
            last = (await self._sources.closure([target]))[-1]
            opened = last if last.text == source.text and not last.faults else None
        seconds = _QUICK_SECONDS if quick else self._project.settings.build_timeout
        update = Update([*modules, *filter(None, [opened])], seconds, opened, quick=quick)
        update.exact = set(direct if exact else whole)
        sources = await self._run(update, direct)
        versions = [update.versions[module.path] for module in modules]
        if not (known and known.versions == versions and known.files.current()):
            files = Stamps(version.compiled.olean for version in versions if version.compiled)
            known = _Imports(versions, sources, files)
            self._imports.pop(direct, None)
            if all(version.lasting for version in versions):
                self._imports[direct] = known
        if opened and update.base and update.base.module.text == opened.text:
            known.bases[opened.path] = update.base
        return known, update.base

    async def _run(self, update: Update, key: object) -> Stamps:
        """Gives the stamps of the sources that the result rests on."""
        modules = update.wanted
        sources = Stamps.of({module.path: module.signature for module in modules})
        self._depend(key, sources)
        try:
            await self._updater.update(update)
        except ImportsFailed:
            activity().unknown_inputs = True
            raise
        sound: dict[Path, OwnModule] = {}
        saved = as_saved(modules)
        if not self._follow_up.distrusted.isdisjoint(m.path for m in {*modules} - {*saved}):
            raise NoShortcut("Only Lake may check a file on which it has contradicted us.")
        for module in saved:
            version = update.versions[module.path]
            builds = version.compiled and not version.errors and module.importable
            if builds and all(path in sound for path in module.imports):
                sound[module.path] = module
        self._follow_up.expect(key, self._updater.lake, list(sound.values()))
        return sources

    def _depend(self, key: object, sources: Stamps) -> None:
        activity().inputs.setdefault(
            ("imports", key),
            lambda: sources.current() and self.valid(),
        )

    async def _with_lakes_errors(
        self, checked: Checked, source: Source, imports: _Imports
    ) -> Checked:
        """For a module in which we found none. Lake builds it later, or now if it is distrusted."""
        distrusted = source.path in self._follow_up.distrusted
        if not (source.path and (distrusted or imports.changes)):
            return checked
        modules, lake = await self._sources.closure([source.path]), self._updater.lake
        if modules[-1].text != source.text or not modules[-1].importable:
            return checked
        if not distrusted:
            self._follow_up.expect(source.path, lake, modules)
            return checked
        name, errors = self._project.display(source.path), await lake.build(modules, self._progress)
        activity().unknown_inputs |= bool(errors)
        errors = [replace(error, path=None) if error.path == name else error for error in errors]
        return structs.replace(checked, import_errors=errors)

    async def _known_results(
        self, base: Compiled, source: Source, imports: _Imports
    ) -> Checked | None:
        """None where only a worker has them all: the goals of a `sorry`, or what rests on one."""
        if base.module.text != source.text:
            return None
        patches = imports.changes.patches if imports.changes else ()
        if any("sorryAx" in axioms for patch in patches for _, axioms in patch.proofs):
            return None
        if await self._sorries_in(base):
            return None
        # What a `module` keeps private has no list of its axioms.
        if (base.mentions_sorry or base.module.header.module) and await self._with_sorry(imports):
            return None
        if base.checked:
            return None if base.checked.volatile else structs.replace(base.checked, elaborated=0)
        return self._built_results(base, [], imports.versions)

    def _built_results(
        self, compiled: Compiled, sorries: list[CompiledSorry], imports: Iterable[Version]
    ) -> Checked | None:
        silenced = self._layout.lakefile is None or self._layout.lakefile.silences_sorry
        quoted = {word for version in imports for word in version.quoted}
        complete = shows_all(compiled, sorries, silenced, quoted)
        return built_results(compiled, sorries) if complete else None

    async def _with_sorry(self, imports: _Imports) -> list[str]:
        """The imported modules that have a `sorry`, and all those above them."""
        if imports.with_sorry is None:
            await self._scan(version.compiled for version in imports.versions)
            found: set[Version] = set()
            for v in imports.versions:
                proofs = v.patched.patch.proofs if v.patched else ()
                patched = any("sorryAx" in axioms for _, axioms in proofs)
                inherits = not found.isdisjoint(v.imports)
                if patched or inherits or (v.compiled and await self._sorries_in(v.compiled)):
                    found.add(v)
            imports.with_sorry = [v.module.name for v in imports.versions if v in found]
        return imports.with_sorry

    async def _scan(self, compiled: Iterable[Compiled | None]) -> None:
        """Reading many files takes a while, so it is done in a thread."""
        if new := [c for c in compiled if c and c.id not in self._sorries]:
            for clean in await run_sync(lambda: [c for c in new if not c.mentions_sorry]):
                self._sorries[clean.id] = []

    async def _sorries_in(self, compiled: Compiled) -> list[CompiledSorry]:
        """Code that only names `sorry`, as a tactic may, has none."""
        await self._scan([compiled])
        if compiled.id not in self._sorries:
            await self._load_part()
            request = ListSorries(compiled.olean, compiled.module.name)
            self._sorries[compiled.id] = await self.read_compiled(request, compiled)
        return self._sorries[compiled.id]


class _Replaced(NoShortcut):
    """A compiled file was replaced while a process was loading it."""
