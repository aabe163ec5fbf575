"""Compiles Mathlib's arithmetic tactics into a shared library, from the C files of its build.

Lean interprets a library's tactics unless it finds their symbols, and `nlinarith` then takes about
three times as long. The library holds the modules that those tactics call, and no other import.
"""

import logging
import re
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import anyio
from anyio.to_thread import run_sync
from cachetools import LRUCache
from xxhash import xxh3_128_hexdigest

from lean_mcp.project import build_memo
from lean_mcp.project.header import Header, module_files
from lean_mcp.project.lake import Setup
from lean_mcp.project.own_programs import BuildFailed, product_folder, publish
from lean_mcp.project.project import Project
from lean_mcp.project.toolchain import Progress
from lean_mcp.project.trusted_libraries import dependencies, from_mathlib
from lean_mcp.system import machine
from lean_mcp.system.locks import locked
from lean_mcp.system.process import run

ROOTS = tuple(f"Mathlib.Tactic.{m}" for m in ("Linarith.Frontend", "Ring.RingNF", "NormNum.Ineq"))

_IMPORTS = re.compile(rb"^// Imports:(.*)", re.M)
_DEFINED = re.compile(rb"\nLEAN_EXPORT (?:const )?\w+\*? (\w+)")
_USED = re.compile(rb"\n(?:extern )?\w+\*? (\w+)[(;]")
_INITIALIZER = re.compile(rb"(?:runtime_|meta_)?initialize_")
_STUB = b"lean_object* %b() { return lean_io_result_mk_ok(lean_box(0)); }\n"

logger = logging.getLogger(__name__)


class NativeTactics:
    def __init__(self, project: Project, progress: Progress) -> None:
        self._project, self._progress = project, progress
        self._libraries: LRUCache[str, Path | None] = LRUCache(64)
        """By the stamp of the imports."""
        self._finding = anyio.Lock()

    async def added_to(self, setup: Setup, header: Header) -> Setup | None:
        """None if the library is of no use for these imports, or does not build."""
        usual = sys.platform == "linux" and not (header.module or setup.dynlibs or setup.plugins)
        if not (usual and from_mathlib(i.module for i in header.imports)):
            return None
        if setup.stamp not in self._libraries:
            async with self._finding:
                if setup.stamp not in self._libraries:
                    self._libraries[setup.stamp] = await self._library()
        library = self._libraries[setup.stamp]
        return replace(setup, dynlibs=[str(library)]) if library else None

    def give_up(self, setup: Setup) -> None:
        """For imports that did not load with the library. Each try would cost a worker."""
        self._libraries[setup.stamp] = None

    async def _library(self) -> Path | None:
        try:
            return await self._found_or_compiled()
        except* (BuildFailed, OSError) as errors:
            logger.warning("Mathlib's tactics stay interpreted: %s", errors.exceptions[0])
        return None

    async def _found_or_compiled(self) -> Path | None:
        """It is named by the content of its sources, so it cannot be another version's."""
        project = self._project
        folders = [folder.parent.parent / "ir" for folder in dependencies(project)]
        if not (roots := _read(folders, ROOTS)):
            return None
        folder = product_folder(
            project.toolchain, project.settings.cache_dir, "tactics", _digest(roots)
        )
        members, failure = folder / "members.memo", folder / "failure.memo"
        waiting = "Waiting for another process to compile Mathlib's tactics"
        async with locked(folder / "lock", lambda: self._progress(waiting)):
            folder.touch()  # So that it is not pruned.
            known = await run_sync(_read, folders, build_memo.recall(members) or ())
            if await run_sync(_is_whole, library := folder / f"{_digest(known)}.so"):
                return library
            if build_memo.recall(failure):
                return None
            self._progress("Compiling Mathlib's arithmetic tactics, once for this Mathlib")
            try:
                sources, stubs = await run_sync(_needed, folders, [*roots])
                library = folder / f"{_digest(sources)}.so"
                await self._compile([*sources.values(), stubs], library)
            except Exception as error:
                build_memo.remember(failure, str(error), build_memo.PASSING)
                raise
            build_memo.remember(members, [*sources])
        return library

    async def _compile(self, sources: Sequence[bytes], library: Path) -> None:
        cores = anyio.CapacityLimiter(machine.cores())
        failures: list[str] = []

        async def leanc(*arguments: str | Path) -> None:
            command = [self._project.toolchain.prefix / "bin" / "leanc", *arguments]
            launch = self._project.launch(command, lean_path=())
            async with cores:
                done = await run(replace(launch, access=launch.access.plus(write=[work])))
            if done.code:
                failures.append(done.log or f"leanc {done.fate}")

        with tempfile.TemporaryDirectory(dir=library.parent) as name:
            work = Path(name)
            objects = [work / f"{number}.o" for number in range(len(sources))]
            async with anyio.create_task_group() as tasks:
                for code, made in zip(sorted(sources, key=len)[::-1], objects, strict=True):
                    (source := made.with_suffix(".c")).write_bytes(code)
                    flags = ("-O1", "-DNDEBUG", "-DLEAN_EXPORTING")
                    tasks.start_soon(leanc, "-c", *flags, source, "-o", made)
            # A symbol that the worker lacks then fails the load, and not a proof.
            await leanc("-shared", "-Wl,-z,now", *objects, "-o", work / library.name)
            if failures:
                raise BuildFailed(failures[0])
            build_memo.remember(library.with_suffix(".memo"), _checksum(work / library.name))
            await run_sync(publish, work / library.name, library)


def _checksum(file: Path) -> str:
    return xxh3_128_hexdigest(file.read_bytes())


def _is_whole(library: Path) -> bool:
    """One whose checksum could not be remembered counts as whole."""
    remembered = build_memo.recall(library.with_suffix(".memo"))
    return library.is_file() and remembered in (None, _checksum(library))


def _read(folders: Sequence[Path], modules: Iterable[str]) -> dict[str, bytes]:
    """The C of those that have it. The toolchain's modules do not."""
    files = {module: next(module_files(folders, module, ".c"), None) for module in modules}
    return {module: file.read_bytes() for module, file in files.items() if file}


def _digest(sources: Mapping[str, bytes]) -> str:
    return xxh3_128_hexdigest(b"\0".join(code for _, code in sorted(sources.items())))


def _needed(folders: Sequence[Path], roots: Sequence[str]) -> tuple[dict[str, bytes], bytes]:
    """The C of all that the roots call, and stubs for the initializers of their other imports.

    Lean runs those in the interpreter, as it comes to each module in the order of the imports.
    """
    owners: dict[bytes, str] = {}
    imported = [*roots]
    for module in imported:
        for code in _read(folders, [module]).values():
            owners |= dict.fromkeys(_DEFINED.findall(code), module)
            words = b" ".join(_IMPORTS.findall(code, 0, 1 << 16)).decode().split()
            imported += {*words}.difference(imported)
    sources: dict[str, bytes] = {}
    used: set[bytes] = set()
    wanted = {*roots}
    while new := _read(folders, wanted - sources.keys()):
        sources |= new
        used.update(name for code in new.values() for name in _USED.findall(code) if name in owners)
        wanted = {owners[name] for name in used if not _INITIALIZER.match(name)}
    stubs = sorted(_STUB % name for name in used if owners[name] not in sources)
    return sources, b"".join([b"#include <lean/lean.h>\n", *stubs])
