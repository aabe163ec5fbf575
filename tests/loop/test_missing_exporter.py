"""Without the worker's part for exports, nothing can be judged. That is no problem's fault."""

import pytest

from lean_mcp.batch.actor import Actor
from lean_mcp.engine import selftest
from tests.loop.bench import Bench


@pytest.fixture
def bench(tmp_path, monkeypatch):
    async def faults(*_):
        return {"loading": "crashed"}

    monkeypatch.setattr(selftest, "part_faults", faults)
    return Bench(tmp_path)


def test_a_run_stops_and_calls_no_problem_invalid(bench, capsys):
    bench.add("sound")
    assert bench.prove({}, "--max-seconds", 60) == 2
    assert "its part Export" in capsys.readouterr().err
    assert not bench.records()


def test_a_node_of_a_cluster_is_refused(bench):
    actor = Actor()
    with actor._stack:
        why = actor.open({"project": bench.root, "data_dir": bench.folder / "data"}, 1, 1, [])
    assert "its part Export" in why
