"""Real servers behind real MCP clients. `lean` is one warm server that all tests share."""

import os
import sys
import tempfile
from argparse import Namespace
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from lean_mcp.api.lazy_workspace import LazyWorkspace
from lean_mcp.config import load_settings
from lean_mcp.server.app import make_server
from lean_mcp.server.calls import Calls
from lean_mcp.server.daemon.attach import dismiss
from lean_mcp.server.daemon.messages import Stop
from lean_mcp.server.stats import Stats
from tests.agent import Agent, make_project
from tests.engine.lacks import LACKS
from tests.slow import SLOW
from tools.soak.site import Site

REPOSITORY = Path(__file__).parent.parent


def pytest_addoption(parser):
    parser.addoption("--engine", default="worker", choices=["worker", "lsp"])
    parser.addoption("--slow", action="store_true", help="also run those in tests/slow.py")


def pytest_collection_modifyitems(config, items):
    for item in () if config.getoption("--slow") else items:
        if any(part in item.nodeid for part in SLOW):
            item.add_marker(pytest.mark.skip("needs --slow"))
    for item in items if config.getoption("--engine") == "lsp" else ():
        for reason in (reason for part, reason in LACKS.items() if part in item.nodeid):
            item.add_marker(pytest.mark.skip(reason))


@pytest.fixture(scope="session")
def engine(request):
    """Never `auto`, which would pass over a worker that does not build."""
    return request.config.getoption("--engine")


@pytest.fixture(scope="session", autouse=True)
def anyio_backend():
    """For every test, since a plain one may be the first to need an async fixture."""
    return "asyncio"


@pytest.fixture(scope="session", autouse=True)
def sockets():
    """Background processes are the tests' own. Each ends with its last client, or with the run."""
    # pytest's own folders can be too long a path for a socket.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("LEAN_MCP_SOCKET_DIR", folder)
        patch.setenv("LEAN_MCP_IDLE_EXIT", "0")
        patch.setenv("LEAN_MCP_EMBEDDING_MODEL", "")
        yield Path(folder)
        for path in Path(folder).glob("*.sock"):
            dismiss(path, Stop())


def settings_for(folders, engine, given):
    """Fixes are off, since which ones a reply has depends on the machine's load.

    So are vectors, since those of the toolchain take minutes.
    """
    off = {"fix_seconds": 0, "embedding_model": ""}
    return {"engine": engine, "data_dir": folders.mktemp("data"), **off, **given}


@pytest.fixture(scope="session")
def serve(tmp_path_factory, engine):
    """`async with serve(root, timeout=5) as agent`: a server of its own, with these settings.

    All others keep their defaults, so that the tests see what users see.
    """

    @asynccontextmanager
    async def start(root, *, mode="legacy", env=(), **settings):
        settings = settings_for(tmp_path_factory, engine, settings)
        variables = {f"LEAN_MCP_{name.upper()}": str(value) for name, value in settings.items()}
        server = StdioServerParameters(
            command=sys.executable,
            args=["-m", "lean_mcp"],
            cwd=root,
            env={**os.environ, "PYTHONPATH": str(REPOSITORY), **variables, **dict(env)},
        )
        async with Client(server, mode=mode) as client:
            yield Agent(client, root)

    return start


@pytest.fixture(scope="session")
def embed(tmp_path_factory, engine):
    """As `serve`, with the server in this process. That saves two starts of Python.

    It has no relay, no socket and no watch of the files, and warms nothing ahead of a call.
    """

    @asynccontextmanager
    async def start(root, **settings):
        settings = settings_for(tmp_path_factory, engine, settings)
        variables = {f"LEAN_MCP_{name.upper()}": str(value) for name, value in settings.items()}
        loaded = load_settings(Namespace(), {"LEAN_MCP_PROJECT": str(root), **variables})
        async with LazyWorkspace.open(loaded) as workspace:
            calls = Calls(workspace, Stats())
            async with Client(make_server(lambda _: (calls, "agent"))) as client:
                yield Agent(client, root)

    return start


@pytest.fixture(scope="session")
async def lean(serve, tmp_path_factory):
    """An agent in a Lake project with the library `Lib`. Use file names of your own."""
    async with serve(make_project(tmp_path_factory.mktemp("shared") / "mon projét")) as agent:
        yield agent


@pytest.fixture
def site(tmp_path):
    """A Lake project of the test's own, for tests that look at the server's processes."""
    return Site(make_project(tmp_path.resolve() / "p"))
