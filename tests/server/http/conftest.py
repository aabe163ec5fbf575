import pytest

from tests.agent import LAKEFILE, make_project
from tools.soak.site import Site, family, survivors


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    strict = f"leanOptions.autoImplicit = false\n{LAKEFILE}"
    root = make_project(tmp_path_factory.mktemp("http").resolve() / "p", strict)
    return Site(root, max_file_mb=1)


@pytest.fixture(scope="session")
async def web(served):
    async with served.http() as web:
        yield web
        processes = family(web.pid)
    assert await survivors(processes) == []
