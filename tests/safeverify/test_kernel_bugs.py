"""Guards against kernel bugs that a Lean file cannot show. The others are `cases/kernel-*`."""

import pytest

from lean_mcp.api import locking
from lean_mcp.api.submit import judge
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

    locked = await locking.lock(ws, "theorem goal : True := by sorry")
    verdict = await judge(ws, locked, forged(write))
    assert verdict.status == "REJECTED"
    assert "it uses _nested.List_1, which is unknown" in verdict.violations[0].message
