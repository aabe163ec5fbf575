"""The operations behind search by name, with the worker's replies.

The index is read from `.ilean` files, which have names and uses but no statements or docstrings.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

import orjson

from lean_mcp.engine.fallback.naming import FENCE, quoted
from lean_mcp.engine.fallback.view import ServerView, constants
from lean_mcp.engine.operations.request import WorkerFailure
from lean_mcp.engine.operations.searching import (
    DescribeImported,
    DescribeOwn,
    IndexedDeclaration,
    ListOwnNames,
    ModuleNames,
    ModuleRecord,
    Modules,
    Names,
    NamesByModule,
    OwnRecord,
    Signature,
    Signatures,
)
from lean_mcp.project.header import module_name

_NAME_AND_UNIVERSES = re.compile(r"(«[^»]*»|[^\s{])+(\{[^}]*\})?")


def _row(name: str) -> IndexedDeclaration:
    return IndexedDeclaration(name, 0, "", False, "", "")


def index(olean: Path) -> ModuleRecord:
    try:
        table = list(
            constants(orjson.loads(olean.with_suffix(".ilean").read_bytes())["references"])
        )
    except (OSError, ValueError, KeyError) as error:
        raise WorkerFailure(f"cannot read the names of {olean}: {error}") from None
    public = [(name, places) for name, _, places in table if not name.startswith("_")]
    return ModuleRecord(
        [_row(name) for name, places in public if places.get("definition")],
        [(name, len(places["usages"])) for name, places in public if places["usages"]],
    )


def index_names(oleans: Sequence[str]) -> NamesByModule:
    def names(olean: str) -> ModuleNames | None:
        try:
            rows = index(Path(olean)).declarations
        except WorkerFailure:
            return None
        return ModuleNames([row.name for row in rows], [], [])

    return NamesByModule([*map(names, oleans)])


def imported_modules(view: ServerView, source_dirs: Sequence[Path]) -> Modules:
    roots = [f"{folder.as_uri()}/" for folder in source_dirs]
    # A package's folder lies inside the project's.
    roots.sort(key=len, reverse=True)
    found = []
    for uri in view.server.closure:
        if root := next(filter(uri.startswith, roots), None):
            found.append(module_name(Path(unquote(uri.removeprefix(root))).with_suffix("").parts))
    return Modules(found)


def own_record(view: ServerView, module: str) -> OwnRecord:
    names = dict.fromkeys(mention.name for mention in view.mentions if mention.defines)
    return OwnRecord([*map(_row, names)], module=module)


def own_names(view: ServerView, request: ListOwnNames) -> Names:
    stop = view.at(request.before)
    return Names([m.name for m in view.mentions if m.defines and m.start < stop])


async def describe(
    view: ServerView, request: DescribeImported | DescribeOwn, own_module: str
) -> Signatures:
    """Only by name: no declaration is known around a place."""
    context = view.text + FENCE
    own = {mention.name for mention in view.mentions if mention.defines}
    questions = "".join(f"#check {quoted(f'_root_.{name}')}\n" for name in request.names)
    view = await ServerView.of(view.server, context + questions)
    modules = {m.name: m.module for m in view.mentions if m.start > len(context)}
    found: list[Signature | None] = []
    for line, name in enumerate(request.names, context.count("\n") + 1):
        said = {note.severity: note.text for note in view.notes if note.line == line}
        if "info" in said and name in modules and (name in own) == isinstance(request, DescribeOwn):
            module = own_module if name in own else modules[name]
            signature = " ".join(_NAME_AND_UNIVERSES.sub("", said["info"], count=1).split())
            home = None if module == "_stdin" else module
            found.append(Signature(name, signature, home, deprecated="warning" in said))
        else:
            found.append(None)
    return Signatures(found + [None] * len(request.places))
