"""Has a worker check one module, and write the patch or the draft that its importers load."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from lean_mcp.engine.builds.compiled import Compiled, CompiledFolder, new_id
from lean_mcp.engine.builds.library_builds import Libraries
from lean_mcp.engine.builds.sources import ModuleSources
from lean_mcp.engine.builds.versions import Version, changes_of, loading, reached
from lean_mcp.engine.dispatcher import Dispatcher
from lean_mcp.engine.lean_process import Work
from lean_mcp.engine.operations.building import BuildModule, Built
from lean_mcp.engine.operations.request import WorkerFailure
from lean_mcp.engine.results import Stopped
from lean_mcp.engine.source import Opening, Source
from lean_mcp.project.lake import ImportFailure, ImportsFailed, Setup


class Drafter:
    def __init__(
        self,
        dispatcher: Dispatcher,
        sources: ModuleSources,
        libraries: Libraries,
        folder: CompiledFolder,
        load_part: Callable[[], Awaitable[object]],
    ) -> None:
        self._dispatcher = dispatcher
        self._sources = sources
        self._libraries = libraries
        self._folder = folder
        self._load_part = load_part

    async def setup(self, opening: Opening, imports: list[Version]) -> Setup:
        """For a text whose imports reach these versions."""
        if not imports:
            return await self._dispatcher.setup(opening)
        _, libraries = self._sources.split(opening.header.imports)
        setup = await self._libraries.setup(libraries, opening.path)
        return loading(setup, [version.compiled for version in imports if version.compiled])

    async def build(
        self,
        version: Version,
        base: Compiled | None,
        seconds: float,
        *,
        exact: bool,
        draft: bool,
        whole: bool,
    ) -> Version | None:
        """Fills in a version. None if it needs a patch or a draft that is not allowed.

        `base` is its last compiled file. With `exact` it makes no patch, and with `whole` it
        replays no proof. Raises `InexactImports`.
        """
        # Lake skips the importers of a `module` whose interface is the same, and a draft does not.
        for_lake = version.module.header.module and not any(
            v.errors for v in reached(version.imports)
        )
        request = BuildModule(
            new_id(), bool(base) and not exact, draft, for_lake and not exact, whole
        )
        document = str(version.module.path)
        was_held = self._dispatcher.held_text(document) is not None
        try:
            built, stem = await self._ask(request, version, base, seconds)
        except ImportsFailed as failed:
            return replace(version, faults=tuple(failed.errors))
        except (Stopped, WorkerFailure) as cause:
            stopped = cause if isinstance(cause, Stopped) else None
            fault = ImportFailure(None, 1, 1, str(cause))
            return replace(version, faults=(fault,), stopped=stopped)
        version = replace(version, checked=built.checked)
        if patched := built.patched:
            file = f"{stem}.olean" if patched.patch.added else None
            patched = structs.replace(patched, patch=structs.replace(patched.patch, file=file))
            return replace(version, compiled=base, patched=patched)
        if not built.drafted:
            return None if built.importable else version
        compiled = Compiled(
            version.module,
            stem,
            tuple(v.compiled.id for v in version.imports if v.compiled),
            built.checked.notes,
            request.output,
            built.checked,
            version.below,
            exact=built.drafted.exact and not version.below,
            private=True,
        )
        self._folder.remove_with(compiled)
        if not (was_held or version.errors):  # Nobody is likely to work on it next.
            self._dispatcher.release(document)
        return replace(version, compiled=compiled)

    async def _ask(
        self, request: BuildModule, version: Version, base: Compiled | None, seconds: float
    ) -> tuple[Built, str]:
        """The worker's reply, and the stem of the files that it wrote."""
        module, imports, stem = version.module, reached(version.imports), ""

        def collect(reply: object, scratch: Path) -> None:
            nonlocal stem
            assert isinstance(reply, Built)
            if reply.drafted:
                stem = self._folder.take(scratch, request.output)
            elif reply.patched and reply.patched.patch.added:
                stem = self._folder.take(scratch, reply.patched.file_name)

        await self._load_part()
        opening = Opening(module.header, module.path)
        work = Work(
            Source(module.text, module.path, document=str(module.path)),
            seconds,
            changes=changes_of(imports),
            build=base.to_replay() if base else None,
            passing=True,
            collect=collect,
        )
        await self._libraries.build(module.libraries, module.path)
        setup = await self.setup(opening, imports)
        return await self._dispatcher.perform(request, work, opening, "edit", setup), stem
