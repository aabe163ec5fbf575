"""Runs Lake in the sandbox, in such a way that it cannot fetch, move or delete a dependency."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lean_mcp.project.header import Import
from lean_mcp.project.lakelog import ImportFailure, failures, report_progress
from lean_mcp.project.launcher import Launcher
from lean_mcp.project.layout import Layout
from lean_mcp.project.manifest import MANIFEST, Package, write_manifest
from lean_mcp.project.toolchain import Progress
from lean_mcp.project.warm_up import YIELDING
from lean_mcp.system.process import Finished, run
from lean_mcp.system.process_folders import ProcessFolder

ARTIFACT_CACHE = ".lake/build/artifact-cache"


class LakeRunner:
    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        self.command = (str(launcher.toolchain.lake), "--no-ansi", "--keep-toolchain")

    async def build(
        self, layout: Layout, args: Sequence[str], progress: Progress, stdin: bytes = b""
    ) -> Finished:
        """Runs a command in the project, which may build the project's own files."""
        write = self._launcher.build_dirs(layout)
        return await self.run(layout.root, args, layout.packages, write, progress, stdin)

    async def run(
        self,
        workspace: Path,
        args: Sequence[str],
        packages: Sequence[Package],
        write: Sequence[Path],
        progress: Progress | None = None,
        stdin: bytes = b"",
    ) -> Finished:
        """Lake is told to use each package where it is.

        Left to itself it asks git about each checkout, and deletes one that git will not answer
        for: in the sandbox that is any, and outside it one that has another owner.
        """
        env = {
            "LAKE_ARTIFACT_CACHE": "false",
            # A package can turn that cache on all the same. Workers need its files in the build.
            "LAKE_CACHE_DIR": str(workspace / ARTIFACT_CACHE),
            "LAKE_RESTORE_ARTIFACTS": "true",
        }
        folder = ProcessFolder(self._launcher.settings.cache_dir)
        try:
            entries = [package.in_place(workspace) for package in packages]
            write_manifest(folder.scratch, entries, temporary=True)
            command = [*self.command, f"--packages={folder.scratch / MANIFEST}", *args]
            launch = self._launcher.confined(
                command, packages, read=[folder.scratch], write=write, env=env, cwd=workspace
            )
            launch = replace(launch, low_priority=YIELDING.get() is not None)
            # Under that flag, Lake also says "Building" of what it refuses to build.
            on_line = report_progress(progress) if progress and "--no-build" not in args else None
            return await run(launch, stdin=stdin, on_line=on_line)
        finally:
            folder.remove()


def header_json(imports: Sequence[Import]) -> bytes:
    """What `lake setup-file FILE -` reads."""
    # Asked about a `module`, Lake would leave out what its imports import privately.
    listed = [
        {"module": i.module, "importAll": i.all, "isExported": True, "isMeta": False}
        for i in imports
    ]
    return json.dumps({"isModule": False, "imports": listed}, ensure_ascii=False).encode() + b"\n"


def errors_of(result: Finished, layout: Layout) -> list[ImportFailure]:
    unexplained = ImportFailure(None, 1, 1, f"Lake {result.fate}\n{result.log}".strip())
    return failures(f"{result.stdout}\n{result.stderr}", layout.display_logged) or [unexplained]
