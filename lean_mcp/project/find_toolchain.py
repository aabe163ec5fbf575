"""Finds the Lean that a project names, and never another version in its place."""

import os
import re
import shutil
from pathlib import Path

import anyio

from lean_mcp.errors import LeanMcpError
from lean_mcp.project import elan
from lean_mcp.project.pin import Pin, pinned_version
from lean_mcp.project.startup_records import Records
from lean_mcp.project.toolchain import (
    DEFAULT_VERSION,
    RECOMMENDED_PIN,
    RECOMMENDED_VERSION,
    Progress,
    Toolchain,
    version_numbers,
)
from lean_mcp.system import conda
from lean_mcp.system.process import Finished, run
from lean_mcp.system.stamps import signature
from lean_mcp.system.supervisor import Launch

_OLDEST = (4, 24)


async def find_toolchain(
    pin: str | None, cache_dir: Path, progress: Progress, *, for_mathlib: bool = False
) -> Toolchain:
    """The Lean that `pin` names, or the user's own. Raises if that is too old."""
    # An old Lean is refused by its name where possible, so that it is not downloaded first.
    if pin and (named := re.fullmatch(r"(?:[^:]+:)?v?(\d+\.\d+\.\d+\S*)", pin)):
        _require_recent(named[1], _naming(pin))
    found = await _locate(pin, cache_dir, progress, for_mathlib)
    unpinned = f"No lean-toolchain names a Lean, so the one in {found.prefix} was taken"
    _require_recent(found.version, _naming(pin) if pin else unpinned)
    return found


def _naming(pin: str) -> str:
    return f"{pin.origin if isinstance(pin, Pin) else 'The project'} names {pin}"


def _require_recent(version: str, reason: str) -> None:
    if version_numbers(version) < _OLDEST:
        raise LeanMcpError(
            f"Lean {version} is too old: lean-mcp needs {_OLDEST[0]}.{_OLDEST[1]} or later. "
            f"{reason}. Use a project on a newer Lean, such as {RECOMMENDED_PIN}; "
            "`lean-mcp init FOLDER --mathlib` makes one in a folder elsewhere."
        )


async def _locate(
    pin: str | None, cache_dir: Path, progress: Progress, for_mathlib: bool
) -> Toolchain:
    """Prefer what is installed; else have elan install it; else install conda-forge's Lean."""
    wanted = pinned_version(pin) if pin else None
    in_folder = Path(pin) if pin and pin.startswith("/") else None
    elan_program = shutil.which("elan") or shutil.which("elan", path=elan.home() / "bin")
    ours = cache_dir / "toolchains" / f"lean-{DEFAULT_VERSION}"

    def fits(found: Toolchain) -> bool:
        if for_mathlib and found.from_conda:
            return False
        if wanted is None:
            return True
        nightly = wanted.startswith("nightly")
        return found.version.endswith(wanted) if nightly else found.version == wanted

    candidates = []
    if in_folder:
        candidates = [in_folder / "bin" / "lean"]
    elif wanted:
        candidates = [_elans_lean(wanted), *_leans_on_path()]
    elif not pin:
        candidates = [*_leans_on_path(), *map(_elans_lean, (RECOMMENDED_VERSION, DEFAULT_VERSION))]
    notes = []
    for lean in filter(Path.is_file, candidates):
        found = await _probe(lean, cache_dir)
        if found and fits(found):
            return found
        notes.append(f"{lean} is Lean {found.version}." if found else f"{lean} does not run.")

    conda_fits = not for_mathlib and (pin is None or wanted == DEFAULT_VERSION)
    if elan_program and not in_folder and not (pin and conda_fits and conda.installed(ours)):
        # With no pin, the user's default toolchain is asked for, from a folder that names none.
        args = ["run", "--install", pin, "lean", "--print-prefix"] if pin else ["which", "lean"]
        if pin:
            progress(f"Asking elan for {pin}")
        answer = await _run_tool([elan_program, *args], cache_dir, progress if pin else None)
        place = Path(answer.stdout.strip().rpartition("\n")[2])
        if answer.code == 0:
            found = await _probe(place / "bin" / "lean" if pin else place, cache_dir)
            if found and fits(found):
                return found
            notes.append(f"elan gave Lean {found.version}." if found else "elan's Lean fails.")
        else:
            notes.append(f"elan could not provide it: {answer.log}")
    if conda_fits:
        return await _from_conda(ours, cache_dir, progress)
    if not (elan_program or in_folder):
        notes.append("Install elan (https://lean-lang.org/install), or put it on PATH.")
    problem = f"{_naming(pin or 'no Lean')}, which is not installed."
    if for_mathlib:
        problem = f"Mathlib's downloaded build needs Lean's official {pin}, not conda-forge's."
    raise LeanMcpError(" ".join([problem, *notes]))


def _elans_lean(version: str) -> Path:
    return elan.home() / "toolchains" / f"leanprover--lean4---v{version}" / "bin" / "lean"


def _leans_on_path() -> list[Path]:
    """Every `lean` on PATH except elan's proxies, whose version depends on where they run."""
    folders = [Path(folder) for folder in os.get_exec_path() if Path(folder).is_absolute()]
    found = []
    for folder in folders:
        if shutil.which("lean", path=folder):
            lean, elan = (folder / "lean").resolve(), folder / "elan"
            if lean.name != "elan" and not (elan.exists() and elan.samefile(lean)):
                found.append(lean)
    return list(dict.fromkeys(found))


async def _run_tool(
    command: list[str | Path], cache_dir: Path, progress: Progress | None = None
) -> Finished:
    """Run one of the user's own tools, which may need their proxy and certificate settings."""
    return await run(Launch(command, Path("/"), os.environ, cache_dir), on_line=progress)


async def _probe(lean: Path, cache_dir: Path) -> Toolchain | None:
    if not os.access(lean, os.X_OK):
        return None
    real = lean.resolve()
    prefix = real.parent.parent
    init = prefix / "lib" / "lean" / "Init.olean"
    records = Records(cache_dir, [(file, signature(str(file))) for file in (real, init)])
    if said := records.read("version", tuple[str, str]):
        return Toolchain(prefix, *said)
    with anyio.move_on_after(60):
        banner = (await _run_tool([lean, "--version"], cache_dir)).stdout
        version = re.match(r"Lean \(version ([^,)\s]+)", banner)
        if version is None:
            return None
        is_wrapper = not init.exists()
        if is_wrapper:
            printed = (await _run_tool([lean, "--print-prefix"], cache_dir)).stdout.strip()
            prefix = Path(printed) if printed else prefix
        commit = re.search(r"commit (\w+)", banner)
        found = Toolchain(prefix.resolve(), version[1], commit[1] if commit else "")
        if not is_wrapper:
            records.write("version", (found.version, found.githash))
        return found
    return None


async def _from_conda(prefix: Path, cache_dir: Path, progress: Progress) -> Toolchain:
    await conda.install(f"lean4=={DEFAULT_VERSION}", prefix, cache_dir, progress)
    found = await _probe(prefix / "bin" / "lean", cache_dir)
    if found is None or found.version != DEFAULT_VERSION:
        raise LeanMcpError(f"The Lean in {prefix} is damaged. Delete that folder and try again.")
    return found
