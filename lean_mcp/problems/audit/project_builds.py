"""Builds a commit, or the working files, in a private copy and reads the result."""

import hashlib
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
from anyio.to_thread import run_sync
from msgspec import structs

from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.activity import activity
from lean_mcp.errors import LeanMcpError
from lean_mcp.problems.audit.built_modules import ProjectBuild
from lean_mcp.problems.audit.module_reader import cached_content, reader_version
from lean_mcp.problems.audit.private_copy import PrivateCopy, audit_folder, digest
from lean_mcp.project import mathlib
from lean_mcp.project.header import module_name
from lean_mcp.project.lakelog import BYTE_ORDER_MARK, ImportFailure
from lean_mcp.project.manifest import LAKEFILES, MANIFEST
from lean_mcp.project.revision import Files, committed_files, is_ancestor, is_source, working_files
from lean_mcp.project.trusted_libraries import versions
from lean_mcp.system.files import write_atomically
from lean_mcp.system.stamps import Stamps

_KEPT_COMMITS = 20


@dataclass(frozen=True)
class BuildOutcome:
    build: ProjectBuild
    errors: list[ImportFailure]
    """The causes of `build.unbuilt`."""
    needed: list[str]
    """The files of `build.unbuilt` that `lake build` starts from."""


async def scope_of(ws: Workspace, path: str | None) -> str:
    """The path of a file or folder in the project, or nothing for all of it.

    Raises `LeanMcpError` if the project is not one that can be built in a copy.
    """
    project = ws.project
    layout = await project.current_layout(ws.progress)
    if layout.lakefile is None or project.scratch:
        raise LeanMcpError("This needs a Lake project. `lean-mcp init` makes one.")
    if mathlib.folder_in(layout) == project.root:
        raise LeanMcpError("This would compile all of Mathlib, which lean-mcp never does.")
    for package in layout.packages:
        if project.root.is_relative_to(package.folder):
            raise LeanMcpError(
                f"The project lies inside {package.folder}, which it requires, so a copy of it "
                "cannot be built."
            )
    place = project.resolve(path or ".")
    if not project.owns(place):
        raise LeanMcpError(f"{path} is not one of the project's own files or folders.")
    return "" if place == project.root else place.relative_to(project.root).as_posix()


def in_scope(path: str, scope: str) -> bool:
    return not scope or f"{path}/".startswith(f"{scope}/")


async def build_working_files(
    ws: Workspace,
    scope: str,
    earlier: ProjectBuild | None = None,
    locked: ProjectBuild | None = None,
) -> BuildOutcome:
    """The modules in `scope`, those of a problem's `locked` build, and what they import.

    `earlier` is a build of honest files.
    """
    project, copy = ws.project, PrivateCopy(ws, "now")
    listed = await run_sync(lambda: list(project.layout.lean_files(project.root)))
    stamps = Stamps([*listed, *(project.root / name for name in (*LAKEFILES, MANIFEST))])
    activity().inputs[copy.root] = lambda: (
        stamps.current() and list(project.layout.lean_files(project.root)) == listed
    )
    files = await run_sync(working_files, project)
    await run_sync(lambda: copy.fill(files, _digests(earlier), locked=_digests(locked)))
    return await _build(ws, copy, files, scope, earlier, locked.paths if locked else ())


async def build_files(
    ws: Workspace, scope: str, files: Files, locked: ProjectBuild
) -> BuildOutcome:
    """As `build_working_files`, with these files in their place."""
    copy = PrivateCopy(ws, "now")
    await run_sync(lambda: copy.fill(files, (), locked=_digests(locked)))
    return await _build(ws, copy, files, scope, None, locked.paths)


def _digests(build: ProjectBuild | None) -> set[str]:
    return {digest(text.encode()) for text in build.sources.values()} if build else set()


async def build_commit(
    ws: Workspace, commit: str, scope: str, also: Sequence[str] = ()
) -> ProjectBuild:
    """With today's Lean and dependencies. `also` are files to build beside those in `scope`.

    Without any, the working files then start from this build.
    """
    copy = PrivateCopy(ws, "base")
    files = await check_out(ws, commit)
    build, died = ProjectBuild(sources=sources_of(files)), False
    if not files.keys().isdisjoint(LAKEFILES):
        outcome = await _build(ws, copy, files, scope, None, also)
        build = outcome.build
        died = any(not e.path and "exited with code" in e.message for e in outcome.errors)
        if not also:
            await run_sync(PrivateCopy(ws, "now").take_build_of, copy)
    if not died and (not build.unbuilt or build.modules):  # The fault may be the machine's.
        file = _record_of(ws, commit, scope, also)
        file.parent.mkdir(exist_ok=True)
        record = msgspec.msgpack.encode(structs.replace(build, contents={}))
        write_atomically(file, record, cache=True)
        for old in sorted(file.parent.iterdir(), key=lambda f: -f.stat().st_mtime)[_KEPT_COMMITS:]:
            old.unlink()
    return build


async def check_out(ws: Workspace, commit: str) -> Files:
    """Puts a commit into the base's copy."""
    project, copy = ws.project, PrivateCopy(ws, "base")

    def wanted(name: str) -> bool:
        file = project.root / name
        gone = not file.exists() and not any(part[0] == "." for part in name.split("/"))
        return is_source(name) or gone or project.is_visible(file)

    def fill() -> Files:
        files = committed_files(project.root, commit, wanted)
        # Lake could not make the first in its sandbox, and the second is not the commit's to pick.
        today = {n: (project.root / n) for n in (MANIFEST, "lean-toolchain")}
        kept = {n: f.read_bytes() for n, f in today.items() if f.is_file()}
        built = {n: data for n, data in files.items() if n != "lean-toolchain"}
        # Whoever chooses a commit as the base vouches for its history.
        vouched = copy.commit and is_ancestor(project.root, copy.commit, commit)
        copy.fill(kept | built, copy.running if vouched else (), commit)
        return files

    return await run_sync(fill)


def cached_commit(
    ws: Workspace, commit: str, scope: str, also: Sequence[str] = ()
) -> ProjectBuild | None:
    """What `build_commit` gave. Check with `has_todays_libraries` once those are built."""
    with suppress(OSError, msgspec.DecodeError):
        file = _record_of(ws, commit, scope, also)
        build = msgspec.msgpack.decode(file.read_bytes(), type=ProjectBuild)
        file.touch()
        for name, module in build.modules.items():
            if (content := cached_content(module.file)) is None:
                return None
            build.contents[name] = content
        return build
    return None


def has_todays_libraries(ws: Workspace, build: ProjectBuild) -> bool:
    return not build.modules or build.versions == versions(ws.project, build.libraries)


async def _build(
    ws: Workspace,
    copy: PrivateCopy,
    files: Files,
    scope: str,
    earlier: ProjectBuild | None,
    also: Container[str],
) -> BuildOutcome:
    sources = sources_of(files)
    try:
        project, reader = await copy.open()
    except LeanMcpError as error:
        said = str(error).replace(str(copy.root), str(ws.project.root))
        unbuilt = [path for path in sources if path.endswith(".lean")] or list(LAKEFILES)
        failed = ProjectBuild(sources, unbuilt=unbuilt)
        return BuildOutcome(failed, [ImportFailure(None, 1, 1, said)], unbuilt)
    layout, lakefile = project.layout, project.layout.lakefile
    assert lakefile is not None
    roots = {file: lakefile.module_of(file) for file in lakefile.default_roots}
    every = layout.modules() | {file: module_name(name) for file, name in roots.items() if name}
    await run_sync(copy.keep_only, lakefile.lib_dir, {*every.values()})
    modules = {
        name: file
        for file, name in every.items()
        if in_scope(path := project.display(file), scope) or path in also
    }
    built, errors = await project.build(sorted(modules), ws.progress)
    build = await reader.read(built, earlier)
    unbuilt_files = [file for name, file in modules.items() if name not in build.modules]
    build.sources, build.unbuilt = sources, sorted(map(project.display, unbuilt_files))
    build.versions = versions(ws.project, build.libraries)
    build.roots = [name for name, file in modules.items() if lakefile.builds_by_default(file)]
    return BuildOutcome(
        build,
        [_explained(error, copy, sources) for error in errors],
        [project.display(file) for file in unbuilt_files if lakefile.builds_by_default(file)],
    )


def _explained(error: ImportFailure, copy: PrivateCopy, sources: dict[str, str]) -> ImportFailure:
    if (error.line, error.column) == (1, 1) and sources.get(error.path or "", "")[:1] == "\ufeff":
        return replace(error, message=BYTE_ORDER_MARK)
    return replace(error, message=error.message.replace(f"{copy.root}/", ""))


def sources_of(files: Files) -> dict[str, str]:
    texts = ((name, data) for name, data in files.items() if is_source(name))
    return {name: data.decode(errors="replace").replace("\r\n", "\n") for name, data in texts}


def _record_of(ws: Workspace, commit: str, scope: str, also: Sequence[str]) -> Path:
    project = ws.project
    dependencies = sorted(project.revisions().items())
    key = (commit, scope, *also, project.toolchain, dependencies, reader_version())
    return audit_folder(ws) / "commits" / hashlib.sha256(repr(key).encode()).hexdigest()[:40]
