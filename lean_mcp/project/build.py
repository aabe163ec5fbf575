"""Builds the Lean programs that ship with this package, once for each toolchain and source."""

import hashlib
import shutil
import time
from pathlib import Path

import anyio

from lean_mcp.errors import LeanMcpError
from lean_mcp.project.lakelog import report_progress
from lean_mcp.project.locks import locked
from lean_mcp.project.process import run
from lean_mcp.project.supervisor import Launch
from lean_mcp.project.toolchain import DEFAULT_VERSION, Progress, Toolchain

_KEEP_UNUSED_SECONDS = 30 * 24 * 3600


async def build_executable(
    toolchain: Toolchain, sources: Path, name: str, cache_dir: Path, progress: Progress
) -> Path:
    """The executable `name` of the Lake package in `sources`, which is only read.

    A finished program appears in one step, so one that exists is whole.
    """
    files = _read_package(sources)
    identity = (str(toolchain.prefix), toolchain.version, toolchain.githash, name)
    program = cache_dir / "bin" / f"{name}-{_digest(identity, sorted(files.items()))}" / name
    if not program.exists():
        work = cache_dir / "build" / f"{name}-{_digest(identity, str(sources.resolve()))}"
        lock = work.with_name(work.name + ".lock")
        async with locked(lock, lambda: progress(f"Waiting for another build of {name}")):
            if not program.exists():
                progress(f"Building {name} for Lean {toolchain.version}")
                _mirror(files, work)
                await _build(toolchain, work, name, cache_dir, progress)
                await anyio.to_thread.run_sync(_publish, work, program)
                _prune(cache_dir)
    program.parent.touch()
    return program


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


def _read_package(folder: Path) -> dict[str, bytes]:
    names = (file.relative_to(folder) for file in folder.rglob("*"))
    return {
        name.as_posix(): (folder / name).read_bytes()
        for name in names
        if name.suffix in (".lean", ".toml", ".c") and ".lake" not in name.parts
    }


def _mirror(files: dict[str, bytes], work: Path) -> None:
    """Make `work` hold these sources. Lake compares contents, and rebuilds only what differs."""
    for name in _read_package(work).keys() - files.keys():
        (work / name).unlink()
    for name, content in files.items():
        (work / name).parent.mkdir(parents=True, exist_ok=True)
        (work / name).write_bytes(content)
    # Lake rewrites it, and would stumble over half of one from an interrupted build.
    (work / "lake-manifest.json").unlink(missing_ok=True)


async def _build(
    toolchain: Toolchain, work: Path, name: str, cache_dir: Path, progress: Progress
) -> None:
    launch = Launch([toolchain.lake, "build", "--no-ansi", name], work, toolchain.env(), cache_dir)
    result = await run(launch, on_line=report_progress(progress))
    if result.code != 0:
        advice = ""
        if toolchain.version != DEFAULT_VERSION:
            advice = f" It is tested with leanprover/lean4:v{DEFAULT_VERSION} in lean-toolchain."
        log = "\n".join(x for x in result.stdout.splitlines() if not x.startswith("trace: "))
        raise LeanMcpError(
            f"Could not build {name} with Lean {toolchain.version}.{advice}\n"
            f"{log[-6000:]}\n{result.stderr[-1000:]}".strip()
        )


def _publish(work: Path, program: Path) -> None:
    draft = work / "draft"
    shutil.copy(work / ".lake" / "build" / "bin" / program.name, draft)
    program.parent.mkdir(parents=True, exist_ok=True)
    draft.replace(program)


def _prune(cache_dir: Path) -> None:
    for folder in (cache_dir / "bin").iterdir():
        if time.time() - folder.stat().st_mtime > _KEEP_UNUSED_SECONDS:
            shutil.rmtree(folder, ignore_errors=True)
