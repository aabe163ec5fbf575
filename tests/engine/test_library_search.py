"""A worker builds the trees of `exact?` and `rw?` outside a call's time limit."""

import pytest

from lean_mcp.engine.library_search import trees_needed
from lean_mcp.engine.operations.checking import Check
from lean_mcp.engine.operations.searching import PrepareLibrarySearch
from lean_mcp.engine.operations.trying import TrySteps
from lean_mcp.engine.source import Source
from tests.agent import make_project

pytestmark = pytest.mark.anyio

LEMMAS, REWRITES = PrepareLibrarySearch(), PrepareLibrarySearch(rewrites=True)


@pytest.mark.parametrize(
    ("call", "text", "trees"),
    [
        (Check(), "example : True := by apply?", [LEMMAS]),
        (Check(), '-- exact?\n/- rw?\n-/ def hint := "exact?"', []),
        (Check(), "def getEntry? := table.entry? <|> Rule.apply?", []),
        (TrySteps(1, None, ["intro h", "first | rw? | exact?"]), "", [LEMMAS, REWRITES]),
        (TrySteps(1, None, ["hint"]), "", [LEMMAS]),
    ],
)
def test_which_calls_wait_for_a_tree(call, text, trees):
    assert trees_needed(call, Source(text, document="file"), []) == trees
    assert trees_needed(call, Source(text, document="file"), trees) == []
    assert trees_needed(call, Source(text), []) == []


async def test_lean_searches_the_trees_that_the_worker_built(embed, tmp_path):
    """Lean's profiler reports it when Lean builds a tree itself."""
    text = """
        prelude
        import Init.Data.Nat.Basic
        set_option profiler true
        set_option profiler.threshold 0
        example (a b : Nat) : a * b = b * a := by exact?
        example (a b : Nat) : Nat.succ (a * b) = Nat.succ (b * a) := by rw?
    """
    async with embed(make_project(tmp_path / "p")) as agent:
        reply = await agent.compile(text)
    assert "exact Nat.mul_comm a b" in reply
    assert "rw [Nat.mul_comm]" in reply
    assert "lazy discriminator local search" in reply
    assert "lazy discriminator import initialization" not in reply
