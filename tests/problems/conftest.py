import pytest

from tests.agent import make_project


@pytest.fixture
async def agent(embed, tmp_path):
    """An agent in a Lake project of the test's own, whose modules nothing else builds or reads."""
    async with embed(make_project(tmp_path / "p"), check_seconds=0, hint_wait=0) as embedded:
        yield embedded
