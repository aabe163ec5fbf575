import socket

import pytest

from lean_mcp.errors import LeanMcpError
from lean_mcp.search.hits import Hit
from lean_mcp.search.remote import RateLimit, RemoteSearch
from lean_mcp.settings import Settings

pytestmark = pytest.mark.anyio

KINDS = ["loogle", "leanexplore", "leansearch"]
NO_HITS = {"loogle": {"hits": [], "count": 0}, "leanexplore": {"results": []}, "leansearch": [[]]}
AWKWARD = '⊢ ?a + _ = "x"&q=1#2'


@pytest.fixture
async def connect(service):
    opened = []
    service.requests.clear()

    def connect(**settings):
        opened.append(RemoteSearch(Settings(**service.settings() | settings)))
        return opened[-1]

    yield connect
    for remote in opened:
        await remote.aclose()


async def test_loogle(service, connect):
    hits = [{"name": f"A.b{n}", "type": " : True", "module": None, "doc": None} for n in range(3)]
    service.answer({"header": "Found", "count": 3, "hits": hits, "suggestions": ["A.b"]})
    results = await connect().search("loogle", AWKWARD, 2)
    assert service.requests == [("GET", "/json", {"q": [AWKWARD]})]
    assert results.hits == (Hit("A.b0", ": True"), Hit("A.b1", ": True"))
    assert results.more
    assert results.notes == ("try: A.b",)


async def test_leanexplore(service, connect):
    result = {"id": 1, "name": "A.b", "module": "A", "source_text": "def b", "docstring": None}
    service.answer({"results": [result | {"informalization": "**Bee**"}], "count": 1})
    results = await connect().search("leanexplore", AWKWARD, 3)
    assert service.requests == [("GET", "/search", {"q": [AWKWARD], "limit": ["3"]})]
    assert results.hits == (Hit("A.b", None, "A", text="**Bee**"),)


async def test_leansearch(service, connect):
    result = {"name": ["A", "b"], "module_name": ["M", "N"], "signature": None, "type": "True"}
    service.answer([[{"result": result | {"informal_name": "Bee"}, "distance": 0.1}]])
    results = await connect().search("leansearch", AWKWARD, 3)
    assert service.requests == [("POST", "/search", {"query": [AWKWARD], "num_results": 3})]
    assert results.hits == (Hit("A.b", ": True", "M.N", text="Bee"),)


async def test_loogle_refuses_with_status_200(service, connect):
    service.answer({"error": "unknown identifier 'sin'", "suggestions": ["Real.sin"]})
    with pytest.raises(LeanMcpError, match=r"unknown identifier 'sin'\ntry: Real\.sin"):
        await connect().search("loogle", "sin", 5)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ({"body": {"error": "all busy"}, "status": 503}, "HTTP 503: all busy"),
        ({"body": {"msg": "no key"}, "status": 401}, "HTTP 401: no key"),
        ({"body": b"go away", "status": 403}, "HTTP 403"),
        ({"body": b"", "status": 302, "headers": {"Location": "/elsewhere"}}, "HTTP 302"),
        ({"body": b"<html>\xff"}, "unknown format"),
        ({"body": {}}, "unknown format"),
        ({"body": b" " * (9 << 20)}, "too large"),
    ],
)
async def test_a_failure_is_named_and_not_cached(service, connect, kind, answer, message):
    remote = connect()
    service.answer(**answer)
    with pytest.raises(LeanMcpError, match=message):
        await remote.search(kind, "q", 5)
    service.answer(NO_HITS[kind])
    assert (await remote.search(kind, "q", 5)).hits == ()
    assert len(service.requests) == 2


async def test_a_silent_service_times_out(service, connect):
    service.answer({}, stall=True)
    with pytest.raises(LeanMcpError, match="LeanSearch timed out"):
        await connect(remote_timeout=0.2).search("leansearch", "q", 5)


async def test_a_closed_port(connect):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        remote = connect(loogle_url=f"http://127.0.0.1:{unused.getsockname()[1]}")
        with pytest.raises(LeanMcpError, match="Loogle could not be reached"):
            await remote.search("loogle", "q", 5)


async def test_an_empty_url_turns_a_service_off(connect):
    with pytest.raises(LeanMcpError, match="turned off"):
        await connect(loogle_url="").search("loogle", "q", 5)


async def test_the_rate_limit_spares_the_service_but_not_the_cache(service, connect):
    remote = connect()
    service.answer(NO_HITS["loogle"])
    for number in range(6):
        await remote.search("loogle", f"q{number}", 5)
    with pytest.raises(LeanMcpError, match="rate limit"):
        await remote.search("loogle", "one more", 5)
    await remote.search("loogle", "q0", 20)
    assert len(service.requests) == 6


@pytest.mark.parametrize(
    ("kind", "status", "header", "seconds"),
    [
        ("leanexplore", 429, "900", 900),
        ("leanexplore", 429, "soon", 60),
        ("loogle", 503, "50", 50),
        ("leansearch", 503, "Fri, 31 Dec 2999 23:59:59 GMT", 3600),
    ],
)
async def test_retry_after_is_obeyed(service, connect, kind, status, header, seconds):
    remote = connect()
    service.answer({"error": "slow down"}, status, {"Retry-After": header})
    for message in (f"try again in {seconds} s", "try again in"):
        with pytest.raises(LeanMcpError, match=message):
            await remote.search(kind, "q", 5)
    assert len(service.requests) == 1


def test_the_window_slides():
    limit = RateLimit(2, 10)
    assert [limit.take(now) for now in (0, 4, 6, 10, 11, 14)] == [0, 0, 4, 0, 3, 0]
