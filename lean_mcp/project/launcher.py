"""The sandbox policy: what Lean and Lake may read and write when they run for a project."""

import contextlib
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lean_mcp.project.hidden_files.tree import holds_build
from lean_mcp.project.hidden_files.tree_guard import TreeGuard
from lean_mcp.project.hidden_files.visibility import Visibility
from lean_mcp.project.layout import Layout
from lean_mcp.project.manifest import Package, lakefile_in, with_lake_dirs
from lean_mcp.project.toolchain import Toolchain
from lean_mcp.settings import Settings
from lean_mcp.system.sandbox import Access, Sandbox
from lean_mcp.system.supervisor import Launch

# Not the whole prefix, which may be a folder such as ~/.local.
_TOOLCHAIN_PARTS = ("bin", "include", "lib", "lib64", "libexec", "src", "*-conda-*")
_BUILD_NAMES = ("build", "_build", "out", "target")


@dataclass(frozen=True)
class Launcher:
    root: Path
    toolchain: Toolchain
    settings: Settings
    sandbox: Sandbox | None

    def confined(
        self,
        command: Sequence[str | Path],
        packages: Iterable[Package],
        *,
        read: Iterable[Path] = (),
        write: Sequence[Path] = (),
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        guarded: bool = True,
    ) -> Launch:
        """It reads what is not secret in the project and these packages, and writes only `write`.

        One that is not `guarded` runs none of the project's code, so it may outlive that view.
        """
        packages = [package for package in packages if lakefile_in(package.folder)]
        trees, whole = self.visibility.parts(packages)
        folders = [self.root, *(package.folder for package in packages)]
        linked = {*with_lake_dirs(folders)} - {*folders}
        # The user may keep other files in a `buildDir` outside `.lake`.
        shared = tuple(self.root / name for name in _BUILD_NAMES)
        access = Access(builds=bool(write), shared=shared).plus(
            read=[*self._tools, *whole, *linked, *read, *self.settings.sandbox_read], write=write
        )
        hides = self.sandbox is not None and self.sandbox.hides
        # A build can keep what it reads, so it is not given folders in which a secret may appear.
        own = {self.root, *(package.folder for package in packages if package.editable)}
        singly = [tree for tree in trees if write and not hides and Path(tree.root) in own]
        unguarded = [tree for tree in trees if Path(tree.root) in write or not guarded]

        def new_guard() -> TreeGuard | None:
            if self.sandbox is None:
                return None
            return TreeGuard(
                self.visibility, trees, hides=hides, singly=singly, unguarded=unguarded
            )

        return Launch(
            command,
            cwd or self.root,
            {**self.toolchain.env(), **(env or {})},
            self.settings.cache_dir,
            self.root,
            self.settings.worker_memory_mb,
            self.sandbox,
            access,
            new_guard,
        )

    @cached_property
    def visibility(self) -> Visibility:
        return Visibility(self.root, self.settings)

    def unconfined(
        self, command: Sequence[str | Path], more: Mapping[str, str] | None = None
    ) -> Launch:
        """With the user's network and credentials: only for what runs nothing an agent wrote."""
        env = {**os.environ, "PATH": self.toolchain.env()["PATH"], "GIT_TERMINAL_PROMPT": "0"}
        return Launch(
            command, self.root, {**env, **(more or {})}, self.settings.cache_dir, self.root
        )

    def config_dir(self, package: Path) -> Path:
        """Where Lake keeps compiled lakefiles."""
        return _created(package / ".lake" / "config")

    def dependency_config_dirs(self, packages: Iterable[Package]) -> list[Path]:
        """Lake before 4.31 keeps a dependency's compiled lakefile in that dependency.

        One outside the project is left out: other projects run what is kept there.
        """
        if not self.toolchain.before(4, 31):
            return []
        compiled = (p.folder for p in packages if (p.folder / "lakefile.lean").is_file())
        return [self.config_dir(folder) for folder in compiled if folder.is_relative_to(self.root)]

    def build_dirs(self, layout: Layout) -> list[Path]:
        """Where Lake may write when it builds the project's own files."""
        packages = [self.root, *(p.folder for p in layout.packages if p.editable)]
        folders = [package / ".lake" / "build" for package in packages]
        if layout.lakefile and self._only_for_building(layout.lakefile.build_dir):
            folders.append(layout.lakefile.build_dir)
        return [self.config_dir(self.root), *map(_created, folders)]

    def dependency_dirs(self, packages: Iterable[Package]) -> list[Path]:
        """Where Lake may write when it builds these dependencies."""
        folders = [package.folder for package in packages]
        return [*with_lake_dirs(folders), *(_created(folder / ".lake") for folder in folders)]

    def _only_for_building(self, folder: Path) -> bool:
        """An agent can edit `buildDir` in a lakefile.lean, so it cannot name just any folder."""
        if folder.resolve() != folder:
            return False
        if folder.parent == self.root / ".lake":
            return not folder.suffix and folder.name != "packages"  # Lake's own files.
        if folder.parent != self.root or folder.name not in _BUILD_NAMES:
            return False
        return holds_build(folder) or all(path.is_dir() for path in folder.rglob("*"))

    @cached_property
    def _tools(self) -> list[Path]:
        return [path for part in _TOOLCHAIN_PARTS for path in self.toolchain.prefix.glob(part)]


def _created(folder: Path) -> Path:
    # A rule needs its folder to exist. In a read-only project Lake reports what it cannot write.
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder.resolve()
