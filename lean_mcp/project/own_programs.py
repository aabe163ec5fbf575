"""Builds the Lean programs that ship with this package, once for each toolchain and source.

A failure is remembered too, for a while (see `build_memo`).
"""

import hashlib
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Target:
    """An executable or a shared library of a Lake package."""

    name: str
    modules: tuple[str, ...] | None = None
    """All that it is made from or linked with: `A/B` is `A/B.lean` and the folder `A/B`. By
    default, the whole package."""
    library: bool = False

    @property
    def for_lake(self) -> str:
        return f"{self.name}:shared" if self.library else self.name

    def rests_on(self, file: str) -> bool:
        if self.modules is None or not file.endswith(".lean"):
            return True
        return any(file.startswith((f"{module}.", f"{module}/")) for module in self.modules)


class OwnPackage:
    """A Lake package of ours. Its sources are read once, so all its products fit together."""

    def __init__(self, toolchain: Toolchain, sources: Path, cache_dir: Path) -> None:
        self.products = cache_dir / "bin"
        """Each product is in a folder of its own in this one."""
        self._toolchain = toolchain
        self._cache_dir = cache_dir
        self._files = _read_package(sources)
        place = _digest((*_identity(toolchain), sources.name), str(sources.resolve()))
        self._work = cache_dir / "build" / f"{sources.name}-{place}"
        self._folders: dict[Target, Path] = {}

    async def build(self, targets: Sequence[Target], progress: Progress) -> list[Path]:
        """The product of each target. Raises `BuildFailed` for the first that does not build.

        A product keeps Lake's file name, by which Lean finds a plugin's entry point.
        """
        for folder in filter(Path.is_dir, map(self._folder, targets)):
            folder.touch()  # So that it is not pruned.
        if lacking := self._lacking(targets):
            waiting = f"Waiting for another build before that of {lacking[-1].name}"
            lock = self._work.with_name(self._work.name + ".lock")
            async with locked(lock, lambda: progress(waiting)):
                # One run of Lake keeps every core busy. If it fails, runs for one target each tell
                # which is at fault.
                if len(lacking := self._lacking(targets)) > 1:
                    with suppress(BuildFailed):
                        await self._make(lacking, progress)
                for target in self._lacking(targets):
                    try:
                        await self._make([target], progress)
                    except BuildFailed as failed:
                        build_memo.remember(self._failure(target), str(failed), failed.seconds)
                        raise
        return [product for target in targets if (product := self._product(target))]

    def _folder(self, target: Target) -> Path:
        if target not in self._folders:
            files = sorted(item for item in self._files.items() if target.rests_on(item[0]))
            folder = product_folder(self._toolchain, self._cache_dir, target.name, files)
            self._folders[target] = folder
        return self._folders[target]

    def _failure(self, target: Target) -> Path:
        return self._folder(target) / "failure.memo"

    def _product(self, target: Target) -> Path | None:
        """A finished product appears in one step, so one that exists is whole."""
        return next(self._folder(target).glob(f"*{target.name}*"), None)

    def _lacking(self, targets: Sequence[Target]) -> list[Target]:
        """Those that are not built. Raises a failure that is remembered of one of them."""
        lacking = [target for target in targets if self._product(target) is None]
        for target in lacking:
            if message := build_memo.recall(self._failure(target)):
                raise BuildFailed(message)
        return lacking

    async def _make(self, targets: Sequence[Target], progress: Progress) -> None:
        names = ", ".join(target.name for target in targets)
        progress(f"Building {names} for Lean {self._toolchain.version}")
        _mirror(self._files, self._work)
        wanted = [target.for_lake for target in targets]
        made = await _run_lake(self._toolchain, self._work, wanted, self._cache_dir, progress)
        for target, file in zip(targets, made, strict=True):
            product = self._folder(target) / file.name
            await anyio.to_thread.run_sync(publish, file, product)
        _prune(self._cache_dir)


async def build_executable(
    toolchain: Toolchain, sources: Path, name: str, cache_dir: Path, progress: Progress
) -> Path:
    """The executable `name` of the Lake package in `sources`, which is only read."""
    [program] = await OwnPackage(toolchain, sources, cache_dir).build([Target(name)], progress)
    return program


def product_folder(toolchain: Toolchain, cache_dir: Path, name: str, sources: object) -> Path:
    """Workers can read it. It is pruned if it is not touched for a month."""
    return cache_dir / "bin" / f"{name}-{_digest((*_identity(toolchain), name), sources)}"


def _identity(toolchain: Toolchain) -> tuple[object, ...]:
    return str(toolchain.prefix), toolchain.version, toolchain.githash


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


async def _run_lake(
    toolchain: Toolchain, work: Path, targets: Sequence[str], cache_dir: Path, progress: Progress
) -> list[Path]:
    command: list[str | Path] = [toolchain.lake, "query", "--no-ansi", *targets]
    launch = Launch(command, work, toolchain.env(), cache_dir)
    result = await run(launch, on_line=report_progress(progress))
    if result.code == 0:
        return [work / line for line in result.stdout.splitlines()]
    advice = ""
    if toolchain.version != DEFAULT_VERSION:
        advice = f" It is tested with leanprover/lean4:v{DEFAULT_VERSION} in lean-toolchain."
    log = "\n".join(x for x in result.stderr.splitlines() if not x.startswith("trace: "))
    in_source = [error for error in entries(log, "error") if error.path]
    said = "\n".join(f"{e.path}:{e.line}:{e.column} {e.message}" for e in in_source)[:6000]
    raise BuildFailed(
        f"Could not build {', '.join(targets)} with Lean {toolchain.version}.{advice} "
        f"`lean-mcp doctor` tries again.\n{said or log[-6000:] or f'Lake {result.fate}'}",
        build_memo.LASTING if in_source else build_memo.PASSING,
    )


def publish(made: Path, product: Path) -> None:
    product.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(product, made.read_bytes(), mode=0o777)


def _prune(cache_dir: Path) -> None:
    """Only folders with names like ours, since the user may keep others in `cache_dir`."""
    ours = f"*-{'[0-9a-f]' * len(_digest())}/"
    for folder in (*cache_dir.glob(f"bin/{ours}"), *cache_dir.glob(f"build/{ours}")):
        if time.time() - folder.stat().st_mtime > _KEEP_UNUSED_SECONDS:
            shutil.rmtree(folder, ignore_errors=True)
