"""Where ripgrep is: on PATH, or else conda-forge's build, installed into the cache once."""

import shutil
from pathlib import Path

from lean_mcp.project.toolchain import Progress
from lean_mcp.system import conda


async def find_ripgrep(cache_dir: Path, progress: Progress) -> Path:
    # A relative entry of PATH could name a program that the agent wrote.
    if (found := shutil.which("rg")) and Path(found).is_absolute():
        return Path(found)
    prefix = cache_dir / "ripgrep"
    await conda.install("ripgrep>=13", prefix, cache_dir, progress)
    return prefix / "bin" / "rg"
