"""What is done to rows before and after Lean: comments, order, lanes and the summary's kinds."""

import anyio
import pytest

from lean_mcp.batch.comments import uncommented
from lean_mcp.batch.first_errors import kind_of
from lean_mcp.batch.ordering import slow_first
from lean_mcp.batch.runner import Runner


@pytest.mark.parametrize(
    ("text", "left", "lines"),
    [
        ("a -- b\n\n  -- c\n  d  \n", "a\n  d\n", [1, 4]),
        ("a /- b /- c -/\n-- d -/\ne", "a\ne\n", [1, 3]),
        ('a -- "b" /- c\nd', "a\nd\n", [1, 2]),
        ("/-- a  \n\n-- b -/\n\nc", "/-- a  \n\n-- b -/\nc\n", [1, 2, 3, 5]),
        ("/- a\n\nb -/ c -- d", "/- a\n\nb -/ c\n", [1, 2, 3]),
        ("\t-- a\n", "\t-- a\n", []),
        ("a\t -- b\n", "a\t\n", [1]),
    ],
)
def test_comments_go_and_tokens_keep_their_columns(text, left, lines):
    found = uncommented(text)
    assert (found.text, [*found.lines[:-1]]) == (left, lines)


@pytest.mark.parametrize(
    "code",
    [
        '"a -- b"',
        "«a -- b»",
        "a <-- b",
        "a/-b -/",
        "/- a",
        "/-/- a -/",
        "#guard_msgs in",
        "run_tac a",
        "a\r ",
        "\ufeffa",
        "' \n'",
    ],
)
def test_a_text_in_doubt_is_left_as_it_is(code):
    text = f"-- Before.\n{code}\n"
    assert uncommented(text).text == text


def test_slow_attempts_come_first_and_common_starts_stay_together():
    codes = ["a\nrfl", "b\nrfl", "c\nrfl", "b\nnlinarith", "c\ndecide <;> nlinarith"]
    assert slow_first(codes, str) == [codes[n] for n in (4, 2, 3, 1, 0)]


@pytest.mark.anyio
async def test_an_idle_lane_takes_over_from_one_that_is_held_up():
    lanes, rest_done = {}, anyio.Event()

    async def work(item, lane):
        if item == 0:
            await rest_done.wait()
        lanes[item] = lane
        if len(lanes) == 9:
            rest_done.set()

    await Runner(None, 2).each(work, [range(8), [], [8, 9]])
    assert sorted(lanes) == list(range(10))
    assert list(lanes.values()).count(lanes[0]) == 1


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("Unknown identifier `foo`", "unknown name"),
        ("unexpected token 'in'; expected ','", "syntax error"),
        ("unsolved goals\n⊢ False", "unsolved goals"),
        ("Tactic `rewrite` failed: Did not find an occurrence", "Tactic `rewrite` failed"),
        ("`simp` made no progress", "`simp` made no progress"),
        ("Invalid alternative name `h₁`: Expected `zero`", "Invalid alternative name …"),
    ],
)
def test_errors_of_one_kind_are_counted_together(message, kind):
    assert kind_of("error", message) == kind
