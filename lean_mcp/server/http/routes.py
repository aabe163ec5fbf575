"""The HTTP routes that take and give plain JSON: Kimina's, and the judge's full verdict.

They count towards the same limits as tool calls, and their work ends when the client leaves.
"""

from collections import Counter
from collections.abc import Awaitable, Callable, Hashable
from typing import Any

import anyio
import orjson
from pydantic import BaseModel, Field, ValidationError
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from lean_mcp.api.lazy_workspace import LazyWorkspace
from lean_mcp.api.workspace import Workspace
from lean_mcp.batch.in_memory import judge_all
from lean_mcp.engine.activity import ACTIVITY, Activity
from lean_mcp.errors import LeanMcpError
from lean_mcp.server.calls import Calls
from lean_mcp.server.http import kimina
from lean_mcp.server.stats import Stats
from lean_mcp.sets.fields import explain, id_of

_CLIENT_LEFT = 499


class Verdicts(BaseModel, extra="forbid"):
    rows: list[Any]
    timeout: float | None = Field(None, gt=0)


async def _verdicts(ws: Workspace, request: Verdicts) -> kimina.Json:
    results = zip(request.rows, await judge_all(ws, request.rows, request.timeout), strict=True)
    return {"results": [{"id": id_of(row), **result.as_json()} for row, result in results]}


ROUTES: dict[str, tuple[type[BaseModel], Callable[[Workspace, Any], Awaitable[kimina.Json]]]] = {
    "/api/check": (kimina.Check, kimina.check),
    "/verify": (kimina.Verify, kimina.verify),
    "/one_pass_verify_batch": (kimina.Verify, kimina.verify),
    "/api/verdict": (Verdicts, _verdicts),
}


def _json(content: object, status: int = 200) -> Response:
    headers = {"Retry-After": "1"} if status == 429 else None
    return Response(orjson.dumps(content), status, headers, "application/json")


class Routes:
    """For one token."""

    def __init__(self, workspace: LazyWorkspace, calls: Calls, stats: Stats) -> None:
        self._workspace, self._calls, self._stats = workspace, calls, stats

    async def answer(self, path: str, request: Request, agent: Hashable) -> Response:
        began = anyio.current_time()
        if refusal := self._calls.refusal(agent):
            response = _json({"detail": refusal.text}, 429)
        else:
            self._stats.running[agent] += 1
            ACTIVITY.set(Activity(agent))
            try:
                response = await self._answer(path, request)
            except ClientDisconnect:
                response = Response(status_code=_CLIENT_LEFT)
            finally:
                self._stats.running -= Counter([agent])
        self._stats.record(path, str(response.status_code), anyio.current_time() - began)
        return response

    async def _answer(self, path: str, request: Request) -> Response:
        model, serve = ROUTES[path]
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > self._workspace.settings.max_request_bytes:
                return _json({"detail": "The body is over four times max_file_mb."}, 413)
        try:
            asked = model.model_validate_json(body.removeprefix(b"\xef\xbb\xbf"))
        except ValidationError as invalid:
            return _json({"detail": explain(invalid)}, 422)
        response = Response(status_code=_CLIENT_LEFT)

        async def until_gone() -> None:
            await request.receive()
            tasks.cancel_scope.cancel()

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(until_gone)
            try:
                ws = await self._workspace.get()
                await ws.engine.backend()
                response = _json(await serve(ws, asked))
            except LeanMcpError as error:
                response = _json({"detail": str(error)}, 500)
            tasks.cancel_scope.cancel()
        return response
