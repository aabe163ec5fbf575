"""Does for Lake what it cannot do from inside the sandbox: fetch and build dependencies.

None of this loads a file that an agent can edit, or anything that was built from one.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lean_mcp.errors import LeanMcpError
from lean_mcp.project.launcher import Launcher
from lean_mcp.project.manifest import Package, write_manifest
from lean_mcp.project.process import run
from lean_mcp.project.records import RunFolder
from lean_mcp.project.toolchain import Progress


async def fetch(launcher: Launcher, package: Package, progress: Progress) -> None:
    """Bring a git dependency to the commit that the manifest names."""
    checkout, entry = package.checkout, package.entry
    if checkout is None or _at_revision(checkout, entry.rev):
        return
    if not entry.rev or entry.rev.startswith("-"):
        raise LeanMcpError(f"The manifest gives {entry.name} no commit; `lake update` rewrites it.")

    async def git(*args: str | Path) -> None:
        result = await run(launcher.unconfined(["git", *args]))
        if result.code != 0:
            raise LeanMcpError(f"Could not fetch the dependency {entry.name}:\n{result.log}")

    if not checkout.exists():
        progress(f"Fetching {entry.name}")
        draft = checkout.with_name(f".{checkout.name}.partial")
        shutil.rmtree(draft, ignore_errors=True)
        await git("clone", "--quiet", "--no-checkout", "--", entry.url, draft)
        await git("-C", draft, "checkout", "--quiet", "--detach", entry.rev, "--")
        draft.rename(checkout)
    elif (checkout / ".git").exists():  # Without one, git would act on the project's repository.
        head = await run(launcher.unconfined(["git", "-C", checkout, "rev-parse", "HEAD"]))
        if head.stdout.strip() != entry.rev:
            progress(f"Updating {entry.name}")
            known = await run(
                launcher.unconfined(["git", "-C", checkout, "cat-file", "-e", entry.rev])
            )
            if known.code != 0:
                await git("-C", checkout, "fetch", "--quiet", "--", entry.url, entry.rev)
            await git("-C", checkout, "checkout", "--quiet", "--detach", entry.rev, "--")


def _at_revision(checkout: Path, revision: str) -> bool:
    """True for the detached checkouts that Lake makes, without the cost of running git."""
    head = checkout / ".git" / "HEAD"
    return head.is_file() and head.read_bytes().strip() == revision.encode()


@contextmanager
def workspace_of(packages: list[Package], cache_dir: Path) -> Iterator[Path]:
    """A temporary Lake workspace with these packages and no code of its own."""
    folder = RunFolder(cache_dir)
    try:
        lakefile = 'name = "leanMcpDependencies"\n'
        for package in packages:
            name, path = (
                json.dumps(text, ensure_ascii=False)
                for text in (package.entry.name, str(package.folder))
            )
            lakefile += f"[[require]]\nname = {name}\npath = {path}\n"
        (folder.scratch / "lakefile.toml").write_text(lakefile, encoding="utf-8")
        entries = [
            package.entry.model_copy(update={"type": "path", "dir": str(package.folder)})
            for package in packages
        ]
        write_manifest(folder.scratch, entries)
        yield folder.scratch
    finally:
        folder.remove()
