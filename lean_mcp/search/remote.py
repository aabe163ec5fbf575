"""The hosted search services. This is the only code that sends a query off the machine.

Each service has a time-out, a rate limit that is kept on our side, and a cache of its answers.
Every failure is a LeanMcpError that names the service; failures are not cached.
"""

import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

import anyio
import httpx
from cachetools import TTLCache
from pydantic import BaseModel, TypeAdapter, ValidationError

from lean_mcp.errors import LeanMcpError
from lean_mcp.search.hits import Hit, Results
from lean_mcp.settings import Settings

_MAX_REPLY_BYTES = 8 << 20
_CACHE_SECONDS = 3600
_LONGEST_PAUSE = 3600
_INSTEAD = "Kinds `name` and `text` search this machine."


class _LoogleHit(BaseModel):
    name: str
    type: str
    module: str | None = None
    doc: str | None = None


class _LoogleAnswer(BaseModel):
    hits: list[_LoogleHit]
    count: int
    suggestions: list[str] = []


class _LoogleRefusal(BaseModel):
    error: str
    suggestions: list[str] = []


class _ExploreHit(BaseModel):
    name: str
    module: str | None = None
    source_text: str | None = None
    docstring: str | None = None
    informalization: str | None = None


class _ExploreAnswer(BaseModel):
    results: list[_ExploreHit]


class _SearchResult(BaseModel):
    name: list[str | int]
    module_name: list[str | int] = []
    signature: str | None = None
    type: str | None = None
    docstring: str | None = None
    informal_name: str | None = None


class _SearchHit(BaseModel):
    result: _SearchResult


class _Complaint(BaseModel):
    error: str = ""
    msg: str = ""


_LOOGLE_REPLY = TypeAdapter[_LoogleRefusal | _LoogleAnswer](_LoogleRefusal | _LoogleAnswer)
_SEARCH_REPLY = TypeAdapter(list[list[_SearchHit]])


def _read_loogle(body: bytes) -> Results:
    reply = _LOOGLE_REPLY.validate_json(body)
    notes = tuple(f"try: {query}" for query in reply.suggestions[:5])
    if isinstance(reply, _LoogleRefusal):
        # Loogle reports bad queries and its own crashes alike, with status 200.
        raise LeanMcpError("\n".join([f"Loogle answered: {reply.error[:1000]}", *notes]))
    hits = tuple(Hit(hit.name, hit.type.strip(), hit.module, text=hit.doc) for hit in reply.hits)
    return Results(hits, reply.count > len(hits), notes)


def _read_leanexplore(body: bytes) -> Results:
    return Results(
        tuple(
            Hit(hit.name, None, hit.module, text=description)
            for hit in _ExploreAnswer.model_validate_json(body).results
            for description in [hit.informalization or hit.docstring or hit.source_text]
        )
    )


def _read_leansearch(body: bytes) -> Results:
    found = [hit.result for answer in _SEARCH_REPLY.validate_json(body) for hit in answer]
    return Results(
        tuple(
            Hit(
                ".".join(map(str, hit.name)),
                (hit.signature or "").strip() or (f": {hit.type}" if hit.type else None),
                ".".join(map(str, hit.module_name)) or None,
                text=hit.informal_name or hit.docstring,
            )
            for hit in found
        )
    )


@dataclass(frozen=True)
class _Service:
    title: str
    method: str
    route: str
    arguments: Callable[[str, int], dict[str, Any]]
    read: Callable[[bytes], Results]
    requests: int  # at most this many ...
    seconds: int  # ... in any window of this length


_SERVICES = {
    "loogle": _Service(
        "Loogle", "GET", "/json", lambda query, _: {"params": {"q": query}}, _read_loogle, 6, 30
    ),
    "leanexplore": _Service(
        "LeanExplore",
        "GET",
        "/search",
        lambda query, limit: {"params": {"q": query, "limit": limit}},
        _read_leanexplore,
        30,
        60,
    ),
    "leansearch": _Service(
        "LeanSearch",
        "POST",
        "/search",
        lambda query, limit: {"json": {"query": [query], "num_results": limit}},
        _read_leansearch,
        45,
        30,
    ),
}


class RateLimit:
    """A sliding window. It refuses at once, since a waiting agent could be searching locally."""

    def __init__(self, requests: int, seconds: float) -> None:
        self._seconds = seconds
        self._sent: deque[float] = deque(maxlen=requests)
        self._paused_until = -math.inf

    def take(self, now: float) -> float:
        """Counts a request and returns 0, or returns the seconds until one is allowed."""
        free_at = self._paused_until
        if len(self._sent) == self._sent.maxlen:
            free_at = max(free_at, self._sent[0] + self._seconds)
        if now < free_at:
            return free_at - now
        self._sent.append(now)
        return 0

    def pause(self, until: float) -> None:
        self._paused_until = until


class RemoteSearch:
    def __init__(self, settings: Settings) -> None:
        self._timeout = settings.remote_timeout
        self._urls = {
            "loogle": settings.loogle_url,
            "leanexplore": settings.leanexplore_url,
            "leansearch": settings.leansearch_url,
        }
        self._limits = {
            kind: RateLimit(service.requests, service.seconds)
            for kind, service in _SERVICES.items()
        }
        self._cache: TTLCache[tuple[str, str], Results] = TTLCache(256, _CACHE_SECONDS)
        self._client = httpx.AsyncClient(headers={"User-Agent": "lean-mcp"}, timeout=None)

    async def aclose(self) -> None:
        await self._client.aclose()

    async def search(self, kind: str, query: str, limit: int) -> Results:
        service = _SERVICES[kind]
        if not self._urls[kind]:
            raise LeanMcpError(f"{service.title} is turned off: {kind}_url is empty. {_INSTEAD}")
        arguments = service.arguments(query, limit)
        key = (kind, repr(arguments))
        results = self._cache.get(key)
        if results is None:
            body = await self._fetch(kind, arguments)
            try:
                results = self._cache[key] = service.read(body)
            except ValidationError as error:
                raise LeanMcpError(
                    f"{service.title} sent a reply in an unknown format. {_INSTEAD}"
                ) from error
        more = results.more or len(results.hits) > limit
        return Results(results.hits[:limit], more, results.notes)

    async def _fetch(self, kind: str, arguments: dict[str, Any]) -> bytes:
        service, limit = _SERVICES[kind], self._limits[kind]
        if wait := limit.take(time.monotonic()):
            raise LeanMcpError(_rate_limited(service, wait))
        url = self._urls[kind].rstrip("/") + service.route
        body = bytearray()
        try:
            # One deadline for the whole exchange: httpx's own restarts with every byte.
            with anyio.fail_after(self._timeout):
                async with self._client.stream(service.method, url, **arguments) as response:
                    async for chunk in response.aiter_bytes():
                        body += chunk
                        if len(body) > _MAX_REPLY_BYTES:
                            raise LeanMcpError(f"{service.title}'s reply is too large. {_INSTEAD}")
        except TimeoutError as error:
            raise LeanMcpError(
                f"{service.title} timed out after {self._timeout:g} s. {_INSTEAD}"
            ) from error
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            reason = str(error) or type(error).__name__
            raise LeanMcpError(
                f"{service.title} could not be reached ({reason}). {_INSTEAD}"
            ) from error
        asked = _retry_after(response.headers.get("Retry-After", ""))
        if response.status_code == httpx.codes.TOO_MANY_REQUESTS:
            asked = service.seconds if asked is None else asked
        if asked is not None and not response.is_success:
            limit.pause(time.monotonic() + asked)
            raise LeanMcpError(_rate_limited(service, asked))
        if not response.is_success:
            raise LeanMcpError(
                f"{service.title} answered HTTP {response.status_code}: "
                f"{_complaint(bytes(body)) or response.reason_phrase}. {_INSTEAD}"
            )
        return bytes(body)


def _retry_after(header: str) -> float | None:
    """Seconds. The header gives them, or a date."""
    try:
        moment = None if header.isdecimal() else parsedate_to_datetime(header).timestamp()
    except (ValueError, OverflowError):
        return None
    return min(max(float(header) if moment is None else moment - time.time(), 1), _LONGEST_PAUSE)


def _rate_limited(service: _Service, wait: float) -> str:
    why = f"{service.title} is busy, or its rate limit is reached"
    return f"{why}: try again in {math.ceil(wait)} s. {_INSTEAD}"


def _complaint(body: bytes) -> str:
    try:
        complaint = _Complaint.model_validate_json(body)
    except ValidationError:
        return ""
    return (complaint.error or complaint.msg)[:300]
