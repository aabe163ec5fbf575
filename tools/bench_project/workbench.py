"""What the jobs share: a built copy of the project, fresh copies of that, and servers in them."""

import random
import shutil
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import anyio
from mcp import StdioServerParameters

from lean_mcp.project.project import Project
from tools.bench.harness import lean_options, run_lean, timed
from tools.bench.servers import Server
from tools.bench.texts import Proof
from tools.bench_project.files import Definition
from tools.lake_build import Build, lake_build


@dataclass(frozen=True)
class Party:
    name: str
    kind: type[Server]
    launch: StdioServerParameters


@contextmanager
def copy_of(root: Path) -> Iterator[Path]:
    """Beside the project, so that its path dependencies are found. It has the build too."""
    with TemporaryDirectory(prefix="bench-", dir=root.parent) as folder:
        shutil.copytree(root, folder, symlinks=True, dirs_exist_ok=True)
        yield Path(folder)


@dataclass
class Workbench:
    """Paths are relative to the project."""

    project: Project
    """A copy in which `top` is built. It is only copied, and never changed."""
    low: Path
    top: Path
    low_proof: Proof
    top_proof: Proof
    last_line: int
    """Of a long proof in `top`."""
    definitions: list[Definition]
    """The first is the one to change."""
    breaks_in: str
    ours: Party
    without_snapshots: Party
    peers: list[Party]
    rng: random.Random
    rounds: int
    idle: float
    numbers: Iterator[int] = field(default_factory=lambda: count(1000))
    _plain: float | None = None

    @property
    def parties(self) -> list[Party]:
        return [self.ours, *self.peers]

    @asynccontextmanager
    async def server(
        self, party: Party, root: Path | None = None, *, idle: bool = True
    ) -> AsyncIterator[Server]:
        """A new one, by default in a fresh copy. With `idle`, it has had time to start up."""
        with ExitStack() as stack:
            root = root or stack.enter_context(copy_of(self.project.root))
            launch = party.launch.model_copy(update={"cwd": root})
            async with party.kind.start(launch, root) as server:
                server.name = party.name
                await anyio.sleep(self.idle * idle)
                yield server

    async def plain_lean(self) -> float:
        """The seconds of `lean` on the top file. It runs once for all jobs."""
        if self._plain is None:
            file = self.project.root / self.top
            options = await lean_options(self.project, file)
            done, self._plain = await timed(run_lean(self.project, options, file))
            done.check_returncode()
        return self._plain

    async def lake(self, root: Path) -> tuple[Build, float]:
        """Builds the top file in a copy, and gives the seconds too."""
        return await timed(lake_build(self.project.toolchain, root, str(self.top)))
