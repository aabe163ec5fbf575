"""`lean-mcp init [FOLDER] [--mathlib]`: a new project, made by Lake's own commands.

Lake runs outside the sandbox here, since it needs the network. So the folder must hold no lakefile,
and none of the folder's own Lean files is ever built.
"""

import argparse
import re
import sys
import unicodedata
from pathlib import Path

from lean_mcp.errors import LeanMcpError
from lean_mcp.project.find_toolchain import find_toolchain
from lean_mcp.project.launcher import Launcher
from lean_mcp.project.manifest import lakefile_in
from lean_mcp.project.pin import read_pin
from lean_mcp.project.toolchain import RECOMMENDED_PIN
from lean_mcp.settings import Settings
from lean_mcp.system.process import run as run_program

# Lake refuses these, or their library would hide one that the project imports.
_TAKEN = {"init", "lean", "lake", "main", "std", "mathlib", "batteries", "aesop", "plausible", "qq"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        metavar="FOLDER",
        help="where to make it (default: the working directory)",
    )
    parser.add_argument("--mathlib", action="store_true", help="add Mathlib and download its build")


def library_name(folder: Path) -> str:
    """One that `import` takes without quoting."""
    plain = unicodedata.normalize("NFKD", folder.name).encode("ascii", "ignore").decode()
    words = re.findall(r"[A-Za-z0-9]+", plain)
    name = "".join(word[0].upper() + word[1:] for word in words)
    return name if name[:1].isalpha() and name.lower() not in _TAKEN else f"Proofs{name}"


def _progress(step: str) -> None:
    print(f"lean-mcp: {step}", file=sys.stderr, flush=True)


async def run(settings: Settings, args: argparse.Namespace) -> int:
    root = (args.folder or settings.project or Path.cwd()).resolve()
    if file := lakefile_in(root):
        raise LeanMcpError(f"{root} is a Lake project already: it has {file.name}.")
    pin = read_pin(root) or (RECOMMENDED_PIN if args.mathlib else None)
    toolchain = await find_toolchain(pin, settings.cache_dir, _progress, for_mathlib=args.mathlib)
    # Lake finds Mathlib's release by the toolchain's name, which a channel or a path does not give.
    if pin is None or (args.mathlib and "nightly" not in toolchain.version):
        pin = f"leanprover/lean4:v{toolchain.version}"
    name = library_name(root)
    steps = [["init", name, "lib.toml"], ["update"]]
    if args.mathlib:
        if toolchain.before(4, 26):
            raise LeanMcpError(f"The Lake of {pin} would take a Mathlib for another Lean.")
        # `math-lax` is Lake's template without Mathlib's own style linters.
        steps = [["init", name, "math-lax.toml", "--offline"], ["update"], ["exe", "cache", "get"]]
    try:
        root.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise LeanMcpError(f"Cannot create {root}: {error.strerror}.") from error
    launcher = Launcher(root, toolchain, settings, None)
    # Lake writes that name to lean-toolchain, and asks for the Mathlib of the same release.
    env = {"ELAN_TOOLCHAIN": pin, "MATHLIB_NO_CACHE_ON_UPDATE": "1"}
    commands = [" ".join(["lake", *step]) for step in steps]
    for number, step in enumerate(steps):
        _progress(commands[number])
        launch = launcher.unconfined([toolchain.lake, "--no-ansi", "--keep-toolchain", *step], env)
        if (result := await run_program(launch, on_line=_progress)).code != 0:
            advice = f" Fix the cause above, then run `{' && '.join(commands[number:])}` there."
            raise LeanMcpError(f"In {root}, `{commands[number]}` {result.fate}.{advice}")
    print(f"Made the library {name} in {root}, for {pin}.")
    return 0
