"""The operations behind search by name, with the worker's replies.

The index is read from `.ilean` files, which have names and uses but no statements or docstrings.
"""

import re
from pathlib import Path
from urllib.parse import unquote

import orjson

from lean_mcp.engine.fallback.naming import FENCE, quoted
from lean_mcp.engine.fallback.view import ServerView, constants
from lean_mcp.engine.worker import Json, WorkerFailure
from lean_mcp.project.header import module_name

_NAME_AND_UNIVERSES = re.compile(r"(«[^»]*»|[^\s{])+(\{[^}]*\})?")


def _row(name: str) -> list[object]:
    return [name, 0, "", False, "", ""]


def index(olean: Path) -> Json:
    try:
        table = list(
            constants(orjson.loads(olean.with_suffix(".ilean").read_bytes())["references"])
        )
    except (OSError, ValueError, KeyError) as error:
        raise WorkerFailure(f"cannot read the names of {olean}: {error}") from None
    public = [(name, places) for name, _, places in table if not name.startswith("_")]
    return {
        "declarations": [_row(name) for name, places in public if places.get("definition")],
        "uses": [(name, len(places["usages"])) for name, places in public if places["usages"]],
    }


def index_names(oleans: list[str]) -> Json:
    def names(olean: str) -> Json | None:
        try:
            rows = index(Path(olean))["declarations"]
        except WorkerFailure:
            return None
        return {"names": [row[0] for row in rows], "deprecated": [], "tactics": []}

    return {"modules": [*map(names, oleans)]}


async def imported_modules(view: ServerView, request: Json) -> Json:
    roots = [f"{folder.as_uri()}/" for folder in request["sources"]]
    # A package's folder lies inside the project's.
    roots.sort(key=len, reverse=True)
    found = []
    for uri in view.server.closure:
        if root := next(filter(uri.startswith, roots), None):
            found.append(module_name(Path(unquote(uri.removeprefix(root))).with_suffix("").parts))
    return {"modules": found}


async def own_declarations(view: ServerView, request: Json) -> Json:
    names = dict.fromkeys(mention.name for mention in view.mentions if mention.defines)
    return {"module": request["module"], "declarations": [*map(_row, names)]}


async def own_names(view: ServerView, request: Json) -> Json:
    stop = view.at(request["before"])
    return {"names": [m.name for m in view.mentions if m.defines and m.start < stop]}


async def describe(view: ServerView, request: Json) -> Json:
    """Only by name: no declaration is known around a place."""
    names, context = request.get("names", ()), view.text + FENCE
    own = {mention.name for mention in view.mentions if mention.defines}
    questions = "".join(f"#check {quoted(f'_root_.{name}')}\n" for name in names)
    view = await ServerView.of(view.server, context + questions)
    modules = {m.name: m.module for m in view.mentions if m.start > len(context)}
    found: list[Json | None] = []
    for line, name in enumerate(names, context.count("\n") + 1):
        said = {note["severity"]: note["text"] for note in view.notes if note["line"] == line}
        if "info" in said and name in modules and (name in own) == (request["op"] == "describeOwn"):
            module = request["module"] if name in own else modules[name]
            signature = " ".join(_NAME_AND_UNIVERSES.sub("", said["info"], count=1).split())
            hit = {"name": name, "signature": signature, "deprecated": "warning" in said}
            found.append(hit | {"module": None if module == "_stdin" else module})
        else:
            found.append(None)
    return {"found": found + [None] * len(request.get("places", ()))}
