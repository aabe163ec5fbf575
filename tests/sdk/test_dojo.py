"""The Dojo adapter, with the real lean-dojo."""

import os
import sys
from importlib.util import find_spec
from types import SimpleNamespace

import pytest

from tests.needs import need

if sys.version_info >= (3, 13):
    pytest.skip("lean-dojo needs Python 3.12 or older", allow_module_level=True)
need(find_spec("lean_dojo"), "the leandojo extra")


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        # With a token, importing it calls GitHub.
        patch.delenv("GITHUB_ACCESS_TOKEN", raising=False)
        patch.setenv("PYTHON_DOTENV_DISABLED", "1")
        patch.setenv("CACHE_DIR", os.fspath(tmp_path_factory.mktemp("lean_dojo")))
        import lean_dojo
        import ray

        from lean_mcp.dojo import Dojo
    yield SimpleNamespace(**vars(lean_dojo) | {"Dojo": Dojo})
    assert not ray.is_initialized()


def test_a_search_over_a_theorem_of_the_project(api, pool):
    repo = SimpleNamespace(url="the/repo", commit="abc")  # A real one would be cloned.
    theorem = api.Theorem(repo, "Lib/Order.lean", "Order.double_eq")
    with api.Dojo(theorem, lean=pool) as (dojo, start):
        assert start == api.TacticState("n : Nat\n⊢ double n = 2 * n", 0)
        assert start.goals[0].assumptions[0].ident == "n"
        for tactic in ("exact double_eq n", "rfl", "not a tactic (", ""):
            assert isinstance(dojo.run_tac(start, tactic), api.LeanError)
        assert dojo.run_tac(start, "sorry") == api.ProofGivenUp()
        cases = dojo.run_tac(start, "cases n")
        assert cases.num_goals == 2
        dojo.run_tac(start, "unfold double")
        rest = dojo.run_tac(cases, "exact double_zero")
        assert rest.num_goals == 1 and not dojo.is_successful
        assert isinstance(dojo.run_tac(rest, "rw [Nat.two_mul]\nrfl"), api.ProofFinished)
    entry = dojo.traced_theorem()
    assert dojo.is_successful and (entry["url"], entry["full_name"]) == (
        "the/repo",
        theorem.full_name,
    )
    assert (entry["file_path"], entry["start"], entry["end"]) == ("Lib/Order.lean", [7, 1], [12, 6])
    split, own, library, last = entry["traced_tactics"]
    assert (split["state_before"], split["state_after"]) == (start.pp, cases.pp)
    assert (own["state_after"], last["state_after"]) == (rest.pp, "no goals")
    where = {"def_path": "Lib/Order.lean", "def_pos": [5, 17], "def_end_pos": [5, 28]}
    premise = {"full_name": "Order.double_zero", **where}
    assert own["annotated_tactic"] == ["exact <a>double_zero</a>", [premise]]
    text, [premise] = library["annotated_tactic"]
    assert (text, premise["def_path"]) == ("rw [<a>Nat.two_mul</a>]", "Init/Data/Nat/Basic.lean")


def test_only_the_judge_finishes_a_proof(api, pool):
    with api.Dojo('theorem t : "a ⊢ b".length = 5 := sorry', timeout=30, lean=pool) as (
        dojo,
        start,
    ):
        assert start.num_goals == 1
        assert "native" in dojo.run_tac(start, "native_decide").error
        dojo.timeout = 0.2
        with pytest.raises(api.DojoTacticTimeoutError):
            dojo.run_tac(start, "sleep 600")
        dojo.timeout = 60
        assert isinstance(dojo.run_tac(start, "decide"), api.ProofFinished)


def test_a_theorem_that_is_not_there(api, pool):
    with pytest.raises(api.DojoInitError, match="declares no nothing"):
        api.Dojo(api.Theorem(None, "Lib/Order.lean", "nothing"), lean=pool).__enter__()


def test_commands_above_a_line(api, pool):
    with api.Dojo((None, "Lib/Order.lean", 5), lean=pool) as (dojo, start):
        defined = dojo.run_cmd(start, "def six := double 3")
        assert dojo.run_cmd(defined, "#reduce six").message == "6"
        assert isinstance(dojo.run_cmd(start, "#check double_zero"), api.LeanError)
