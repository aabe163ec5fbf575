"""`serve --http`, on loopback."""

import json
import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import anyio
import httpx2
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from mcp import Client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from prometheus_client.parser import text_string_to_metric_families

from lean_mcp.cli.main import main
from lean_mcp.errors import LeanMcpError
from lean_mcp.server.http.access import require_sandbox
from lean_mcp.settings import Settings
from lean_mcp.system.sandbox import choose_sandbox
from tests.agent import LAKEFILE, Agent, make_project, states
from tests.cli.in_process import run
from tests.processes import LOOP, server, servers, together, until, workers
from tools.soak.site import Site, call, remote

pytestmark = pytest.mark.anyio

STATEMENT = "theorem t (a : Nat) : a + 0 = a := by sorry"
HELLO = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"},
    },
}


def bearer(token):
    return {"Authorization": f"Bearer {token}", "Accept": "application/json, text/event-stream"}


def plain(web, **options):
    return httpx2.AsyncClient(
        base_url=web.url.removesuffix("/mcp"), trust_env=False, timeout=60, **options
    )


@pytest.mark.parametrize("transport", ["legacy", "auto", "sse"])
async def test_a_remote_agent_does_the_whole_job_through_the_tools(web, served, transport):
    if transport == "sse":
        connection = Client(sse_client(web.url.replace("/mcp", "/sse"), bearer(web.token)))
    else:
        connection = remote(web.url, web.token, transport)
    async with connection as client:
        agent, path = Agent(client, served.root), f"Remote/{transport}.lean"
        assert (await agent("lean_edit", path=path, new=STATEMENT)).startswith("SORRY")
        assert STATEMENT in await agent("lean_lookup", path=path, show="source")
        assert (await agent("lean_problem", name=transport, path=path)).startswith("OPEN")
        assert await agent("lean_edit", path=path, declaration="t", proof="rfl") == "PASS"
        assert (await agent("lean_submit", problem=transport)).startswith("ACCEPTED")


async def test_local_and_remote_agents_have_one_pool(web, served):
    async with served.stdio() as local, remote(web.url, web.token) as far:
        [end] = states(await call(local, "lean_run", code="def shared := 41"))
        assert "42" in await call(far, "lean_run", state=end, code="#eval shared + 1")
        assert server(served.root)["pid"] == web.pid


async def test_a_request_too_long_to_relay_is_refused_and_the_session_goes_on(web, served):
    async with served.stdio() as client:
        agent = Agent(client, served.root)
        for megabytes in (2, 9):
            assert "max_file_mb" in await agent.error("lean_run", code="-" * (megabytes << 20))
            assert (await agent("lean_run", code="def a := 1")).startswith("PASS")


async def test_every_route_but_health_needs_the_token(web):
    routes = ["POST /mcp", "GET /mcp", "GET /sse", "POST /messages/", "GET /metrics", "GET /other"]
    async with plain(web) as http:
        assert (await http.get("/health")).status_code == 200
        for route in routes:
            for headers in (
                {},
                bearer("wrong"),
                bearer(web.token[:-1]),
                {"Authorization": web.token},
            ):
                answer = await http.request(*route.split(), headers=headers)
                assert answer.status_code == 401, route


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Host": "other.invalid"}, 421),
        ({"Host": "localhost.other.invalid:80"}, 421),
        ({"Origin": "http://other.invalid"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:6274"}, 200),
    ],
)
async def test_host_and_origin_are_checked(web, headers, code):
    async with plain(web, headers=bearer(web.token) | headers) as http:
        assert (await http.post("/mcp", json=HELLO)).status_code == code
        assert (await http.get("/metrics")).status_code == code


async def test_an_oversize_or_malformed_request_is_refused(web):
    headers = bearer(web.token) | {"Content-Type": "application/json"}
    async with plain(web, headers=headers) as http:
        assert (await http.post("/mcp", content=b" " * (5 << 20))).status_code == 413
        assert (await http.post("/mcp", content=b"{\xff")).status_code == 400


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_cancellation_stops_lean(web, served, mode):
    async with remote(web.url, web.token, mode) as client:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(lambda: call(client, "lean_run", code=LOOP))
            await until(lambda: server(served.root)["running"] and workers(served.root, "busy"))
            tasks.cancel_scope.cancel()
        await until(lambda: not server(served.root)["running"])


async def test_metrics_count_calls_and_workers(web):
    async with remote(web.url, web.token) as client, plain(web, headers=bearer(web.token)) as http:
        await call(client, "lean_run", code="example : 1 = 2 := rfl")
        claim = "theorem t : True := "
        await call(client, "lean_submit", statement=f"{claim}sorry", code=f"{claim}trivial")
        families = text_string_to_metric_families((await http.get("/metrics")).text)
    values = {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}
    assert values["lean_mcp_calls_total", "FAIL", "lean_run"] == 1
    assert values["lean_mcp_call_seconds_count", "lean_run"] >= 1
    assert values["lean_mcp_workers", "idle"] >= 1
    assert values["lean_mcp_memory_bytes", "workers"] > 0
    assert values["lean_mcp_judges", "idle"] >= 1 and values["lean_mcp_memory_bytes", "judges"] > 0
    assert values[("lean_mcp_queued_calls",)] == 0


@pytest.mark.skipif(choose_sandbox("auto") is None, reason="named tokens need a sandbox")
async def test_named_tokens_share_the_library_and_nothing_else(tmp_path):
    root = make_project(
        tmp_path.resolve() / "p", "leanOptions = {autoImplicit = false}\n" + LAKEFILE
    )
    (root / "Lib/A.lean").write_text("prelude\nimport Init.Prelude\ndef library := 41")
    site = Site(root, tokens=json.dumps({"ann": "ann-token", "bob": "bob-token"}))
    async with (
        site.http() as web,
        remote(web.url, "ann-token") as one,
        remote(web.url, "bob-token") as two,
    ):
        ann, bob = Agent(one, root), Agent(two, root)
        code = "import Lib.A\n#eval library + 1"
        for reply in await together(ann("lean_run", code=code), bob("lean_run", code=code)):
            assert reply.startswith("PASS") and "42" in reply
        reply = await ann("lean_run", code="import Lib.A\ndef f (x : α) := x")
        assert reply.startswith("FAIL 1 error\n2:12")
        assert "read-only" in await ann.error("lean_edit", path="Lib/A.lean", old="41", new="0")

        # Any session may come with this token, so none is taken to know a warning.
        warned = "prelude\nimport Init.Prelude\ndef w (idle : Nat) := 0"
        assert "`idle`" in await ann("lean_edit", path="Warned.lean", new=warned)
        assert "`idle`" in await ann("lean_compile", path="Warned.lean")

        secret = STATEMENT.replace("theorem t", "theorem annsOwn")
        [goal] = states(await ann("lean_problem", name="p", statement=secret))
        [file] = (tmp_path / "data").glob("tenants/*/ann/Problems/p.lean")
        assert "no problem" in await bob.error("lean_problem", name="p")
        assert "no state" in await bob.error("lean_try", state=goal, tactics=["rfl"])
        assert "no file" in await bob.error("lean_compile", path="Problems/p.lean")
        for path in (str(file), "../ann/Problems/p.lean"):
            assert "outside the project" in await bob.error("lean_compile", path=path)
        peek = f'#eval IO.FS.readFile "{file}"'
        assert "annsOwn" in await ann("lean_run", code=peek)
        assert "annsOwn" not in await bob("lean_run", code=f"import Lib.A\n{peek}")
        proof = "import Lib.A\n" + secret.replace("sorry", "rfl")
        assert (await ann("lean_submit", problem="p", code=proof)).startswith("ACCEPTED")

        async with plain(web) as http:
            opened = await http.post("/mcp", json=HELLO, headers=bearer("ann-token"))
            session = {"Mcp-Session-Id": opened.headers["Mcp-Session-Id"]}
            ping = {"jsonrpc": "2.0", "id": 2, "method": "ping"}
            for token, code in (("ann-token", 200), ("bob-token", 404)):
                answer = await http.post("/mcp", json=ping, headers=bearer(token) | session)
                assert answer.status_code == code


async def test_a_given_token_over_tls_with_a_rate_limit(site, tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    make_certificate(cert, key)
    site = site.changed(token="given", max_rate=0.01, allowed_origins="https://app.invalid")
    async with site.http("--tls-cert", str(cert), "--tls-key", str(key)) as web:
        assert web.url.startswith("https://127.0.0.1:") and not web.token
        headers = bearer("given") | {"Origin": "https://app.invalid"}
        async with (
            plain(web, headers=headers, verify=ssl.create_default_context(cafile=cert)) as http,
            Client(streamable_http_client(web.url, http_client=http)) as client,
        ):
            assert "no file" in await call(client, "lean_compile", path="Missing.lean")
            refusal = await call(client, "lean_compile", path="Missing.lean")
            assert "max_rate" in refusal and "Retry in" in refusal
            refused = await http.post("/api/verdict", json={"rows": []})
            assert refused.status_code == 429 and "max_rate" in refused.json()["detail"]
        run(site, "stop")
        assert not servers(site.root)


def make_certificate(cert, key):
    secret = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "test")])
    now, day = datetime.now(UTC), timedelta(days=1)
    signed = (
        x509.CertificateBuilder(name, name, secret.public_key(), 1, now - day, now + day)
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False
        )
        .sign(secret, hashes.SHA256())
    )
    cert.write_bytes(signed.public_bytes(Encoding.PEM))
    key.write_bytes(secret.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))


def test_only_loopback_is_served_without_the_sandbox():
    require_sandbox(Settings(sandbox="off"), "127.0.0.1")
    require_sandbox(Settings(sandbox="off"), "::1")
    for address, more in [
        ("0.0.0.0", {}),
        ("::", {}),
        ("127.0.0.1", {"tokens": {"ann": "token"}}),
        ("127.0.0.1", {"allowed_hosts": ["proxy.invalid"]}),
    ]:
        with pytest.raises(LeanMcpError, match="needs the sandbox"):
            require_sandbox(Settings(sandbox="off", **more), address)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--token", "a", "--tokens", '{"ann": "b"}'], "not both"),
        (["--tokens", '{"ann": "a", "bob": "a"}'], "same token"),
        (["--tokens", '{"../ann": "a"}'], "A name in tokens"),
        (["--tokens", '{"ann": ""}'], "printable"),
        (["--tokens", '{"ann": "a"}', "--sandbox", "off"], "needs the sandbox"),
        (["--tls-cert", "missing.pem"], "TLS certificate"),
    ],
)
def test_a_server_that_is_set_up_wrongly_does_not_start(site, flags, message, capsys):
    assert main(["serve", "--http", "--port", "0", "--project", str(site.root), *flags]) == 2
    assert message in capsys.readouterr().err
