"""Kimina's routes and the verdict route, on loopback."""

import typing
from importlib.util import find_spec

import anyio
import httpx
import pytest
import typing_extensions

from lean_mcp import Reward, RewardFault
from tests.needs import need

pytestmark = pytest.mark.anyio

CLAIM = "theorem t (a b : Nat) : a + b = b + a"
STATEMENT = f"{CLAIM} := by sorry"
SLOW = "example : True := by\n  sleep 900\n  trivial"


@pytest.fixture
async def http(web):
    url, headers = web.url.removesuffix("/mcp"), {"Authorization": f"Bearer {web.token}"}
    async with httpx.AsyncClient(base_url=url, headers=headers, timeout=550) as client:
        yield client


@pytest.fixture
def kimina():
    need(find_spec("kimina_client"), "kimina-client")
    with pytest.MonkeyPatch.context() as patch:
        # Version 0.2.1 gives pydantic a TypedDict that it refuses before Python 3.12.
        patch.setattr(typing, "TypedDict", typing_extensions.TypedDict)
        import kimina_client

    return kimina_client


async def test_kiminas_client_gets_each_status(web, kimina):
    expected = {
        f"{CLAIM} := by omega": "valid",
        STATEMENT: "sorry",
        f"set_option warn.sorry false\n{STATEMENT}": "sorry",
        "theorem t : False := sorryAx _ true": "sorry",
        f"{CLAIM} := by rfl": "lean_error",
        "#exit\ntheorem t : False := rfl": "lean_error",
        "import Nowhere": "lean_error",
        "x" * (2 << 20): "server_error",
    }
    client = kimina.KiminaClient(web.url.removesuffix("/mcp"), web.token, n_retries=1)
    assert client.health() == {"status": "ok"}
    client.test()
    snippets = [kimina.Snippet(id=str(n), code=code) for n, code in enumerate(expected)]
    results = client.check(snippets, show_progress=False).results
    assert [result.analyze().status for result in results] == list(expected.values())
    assert results[1].response["sorries"] == [
        {
            "pos": {"line": 1, "column": 44},
            "endPos": {"line": 1, "column": 49},
            "goal": "a b : Nat\n⊢ a + b = b + a",
        }
    ]


async def test_kiminas_async_client_sees_a_time_out_and_the_rest_go_on(web, kimina):
    url = web.url.removesuffix("/mcp")
    client = kimina.AsyncKiminaClient(url, web.token, n_retries=1)
    async with client.session:
        slow = "example : True := by\n  sleep 1500\n  trivial"
        response = await client.check([slow, "#check 1"], 1, reuse=False, show_progress=False)
    assert [result.analyze().status for result in response.results] == ["timeout_error", "valid"]


async def test_the_older_verify_route(http, kimina):
    from kimina_client.proof_utils import parse_client_response

    codes = [
        kimina.Code(custom_id=1, proof=f"{CLAIM} := by omega"),
        kimina.Code(custom_id="sorry", code=STATEMENT),
        kimina.Code(custom_id="quiet", code=f"set_option warn.sorry false\n{STATEMENT}"),
        kimina.Code(custom_id="none"),
    ]
    reply = await http.post("/verify", json=kimina.VerifyRequestBody(codes=codes).model_dump())
    results = kimina.VerifyResponse.model_validate(reply.json()).results
    assert [result["custom_id"] for result in results] == ["1", "sorry", "quiet", "none"]
    valid = [parse_client_response(result)["is_valid_no_sorry"] for result in results]
    assert valid == [True, False, False, False]


async def test_only_the_verdict_route_takes_the_lakefiles_options(http):
    code = "theorem t (a : α) : a = a := by rfl"
    checked = await http.post("/api/check", json={"snippets": [{"id": "a", "code": code}]})
    assert checked.json()["results"][0]["response"] == {"env": 0}
    row = {"statement": code.replace("rfl", "sorry"), "proof": "rfl"}
    judged = await http.post("/api/verdict", json={"rows": [row]})
    assert judged.json()["results"][0]["verdict"] == "INVALID"


async def test_the_verdict_route_catches_what_only_compiles(http):
    rows = [
        {"id": "right", "statement": STATEMENT, "code": f"{CLAIM} := by omega"},
        {"id": "axiom", "statement": STATEMENT, "code": f"axiom all (p) : p\n{CLAIM} := all _"},
        {"id": "bad", "statement": ["text"]},
    ]
    right, axiom, bad = (await http.post("/api/verdict", json={"rows": rows})).json()["results"]
    assert (right["id"], right["verdict"], right["legal"]) == ("right", "ACCEPTED", True)
    assert (axiom["verdict"], axiom["compiles"], axiom["legal"]) == ("REJECTED", True, False)
    assert (bad["id"], bad["verdict"], bad["compiles"]) == ("bad", "INVALID", None)


async def test_a_reward_from_the_server(web):
    def rewards(token):
        return Reward(url=web.url, token=token)(["omega", "rfl"], statement=[STATEMENT] * 2)

    assert rewards(web.token) == [1, 0]
    with pytest.raises(RewardFault, match="401"):
        rewards("wrong")


@pytest.mark.parametrize(
    "path", ["/api/check/", "/verify", "/one_pass_verify_batch", "/api/verdict"]
)
async def test_each_route_needs_the_token_and_a_body_that_fits(http, path):
    assert (await http.post(path, json={}, headers={"Authorization": ""})).status_code == 401
    assert (await http.post(path, content=b"{")).status_code == 422
    assert (await http.post(path, content=b" " * (5 << 20))).status_code == 413

    async def of_unstated_length():
        for _ in range(5):
            yield b" " * (1 << 20)

    assert (await http.post(path, content=of_unstated_length())).status_code == 413


async def test_a_request_that_cannot_be_served_says_why(http):
    snippet = {"id": "a", "code": ""}
    for body, why in [
        ({"snippets": [snippet, snippet]}, "unique ids"),
        ({"snippets": [snippet], "infotree": "original"}, "info trees"),
    ]:
        reply = await http.post("/api/check", json=body)
        assert reply.status_code == 422 and why in reply.json()["detail"]


async def test_the_work_ends_when_the_client_leaves(http):
    async def until(metric):
        with anyio.fail_after(60):
            while metric not in (await http.get("/metrics")).text:
                await anyio.sleep(0.02)

    snippets = [{"id": str(n), "code": f"-- {n}\n{SLOW}"} for n in range(5000)]
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(lambda: http.post("/api/check", json={"snippets": snippets}))
        await until("lean_mcp_running_calls 1.0")
        tasks.cancel_scope.cancel()
    await until("lean_mcp_running_calls 0.0")
