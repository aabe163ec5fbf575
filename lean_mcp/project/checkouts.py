"""Puts dependencies where the manifest says, as Lake would. None of their code runs for that.

Only a call does so. Mathlib and its packages are never moved: without the download that belongs to
the new commit, the user would be left with no build.
"""

import shutil
from pathlib import Path

import anyio

from lean_mcp.errors import LeanMcpError
from lean_mcp.project import mathlib
from lean_mcp.project.launcher import Launcher
from lean_mcp.project.manifest import Package
from lean_mcp.project.running_lake import user_is_building
from lean_mcp.project.toolchain import Progress
from lean_mcp.project.warm_up import refuse_while_warming_up
from lean_mcp.system.process import run


async def provide(launcher: Launcher, packages: list[Package], progress: Progress) -> None:
    async def misplaced() -> list[Package]:
        return [package for package in packages if not await _in_place(launcher, package)]

    if not await misplaced():
        return
    await wait_to_change(launcher.root, progress)
    wanted = await misplaced()
    mathlibs = mathlib.packages_of(launcher.root, packages)
    for package in wanted:
        if package.entry.name in mathlibs and package.checkout and package.checkout.exists():
            raise LeanMcpError(
                f"The manifest names another commit of {package.entry.name} than the one that is "
                f"checked out: {mathlib.advice(launcher.toolchain)}."
            )
    for package in wanted:
        if package.original:
            progress(f"Copying {package.entry.name}")
            await anyio.to_thread.run_sync(_copy, package.original, package.folder)
        elif package.checkout:
            await _check_out(launcher, package, package.checkout, progress)


async def wait_to_change(root: Path, progress: Progress) -> None:
    """Comes before any change to a dependency. It waits for the user's own Lake."""
    refuse_while_warming_up()
    while await anyio.to_thread.run_sync(user_is_building, root):
        progress("Waiting for the Lake that is running in the project")
        await anyio.sleep(1)


async def _in_place(launcher: Launcher, package: Package) -> bool:
    checkout, revision = package.checkout, package.entry.rev
    if checkout is None:
        return package.original is None or package.folder.exists()
    if not (checkout / ".git").exists():  # Git would act on the project's repository.
        return checkout.exists()
    head = checkout / ".git" / "HEAD"  # In the detached checkouts that Lake makes, it is enough.
    if head.is_file() and head.read_bytes().strip() == revision.encode():
        return True
    # Named outright, the repository may have another owner.
    asked = ["git", f"--git-dir={checkout / '.git'}", "rev-parse", "HEAD"]
    return (await run(launcher.unconfined(asked))).stdout.strip() == revision


async def _check_out(
    launcher: Launcher, package: Package, checkout: Path, progress: Progress
) -> None:
    entry = package.entry
    if not entry.rev or entry.rev.startswith("-"):
        raise LeanMcpError(f"The manifest gives {entry.name} no commit; `lake update` rewrites it.")

    async def git(*args: str | Path) -> str:
        result = await run(launcher.unconfined(["git", *args]))
        if result.code != 0:
            raise LeanMcpError(f"Could not fetch the dependency {entry.name}:\n{result.log}")
        return result.stdout

    if not checkout.exists():
        progress(f"Fetching {entry.name}")
        draft = _draft_of(checkout)
        await git("clone", "--quiet", "--no-checkout", "--", entry.url, draft)
        await git("-C", draft, "checkout", "--quiet", "--detach", entry.rev, "--")
        draft.rename(checkout)
        return
    if changes := await git("-C", checkout, "status", "--porcelain", "--", ".", ":!.lake"):
        raise LeanMcpError(
            f"The manifest names another commit of {entry.name}, but {checkout} has changes that "
            f"moving it could lose. Save or remove them, or run `lake build`.\n{changes[:500]}"
        )
    progress(f"Updating {entry.name}")
    known = await run(launcher.unconfined(["git", "-C", checkout, "cat-file", "-e", entry.rev]))
    if known.code != 0:
        await git("-C", checkout, "fetch", "--quiet", "--", entry.url, entry.rev)
    with anyio.CancelScope(shield=True):
        await git("-C", checkout, "checkout", "--quiet", "--detach", entry.rev, "--")
        # Lake trusts a `.hash` beside a source, even one that is left from the other commit.
        await git("-C", checkout, "clean", "--quiet", "-xf")


def _copy(original: Path, copy: Path) -> None:
    draft = _draft_of(copy)
    shutil.copytree(original, draft, symlinks=True, ignore=shutil.ignore_patterns(draft.name))
    draft.rename(copy)


def _draft_of(folder: Path) -> Path:
    draft = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(draft, ignore_errors=True)
    return draft
