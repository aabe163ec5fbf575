"""Guards against kernel bugs that a Lean file cannot show. The others are `cases/kernel-*`."""

import pytest

from lean_mcp.problems import statements
from lean_mcp.problems.recheck import judge
from tests.safeverify.test_lying_worker import forged, wrong_statement

pytestmark = pytest.mark.anyio


async def test_a_constructor_cannot_name_the_kernels_stand_in_for_a_nested_type(ws):
    """The judge itself must refuse it, as kernels before 4.33.0 do not."""

    def write(f):
        tree = f.const("Tree")
        node = f.term(12, f.app(f.const("List", 0), tree), tree)
        odd = f.term(12, f.const("_nested.List_1"), tree)
        kind = f.term(9, f.record("level", 3, 0))
        fields = [f.name("Tree"), kind, 2, f.name("Tree.node"), node, f.name("Tree.odd"), odd]
        f.numbers += [22, 0, 0, 1, *fields, 0]
        f.declared += 1
        wrong_statement(f)

    locked = await statements.lock(ws, "theorem goal : True := by sorry")
    verdict = await judge(ws, locked, forged(write))
    assert verdict.status == "REJECTED"
    assert "it uses _nested.List_1, which is unknown" in verdict.violations[0].message


async def test_a_marker_that_the_kernel_strips_cannot_be_given_a_meaning(ws):
    """With `autoParam _ _ := True`, the recursor takes a field `autoParam False _` for `False`."""

    def write(f):
        prop, false, box = f.term(9, 0), f.const("False"), f.const("Box")
        kind = f.term(12, prop, f.term(12, prop, prop))
        f.definition("autoParam", kind, f.term(11, prop, f.term(11, prop, f.const("True"))))
        put = f.term(12, f.app(f.const("autoParam"), false, false), box)
        fields = [f.name("Box"), prop, 1, f.name("Box.put"), put]
        f.numbers += [22, 0, 0, 1, *fields, 0]
        f.declared += 1
        motive, take = f.term(11, box, false), f.term(11, false, f.term(8, 0))
        full = f.app(f.const("Box.put"), f.const("True.intro"))
        f.goal(f.app(f.const("Box.rec", 0), motive, take, full))

    problem = "prelude\nimport Init.Notation\ntheorem goal : False := sorryAx _ false"
    export = forged(write, prelude=True, imports=("Init.Notation",))
    verdict = await judge(ws, await statements.lock(ws, problem), export)
    assert verdict.status == "REJECTED"
    assert "reserves this name" in verdict.violations[0].message
