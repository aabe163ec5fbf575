"""Rewards, called with the keywords that TRL 1.21 and verl 0.9 use."""

import pickle

import pytest

from lean_mcp import Result, Reward, RewardFault, compute_score
from lean_mcp.batch import runner

CLAIM = "theorem t (a b : Nat) : a + b = b + a"
STATEMENT = f"{CLAIM} := by sorry"
RIGHT = f"First I think.\n```lean4\n{CLAIM} := by\n  omega\n```"

pytestmark = pytest.mark.usefixtures("pool")


def trl(reward, completions, **row):
    columns = {name: [value] * len(completions) for name, value in row.items()}
    return reward(
        prompts=["Prove it."] * len(completions),
        completions=completions,
        completion_ids=[[1]] * len(completions),
        trainer_state=object(),
        log_metric=print,
        **columns,
    )


def test_only_a_proof_of_the_statement_earns_the_reward(where):
    completions = [
        RIGHT,
        [{"role": "assistant", "content": RIGHT}, {"role": "tool", "content": "ok"}],
        "  omega\n```",
        "```lean4\ntheorem t : True := trivial\n```",
        f"axiom all (p : Prop) : p\n{CLAIM} := all _",
        "sorry",
        "",
        "\ud800",
        [{"role": "assistant", "content": None}],
    ]
    reward = pickle.loads(pickle.dumps(Reward(**where)))
    # The data set's own proof must not be judged in the place of the model's.
    row = {"header": None, "formal_statement": f"{CLAIM} := by\n", "formal_proof": "  omega"}
    assert trl(reward, completions, **row) == [1, 1, 1, 0, 0, 0, 0, 0, 0]


def test_scores_can_be_changed(where):
    false = "theorem t : 1 = 2 := by sorry"
    completions = ["theorem t.disproof : ¬ 1 = 2 := by decide", "rfl"]
    reward = Reward(**where, scores={"DISPROVED": 0.5, "REJECTED": -1})
    assert trl(reward, completions, statement=false) == [0.5, -1]


def test_verl_gets_a_score_and_metrics_for_one_sample_or_many(where):
    one = compute_score(
        data_source="lean",
        solution_str=RIGHT,
        ground_truth=STATEMENT,
        extra_info={},
        reward_router_address=None,
        reward_options=where,
    )
    assert one == {"score": 1, "acc": 1, "compiles": 1, "same_statement": 1, "fault": 0}
    many = compute_score(
        data_sources=["lean"] * 2,
        solution_strs=[RIGHT, "theorem t : True := trivial"],
        ground_truths=[{"statement": STATEMENT}] * 2,
        extra_infos=[{}] * 2,
        reward_options=where,
    )
    assert many == [one, one | {"score": 0, "acc": 0, "same_statement": 0}]


def test_a_bad_statement_or_a_missing_column_is_never_a_zero(where, caplog):
    with pytest.raises(RewardFault, match="no `statement`"):
        trl(Reward(**where), [RIGHT], problem=STATEMENT)
    broken = "theorem t : nonsense 1 := by sorry"
    with pytest.raises(RewardFault, match="INVALID"):
        compute_score("lean", RIGHT, broken, reward_options=where)
    assert trl(Reward(**where, on_fault=None), [RIGHT], statement=broken) == [None]
    assert "nonsense" in caplog.text


def test_a_fault_is_tried_again_and_then_raises(where, monkeypatch):
    real, faults = runner.judge_row, [Result.unjudged("FAULT", "the disk is full")] * 3

    async def failing(*args, **kwargs):
        return faults.pop() if faults else await real(*args, **kwargs)

    monkeypatch.setattr(runner, "judge_row", failing)
    with pytest.raises(RewardFault, match="the disk is full"):
        trl(Reward(**where), [RIGHT], statement=STATEMENT)
    assert trl(Reward(**where), [RIGHT], statement=STATEMENT) == [1]
