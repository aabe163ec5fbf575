"""The worker and the judge reuse what submissions start with, and no verdict shows it."""

import itertools

import pytest

from lean_mcp.engine.operations.exporting import ExportText
from lean_mcp.engine.source import Source
from lean_mcp.problems import exporting, recheck, statements, submit
from safeverify.verdict import Rule

pytestmark = pytest.mark.anyio

STATEMENT = "theorem t (a : Nat) : a + 0 = a := by sorry\n"
LEMMA = "theorem h (a : Nat) : a + 0 = a := by\n  rfl\n"
MAIN = "theorem t (a : Nat) : a + 0 = a := by\n  have k := h a\n  exact k\n"
UNUSED = "theorem u (unused : 1 = 1) : True := trivial\n"
TEXTS = {
    LEMMA + MAIN: None,
    LEMMA + MAIN + "  rfl\n": Rule.ERROR,
    LEMMA + "  rfl\n" + MAIN: Rule.ERROR,
    LEMMA + MAIN.replace("exact k", "sorry"): Rule.SORRY,
    LEMMA.replace("rfl", "sorry") + MAIN: Rule.SORRY,
    LEMMA.replace(" h ", " g ") + MAIN: Rule.ERROR,
    LEMMA + "#exit\n" + MAIN: Rule.EXIT,
    LEMMA + UNUSED + MAIN: None,
    LEMMA + "set_option warningAsError true\n" + UNUSED + MAIN: Rule.ERROR,
}


async def test_each_text_after_each_other(ws):
    seen = {}
    for text in itertools.chain(*itertools.combinations_with_replacement(TEXTS, 2)):
        verdict = await submit.examine(ws, await submit.pair(ws, STATEMENT, text))
        rules = {violation.rule for violation in verdict.violations}
        assert TEXTS[text] in rules if TEXTS[text] else verdict.status.solved, text
        assert verdict == seen.setdefault(text, verdict)


async def test_only_what_differs_is_elaborated(ws):
    async def elaborated(text):
        reply = await ws.engine.call(ExportText(resume=True), Source(text), role="submission")
        return reply.elaborated

    await elaborated(LEMMA + UNUSED + MAIN)
    assert await elaborated(LEMMA + UNUSED + MAIN.replace("exact k", "rfl")) == 1
    assert await elaborated(LEMMA + MAIN + UNUSED) == 2


async def test_a_checked_lemma_is_checked_again_on_another_definition(ws):
    text = "def c := nat_lit 777\ntheorem same : Nat.beq c (nat_lit 778) = false := Eq.refl false\n"
    locked = await statements.lock(ws, STATEMENT)
    honest = await exporting.export(ws, text + LEMMA + MAIN, None, locked.problem, None)
    assert honest.data.count(" 14 777 ") == 1
    forged = honest.model_copy(update={"data": honest.data.replace(" 14 777 ", " 14 778 ")})
    for export in (honest, forged, honest, forged):
        verdict = await recheck.judge(ws, locked, export)
        assert [v.rule for v in verdict.violations] == [Rule.KERNEL] * (export is forged)
