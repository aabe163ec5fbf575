import sqlite3
from contextlib import closing

import pytest

from lean_mcp.errors import LeanMcpError
from lean_mcp.plans.plan_store import PlanStore
from lean_mcp.plans.shapes import Shapes
from lean_mcp.store.database import Locked, Store, store_path
from safeverify.problem import Problem
from safeverify.verdict import Status
from safeverify.worker_export import Export
from tests.store.frozen import thaw


def locked(source):
    problem = Problem(source, Export(data="0 ", items=()), ("t",))
    return Locked(problem, {"Lean": "abc"}, None, "name", "Problems/name.lean")


def test_of_two_servers_the_first_to_lock_a_name_keeps_it(tmp_path):
    with closing(Store(tmp_path / "s")) as first, closing(Store(tmp_path / "s")) as second:
        assert first.add(locked("one"))
        assert not second.add(locked("two"))
        assert second.get("name") == locked("one")


def test_each_project_has_its_own_store(tmp_path):
    assert store_path(tmp_path, tmp_path / "a" / "x") != store_path(tmp_path, tmp_path / "b" / "x")


def test_a_later_format_is_refused_and_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "s")) as db:
        db.execute("PRAGMA user_version = 1000")
    before = (tmp_path / "s").read_bytes()
    with pytest.raises(LeanMcpError, match="later lean-mcp"):
        Store(tmp_path / "s")
    assert (tmp_path / "s").read_bytes() == before


def test_a_damaged_store_is_named_and_left_alone(tmp_path):
    (tmp_path / "s").write_text("not a database" * 100)
    with pytest.raises(LeanMcpError, match="Cannot use the problem store"):
        Store(tmp_path / "s")
    assert (tmp_path / "s").read_text() == "not a database" * 100


def test_a_store_of_format_1_opens_with_all_that_it_holds(tmp_path):
    with closing(Store(thaw(tmp_path / "s"))) as store:
        pair = store.get("pair")
        assert pair.working_file == "Problems/pair.lean"
        assert [pair.problem.items[i].name for i in pair.problem.asked] == ["main"]
        best = store.best("done")
        assert (best.status, best.source) == (Status.ACCEPTED, "theorem done : True := trivial")
        assert [verdict for _, verdict in store.history("pair")[2]] == ["REJECTED"]
        assert store.notes("pair") == "omega cannot multiply"
        plans = PlanStore(store, "pair")
        plan = plans.load()
        states = {goal: plan.state(goal) for goal in ("plus", "times", "same", "idle")}
        assert states == {"plus": "proved", "times": "open", "same": "false", "idle": "pruned"}
        assert plan.leaves == {"times": 1} and plan.nodes["times"].holder == "first"
        assert [attempt.goal for attempt in plans.attempts("failed")] == ["times"]
        # New lemmas are matched with stored ones by shape, so the hash is part of the format.
        assert Shapes(pair.problem.export).of(0)[0] == plan.nodes["main"].shape
        proof = plan.nodes["times"].with_proof("Nat.mul_comm a b")
        pieces = plans.change(lambda now: now.changed("times", steps=(proof,))).assembly()
        assert set(pieces) == {"product", "plus", "times", "main"}
        assert pieces["plus"].in_scope.startswith("open Nat\nvariable (a b : Nat)\ntheorem plus")
