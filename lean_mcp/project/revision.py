"""The files of a project, as they are now or in a git commit."""

import os
import posixpath
import subprocess
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from lean_mcp.errors import LeanMcpError
from lean_mcp.project.hidden_files.tree import LAKE_FILES
from lean_mcp.project.project import Project
from lean_mcp.system.git import git, naming, work_tree_of
from lean_mcp.system.gitignore import unignored

Files = dict[str, bytes]
"""By their paths in the project."""

_DATA_BYTES = 256 << 20
_LINK, _SUBMODULE = b"120000", b"160000"


def is_source(path: str) -> bool:
    """Whether it is a Lean file or one of Lake's."""
    return path.endswith(".lean") or posixpath.basename(path) in LAKE_FILES


def is_module(path: str) -> bool:
    """Whether it is a Lean file, and no lakefile."""
    return path.endswith(".lean") and posixpath.basename(path) not in LAKE_FILES


def working_files(project: Project) -> Files:
    """Those that Lean may read. A link gives the file that it leads to."""
    root, layout = project.root, project.layout
    packages = [root, *(package.folder for package in layout.packages if package.editable)]
    opened = (path for path in project.settings.sandbox_read if path.is_relative_to(root))
    paths = {
        *map(Path, unignored(root, project.settings.cache_dir).paths),
        *layout.lean_files(root),
        *(folder / name for folder in packages for name in LAKE_FILES),
        *(file for path in opened for file in (path, *path.rglob("*"))),
    }
    sizes, files = {}, {}
    for path in paths:
        name, real = path.relative_to(root).as_posix(), Path(os.path.realpath(path))
        readable = real.is_relative_to(root) or (is_source(name) and is_source(real.name))
        if is_plain(name) and readable and real.is_file() and project.is_visible(real):
            sizes[name] = real.stat().st_size
    for name in _within_limit(sizes):
        if name.endswith(".lean"):
            project.require_size(sizes[name], name)
        with suppress(FileNotFoundError):
            files[name] = (root / name).read_bytes()
    return files


def modules_in(project: Project, folder: Path) -> Files:
    """The Lean files of another copy of the project, outside its hidden folders."""
    files = {}
    for parent, inner, names in os.walk(folder):
        inner[:] = [name for name in inner if name[0] != "."]
        for file in (Path(parent, name) for name in names if name[0] != "." and is_module(name)):
            files[file.relative_to(folder).as_posix()] = project.read(file).encode()
    return files


def resolve_commit(root: Path, revision: str) -> str:
    """Its full hash."""
    if work_tree_of(root) is None:
        raise LeanMcpError(f"{root} is in no git repository. Commit the project first.")
    with suppress(LeanMcpError, ValueError):
        named = _git(root, "rev-parse", "--verify", "--end-of-options", revision).decode().strip()
        if named.isalnum():  # A range or a negation is no commit.
            return _git(root, "rev-parse", "--verify", f"{named}^{{commit}}").decode().strip()
    raise LeanMcpError(
        f"{revision[:200]!r} is no commit of this repository. A shallow clone must fetch it first."
    )


def is_ancestor(root: Path, earlier: str, later: str) -> bool:
    with suppress(LeanMcpError):
        return not _git(root, "merge-base", "--is-ancestor", earlier, later)
    return False


def committed_files(folder: Path, commit: str, wanted: Callable[[str], bool]) -> Files:
    """Those in a folder and its submodules. A link gives what it leads to."""
    blobs: dict[str, bytes] = {}
    files: Files = {}
    sizes, links = {}, set()
    for entry in filter(None, _git(folder, "ls-tree", "-r", "-l", "-z", commit).split(b"\0")):
        fields, _, path = entry.partition(b"\t")
        (mode, _, blob, size), name = fields.split(), os.fsdecode(path)
        if not is_plain(name):
            continue
        if mode == _SUBMODULE and os.path.lexists(folder / name / ".git"):
            inner = committed_files(folder / name, blob.decode(), lambda _: True)
            files |= {f"{name}/{path}": data for path, data in inner.items()}
        elif mode != _SUBMODULE and (mode == _LINK or wanted(name)):
            blobs[name], sizes[name] = blob, int(size)
            links |= {name} if mode == _LINK else set()
    names = _within_limit(sizes)
    printed = _git(folder, "cat-file", "--batch", stdin=b"".join(blobs[n] + b"\n" for n in names))
    at = 0
    for name in names:
        at = printed.index(b"\n", at) + 1
        files[name] = printed[at : at + sizes[name]]
        at += sizes[name] + 1
    _follow_links(folder, commit, files, links & files.keys())
    return {name: data for name, data in files.items() if wanted(name)}


def _follow_links(folder: Path, commit: str, files: Files, links: set[str]) -> None:
    """A source that lies outside the repository has no past. It gets a text that does not build."""
    texts = {link: os.fsdecode(files.pop(link)) for link in sorted(links)}
    targets = {
        link: os.path.relpath((folder / link).parent / text, folder) for link, text in texts.items()
    }
    for link, target in targets.items():
        if target.startswith("../") and is_source(link) and is_source(target):
            files[link] = b"a link that leads out of the repository"
            with suppress(LeanMcpError):
                files[link] = _git(folder, "cat-file", "blob", f"{commit}:{target}")
    waiting = None
    while waiting != len(targets):  # A link can lead to a link.
        waiting = len(targets)
        for link, target in list(targets.items()):
            if below := [name for name in files if f"{name}/".startswith(f"{target}/")]:
                files |= {link + name.removeprefix(target): files[name] for name in below}
                del targets[link]


def _git(folder: Path, *args: str, stdin: bytes = b"") -> bytes:
    top = work_tree_of(folder) or folder
    try:
        return git(folder, *naming(top, top / ".git"), "--no-replace-objects", *args, stdin=stdin)
    except (OSError, subprocess.SubprocessError) as error:
        said = os.fsdecode(getattr(error, "stderr", None) or b"").strip()
        raise LeanMcpError(f"git cannot read {top}: {said or error}") from None


def is_plain(name: str) -> bool:
    """A path that stays in the project, and is not git's or Lake's own."""
    return {"", ".", "..", ".git", ".lake", ".gitignore"}.isdisjoint(name.lower().split("/"))


def _within_limit(sizes: Mapping[str, int]) -> Iterable[str]:
    """Every source, and the smallest of the other files. A build seldom reads a large one."""
    names, room = [], _DATA_BYTES
    for name in sorted(sizes, key=sizes.__getitem__):
        room -= 0 if is_source(name) else sizes[name]
        names += [name] if is_source(name) or room >= 0 else []
    return names
