"""Asks Lake about a workspace, and has it build imports. Nothing is cached here."""

import json
import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from lean_mcp.errors import LeanMcpError
from lean_mcp.project.header import Import
from lean_mcp.project.lakefile import Lakefile, Options
from lean_mcp.project.lakelog import ImportFailure, ImportsFailed, failures, report_progress
from lean_mcp.project.layout import Layout
from lean_mcp.project.manifest import lakefile_in, read_packages
from lean_mcp.project.process import Finished, run
from lean_mcp.project.root import SCRATCH_LAKEFILE
from lean_mcp.project.supervisor import Launch
from lean_mcp.project.toolchain import Progress, Toolchain
from lean_mcp.settings import Settings

__all__ = ["Answer", "ImportFailure", "ImportsFailed", "Lake", "Setup"]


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
    def __init__(self, root: Path, toolchain: Toolchain, settings: Settings) -> None:
        self._root = root
        self._toolchain = toolchain
        self._settings = settings
        self._untouched_scratch = False

    async def load(self, progress: Progress) -> Layout:
        root, toolchain = self._root, self._toolchain
        file = lakefile_in(root)
        self._untouched_scratch = bool(file and file.read_bytes() == SCRATCH_LAKEFILE.encode())
        if file is None:
            return Layout(root, toolchain)
        if self._untouched_scratch:
            libs = (root / ".lake" / "build" / "lib" / "lean",)
            return Layout(root, toolchain, [], (root,), libs, Lakefile(root, SCRATCH_LAKEFILE))
        printed = self._loaded(await self._run(["env"], progress)).stdout
        env = dict(line.partition("=")[::2] for line in printed.splitlines())
        packages = read_packages(root)
        if file.suffix == ".toml":
            toml = file.read_text(encoding="utf-8")
        else:
            with tempfile.TemporaryDirectory() as folder:
                out = Path(folder) / "lakefile.toml"
                self._loaded(await self._run(["translate-config", "toml", str(out)], progress))
                toml = out.read_text(encoding="utf-8")

        def folders(variable: str) -> tuple[Path, ...]:
            known = [root, *(package.folder for package in packages)]
            named = [(root / d).resolve() for d in env.get(variable, "").split(os.pathsep) if d]
            return tuple(
                folder
                for folder in dict.fromkeys(named)
                if any(map(folder.is_relative_to, known))
                and not folder.is_relative_to(toolchain.prefix)
            )

        sources, libs = folders("LEAN_SRC_PATH"), folders("LEAN_PATH")
        return Layout(root, toolchain, packages, sources, libs, Lakefile(root, toml))

    async def setup_file(
        self, layout: Layout, path: Path | None, imports: Sequence[Import], progress: Progress
    ) -> Answer:
        """Build these imports of the file at `path`, which need not exist."""
        if layout.lakefile is None or (self._untouched_scratch and not imports):
            return Answer()
        # Asked about a `module`, Lake would leave out what its imports import privately.
        header = {
            "isModule": False,
            "imports": [
                {"module": i.module, "importAll": i.all, "isExported": True, "isMeta": False}
                for i in imports
            ],
        }
        args = ["setup-file", str(path or self._root / "_stdin"), "-"]
        result = await self._run(args, progress, json.dumps(header).encode() + b"\n")
        if result.code != 0:
            unexplained = ImportFailure(None, 1, 1, f"Lake {result.fate}\n{result.log}".strip())
            raise ImportsFailed(failures(result.stderr, layout.display) or [unexplained])
        try:
            return Answer.model_validate_json(result.stdout.strip().rpartition("\n")[2])
        except ValidationError as error:
            raise LeanMcpError(f"Cannot read the answer of `lake setup-file`: {error}") from error

    def _loaded(self, result: Finished) -> Finished:
        if result.code != 0:
            raise LeanMcpError(f"Lake cannot load the project in {self._root}:\n{result.log}")
        return result

    async def _run(self, args: list[str], progress: Progress, stdin: bytes = b"") -> Finished:
        launch = Launch(
            [self._toolchain.lake, "--no-ansi", "--keep-toolchain", *args],
            self._root,
            self._toolchain.env(),
            self._settings.cache_dir,
            self._root,
            self._settings.worker_memory_mb,
        )
        return await run(launch, stdin=stdin, on_line=report_progress(progress))
