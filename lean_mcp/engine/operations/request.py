"""What all requests and replies have in common."""

from functools import cache
from typing import Any, ClassVar, Generic, TypeVar, get_args

import msgspec

from lean_mcp.errors import LeanMcpError

R = TypeVar("R")
T = TypeVar("T")


class WorkerFailure(LeanMcpError):
    """Lean could not carry out a request, or gave something that is not its reply."""


class InexactImports(LeanMcpError):
    """The text could tell its patched or drafted imports from those that Lake would build."""


class Wire(msgspec.Struct, rename="camel"):
    """A value that is sent to Lean or comes from it."""


class Counted(Wire, kw_only=True):
    """A reply that says how much work it took."""

    elaborated: int = 0
    """How many commands Lean ran. The results of the others were reused."""


class Request(Wire, Generic[R]):
    """An operation whose reply has the type `R`. The text that it is about travels beside it."""

    op: ClassVar[str]
    """The worker's name for it."""
    feature: ClassVar[str] = ""
    """What a user lacks where it cannot be served."""
    worth_saving: ClassVar[bool] = True
    """Whether its work counts towards a snapshot of the document."""

    def read(self, reply: bytes) -> R:
        """Raises `WorkerFailure`. A request whose reply has several forms overrides this."""
        found: R = self.decode(reply, _reply_type(type(self)))
        return found

    def decode(self, reply: bytes, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(reply, type=kind)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise WorkerFailure(f"Lean's reply to `{self.op}` is malformed: {error}") from None


@cache
def _reply_type(request: type[Any]) -> Any:
    return get_args(request.__orig_bases__[0])[0]
