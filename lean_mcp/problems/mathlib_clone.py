"""A project that is itself a clone of Mathlib, as Kimina's and Goedel-Prover's are.

Re-checking all that a proof reaches there would take longer than the proof. So a problem that is
locked on an unchanged clone pins its build, and the judge imports that as it does a dependency's.
"""

import os

import anyio

from lean_mcp.project.project import Project


async def is_unchanged_mathlib(project: Project) -> bool:
    """Whether the project is Mathlib, and git finds no change to what builds its library."""
    lakefile = project.layout.lakefile
    if not (lakefile and lakefile.name == "mathlib" and (project.root / ".git").exists()):
        return False
    paths = ("Mathlib", "Mathlib.lean", "lakefile.lean", "lakefile.toml")
    command = ["git", "--no-optional-locks", "status", "--porcelain", "--", *paths]
    environment = {k: v for k, v in os.environ.items() if k not in ("GIT_DIR", "GIT_WORK_TREE")}
    found = await anyio.run_process(command, cwd=project.root, env=environment, check=False)
    return found.returncode == 0 and not found.stdout
