"""Brings modules up to date for their importers, each in the quickest way that is exact.

A module keeps its compiled file if its text is the same and it could not observe the patches below
it. Otherwise a worker makes a patch or a draft of it, or Lake builds it.
"""

from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import anyio

from lean_mcp.engine.activity import ACTIVITY, activity
from lean_mcp.engine.background import together
from lean_mcp.engine.builds.compiled import Compiled
from lean_mcp.engine.builds.drafter import Drafter
from lean_mcp.engine.builds.follow_up import FollowUp
from lean_mcp.engine.builds.lake_builds import LakeBuilds, ids
from lean_mcp.engine.builds.library_builds import Libraries
from lean_mcp.engine.builds.sources import ModuleSources, NoShortcut, OwnModule, as_saved, below
from lean_mcp.engine.builds.survey import Reliance, Survey
from lean_mcp.engine.builds.versions import Version, patches_of
from lean_mcp.engine.dispatcher import Dispatcher
from lean_mcp.engine.operations.request import InexactImports
from lean_mcp.project.lake import ImportFailure, ImportsFailed
from lean_mcp.project.project import Project
from lean_mcp.project.toolchain import Progress

_MOST_PREPARED = 200  # modules


class _NeedsLake(NoShortcut):
    def __init__(self, paths: Iterable[Path]) -> None:
        super().__init__("No shortcut is exact here.")
        self.paths = list(paths)


@dataclass
class Update:
    """One request to bring a closure of modules up to date."""

    modules: list[OwnModule]
    seconds: float
    """For each module that a worker elaborates."""
    target: OwnModule | None = None
    """The last of `modules`, if it is only to be opened. Its compiled file is sought, not made."""
    exact: set[Path] = field(default_factory=set)
    """The modules that Lake must build if it can."""
    whole: set[Path] = field(default_factory=set)
    """Those of `exact` that rest on a proposed text. Their drafts have to stand in for Lake's."""
    timed: bool = False
    """Lake, which has no limit for one module, builds only those."""
    quick: bool = False
    """Raise `NoShortcut` rather than build anything."""
    versions: dict[Path, Version] = field(default_factory=dict)
    """The result."""
    base: Compiled | None = None
    """The target's compiled file, if its results hold on the present imports."""

    @property
    def wanted(self) -> list[OwnModule]:
        return [module for module in self.modules if module is not self.target]

    def takes(self, compiled: Compiled) -> bool:
        """Whether a compiled file is as close to Lake's as its module has to be."""
        path = compiled.module.path
        return (
            compiled.exact if path in self.whole else not (compiled.patches and path in self.exact)
        )


class Updater:
    def __init__(
        self,
        project: Project,
        dispatcher: Dispatcher,
        sources: ModuleSources,
        follow_up: FollowUp,
        progress: Progress,
        load_part: Callable[[], Awaitable[object]],
    ) -> None:
        """`load_part` waits for the part of the worker that makes patches and drafts."""
        assert project.layout.lakefile is not None
        self._dispatcher = dispatcher
        self._sources = sources
        self._folder = follow_up.folder
        self._distrusted = follow_up.distrusted
        self._progress = progress
        self._load_part = load_part
        self.libraries = Libraries(project, progress)
        self.lake = LakeBuilds(project, project.layout.lakefile.lib_dir, self.libraries)
        self.drafter = Drafter(dispatcher, sources, self.libraries, self._folder, load_part)
        self._survey = Survey(dispatcher, self.libraries)
        self._in_use: dict[Path, Compiled] = {}
        """What importers load. It can be older than Lake's, so that they keep their processes."""
        self._versions: dict[Path, Version] = {}
        self._turns: dict[Path, tuple[str, anyio.Lock]] = {}

    def fork(self) -> "Updater":
        """A copy for proposed texts. What it makes stays its own, unless this one `absorb`s it."""
        fork = copy(self)
        fork._in_use, fork._versions, fork._turns = dict(self._in_use), dict(self._versions), {}
        return fork

    def absorb(self, fork: "Updater") -> None:
        """Each version says what it was made from, so one that does not fit is never used."""
        self._in_use |= fork._in_use
        self._versions |= fork._versions

    async def update(self, update: Update) -> None:
        update.exact |= self._distrusted
        # A patch says nothing of what a module keeps private.
        update.exact.update(
            p for m in update.modules for p in self._sources.imported_whole(m.header)
        )
        while True:
            update.exact = {module.path for module in below(update.modules, update.exact)}
            update.whole = update.exact.difference(m.path for m in as_saved(update.modules))
            try:
                errors = await self._use_lake(update)
                await self._walk(update)
                self._require_failures(update, errors)
                return await self._confirm(update)
            except _NeedsLake as need:
                if update.quick or update.exact.issuperset(need.paths):
                    raise
                update.exact.update(need.paths)

    def has_copy(self, module: OwnModule) -> bool:
        """Whether some compiled version of it is at hand."""
        known = (self._in_use.get(module.path), self.lake.compiled.get(module.path))
        return any(compiled and compiled.intact for compiled in known)

    async def prepare_importers(self, edited: Compiled) -> None:
        """Surveys the modules above one that is being edited, ahead of a check of them."""
        compiled = dict(self.lake.compiled)
        order = TopologicalSorter({path: c.module.imports for path, c in compiled.items()})
        usable: dict[Path, Compiled] = {}
        above = {edited.module.path}
        with suppress(CycleError):
            for known in filter(None, map(compiled.get, order.static_order())):
                module = known.module
                if module.importable and _fits(known, module, ids(module, usable)):
                    usable[module.path] = known
                    above |= set() if above.isdisjoint(module.imports) else {module.path}
        importers = [c for path, c in usable.items() if path in above and c is not edited]
        if importers and len(usable) <= _MOST_PREPARED and edited in usable.values():
            await self._load_part()
            await self._survey.prepare(importers, usable)

    async def _use_lake(self, update: Update) -> dict[Path, list[ImportFailure]]:
        """Takes what Lake has built, and has it build what no worker would be quicker at.

        Gives Lake's errors, for each module that it failed on.
        """
        modules = update.modules
        if not (unsettled := self._unsettled(update)):
            return {}
        self._adopt(modules, unsettled)
        usable = self._usable(modules)
        saved = {module.path: module for module in as_saved(modules)}
        if any(self._may_be_built(m, usable.get(m.path)) for m in unsettled if m.path in saved):
            await self.lake.ask([*saved.values()])
        current = self._adopt(modules, unsettled)
        for module in modules:
            known = self.lake.compiled.get(module.path)
            if known and module.path not in current:
                self._folder.keep(known)
        usable, wanted = self._usable(modules), set[Path]()
        for module in unsettled:
            path = module.path
            ready = all(i in current or i in wanted for i in module.imports)
            may_skip = module.header.module and path in self.lake.compiled
            checked = self._dispatcher.held_text(str(path)) == module.text and not may_skip
            stays = path in usable and wanted.isdisjoint(module.imports)
            lacks = path in update.exact or not (stays or checked or update.timed)
            possible = module.importable and not module.faults and module is not update.target
            if ready and lacks and possible and path in saved and path not in current:
                wanted.add(path)
        if not wanted:
            return {}
        if update.quick:
            raise _NeedsLake(wanted)
        errors = await self.lake.build(below(modules, wanted), self._progress)
        if not errors and update.target and update.target.header.module:
            await self.lake.ask([*saved.values()], again=True)  # Its build may be up to date.
        current = self._adopt(modules, unsettled)
        if errors and not any(error.path for error in errors):
            raise ImportsFailed(errors)
        started = (m for m in modules if m.path in wanted and all(i in current for i in m.imports))
        return {m.path: errors for m in started if errors and m.path not in current}

    def _unsettled(self, update: Update) -> list[OwnModule]:
        """Those whose present version is not known yet."""
        known: dict[Path, Version] = {}
        for module in update.wanted:
            imports = tuple(known[path] for path in module.imports if path in known)
            if module.path not in update.exact and (found := self._known(update, module, imports)):
                known[module.path] = found
        return [module for module in update.modules if module.path not in known]

    def _may_be_built(self, module: OwnModule, usable: Compiled | None) -> bool:
        """Whether Lake is worth asking. A wrong guess costs only time."""
        if usable and usable.module.text == module.text:
            return False
        trace = self.lake.news(module)
        newer = trace and module.signature and trace[1] >= module.signature[1]
        return bool(trace and (newer or not usable))

    def _adopt(self, modules: list[OwnModule], wanted: list[OwnModule]) -> dict[Path, Compiled]:
        """Uses Lake's versions of the `wanted` modules where those are current, and gives these.

        Where a module has none, it takes one that Lake made from an earlier text.
        """
        current = self.lake.current(modules)
        for module in below(modules, (m.path for m in wanted if m.path in current)):
            self._in_use[module.path] = current[module.path]
        usable: dict[Path, Compiled] = {}
        for module in modules:
            for compiled in (self._in_use.get(module.path), self.lake.compiled.get(module.path)):
                if compiled and _fits(compiled, module, ids(module, usable)):
                    self._in_use[module.path] = usable[module.path] = compiled
                    break
        return current

    def _usable(self, modules: list[OwnModule]) -> dict[Path, Compiled]:
        """The compiled files in use that were made on each other, whatever the texts are now."""
        found: dict[Path, Compiled] = {}
        for module in modules:
            compiled = self._in_use.get(module.path)
            if compiled and _fits(compiled, module, ids(module, found)):
                found[module.path] = compiled
        return found

    def _known(
        self, update: Update, module: OwnModule, imports: tuple[Version, ...]
    ) -> Version | None:
        known = self._versions.get(module.path)
        if not known or (known.module.text, known.imports) != (module.text, imports):
            return None
        if len(imports) != len(module.imports) or not known.lasting or module.faults:
            return None
        if (compiled := known.compiled) is None:
            return known
        stands = compiled is self._in_use.get(module.path) and compiled.intact
        patched = known.patched and module.path in update.exact
        return known if stands and not patched and update.takes(compiled) else None

    def _base(
        self, update: Update, module: OwnModule, imports: tuple[Version, ...]
    ) -> Compiled | None:
        compiled = self._in_use.get(module.path)
        versions = tuple(version.compiled.id for version in imports if version.compiled)
        if compiled and _fits(compiled, module, versions):
            return compiled if update.takes(compiled) else None
        return None

    def _without_lean(self, update: Update, module: OwnModule) -> Version | None:
        imports = tuple(update.versions[path] for path in module.imports)
        if known := self._known(update, module, imports):
            return known
        version = Version(module, imports, faults=module.faults)
        if not (module.faults or version.blocked_by):
            base = self._base(update, module, imports)
            if base is None or base.module.text != module.text:
                return None
            if base.checked and base.checked.volatile:
                return None
            version = Version(module, imports, base, checked=base.checked)
        self._versions[module.path] = version
        return version

    async def _walk(self, update: Update) -> None:
        """Finds each module's version, on the assumption that `_confirm` checks."""
        versions = update.versions = {}
        waiting: dict[Path, anyio.Event] = {}
        for module in update.wanted:
            ready = all(path in versions for path in module.imports)
            if ready and (version := self._without_lean(update, module)):
                versions[module.path] = version
            else:
                waiting[module.path] = anyio.Event()
        caller, cores = activity(), anyio.Semaphore(self._dispatcher.cores)

        async def settle(module: OwnModule) -> None:
            ACTIVITY.set(caller.aside())
            for path in module.imports:
                if path in waiting:
                    await waiting[path].wait()
            # Work on an older text may never end, so it is not waited for.
            if self._turns.get(module.path, (None,))[0] != module.text:
                self._turns[module.path] = (module.text, anyio.Lock())
            async with self._turns[module.path][1], cores:
                if not (version := self._without_lean(update, module)):
                    done = sum(event.is_set() for event in waiting.values())
                    caller.status = f"[{done + 1}/{len(waiting)}] Checking {module.name}"
                    self._progress(caller.status)
                    version = self._versions[module.path] = await self._elaborate(update, module)
            versions[module.path] = version
            waiting[module.path].set()

        await together(*(partial(settle, m) for m in update.wanted if m.path in waiting))

    def _require_failures(self, update: Update, failed: dict[Path, list[ImportFailure]]) -> None:
        """Where Lake fails and a worker does not, Lake is right."""
        for path, errors in failed.items():
            if not update.versions[path].errors:
                self._distrusted.add(path)
                self._in_use.pop(path, None)
                self._dispatcher.release(str(path))
                raise ImportsFailed(errors)

    async def _confirm(self, update: Update) -> None:
        versions = update.versions.values()
        asked = [Reliance(v.compiled, v.below, bool(v.patched)) for v in versions if v.compiled]
        update.base = None
        if target := update.target:
            imports = tuple(update.versions[path] for path in target.imports)
            if base := self._base(update, target, imports):
                asked.append(Reliance(base, patches_of(imports), base.module.text != target.text))
                update.base = base
        await self._require_results(update, asked)

    async def _require_results(self, update: Update, asked: list[Reliance]) -> None:
        """Raises `_NeedsLake` for the compiled modules that could observe their patches."""
        if all(item.patches == item.compiled.patches for item in asked):
            return
        await self._load_part()
        usable = self._usable(update.modules)
        doubtful = [i.compiled for i in asked if usable.get(i.compiled.module.path) != i.compiled]
        if doubtful := doubtful or await self._survey.doubtful(asked, usable):
            raise _NeedsLake(compiled.module.path for compiled in doubtful)

    async def _elaborate(self, update: Update, module: OwnModule) -> Version:
        imports = tuple(update.versions[path] for path in module.imports)
        version, exact = Version(module, imports), module.path in update.exact
        if base := self._base(update, module, imports):
            await self._require_results(update, [Reliance(base, version.below, edited=True)])
        elif update.quick:
            raise _NeedsLake([module.path])
        try:
            made = await self.drafter.build(
                version,
                base,
                update.seconds,
                exact=exact,
                draft=not update.quick,
                whole=module.path in update.whole,
            )
        except InexactImports:
            made = None
        if made is None:
            raise _NeedsLake([module.path])
        # What it has read may change unseen, and Lake builds a text that ends early.
        if (
            made.checked
            and not exact
            and (made.checked.volatile or not (made.compiled or made.errors))
        ):
            raise _NeedsLake([module.path])
        if made.compiled and not made.patched:
            self._in_use[module.path] = made.compiled
        return made


def _fits(compiled: Compiled, module: OwnModule, imports: tuple[str, ...] | None) -> bool:
    same = compiled.module.header == module.header and not module.faults
    return same and compiled.imports == imports and compiled.intact
