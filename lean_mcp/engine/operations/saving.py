"""Operations that write a worker's state to a file in its scratch folder, or read it from one."""

from lean_mcp.engine.operations.request import Request, Wire


class Done(Wire):
    pass


class SaveSnapshot(Request[Done]):
    """Replies at once, while a fork writes `path`. The file `path.ended` appears at its end."""

    op = "saveSnapshot"
    path: str
    name: str | None
    """The document to save. None saves the imports."""
    objects: int
    """The fork gives up on more objects than this."""
    seconds: int


class RestoreImports(Request[Done]):
    """Takes the place of `LoadImports`. After a failure, the worker is of no more use."""

    op = "restoreImports"
    path: str
    files: list[str]
    """What the worker that saved it had mapped."""


class RestoredText(Wire):
    text: str


class RestoreDocument(Request[RestoredText]):
    op = "restoreDocument"
    path: str
    name: str
    checksum: str
