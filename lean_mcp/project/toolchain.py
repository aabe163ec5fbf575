"""Finds the Lean that a project names, and never another version in its place."""

import os
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import anyio

from lean_mcp.errors import LeanMcpError
from lean_mcp.project import conda
from lean_mcp.project.process import Finished, run
from lean_mcp.project.supervisor import Launch

Progress = Callable[[str], None]

DEFAULT_VERSION = "4.33.0"
DEFAULT_PIN = f"leanprover/lean4:v{DEFAULT_VERSION}"
# Where compilers and libraries are, and how to talk: nothing in these is a secret.
_PASSED_ON = ("LANG", "LC_ALL", "TZ", "LD_LIBRARY_PATH", "LEAN_CC", "LEAN_NUM_THREADS", "SDKROOT")


@dataclass(frozen=True)
class Toolchain:
    prefix: Path
    version: str
    githash: str

    @property
    def lean(self) -> Path:
        return self.prefix / "bin" / "lean"

    @property
    def lake(self) -> Path:
        return self.prefix / "bin" / "lake"

    @property
    def lib_dir(self) -> Path:
        return self.prefix / "lib" / "lean"

    @property
    def source_dirs(self) -> list[Path]:
        sources = self.prefix / "src" / "lean"
        return [sources, sources / "lake"]

    @property
    def from_conda(self) -> bool:
        """Such a build has its own commit hash, so it cannot use Mathlib's downloaded files."""
        return (self.prefix / "conda-meta").is_dir()

    def before(self, *release: int) -> bool:
        return tuple(map(int, re.findall(r"\d+", self.version)[:3])) < release

    def env(self) -> dict[str, str]:
        """The whole environment for this toolchain's programs, with none of the user's secrets."""
        # Its own bin comes first: conda-forge's Lean links only with the gcc that comes with it.
        path = [str(self.prefix / "bin"), os.environ.get("PATH", ""), os.defpath]
        return {
            **{name: os.environ[name] for name in _PASSED_ON if name in os.environ},
            "PATH": os.pathsep.join(filter(None, path)),
            "LEAN_SYSROOT": str(self.prefix),
            "LEAN_BACKTRACE": "0",
            # conda-forge's Lean allocates with glibc, whose per-thread cache is too small for it.
            "GLIBC_TUNABLES": "glibc.malloc.tcache_count=1024",
            # Lake's shared cache would put .olean files outside the search path.
            "LAKE_CACHE_DIR": "",
            "LAKE_NO_CACHE": "true",
            "GIT_CONFIG_NOSYSTEM": "1",
        }


def read_pin(root: Path) -> str | None:
    """What the nearest `lean-toolchain` at or above `root` says, as elan would find it."""
    for folder in (root, *root.parents):
        file = folder / "lean-toolchain"
        if file.is_file():
            try:
                words = file.read_text(encoding="utf-8-sig").split()
            except (OSError, UnicodeDecodeError) as error:
                raise LeanMcpError(f"Cannot read {file}: {error}") from error
            if len(words) != 1 or words[0].startswith("-") or not words[0].isprintable():
                raise LeanMcpError(f"{file} should hold one name, such as {DEFAULT_PIN}")
            return words[0]
    return None


def pinned_version(pin: str) -> str | None:
    """The official release that a pin names. None for a channel, a fork or a linked build."""
    release = r"v?(\d+\.\d+\.\d+(?:-\w+)?)|(nightly-\d{4}-\d\d-\d\d)"
    match = re.fullmatch(rf"(?:leanprover/lean4(?:-nightly)?:)?(?:{release})", pin)
    return match and (match[1] or match[2])


async def find_toolchain(
    pin: str | None, cache_dir: Path, progress: Progress, *, for_mathlib: bool = False
) -> Toolchain:
    """Prefer what is installed; else have elan install it; else install conda-forge's Lean."""
    wanted = pinned_version(pin) if pin else None
    elan_home = Path(os.environ.get("ELAN_HOME") or Path.home() / ".elan")
    elan = shutil.which("elan") or shutil.which("elan", path=elan_home / "bin")
    ours = cache_dir / "toolchains" / f"lean-{DEFAULT_VERSION}"

    def fits(found: Toolchain) -> bool:
        if for_mathlib and found.from_conda:
            return False
        if wanted is None:
            return True
        nightly = wanted.startswith("nightly")
        return found.version.endswith(wanted) if nightly else found.version == wanted

    candidates = _leans_on_path() if wanted or not pin else []
    elan_lean = elan_home / "toolchains" / f"leanprover--lean4---v{wanted or DEFAULT_VERSION}"
    if wanted:
        candidates.insert(0, elan_lean / "bin" / "lean")
    elif not pin:
        candidates.append(elan_lean / "bin" / "lean")
    notes = []
    for lean in filter(Path.is_file, candidates):
        found = await _probe(lean, cache_dir)
        if found and fits(found):
            return found
        notes.append(f"{lean} is Lean {found.version}." if found else f"{lean} does not run.")

    conda_fits = not for_mathlib and (pin is None or wanted == DEFAULT_VERSION)
    if elan and not (pin and conda_fits and conda.installed(ours)):
        # With no pin, the user's default toolchain is asked for, from a folder that names none.
        args = ["run", "--install", pin, "lean", "--print-prefix"] if pin else ["which", "lean"]
        if pin:
            progress(f"Asking elan for {pin}")
        answer = await _run_tool([elan, *args], cache_dir, progress if pin else None)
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
    advice = "" if elan else "Install elan (https://lean-lang.org/install), or put it on PATH."
    problem = f"This project's lean-toolchain names {pin}, which is not installed."
    if for_mathlib:
        problem = f"Mathlib's downloaded build needs Lean's official {pin}, not conda-forge's."
    raise LeanMcpError(" ".join([problem, *notes, advice]).strip())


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
    with anyio.move_on_after(60):
        banner = (await _run_tool([lean, "--version"], cache_dir)).stdout
        version = re.match(r"Lean \(version ([^,)\s]+)", banner)
        if version is None:
            return None
        prefix = lean.resolve().parent.parent
        if not (prefix / "lib" / "lean" / "Init.olean").exists():  # A wrapper script.
            prefix = Path((await _run_tool([lean, "--print-prefix"], cache_dir)).stdout.strip())
        commit = re.search(r"commit (\w+)", banner)
        return Toolchain(prefix.resolve(), version[1], commit[1] if commit else "")
    return None


async def _from_conda(prefix: Path, cache_dir: Path, progress: Progress) -> Toolchain:
    await conda.install(f"lean4=={DEFAULT_VERSION}", prefix, cache_dir, progress)
    found = await _probe(prefix / "bin" / "lean", cache_dir)
    if found is None or found.version != DEFAULT_VERSION:
        raise LeanMcpError(f"The Lean in {prefix} is damaged. Delete that folder and try again.")
    return found
