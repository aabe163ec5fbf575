"""Builds the Lean programs that ship with this package, once for each toolchain and source.

A failure is remembered too, for a while (see `memo`).
"""

import hashlib
import shutil
import time
from pathlib import Path

import anyio

from lean_mcp.errors import LeanMcpError
from lean_mcp.project import build_memo
from lean_mcp.project.lakelog import entries, report_progress
from lean_mcp.project.toolchain import DEFAULT_VERSION, Progress, Toolchain
from lean_mcp.system.files import write_atomically
from lean_mcp.system.locks import locked
from lean_mcp.system.process import run
from lean_mcp.system.supervisor import Launch

_KEEP_UNUSED_SECONDS = 30 * 24 * 3600


class BuildFailed(LeanMcpError):
    def __init__(self, message: str, seconds: float = build_memo.PASSING) -> None:
        super().__init__(message)
        self.seconds = seconds
        """How long the build is not tried again."""


async def build_executable(
    toolchain: Toolchain, sources: Path, name: str, cache_dir: Path, progress: Progress
) -> Path:
    """The executable `name` of the Lake package in `sources`, which is only read."""
    return await _product(toolchain, sources, name, name, cache_dir, progress)


async def build_plugin(
    toolchain: Toolchain, sources: Path, name: str, cache_dir: Path, progress: Progress
) -> Path:
    """The library `name`, for `lean --plugin`. No other part of the package has to compile."""
    return await _product(toolchain, sources, name, f"{name}:shared", cache_dir, progress)


async def _product(
    toolchain: Toolchain, sources: Path, name: str, target: str, cache_dir: Path, progress: Progress
) -> Path:
    """A finished product appears in one step, so one that exists is whole.

    It keeps Lake's file name, by which Lean finds a plugin's entry point.
    """
    files = _read_package(sources)
    identity = (str(toolchain.prefix), toolchain.version, toolchain.githash)
    folder = cache_dir / "bin" / f"{name}-{_digest((*identity, name), sorted(files.items()))}"
    failure = folder / "failure.memo"

    def built() -> Path | None:
        product = next(folder.glob(f"*{name}*"), None)
        if product is None and (message := build_memo.recall(failure)):
            raise BuildFailed(message)
        return product

    if (product := built()) is None:
        package = sources.name
        work = (
            cache_dir
            / "build"
            / f"{package}-{_digest((*identity, package), str(sources.resolve()))}"
        )
        lock = work.with_name(work.name + ".lock")
        async with locked(lock, lambda: progress(f"Waiting for another build of {name}")):
            if (product := built()) is None:
                progress(f"Building {name} for Lean {toolchain.version}")
                _mirror(files, work)
                try:
                    made = await _build(toolchain, work, target, cache_dir, progress)
                except BuildFailed as failed:
                    build_memo.remember(failure, str(failed), failed.seconds)
                    raise
                product = folder / made.name
                await anyio.to_thread.run_sync(_publish, made, product)
                _prune(cache_dir)
    folder.touch()
    return product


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
    toolchain: Toolchain, work: Path, target: str, cache_dir: Path, progress: Progress
) -> Path:
    command: list[str | Path] = [toolchain.lake, "query", "--no-ansi", target]
    launch = Launch(command, work, toolchain.env(), cache_dir)
    result = await run(launch, on_line=report_progress(progress))
    if result.code == 0:
        return work / result.stdout.strip()
    advice = ""
    if toolchain.version != DEFAULT_VERSION:
        advice = f" It is tested with leanprover/lean4:v{DEFAULT_VERSION} in lean-toolchain."
    log = "\n".join(x for x in result.stderr.splitlines() if not x.startswith("trace: "))
    in_source = any(error.path for error in entries(log, "error"))
    raise BuildFailed(
        f"Could not build {target} with Lean {toolchain.version}.{advice} "
        f"`lean-mcp doctor` tries again.\n{log[-6000:] or f'Lake {result.fate}'}",
        build_memo.LASTING if in_source else build_memo.PASSING,
    )


def _publish(made: Path, product: Path) -> None:
    product.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(product, made.read_bytes(), mode=0o777)


def _prune(cache_dir: Path) -> None:
    for folder in (cache_dir / "bin").iterdir():
        if time.time() - folder.stat().st_mtime > _KEEP_UNUSED_SECONDS:
            shutil.rmtree(folder, ignore_errors=True)
