"""Reads the modules that Lake has built in a private copy, and caches what they hold.

A compiled file is not trusted, so a sandboxed process of its own reads each one.
"""

import hashlib
import os
import zlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import anyio
import msgspec
from anyio.to_thread import run_sync

from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.background import together
from lean_mcp.engine.parts import MODULE_READER, SOURCES
from lean_mcp.errors import LeanMcpError
from lean_mcp.problems.audit.built_modules import (
    BuiltDeclaration,
    BuiltModule,
    ModuleContent,
    NameParts,
    ProjectBuild,
)
from lean_mcp.project.header import module_files, module_name, name_parts
from lean_mcp.project.own_programs import OwnPackage
from lean_mcp.project.project import Project
from lean_mcp.project.trusted_libraries import build_hashes
from lean_mcp.store.receipt import judge_version
from lean_mcp.system.files import write_atomically
from lean_mcp.system.process import run
from lean_mcp.system.stamps import signature

_PARTS = (".olean", ".olean.server", ".olean.private")
_SPARE_FILES = 200


class _Reply(msgspec.Struct):
    imports: list[tuple[str, ...]]
    names: list[NameParts]
    declarations: list[BuiltDeclaration]
    texts: list[tuple[str, str]]


class ModuleReader:
    def __init__(self, ws: Workspace, copy: Project, cache: Path) -> None:
        self._ws, self._copy, self._cache = ws, copy, cache
        self._plugin: list[Path] = []
        self._building = anyio.Lock()

    async def read(self, modules: Iterable[str], earlier: ProjectBuild | None) -> ProjectBuild:
        """With all that they import of the project. What `earlier` has too is not read again."""
        copy, cores = self._copy, anyio.Semaphore(self._ws.pool.cores)
        found: dict[str, tuple[BuiltModule, ModuleContent]] = {}

        async def read_one(name: str) -> None:
            async with cores:
                digest = await run_sync(self._digest, name)
                known = earlier and earlier.modules.get(name)
                if earlier and known and known.digest == digest:
                    file, content = known.file, earlier.contents[name]
                else:
                    file, content = await self._content(name, digest)
            own = [i for i in content.imports if self._is_own(module_name(i))]
            source = copy.source_of(name)
            path = copy.display(source) if source else name
            libraries = [i for i in content.imports if i not in own]
            imports = [*map(module_name, own)]
            found[name] = BuiltModule(path, digest, file, imports, libraries), content

        pending = set(modules)
        while pending:
            await together(*(partial(read_one, name) for name in pending))
            pending = {i for module, _ in found.values() for i in module.imports} - found.keys()
        await run_sync(self._prune, [module.file for module, _ in found.values()])
        order = _import_order({name: module for name, (module, _) in found.items()})
        return ProjectBuild(
            modules={name: found[name][0] for name in order},
            contents={name: found[name][1] for name in order},
        )

    async def signatures(self, module: str, names: Sequence[NameParts]) -> list[str]:
        """As Lean prints them, which runs the project's code."""
        reply = await self._ask({"module": name_parts(module), "print": names}, module)
        return msgspec.json.decode(reply, type=list[str])

    def _is_own(self, module: str) -> bool:
        olean = self._copy.layout.olean_of(module)
        return olean is not None and any(map(olean.is_relative_to, self._copy.own_lib_dirs))

    def _digest(self, module: str) -> str:
        folders = self._copy.own_lib_dirs
        files = [file for part in _PARTS for file in module_files(folders, module, part)]
        return _hash(*(_file_hash(file, signature(str(file))) for file in files))

    async def _content(self, module: str, digest: str) -> tuple[str, ModuleContent]:
        imports = build_hashes(self._copy, [module], self._copy.own_lib_dirs)
        file = str(self._cache / _hash(digest, repr(imports), reader_version()))
        if content := await run_sync(cached_content, file):
            return file, content
        self._ws.progress(f"Reading {module}")
        reply = await self._ask({"module": name_parts(module)}, module)
        try:
            content = await run_sync(_decoded, reply)
        except (ValueError, IndexError) as error:
            raise LeanMcpError(f"The build of {module} is damaged: {error}") from None
        self._cache.mkdir(parents=True, exist_ok=True)
        write_atomically(Path(file), msgspec.msgpack.encode(content), cache=True)
        return file, content

    async def _ask(self, request: Mapping[str, object], module: str) -> str:
        copy, seconds = self._copy, self._ws.settings.timeout
        async with self._building:
            self._plugin = self._plugin or await self._package.build(
                MODULE_READER, self._ws.progress
            )
        *libraries, plugin = self._plugin
        flags = [*(f"--load-dynlib={file}" for file in libraries), f"--plugin={plugin}"]
        launch = copy.launch(
            [copy.toolchain.lean, *flags, "--stdin"],
            read=[file.parent for file in self._plugin],
            env={"LEAN_MCP_READ": msgspec.json.encode(request).decode()},
        )
        with anyio.move_on_after(seconds):
            result = await run(launch)
            if result.code != 0:
                said = result.stderr[-1000:].strip() or f"Lean {result.fate}"
                raise LeanMcpError(f"Cannot read the build of {module}: {said}")
            return result.stdout.rpartition("\n")[2]
        raise LeanMcpError(f"Reading the build of {module} took over {seconds:g} s.")

    @cached_property
    def _package(self) -> OwnPackage:
        return OwnPackage(self._copy.toolchain, SOURCES, self._ws.settings.cache_dir)

    def _prune(self, used: Sequence[str]) -> None:
        for file in used:
            with suppress(OSError):
                os.utime(file)
        files = sorted(self._cache.glob("*"), key=lambda file: -file.stat().st_mtime)
        for old in files[3 * len(used) + _SPARE_FILES :]:
            old.unlink()


@lru_cache(1)
def reader_version() -> str:
    own = (
        SOURCES / "ModuleReader.lean",
        Path(__file__),
        Path(__file__).parent / "built_modules.py",
    )
    return _hash(judge_version(), *(file.read_text(encoding="utf-8") for file in own))


def cached_content(file: str) -> ModuleContent | None:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.msgpack.decode(Path(file).read_bytes(), type=ModuleContent)
    return None


def texts_of(content: ModuleContent) -> list[tuple[str, str]]:
    """Each declaration's statement and proof."""
    return msgspec.msgpack.decode(zlib.decompress(content.texts), type=list[tuple[str, str]])


def _decoded(text: str) -> ModuleContent:
    reply = msgspec.json.decode(text, type=_Reply)
    for declaration, (statement, proof) in zip(reply.declarations, reply.texts, strict=True):
        numbers = [*declaration.names, *declaration.proof_names, *declaration.means]
        own = declaration.names[: declaration.own]
        if not (0 < declaration.own == len(set(own)) and min(numbers) >= 0):
            raise ValueError("a declaration has no name of its own")
        if max(numbers) >= len(reply.names) or bool(proof) != (declaration.kind == "theorem"):
            raise ValueError(f"{declaration.name} does not fit its text")
        declaration.statement_hash = _hash(declaration.kind, str(declaration.own), statement)
        declaration.proof_hash = _hash(proof)
    texts = zlib.compress(msgspec.msgpack.encode(reply.texts), 1)
    return ModuleContent(reply.imports, reply.names, reply.declarations, texts)


def _import_order(modules: Mapping[str, BuiltModule]) -> list[str]:
    try:
        graph = {name: modules[name].imports for name in sorted(modules)}
        return list(TopologicalSorter(graph).static_order())
    except CycleError as cycle:
        raise LeanMcpError(f"The built modules import each other: {cycle.args[1]}") from None


@lru_cache(1 << 16)
def _file_hash(file: Path, _version: object) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def _hash(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:40]
