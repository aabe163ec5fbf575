import pytest

from lean_mcp.api.workspace import Workspace
from lean_mcp.settings import Settings


@pytest.fixture(scope="package")
async def ws(tmp_path_factory, engine):
    """A warm workspace in a plain folder, for the tests that stand in for a worker."""
    settings = Settings(
        project=tmp_path_factory.mktemp("plain"),
        data_dir=tmp_path_factory.mktemp("data"),
        engine=engine,
    )
    async with Workspace.open(settings) as workspace:
        yield workspace
