"""Builds the modules of dependencies that a call imports, apart from the project.

That build loads no file that an agent can edit, and nothing that was built from one.
"""

import json
from collections.abc import Sequence
from pathlib import Path

from anyio.to_thread import run_sync

from lean_mcp.project import checkouts, mathlib
from lean_mcp.project.header import Import, module_name, name_parts
from lean_mcp.project.lakelog import ImportFailure, ImportsFailed
from lean_mcp.project.lakerun import ARTIFACT_CACHE, LakeRunner, errors_of, header_json
from lean_mcp.project.launcher import Launcher
from lean_mcp.project.layout import Layout
from lean_mcp.project.manifest import write_manifest
from lean_mcp.project.toolchain import Progress
from lean_mcp.project.warm_up import refuse_while_warming_up
from lean_mcp.system.locks import lock_for, locked
from lean_mcp.system.process import Finished, run
from lean_mcp.system.process_folders import ProcessFolder

_SETUP = ("setup-file", "_stdin", "-")
_NEEDS_BUILD = 3  # Lake's exit code under `--no-build`.


class Dependencies:
    def __init__(self, launcher: Launcher, layout: Layout, progress: Progress) -> None:
        self._launcher, self._layout, self._progress = launcher, layout, progress
        self._runner = LakeRunner(launcher)
        self._fixed = [package for package in layout.packages if not package.editable]
        self._mathlib = mathlib.folder_in(layout)
        self._own_mathlib = self._mathlib is not None and layout.is_own(self._mathlib)

    def safe_from_builds(self) -> bool:
        """Whether a build of the project is sure to leave dependencies and Mathlib alone."""
        return not self._own_mathlib and (self._launcher.sandbox is not None or not self._fixed)

    async def prepare(self, imports: Sequence[Import], failed: Finished) -> bool:
        """Builds what these imports need of dependencies, if a build may have failed for that."""
        layout = self._layout
        errors = errors_of(failed, layout)
        own_fault = any(e.path and layout.is_own(layout.root / e.path) for e in errors)
        if self.safe_from_builds() and (own_fault or not self._fixed):
            return False
        sources = await self._imported_sources(imports, failed)
        needed = [Import(module) for module, file in sources.items() if not layout.is_own(file)]
        of_mathlib = [Import(module) for module in sources if name_parts(module)[0] == "Mathlib"]
        if self._own_mathlib and of_mathlib and not await self._is_current(of_mathlib):
            refuse_while_warming_up()
            if not (await self._is_edited() and await self._is_current(needed)):
                raise mathlib.not_built(layout.toolchain)
        if await self._is_current(needed):
            return False
        await checkouts.wait_to_change(layout.root, self._progress)
        await self._build(needed, of_mathlib if self._mathlib and not self._own_mathlib else [])
        return True

    async def _imported_sources(
        self, imports: Sequence[Import], failed: Finished
    ) -> dict[str, Path]:
        """The source of each module that these imports reach, directly or not."""
        layout = self._layout
        modules = [i.module for i in imports if layout.source_of(i.module)]
        if modules:
            query = ["query", *(f"+{module}:transImports" for module in modules)]
            answer = await self._runner.build(layout, query, self._progress)
            if answer.code != 0:
                raise ImportsFailed(
                    errors_of(failed if self.safe_from_builds() else answer, layout)
                )
            modules += (module_name(name_parts(line)) for line in answer.stdout.splitlines())
        sources = await run_sync(lambda: {module: layout.source_of(module) for module in modules})
        return {module: file for module, file in sources.items() if file}

    async def _is_current(self, modules: Sequence[Import]) -> bool:
        if not modules:
            return True
        args, header = ["--no-build", *_SETUP], header_json(modules)
        return (await self._runner.build(self._layout, args, self._progress, header)).code == 0

    async def _is_edited(self) -> bool:
        """Whether the user is at work on Mathlib, so that no download has all of its modules."""
        assert self._mathlib is not None
        status = ["git", "-C", str(self._mathlib), "status", "--porcelain", "--", "Mathlib"]
        built = any((folder / "Mathlib").is_dir() for folder in self._layout.package_libs)
        return built and bool((await run(self._launcher.unconfined(status))).stdout)

    async def _build(self, needed: Sequence[Import], downloaded: Sequence[Import]) -> None:
        cache_dir, fixed, progress = self._launcher.settings.cache_dir, self._fixed, self._progress
        folder = ProcessFolder(cache_dir)
        workspace = folder.scratch

        async def setup(modules: Sequence[Import], *flags: str) -> Finished:
            write = [workspace, *self._launcher.dependency_dirs(fixed)]
            # The project's lakefile can write where an older Lake keeps theirs compiled.
            args = [*flags, "--reconfigure", *_SETUP]
            return await self._runner.run(
                workspace, args, fixed, write, progress, header_json(modules)
            )

        try:
            self._describe(workspace)
            # Projects that share these dependencies, as those of named tokens do, take turns.
            lock = lock_for(cache_dir, min(package.folder for package in fixed) / ".lake")
            async with locked(lock, lambda: progress("Waiting for another build of dependencies")):
                result = await setup(downloaded, "--no-build") if downloaded else None
                if result and result.code == _NEEDS_BUILD:
                    raise mathlib.not_built(self._layout.toolchain)
                if result is None or result.code == 0:
                    progress("Building dependencies")
                    result = await setup(needed)
            await self._copy_artifact_cache(workspace / ARTIFACT_CACHE)
        finally:
            folder.remove()
        if result.code != 0:
            advice = "A dependency did not build. If it needs the network, run `lake build` once."
            if downloaded:
                advice += f" For Mathlib, {mathlib.advice(self._layout.toolchain)}."
            errors = errors_of(result, self._layout)
            raise ImportsFailed([*errors, ImportFailure(None, 1, 1, advice)])

    async def _copy_artifact_cache(self, cache: Path) -> None:
        """Lake writes in a dependency that uses the artifact cache, unless the cache has it all.

        The project's code can write its own cache, so that is never read to build a dependency,
        and only a confined program writes there.
        """
        if cache.is_dir():
            layout = self._layout
            copy: list[str | Path] = [
                "/bin/cp",
                "-Rf",
                cache,
                (layout.root / ARTIFACT_CACHE).parent,
            ]
            write = self._launcher.build_dirs(layout)
            await run(self._launcher.confined(copy, [], read=[cache], write=write))

    def _describe(self, workspace: Path) -> None:
        """Makes it a Lake workspace with these packages and no code of its own."""
        lakefile = 'name = "leanMcpDependencies"\n'
        entries = [package.in_place() for package in self._fixed]
        for entry in entries:
            name, path = (json.dumps(text, ensure_ascii=False) for text in (entry.name, entry.dir))
            lakefile += f"[[require]]\nname = {name}\npath = {path}\n"
        (workspace / "lakefile.toml").write_text(lakefile, encoding="utf-8")
        write_manifest(workspace, entries, temporary=True)
