"""A row that Lean did not finish reading may bring new imports once it is read."""

import json
from contextlib import closing

import pytest

from lean_mcp.batch.environment import digest
from lean_mcp.batch.output import Output
from lean_mcp.batch.row_store import RowStore
from lean_mcp.errors import LeanMcpError
from lean_mcp.problems.rows import Result, Row
from lean_mcp.project.header import Header, Import


def importing(module):
    return Header(False, (Import(module),))


def run(out, *, read, changed=None):
    """The number of results that it resumed with. The second row is a fault unless `read`."""
    with closing(RowStore()) as store:
        store.set_header(store.add("a", Row("a", "proof")), importing("Stated"))
        store.set_attempt_header(importing("Attempted"))
        if read:
            store.set_header(store.add("b", Row("b", "proof")), importing("Late"))
        else:
            store.add_bad("b", "Lean did not finish", fault=True)
        names = ["the policy", *(f"import {module}" for module in store.modules())]
        found = {name: str(name == changed) for name in names}
        output = Output(out, store, digest(found), found)
        output.resume()
        resumed = store.finished
        output.add(1, "a", Result("ACCEPTED", (), True, True, True))
        output.add(2, "b", Result("REJECTED", ()) if read else Result.unjudged("FAULT", "slow"))
        return resumed


def test_the_other_results_are_kept(tmp_path):
    out = tmp_path / "out"
    assert [run(out, read=read) for read in (False, False, True, True)] == [0, 1, 1, 2]
    first, second = map(json.loads, out.read_text().splitlines())
    assert first.keys() == second.keys() and first["environment"] == second["environment"]


@pytest.mark.parametrize("changed", ["the policy", "import Stated", "import Attempted"])
def test_a_change_that_bears_on_them_is_refused(tmp_path, changed):
    run(out := tmp_path / "out", read=False)
    before = out.read_bytes()
    with pytest.raises(LeanMcpError, match="other libraries or another policy"):
        run(out, read=True, changed=changed)
    assert out.read_bytes() == before
