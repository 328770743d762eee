"""One loopback server for every fake service, each under `/<service>/<its usual path>`."""

import contextlib
import json
import socket
import struct
import threading
from collections import defaultdict, deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

FAULTS = ("429", "529", "hang", "reset", "garbage", "wrong_form", "oversize")


@dataclass
class Request:
    service: str
    method: str
    target: str
    """The path with its query string."""
    headers: dict
    body: bytes

    @property
    def path(self):
        return self.target.partition("?")[0]

    @property
    def query(self):
        return dict(parse_qsl(self.target.partition("?")[2]))

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Response:
    """What a fake service answers. A body that is neither bytes nor text is sent as JSON."""

    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


_CANNED = {
    "429": Response({"error": "slow down"}, 429, {"retry-after-ms": "1"}),
    "529": Response({"error": {"type": "overloaded_error"}}, 529, {"retry-after-ms": "1"}),
    "garbage": Response(b"\xff\xfe<html>not what was asked for"),
    "wrong_form": Response({"results": 7, "web": 7, "content": 7, "choices": 7, "markets": 7, "news": 7}),
}


class Server(ThreadingHTTPServer):
    """A loopback HTTP server. `services` maps each name to a function from a Request to a Response."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.services = {}
        self.requests = []
        self.chaos = lambda request: None
        """Gives a fault, or None, for each request that has none queued."""
        self.closing = threading.Event()
        self._faults = defaultdict(deque)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def fail(self, service, fault, times=1):
        """Answer the service's next calls with one of FAULTS, or with a Response."""
        self._faults[service].extend([fault] * times)

    def heal(self):
        self._faults.clear()
        self.chaos = lambda request: None

    def calls(self, *services):
        return [request for request in self.requests if request.service in services]

    def fault_for(self, request):
        try:
            return self._faults[request.service].popleft()
        except IndexError:
            return self.chaos(request)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def answer(self):
        service, _, rest = self.path[1:].partition("/")
        length = int(self.headers.get("content-length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            raise ConnectionError("the client went away")
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(service, self.command, "/" + rest, headers, body)
        self.server.requests.append(request)
        fault = self.server.fault_for(request)
        if fault in ("hang", "reset"):
            self.server.closing.wait(60 if fault == "hang" else 0)
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.close_connection = True
        elif fault == "oversize":
            self.send(Response(b'{"filler": "' + b"x" * 9_000_000 + b'"}'))
        elif fault:
            self.send(_CANNED[fault] if isinstance(fault, str) else fault)
        else:
            self.send(self.server.services.get(service, lambda _: Response("no such service", 404))(request))

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = answer  # noqa: N815

    def send(self, response):
        body, kind = response.body, "text/html; charset=utf-8"
        if not isinstance(body, bytes | str):
            body, kind = json.dumps(body), "application/json"
        body = body.encode() if isinstance(body, str) else body
        self.send_response(response.status)
        for name, value in {"content-type": kind, "content-length": len(body), **response.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *args):
        pass
