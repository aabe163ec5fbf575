"""A real Ray cluster, in a network namespace that has only loopback."""

import importlib.util
import os
import secrets
import subprocess
import sys
import tempfile

from tests import netns
from tests.agent import make_project
from tests.batch.rows import GATE_IMPORTS, NAT, PROOF, STATEMENT, results, row, write
from tests.conftest import REPOSITORY
from tests.needs import need
from tests.processes import gated

need(importlib.util.find_spec("ray"), "the ray extra")
need(netns.available(), "a network namespace")


def test_a_lost_node_and_one_with_other_libraries(tmp_path):
    root, other = make_project(tmp_path / "ours"), make_project(tmp_path / "other")
    (other / "Lib.lean").write_text(f"{NAT}theorem extra : True := trivial\n")
    (root / "Lib.lean").write_text(NAT)
    rows, header = [], "prelude\nimport Lib\n"
    for n in range(2):
        statement = f"{header}{STATEMENT}-- {n}"
        rows.append(row(f"p{n}", f"{header}{GATE_IMPORTS}{PROOF}{gated(root)}", statement))
        rows.append(row(f"p{n}", statement.replace("sorry", "exact extra"), statement))
    write(root / "in.jsonl", rows)
    # Ray's sockets need a short path.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as short:
        env = {
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(16),  # Or Ray saves one in the home folder.
            "RAY_health_check_period_ms": "500",
            "RAY_health_check_initial_delay_ms": "0",
            "PYTHONPATH": str(REPOSITORY),
            "TMPDIR": short,
        }
        script = [sys.executable, "-m", "tests.batch.on_cluster", root, other]
        ran = subprocess.run(
            netns.isolated(script), env=os.environ | env, capture_output=True, text=True
        )
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert "is refused: it differs in import Lib" in ran.stdout
    assert "Lost an actor" in ran.stdout
    found = [(r["row"], r["verdict"]) for r in results(root / "out.jsonl")]
    assert found == list(enumerate(["ACCEPTED", "REJECTED"] * 2, 1))
