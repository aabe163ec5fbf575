"""Finds the places in a project's files that the jobs work on, by their layout."""

import re
from dataclasses import dataclass
from pathlib import Path

from lean_mcp.errors import LeanMcpError
from lean_mcp.project.project import Project
from tools.bench.texts import Change, Proof, Source

_IMPORT = re.compile(r"(?:public )?(?:meta )?import (?:all )?(\S+)")
_DEFINITION = re.compile(r"(?:@\[[^\]]*\] )?(?:public )?(?:protected )?def ([\w.']+)")
_CLAUSE = re.compile(r"\s*(termination_by|decreasing_by|where)\b")


@dataclass(frozen=True)
class Definition:
    path: Path
    name: str
    change: Change
    """It wraps the value in `id`. Proofs that unfold the definition may break."""


def read(path: Path) -> Source:
    return Source(path.name, tuple(path.read_text(encoding="utf-8").split("\n")))


def header(source: Source) -> str:
    lines = (line for line in source.lines if line in ("module", "prelude") or _IMPORT.match(line))
    return "".join(f"{line}\n" for line in lines)


def with_imports(project: Project, path: Path) -> set[Path]:
    """A file and the project's files that it imports, directly or not, relative to the project."""
    found, todo = set(), [project.root / path]
    while todo:
        if (file := todo.pop()) not in found:
            found.add(file)
            names = (match[1] for line in read(file).lines if (match := _IMPORT.match(line)))
            sources = filter(None, map(project.source_of, names))
            todo += [source for source in sources if is_own(project.root, source)]
    return {file.relative_to(project.root) for file in found}


def is_own(root: Path, file: Path) -> bool:
    return file.is_relative_to(root) and ".lake" not in file.relative_to(root).parts


def definitions(root: Path, path: Path) -> list[Definition]:
    """Those whose value follows a `:=` that ends a line."""
    lines, found = read(root / path).lines, []
    for start, line in enumerate(lines):
        if match := _DEFINITION.match(line):
            for at in range(start, len(lines)):
                if lines[at].endswith(" :="):
                    change = Change(at + 1, lines[at], f"{lines[at]} id <|")
                    found.append(Definition(path, match[1], change))
                if lines[at].endswith(" :=") or not lines[at + 1].startswith("    "):
                    break
    return found


def theorem_name(source: Source, proof: Proof) -> str:
    return re.split(r"\b(?:theorem|lemma) ", source.lines[proof.start])[1].split()[0]


def proof_at(source: Source, line: int) -> Proof:
    for proof in source.proofs():
        if proof.start < line <= proof.end:
            return proof
    raise LeanMcpError(f"Line {line} of {source.label} is not in a top-level tactic proof.")


def last_tactic(source: Source, proof: Proof) -> int:
    """The number of the proof's last line, before any `termination_by`."""
    lines = range(proof.first_tactic, proof.end)
    return next((at for at in lines if _CLAUSE.match(source.lines[at])), proof.end)


def before(path: Path, line: int, new: str) -> Change:
    """Puts `new` above a line of the file as it is now."""
    old = read(path).lines[line - 1]
    return Change(line, old, f"{new}\n{old}")
