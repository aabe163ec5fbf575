"""The compiled modules that Lake has vouched for.

Only Lake can tell whether a module is up to date, and only until its source changes. So it is asked
early, and the text that each build was made from is kept.
"""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import anyio

from lean_mcp.engine.background import together
from lean_mcp.engine.builds.build_record import BuildRecord
from lean_mcp.engine.builds.compiled import Compiled, identity
from lean_mcp.engine.builds.library_builds import Libraries
from lean_mcp.engine.builds.sources import OwnModule, importing
from lean_mcp.engine.results import Note
from lean_mcp.project.header import name_parts
from lean_mcp.project.lake import ImportFailure, ImportsFailed
from lean_mcp.project.lakelog import traced_messages
from lean_mcp.project.project import Project
from lean_mcp.project.source_hash import built_hash, source_hash
from lean_mcp.project.toolchain import Progress
from lean_mcp.system.stamps import Signature, signature


class LakeBuilds:
    """Every list of modules here is a closure, with each module after its imports."""

    def __init__(self, project: Project, folder: Path, libraries: Libraries) -> None:
        """`folder` is where Lake puts the compiled files."""
        self._project = project
        self._folder = folder
        self._libraries = libraries
        self._record = BuildRecord(project.layout.records, libraries, self._stem)
        self._asking = anyio.Lock()
        self._asked: dict[Path, Signature | None] = {}
        """Each module's trace, as it was when Lake was last asked about it."""
        self.compiled: dict[Path, Compiled] = {}

    def trace(self, module: str) -> str:
        return f"{self._stem(module)}.trace"

    def folders(self, modules: Iterable[str]) -> set[Path]:
        """Where the trace of a new module beside these would appear."""
        return {Path(self._stem(module)).parent for module in modules}

    def news(self, module: OwnModule) -> Signature | None:
        """The module's trace, if Lake has written it since it was last asked."""
        now = signature(self.trace(module.name))
        return now if now != self._asked.get(module.path) else None

    def current(self, modules: Iterable[OwnModule]) -> dict[Path, Compiled]:
        """Those that are known to be built from the present texts."""
        found: dict[Path, Compiled] = {}
        for module in modules:
            known = self.compiled.get(module.path)
            same = known and known.module.text == module.text and not module.faults
            if known and same and known.imports == ids(module, found) and known.intact:
                found[module.path] = known
        return found

    async def ask(self, modules: list[OwnModule], *, again: bool = False) -> None:
        """Builds none of them. Without `again`, it asks only if there is `news`."""
        if not again and await self._recall(modules):
            return
        async with self._asking:
            current = self.current(modules)
            traces = {m.path: signature(self.trace(m.name)) for m in modules}
            built: dict[Path, OwnModule] = {}
            for m in modules:
                ready = not m.faults and all(i in built for i in m.imports)
                if ready and self._may_be_current(m, traces[m.path]):
                    built[m.path] = m
            unknown = [m for m in built.values() if m.path not in current]
            if unknown and (again or any(map(self.news, unknown))):
                await self._ask(list(built.values()))
            self._asked |= traces

    async def build(self, modules: list[OwnModule], progress: Progress) -> list[ImportFailure]:
        """Has Lake build them, and gives its errors."""
        await self._build_libraries(modules)
        try:
            await self._project.setup(importing(modules), None, progress)
        except ImportsFailed as failed:
            await self.ask(modules, again=True)
            return failed.errors
        self._asked |= {m.path: signature(self.trace(m.name)) for m in modules}
        self._note(modules)
        return []

    async def _recall(self, modules: list[OwnModule]) -> bool:
        """Takes what Lake has told an earlier server. True if that settles them all."""
        if all(module.path in self._asked for module in modules) or not await self._record.read():
            return False
        traces = {m.path: signature(self.trace(m.name)) for m in modules}
        self._note(modules, self._record.vouches)
        current = self.current(modules)
        self._asked |= {path: traces[path] for path in current}
        return len(current) == len(modules)

    def _may_be_current(self, module: OwnModule, trace: Signature | None) -> bool:
        """False if its trace is of another text. A wrong answer costs only time."""
        if not (trace and module.signature) or module.signature[1] <= trace[1]:
            return trace is not None
        return built_hash(self.trace(module.name)) in (None, source_hash(str(module.path)))

    async def _ask(self, modules: list[OwnModule]) -> None:
        """Lake is asked about their libraries meanwhile, unless those may have to be built."""
        fresh: list[OwnModule] = []

        async def find_fresh() -> None:
            fresh[:] = await self._up_to_date(modules)
            if len(fresh) < len(modules):
                ahead.cancel()

        async def ask_ahead() -> None:
            with ahead, suppress(ImportsFailed):
                await self._build_libraries(modules)

        while True:
            began, ahead = time.time_ns(), anyio.CancelScope()
            before = {m.path: identity(f"{self._stem(m.name)}.olean") for m in modules}
            await together(find_fresh, ask_ahead)
            if fresh:
                await self._build_libraries(fresh)
            if not began <= self._libraries.newest <= time.time_ns():
                break
        self._note([m for m in fresh if identity(f"{self._stem(m.name)}.olean") == before[m.path]])

    async def _up_to_date(self, modules: list[OwnModule]) -> list[OwnModule]:
        """Lake's log only says which to leave out. Its exit code then vouches for the rest."""
        while modules:
            stale = await self._project.stale([i.module for i in importing(modules).imports])
            if stale is None:
                return modules
            rest: dict[Path, OwnModule] = {}
            for m in modules:
                if name_parts(m.name) not in stale and all(i in rest for i in m.imports):
                    rest[m.path] = m
            modules = list(rest.values()) if len(rest) < len(modules) else []
        return []

    async def _build_libraries(self, modules: list[OwnModule]) -> None:
        needed = (name for module in modules for name in module.libraries)
        await self._libraries.build(needed, modules[-1].path)

    def _note(
        self, modules: list[OwnModule], vouches: Callable[[OwnModule, str], bool] | None = None
    ) -> None:
        """Keeps the versions that are known already, since processes have imported them.

        Without `vouches`, Lake has just vouched for them all.
        """
        found: dict[Path, Compiled] = {}
        oleans = {m: identity(f"{self._stem(m.name)}.olean") for m in modules}
        marks = self._record.marks(modules)
        for module in modules:
            if vouches and not (module in marks and vouches(module, marks[module])):
                continue
            imports, stem = ids(module, found), self._stem(module.name)
            if imports is None or signature(str(module.path)) != module.signature:
                continue
            known = self.compiled.get(module.path)
            same = known and (known.module.text, known.imports) == (module.text, imports)
            if not (known and same and known.intact):
                known = Compiled(module, stem, imports, self._notes(module))
            if identity(f"{stem}.olean") == oleans[module]:  # Or another Lake is at work.
                self.compiled[module.path] = found[module.path] = known
        self._record.add({m: mark for m, mark in marks.items() if m.path in found})

    def _notes(self, module: OwnModule) -> list[Note] | None:
        """Lake does not keep where a message ends."""
        messages = traced_messages(Path(self.trace(module.name)), self._project.root, module.path)
        if messages is None:
            return None
        return [Note(kind, m.line, m.column, m.line, m.column, m.message) for kind, m in messages]

    def _stem(self, module: str) -> str:
        return f"{self._folder}/{'/'.join(name_parts(module))}"


def ids(module: OwnModule, versions: dict[Path, Compiled]) -> tuple[str, ...] | None:
    """Those of the module's imports. None if one is missing."""
    found = tuple(versions[path].id for path in module.imports if path in versions)
    return found if len(found) == len(module.imports) else None
