"""`Lean` and `AsyncLean`."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from lean_mcp import AsyncLean, Lean, LeanMcpError
from tests.conftest import REPOSITORY

CLAIM = "theorem t (a b : Nat) : a + b = b + a"
STATEMENT = f"{CLAIM} := by sorry"


def test_the_commands_load_neither_the_api_nor_lean_dojo():
    script = """
import sys, lean_mcp.cli.main
assert not any(name.startswith(("lean_mcp.sdk", "lean_mcp.api")) for name in sys.modules)
import lean_mcp.cli.serve_http
assert "lean_dojo" not in sys.modules
assert all(getattr(lean_mcp, name) for name in lean_mcp.__all__)
assert "lean_dojo" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=REPOSITORY, check=True)


def test_check_then_try_then_judge(pool):
    report = pool.check(STATEMENT)
    [hole] = report.holes
    assert (report.status, hole.goal) == ("SORRY", "a b : Nat\n⊢ a + b = b + a")
    failed, solved = pool.try_tactics(hole.state, ["exact 1", "omega"])
    assert (failed.outcome, solved.outcome) == ("failed", "solved")
    assert pool.judge(STATEMENT, solved.paste).solved
    assert pool.check("#check t", state=report.state).diagnostics[0].text.startswith("t (a b")
    assert pool.check_file("Lib/Order.lean").status == "PASS"


def test_lookup_and_context(pool):
    [found] = pool.lookup("double_eq", "Lib/Order.lean", show="references")
    assert found.references[0].texts[0].startswith("theorem double_even")
    context = pool.context("double_eq", "Lib/Order.lean")
    assert [item.source for item in context.definitions] == ["def double (n : Nat) := n + n"]
    assert [lemma.name for lemma in context.lemmas] == ["Order.double_zero"]


def test_rows_keep_their_order_and_a_bad_one_affects_no_other(pool):
    rows = [
        {"statement": STATEMENT, "proof": "omega"},
        {"statement": STATEMENT, "code": "theorem t : True := trivial"},
        {"statement": STATEMENT},
        {"statement": "theorem t : nonsense 1 := by sorry", "code": ""},
        "no row",
        {"formal_statement": f"{CLAIM} := by", "completion": "```lean\nomega\n```"},
    ]
    verdicts = [result.verdict for result in pool.judge_all(iter(rows))]
    assert verdicts == ["ACCEPTED", "REJECTED", "INVALID", "INVALID", "INVALID", "ACCEPTED"]


def test_threads_share_one_pool(pool):
    with ThreadPoolExecutor(4) as threads:
        results = threads.map(lambda proof: pool.judge(STATEMENT, proof), ["omega", "rfl"] * 3)
    assert [result.solved for result in results] == [True, False] * 3


def test_bad_arguments_are_refused_clearly(pool, tmp_path):
    with pytest.raises(LeanMcpError, match="`timeuot`"):
        Lean(timeuot=3)
    with pytest.raises(LeanMcpError, match="absent"):
        Lean(tmp_path / "absent")
    with pytest.raises(LeanMcpError, match="no state"):
        pool.try_tactics("s999999", ["rfl"])


@pytest.mark.anyio
async def test_no_process_outlives_the_async_block(where):
    before = set(psutil.Process().children(recursive=True))
    async with AsyncLean(**where) as lean:
        assert (await lean.check("example : 1 = 2 := rfl")).status == "FAIL"
        started = set(psutil.Process().children(recursive=True)) - before
    assert started and not any(process.is_running() for process in started)
    with pytest.raises(LeanMcpError, match="not open"):
        await lean.check("")
