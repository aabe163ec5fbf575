import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from lean_mcp.settings import Settings


class FakeService:
    """A loopback stand-in for a hosted service. It gives `answer` and records each request."""

    def __init__(self):
        self.requests = []
        self.released = threading.Event()
        self.answer({})
        service = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                url = urlsplit(self.path)
                sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                arguments = json.loads(sent) if sent else parse_qs(url.query)
                service.requests.append((self.command, url.path, arguments))
                if service.stall:
                    service.released.wait()
                    return
                self.send_response(service.status)
                for name, value in service.headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(service.body)

            do_POST = do_GET

            def log_message(self, *arguments):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def answer(self, body, status=200, headers=None, stall=False):
        self.body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.status, self.headers, self.stall = status, headers or {}, stall

    def settings(self):
        return {f"{kind}_url": self.url for kind in ("loogle", "leanexplore", "leansearch")}


@pytest.fixture(scope="module")
def service():
    fake = FakeService()
    threading.Thread(target=fake.server.serve_forever, args=(0.01,), daemon=True).start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        yield fake
    fake.released.set()
    fake.server.shutdown()
    fake.server.server_close()


@pytest.fixture(scope="session")
def small():
    """Settings for an index of Init alone, which searches wait for, and no download."""
    return {"search_toolchain": "Init", "index_wait": 500, "embedding_model": ""}


@pytest.fixture(scope="session")
def unindexed(tmp_path_factory):
    """Makes a cache folder that has Lean and the worker, but no index."""

    def make():
        shared, folder = Settings().cache_dir, tmp_path_factory.mktemp("cache")
        for name in ("toolchains", "bin", "build"):
            (shared / name).mkdir(parents=True, exist_ok=True)
            (folder / name).symlink_to(shared / name)
        return folder

    return make
