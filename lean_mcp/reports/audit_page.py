"""The report on an audit: what to review, and the project's dependency graph.

All but the graph is plain HTML. `templates/graph.js` draws the part of the graph that is asked for.
"""

import base64
import gzip
import hashlib
from collections import Counter, defaultdict
from datetime import datetime
from importlib.resources import files

import msgspec

from lean_mcp.problems.audit.findings import Audit, AuditedName, ReviewItem, ReviewKind
from lean_mcp.reports.rendering import TEMPLATES
from lean_mcp.reports.text_difference import difference
from lean_mcp.server.audit_view import AuditView, GraphDeclaration, ProjectGraph, ProofState

_Change = tuple[AuditedName | ReviewItem, str]

_STATES: dict[ProofState, tuple[str, str]] = {
    "open": ("○", "open"),
    "waiting": ("◐", "resting on a sorry"),
    "axiom": ("▲", "resting on an axiom"),
    "native": ("◆", "resting on native evaluation"),
    "proved": ("✓", "proved"),
    "defined": ("≔", "defined"),
}
_HEADINGS: dict[ReviewKind, str] = {
    "changed": "Changed",
    "removed": "Removed",
    "sorry": "New sorry",
    "axiom": "New axiom",
    "native": "New native evaluation",
    "configuration": "Configuration",
    "unchecked": "Not compared",
    "renamed": "Renamed",
    "moved": "Moved",
}


class _Places:
    """Finds in the graph what an audit names."""

    def __init__(self, graph: ProjectGraph) -> None:
        self._declarations = graph.declarations
        self._by_name: dict[tuple[str, str], int] = {}
        self._by_line: dict[tuple[str, int], list[int]] = defaultdict(list)
        for number, declared in enumerate(graph.declarations):
            path = graph.modules[declared.module].path
            self._by_name |= {(path, name): number for name in (declared.name, *declared.inner)}
            self._by_line[path, declared.line].append(number)

    def number(self, named: AuditedName | ReviewItem) -> int | None:
        kind = named.kind if isinstance(named, ReviewItem) else None
        # A changed item has its earlier name, which may now be another declaration's.
        by_line = kind == "changed" or (kind in ("sorry", "native") and not named.name)
        if by_line and len(there := self._by_line[named.path, named.line]) == 1:
            return there[0]
        return None if kind == "removed" else self._by_name.get((named.path, named.name))

    def __getitem__(self, number: int) -> GraphDeclaration:
        return self._declarations[number]


def audit_page(view: AuditView) -> str:
    audit, graph = view.audit, view.graph or ProjectGraph([], [])
    places = _Places(graph)
    by_kind: dict[ReviewKind, list[ReviewItem]] = defaultdict(list)
    for item in audit.review:
        by_kind[item.kind].append(item)
    data = {"graph": graph, "states": _STATES, "changes": _changes(audit, places)}
    folder = files(__package__) / "templates"
    script = "".join((folder / name).read_text("utf-8") for name in ("graph_layout.js", "graph.js"))
    return TEMPLATES.get_template("audit.html").render(
        project=view.project,
        audit=audit,
        made=f"{datetime.now().astimezone():%Y-%m-%d %H:%M %Z}",
        review={_HEADINGS[kind]: items for kind, items in by_kind.items()},
        difference=difference,
        places=places,
        states=_STATES,
        counts=Counter(declared.state for declared in graph.declarations),
        data=_base64(gzip.compress(msgspec.json.encode(data), 3)) if graph.modules else "",
        script=script,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
    )


def unaudited_page(why: str) -> str:
    return TEMPLATES.get_template("unaudited.html").render(why=why)


def _changes(audit: Audit, places: _Places) -> dict[str, dict[int, list[str]]]:
    """In words, for each declaration: why to review it, and what else has happened to it."""
    review: list[_Change] = []
    for item in audit.review:
        review.append((item, _HEADINGS[item.kind].lower()))
        if item.kind in ("changed", "removed"):
            review += ((named, "meaning changed") for named in item.dependents)
    lists = {"new": audit.added, "filled": audit.filled, "restated": audit.restated}
    listed: list[_Change] = [(named, word) for word, names in lists.items() for named in names]
    changes: dict[str, dict[int, list[str]]] = {"review": {}, "listed": {}}
    for words, pairs in zip(changes.values(), (review, listed), strict=True):
        for named, word in pairs:
            if (number := places.number(named)) is not None:
                words[number] = [*dict.fromkeys([*words.get(number, ()), word])]
    return changes


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
