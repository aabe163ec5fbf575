"""What a workspace keeps between searches."""

from collections.abc import Callable
from pathlib import Path

from lean_mcp.engine.backend import Backend
from lean_mcp.engine.background import Background
from lean_mcp.engine.engine import Engine
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.project import Project
from lean_mcp.project.toolchain import Progress
from lean_mcp.search.build_status import Builds
from lean_mcp.search.built_environments import BuiltEnvironments
from lean_mcp.search.index.embedder import Embedder
from lean_mcp.search.index.indexer import Indexer
from lean_mcp.search.index.name_index import NameIndex
from lean_mcp.search.lean_environments import LeanEnvironments


class SearchState:
    def __init__(
        self,
        project: Project,
        engine: Engine,
        backend: Backend,
        tasks: Background,
        read: Callable[[Path], str],
        progress: Progress,
    ) -> None:
        self.project = project
        self.engine = engine
        self.read = read
        self.progress = progress
        self.names = NameIndex(project, backend, tasks)
        self.indexer = Indexer(project, backend, tasks, self.names)
        self.embedder = Embedder(project.settings, self.indexer, tasks)
        self.builds = Builds(project)
        self.environments = LeanEnvironments(project, engine, self.builds)
        self.built = BuiltEnvironments(project, engine, backend, self.builds, progress)
        self.unfinished: dict[Path | None, str] = {}

    def readable(self, path: Path) -> str:
        """A file that is too large or not UTF-8 has no declarations, and must not end a search."""
        try:
            return self.read(path)
        except LeanMcpError:
            return ""
