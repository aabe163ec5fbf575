import sqlite3
from contextlib import closing

import pytest

from lean_mcp.errors import LeanMcpError
from lean_mcp.problems.store import Locked, Store, store_path
from safeverify.export import Export
from safeverify.problem import Problem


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
