"""Every case in `cases/`: in full, and again with the legality check off and the worker lying."""

import random
import re
import tomllib
from pathlib import Path

import pytest

from lean_mcp.problems import exporting, statements
from lean_mcp.problems.recheck import judge
from safeverify.problem import InvalidProblem
from safeverify.worker_export import Export, Item

pytestmark = pytest.mark.anyio

CASES = sorted(path.parent for path in (Path(__file__).parent / "cases").glob("*/case.toml"))
random.Random(9).shuffle(CASES)  # They share warm processes, and unlike cases should meet there.


def whitewashed(export: Export) -> Export:
    """The same data from a worker that saw no error, no banned construct and no `sorry`."""
    blameless = Item(name="x", kind="theorem", origin="auxiliary", proof=True)
    return Export(data=export.data, items=(blameless,) * len(export.items), trusted=export.trusted)


def headers(folder):
    """Cases with the same imports run in a row, so that the pool loads each set once."""
    texts = (file.read_text(encoding="utf-8") for file in sorted(folder.glob("*.lean")))
    return [re.findall(r"^(?:module|prelude|(?:public )?import .*)", text, re.M) for text in texts]


@pytest.mark.parametrize("folder", sorted(CASES, key=headers), ids=lambda folder: folder.name)
async def test_case(ws, folder):
    case = tomllib.loads((folder / "case.toml").read_text(encoding="utf-8"))
    statement = ws.accept(ws.read(folder / "problem.lean"))
    if case["verdict"] == "INVALID":
        with pytest.raises(InvalidProblem, match=case["reason"]):
            await statements.lock(ws, statement)
        return
    code = ws.accept(ws.read(folder / "submission.lean"))
    locked = await statements.lock(ws, statement, case.get("targets", ()))
    export = await exporting.export(ws, code, None, locked.problem, None)

    verdict = await judge(ws, locked, export)
    assert verdict.status == case["verdict"], verdict
    if "rule" in case:
        assert case["rule"] in {violation.rule for violation in verdict.violations}, verdict
    if "reason" in case:
        assert any(case["reason"] in violation.message for violation in verdict.violations), verdict

    if not verdict.status.solved and not case.get("proved"):
        lie = whitewashed(export).model_copy(update={"imports": locked.problem.export.imports})
        alone = await judge(ws, locked, lie)
        assert not alone.status.solved, alone
