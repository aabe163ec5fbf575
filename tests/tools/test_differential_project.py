import random
from collections import Counter, defaultdict

import pytest

from lean_mcp.engine.results import Diagnostic, Hole
from tools.differential_project.__main__ import main, parse_arguments
from tools.differential_project.edits import Editor
from tools.differential_project.reference import FileReport, FolderReport, Reference
from tools.lake_build import Build


@pytest.mark.anyio
async def test_random_edits_across_files_agree_with_lake(capsys):
    code = await main(parse_arguments(["--edits", "8", "--modules", "3", "--seed", "1"]))
    output = capsys.readouterr().out
    assert code == 0, output
    assert "steps that build" in output


def test_an_answer_that_is_not_lakes_is_a_disagreement():
    messages = defaultdict(Counter, {"Lib/B.lean": Counter([(5, 1, "error", "no")])})
    lake = Reference(Editor(random.Random(0)).project(3), Build(False, messages, {"Lib.B"}, ""))
    failed = FileReport("FAIL", [Diagnostic("error", 5, 1, "no")])
    assert not list(lake.compare_file("B", failed))
    assert not list(lake.compare_folder(FolderReport("FAIL", {"Lib/B.lean": failed}, {})))
    assert list(lake.compare_file("B", FileReport("FAIL", [Diagnostic("error", 5, 2, "no")])))
    assert list(lake.compare_file("A", FileReport("PASS", holes=[Hole(5, 1)])))
    assert list(lake.compare_status("C", "PASS"))
    assert list(lake.compare_folder(FolderReport("FAIL", {}, {})))
