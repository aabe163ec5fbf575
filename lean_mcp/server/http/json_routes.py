"""The HTTP routes that take and give plain JSON: Kimina's, and the judge's full verdict.

They count towards the same limits as tool calls, and their work ends when the client leaves.
"""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

import anyio
import orjson
from pydantic import BaseModel, Field, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response

from lean_mcp.api.workspace import Workspace
from lean_mcp.batch.runner import shared_runner
from lean_mcp.server.calls import Calls
from lean_mcp.server.http import kimina
from lean_mcp.server.operation import Effects, Operation
from lean_mcp.server.reply import Reply
from lean_mcp.sets.fields import explain, id_of

Body = TypeVar("Body", bound=BaseModel)
Endpoint = Callable[[Request], Awaitable[Response]]

_CLIENT_LEFT = 499


class Verdicts(BaseModel, extra="forbid"):
    rows: list[Any]
    timeout: float | None = Field(None, gt=0)


async def _verdicts(ws: Workspace, request: Verdicts) -> kimina.Json:
    results = zip(
        request.rows, await shared_runner(ws).judge_all(request.rows, request.timeout), strict=True
    )
    return {"results": [{"id": id_of(row), **result.as_json()} for row, result in results]}


def json_endpoints(calls: Mapping[str, Calls]) -> dict[str, Endpoint]:
    """By path. `calls` has an entry for the name of each token."""
    routes = (
        _JsonRoute("/api/check", kimina.CheckSnippets, kimina.check, calls),
        _JsonRoute("/verify", kimina.Verify, kimina.verify, calls),
        _JsonRoute("/one_pass_verify_batch", kimina.Verify, kimina.verify, calls),
        _JsonRoute("/api/verdict", Verdicts, _verdicts, calls),
    )
    return {route.path: route.respond for route in routes}


def _failure(code: int, detail: str) -> Response:
    return JSONResponse({"detail": detail}, code, {"Retry-After": "1"} if code == 429 else None)


@dataclass(frozen=True)
class _JsonRoute(Generic[Body]):
    path: str
    body: type[Body]
    serve: Callable[[Workspace, Body], Awaitable[kimina.Json]]
    calls: Mapping[str, Calls]

    async def respond(self, request: Request) -> Response:
        token: str = request.user.username
        calls, response = self.calls[token], Response(status_code=_CLIENT_LEFT)

        async def receive() -> Operation:
            asked = self.body.model_validate_json(
                (await request.body()).removeprefix(b"\xef\xbb\xbf")
            )
            tasks.start_soon(until_gone)
            return Operation(self.path, partial(self._work, asked), Effects(batch=True))

        async def until_gone() -> None:
            await request.receive()
            tasks.cancel_scope.cancel()

        with calls.stats.timed(self.path) as call:
            async with anyio.create_task_group() as tasks:
                try:
                    reply = await calls.run(receive, token or request.client)
                except ClientDisconnect:
                    pass
                except HTTPException as error:
                    response = _failure(error.status_code, error.detail)
                except ValidationError as invalid:
                    response = _failure(422, explain(invalid))
                else:
                    if reply.status == "done":
                        response = Response(reply.text, media_type="application/json")
                    else:
                        response = _failure(429 if reply.status == "refused" else 500, reply.text)
                tasks.cancel_scope.cancel()
            call.outcome = str(response.status_code)
        return response

    async def _work(self, asked: Body, ws: Workspace) -> Reply:
        await ws.engine.backend()  # If Lean cannot start, that is not the fault of any row.
        return Reply("done", orjson.dumps(await self.serve(ws, asked)).decode())
