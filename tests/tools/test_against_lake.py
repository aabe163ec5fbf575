import subprocess
from collections import Counter

import pytest

from lean_mcp.api.workspace import Workspace
from lean_mcp.settings import Settings
from tests.agent import make_project
from tools.against_lake import agrees, compare

HEADER = "prelude\nimport Init.Core\n"
NOISY = "def one (unused : Nat) := 1\n\ntheorem t : one 1 = 1 := by\n  sorry\n\n#check t\n"


@pytest.mark.anyio
async def test_lakes_messages_are_compared_and_no_copy_is_left(tmp_path, capsys):
    root = make_project(tmp_path.resolve() / "p")
    (root / "Lib/A.lean").write_text(HEADER + NOISY)
    async with Workspace.open(Settings(project=root, hint_wait=0)) as ws:
        toolchain = ws.project.toolchain
        subprocess.run(
            [toolchain.lake, "build", "Lib.A"], cwd=root, env=toolchain.env(), check=True
        )
        assert await compare(ws, files=5, broken=1, seed=0) == 0
        assert "1 of 1 files agree; Lake gave 3 messages" in capsys.readouterr().out
        assert not await agrees(ws, root / "Lib/A.lean", Counter())
    assert not list(root.rglob("*Broken*"))
