"""Rows stop at their first error, and get the verdicts that they would get without stopping."""

import random

import pytest

from lean_mcp.api.workspace import Workspace
from lean_mcp.batch.runner import Runner
from lean_mcp.settings import Settings
from tests.batch.rows import row

pytestmark = pytest.mark.anyio

CLAIM = "theorem t (a b : Nat) : a + b = b + a := by\n"
STATEMENT = f"{CLAIM}  sorry\n"
GOOD = "  omega\n"
BAD = "  have wrong : a = b := by rfl\n"
# It has an auxiliary lemma, which the kernel checks in a task of its own.
STEP = "  have step : a ≤ a + b := by omega\n"
ENDLESS = "  repeat skip\n"
NO_LIMIT = "set_option maxHeartbeats 0\n"
LEMMA = "theorem h (a b : Nat) : a + b = b + a := by\n"

# With the line of the first error, or None for a right proof.
ATTEMPTS = {
    CLAIM + STEP + GOOD: None,
    CLAIM + STEP + BAD + GOOD: 3,
    CLAIM + STEP + BAD + BAD + GOOD: 3,
    CLAIM + STEP + "  have both := And.intro step step\n" + GOOD: None,
    CLAIM + "  -- Why.\n\n" + STEP + "  /- And\n  so: -/\n" + BAD + GOOD: 7,
    CLAIM + "  -- Why.\n" + STEP + "  omega -- Done.\n": None,
    CLAIM + "  try (have wrong : a = b := by rfl)\n" + GOOD: None,
    CLAIM + "  first\n  | · exact nothing\n  | omega\n": None,
    CLAIM + "  fail_if_success\n  " + BAD + GOOD: None,
    CLAIM + "  repeat\n  " + BAD + GOOD: None,
    "#guard_msgs (drop error) in\ntheorem nothing : nothing := by\n" + BAD + CLAIM + GOOD: None,
    CLAIM + "  cases a <;> cases b <;> omega\n": None,
    CLAIM + "  any_goals (cases a <;> first | rfl | assumption)\n": 2,
    CLAIM + "  cases a\n  any_goals (cases b <;> exact Nat.add_comm 0 _)\n" + GOOD: None,
    CLAIM + STEP: 1,
    CLAIM + STEP + GOOD + "This proves it ]\n": 4,
    CLAIM + "  exact (\n": 3,
    LEMMA + GOOD + CLAIM + "  exact h a b\n": None,
    LEMMA + GOOD + CLAIM + "  exact h b a\n": 4,
    LEMMA + BAD + GOOD + CLAIM + "  exact h b a\n": 2,
    LEMMA + BAD + GOOD + 'notation "done" => h\n' + CLAIM + "  exact done a b\n": 2,
    "example (a b : Nat) : True := by\n" + BAD + "  trivial\n" + CLAIM + GOOD: 2,
    CLAIM + GOOD + "def late : Nat := nothing\n": 3,
}


def opened(folder, **settings):
    return Workspace.open(Settings(project=folder, data_dir=folder / "data", **settings))


@pytest.fixture(scope="module")
async def runner(tmp_path_factory):
    async with opened(tmp_path_factory.mktemp("first")) as ws:
        yield Runner(ws, 1)


async def judged(runner, codes, timeout=None):
    return await runner.judge_all([row("t", code, STATEMENT) for code in codes], timeout)


def first_line(result):
    assert result.verdict == ("REJECTED" if result.reasons else "ACCEPTED")
    return result.reasons[0].line if result.reasons else None


async def test_each_attempt_gets_its_verdict_after_any_other(runner):
    codes = [*ATTEMPTS] * 4
    random.Random(3).shuffle(codes)
    for code in codes:
        [result] = await judged(runner, [code])
        assert first_line(result) == ATTEMPTS[code], code
        assert len(result.reasons) <= 1


async def test_all_reasons_gives_the_same_verdicts_and_every_error(runner, tmp_path):
    quick = await judged(runner, ATTEMPTS)
    async with opened(tmp_path, all_reasons=True) as ws:
        full = await judged(Runner(ws, 1), ATTEMPTS)
    for code, one, other in zip(ATTEMPTS, quick, full, strict=True):
        assert (one.verdict, one.compiles) == (other.verdict, other.compiles), code
        assert set(one.reasons) <= set(other.reasons), code
    assert [reason.line for reason in full[2].reasons] == [3, 4]


@pytest.mark.parametrize("term", ["unreachable!", "assert! false; 1"])
async def test_a_definition_that_holds_its_line_number_is_unchanged(runner, term):
    start = f"-- Why.\n\ndef f : Nat := {term}\n{CLAIM}"
    [result] = await runner.judge_all([row("t", start + GOOD, start + "  sorry\n")])
    assert result.verdict == "ACCEPTED"


@pytest.mark.parametrize(
    "code",
    [
        CLAIM + BAD + ENDLESS,
        CLAIM + "  have inner : b + a = a + b := by\n  " + BAD + "  " + ENDLESS,
        CLAIM + ENDLESS + "  exact (\n",
        CLAIM + ENDLESS + "This proves it ]\n",
        CLAIM + "  cases a <;> ((fail_if_success exact Nat.add_comm 0 b); repeat skip)\n",
        LEMMA + BAD + GOOD + CLAIM + ENDLESS,
        "example (a b : Nat) : a + b = 0 := by\n" + BAD + ENDLESS,
    ],
)
async def test_an_error_saves_an_endless_tactic(runner, code):
    [result] = await judged(runner, [NO_LIMIT + code])
    assert [reason.rule for reason in result.reasons] == ["error"]


async def test_equal_attempts_are_judged_once_and_keep_their_own_lines(runner):
    codes = [NO_LIMIT + CLAIM + comments + ENDLESS for comments in ("", "  -- One.\n  -- Two.\n")]
    first, second = await judged(runner, codes, 0.5)
    assert [result.reasons[0].rule for result in (first, second)] == ["timeout"] * 2
    assert first.seconds > 0 == second.seconds
    lines = [r.reasons[0].message.partition("line ")[2].partition(":")[0] for r in (first, second)]
    assert lines in (["3", "5"], ["2", "2"])  # On a slow machine, no tactic has started yet.
