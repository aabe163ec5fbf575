import pytest

from tests.clients.rig import OMEGA
from tools.bench_plan import measure

pytestmark = pytest.mark.anyio


async def test_the_benchmark_solves_its_plans_and_times_each_step(site):
    table = await measure(site.changed(plan_seconds=0), OMEGA, [2, 4], rounds=1)
    assert table.startswith("| median | 2 lemmas | 4 lemmas |")
    assert table.count(" ms |") == 12
