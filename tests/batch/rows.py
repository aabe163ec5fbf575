"""Inputs for batches, and ways to run one and read its results."""

import json
import os
import sys
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
NAT = "prelude\nimport Init.Data.Nat.Basic\n"
"""A header that loads in a quarter of the time of the default one."""
GATE_IMPORTS = "import Init.System.IO\nimport Init.While\n"
"""What `gated` needs besides."""
STATEMENT = "theorem t (a b : Nat) : a + b = b + a := by sorry\n"
PROOF = "theorem t (a b : Nat) : a + b = b + a := Nat.add_comm a b\n"


def row(id, code=PROOF, statement=STATEMENT, **more):
    return {"id": id, "statement": statement, "code": code, **more}


def small(id, code=PROOF, statement=STATEMENT, **more):
    """A row with the header `NAT`."""
    return row(id, NAT + code, NAT + statement, **more)


def write(path, rows):
    """A string is written as it is."""
    path.write_text("".join(f"{r if isinstance(r, str) else json.dumps(r)}\n" for r in rows))
    return path


def results(path):
    """The whole lines so far."""
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in lines]


def command(root, *arguments):
    """For `subprocess`: judges `in.jsonl` in the folder `root` into `out.jsonl`."""
    batch = ["batch", "in.jsonl", "--out", "out.jsonl", "--data-dir", "data", *arguments]
    env = {**os.environ, "PYTHONPATH": str(REPOSITORY)}
    return {"args": [sys.executable, "-m", "lean_mcp", *batch], "cwd": root, "env": env}
