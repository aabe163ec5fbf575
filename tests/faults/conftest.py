import pytest

from tests.agent import make_project


@pytest.fixture(scope="session")
async def victim(serve, tmp_path_factory):
    """A server whose workers the tests may kill or exhaust."""
    root = make_project(tmp_path_factory.mktemp("faults").resolve() / "p")
    async with serve(root, worker_memory_mb=700, watch=False) as agent:
        yield agent
