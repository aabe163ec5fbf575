"""As the fixture `embed`, for tests that need several agents or look at the calls and the pool."""

from contextlib import asynccontextmanager

import psutil
from mcp import Client

from lean_mcp.api.lazy_workspace import LazyWorkspace
from lean_mcp.server.app import make_server
from lean_mcp.server.calls import Calls
from lean_mcp.server.stats import Stats
from lean_mcp.settings import Settings
from tests.agent import PIN, Agent


def plain_folder(root):
    """A project with no lakefile, which opens fastest. Its files cannot import each other."""
    (root / "Lib").mkdir(parents=True)
    (root / "lean-toolchain").write_text(f"{PIN}\n")
    return root.resolve()


class Embedded:
    def __init__(self, workspace):
        self.workspace = workspace
        self.root = workspace.settings.project
        self.calls = Calls(workspace, Stats())

    @classmethod
    @asynccontextmanager
    async def open(cls, root, **settings):
        loaded = Settings(project=root, data_dir=root.parent / "data", **settings)
        async with LazyWorkspace.open(loaded) as workspace:
            yield cls(workspace)

    @asynccontextmanager
    async def agent(self):
        name = object()
        async with Client(make_server(lambda _: (self.calls, name)), mode="legacy") as client:
            yield Agent(client, self.root)

    def running(self):
        return self.calls.stats.running.total()

    def workers(self, state=None):
        found = self.workspace.pool.workers()
        return [psutil.Process(worker.pid) for worker in found if state in (None, worker.state)]
