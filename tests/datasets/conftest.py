import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest

from otl_bench.datasets import download


class Reply(NamedTuple):
    body: bytes = b""
    status: int = 200
    headers: dict | None = None  # None sends the correct Content-Length
    is_silent: bool = False


class ScriptedHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.request_paths.append(self.path)
        reply = self.server.replies.pop(0) if self.server.replies else Reply(status=404)
        if reply.is_silent:
            self.server.is_closing.wait(5)
            return
        self.send_response(reply.status)
        headers = {"Content-Length": len(reply.body)} if reply.headers is None else reply.headers
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(reply.body)

    def log_message(self, *_):
        pass


@pytest.fixture
def data_directory(tmp_path, monkeypatch):
    directory = tmp_path / "a/b/data"
    monkeypatch.setenv("OTL_BENCH_DATA", str(directory))
    return directory


@pytest.fixture
def mirror_directory(tmp_path, monkeypatch, data_directory):
    monkeypatch.setenv("OTL_BENCH_MIRROR", str(tmp_path))
    return tmp_path


@pytest.fixture
def server(monkeypatch, data_directory):
    """A loopback server that sends `server.replies` in order, and then status 404."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("OTL_BENCH_MIRROR")
    monkeypatch.setattr(download, "RETRY_DELAYS_SECONDS", (0, 0))
    with ThreadingHTTPServer(("127.0.0.1", 0), ScriptedHandler) as server:
        server.replies = []
        server.request_paths = []
        server.is_closing = threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.is_closing.set()
        server.shutdown()
