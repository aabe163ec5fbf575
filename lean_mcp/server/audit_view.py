"""What the background process sends to `lean-mcp audit --html`. The command loads this."""

from typing import Literal

from msgspec import Struct

from lean_mcp.problems.audit.findings import Audit

ProofState = Literal["open", "waiting", "axiom", "native", "proved", "defined"]
"""The first that applies. `open` has a `sorry` of its own, and `waiting` rests on another's."""


class GraphDeclaration(Struct, gc=False):
    name: str
    inner: list[str]
    """Those that are written inside it and count as its parts, such as a structure's fields."""
    module: int
    line: int
    text: str
    state: ProofState
    assumes: list[str]
    """Each `sorry`, axiom or native evaluation that it does not owe to one of its `uses`."""
    uses: list[int]


class GraphModule(Struct):
    name: str
    path: str
    imports: list[int]


class ProjectGraph(Struct):
    """A number is a place in one of these lists. Each item comes after those that it uses."""

    modules: list[GraphModule]
    declarations: list[GraphDeclaration]


class AuditView(Struct):
    project: str
    printed: str
    """What the command prints."""
    audit: Audit
    graph: ProjectGraph | None
    """None for FAIL, when nothing is known to be proved."""
