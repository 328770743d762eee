"""The loopback server that a bot reaches in place of the world. It takes only its own forecast's token."""

import hmac
import json
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from foresay.command.apis import APIS, as_stream
from foresay.command.serving import Serving
from foresay.command.tournament import Tournament
from foresay.domain.errors import FatalError, InputError, NotFound, ServiceError
from foresay.domain.text import clip, well_formed_json
from foresay.forecasting.deferral import AwaitingBatch
from foresay.research.attempt import Abandoned
from foresay.runtime.threads import spawn

MAX_REQUEST_BYTES = 8_000_000
_MOST_NOTED = 10
_INSTEAD = (
    "Foresay lets a bot reach no other host, since that would pass neither the cutoff nor the cap. For"
    " models, use OPENAI_BASE_URL or ANTHROPIC_BASE_URL. For research, POST to FORESAY_GATEWAY_URL at"
    " /search, /read or /series."
)


class Gateway:
    """Answers one bot's calls, each on a thread of its own."""

    def __init__(self, port: socket.socket, serving: Serving, tournament: Tournament) -> None:
        self._port, self._serving, self._tournament = port, serving, tournament
        self.address = f"127.0.0.1:{port.getsockname()[1]}"
        self.token = f"foresay-{secrets.token_hex(16)}"
        self.notes: dict[str, None] = {}
        """What was refused, to show in the trace."""
        self.must_wait = threading.Event()
        """Set once a call lacks a reply that only a batch can bring."""

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Accept connections for the length of a `with` block."""
        spawn(self._accept)
        with self._port:
            try:
                yield
            finally:
                with suppress(OSError):
                    self._port.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                spawn(self._serve, *self._port.accept())

    def _serve(self, connection: socket.socket, peer: Any) -> None:
        with connection, suppress(OSError):
            _Handler(connection, peer, self)  # type: ignore[arg-type]

    def note(self, text: str) -> None:
        """Keep a refusal for the trace, if it is among the first few."""
        if len(self.notes) < _MOST_NOTED:
            self.notes[clip(text, 400)] = None

    def answer(self, path: str, query: str, sent: bytes) -> tuple[int, Any]:
        """Return the status and the body of the reply to a call. Text is a stream of events."""
        try:
            return self._route(
                path.strip("/"), dict(parse_qsl(query)), well_formed_json(json.loads(sent or b"{}"))
            )
        except AwaitingBatch:
            self.must_wait.set()
            return 400, "this call waits for a batch"
        except (FatalError, Abandoned) as error:
            return 402, f"the forecast has ended: {error}"
        except (
            ServiceError,
            InputError,
            LookupError,
            TypeError,
            ValueError,
            AttributeError,
            RecursionError,
        ) as error:
            problem = (
                str(error) if isinstance(error, ServiceError | InputError) else f"it is malformed: {error!r}"
            )
            self.note(f"the gateway refused a call of {path}: {problem}")
            # Foresay has retried what is worth retrying, and SDKs do not retry these.
            return 404 if isinstance(error, NotFound) else 424 if isinstance(
                error, ServiceError
            ) else 400, problem

    def _route(self, path: str, query: dict[str, str], body: Any) -> tuple[int, Any]:
        last = path.rpartition("/")[2]
        if path.startswith("metaculus/api/"):
            return self._tournament.answer(path.removeprefix("metaculus/api/"), query, body)
        if path in ("search", "read", "series"):
            return 200, self._serving.research(path, body)
        if last not in APIS:
            raise NotFound(f"it has no such route. {_INSTEAD}")
        whole = self._serving.complete(APIS[last], body)
        return 200, as_stream(APIS[last], whole) if body.get("stream") else whole


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Any

    def do_CONNECT(self) -> None:
        if self.path == self.server.address:
            # A tunnel to the gateway itself, so the connection simply goes on.
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            self.close_connection = False
        else:
            self._refuse(self.path)

    def do_GET(self) -> None:
        gateway: Gateway = self.server
        target = urlsplit(self.path)
        if target.netloc not in ("", gateway.address):
            return self._refuse(target.netloc)
        stated = (self.headers.get("authorization", "").rpartition(" ")[2], self.headers.get("x-api-key", ""))
        if not any(hmac.compare_digest(token.encode(), gateway.token.encode()) for token in stated):
            return self._fail(
                401, "the gateway takes only this forecast's token, which is in FORESAY_GATEWAY_TOKEN"
            )
        length = self.headers.get("content-length", "0")
        if (
            not length.isdecimal()
            or int(length[:12]) > MAX_REQUEST_BYTES
            or self.headers.get("transfer-encoding")
        ):
            return self._fail(413, f"a request needs a Content-Length of at most {MAX_REQUEST_BYTES:,}")
        status, body = gateway.answer(target.path, target.query, self.rfile.read(int(length)))
        return self._fail(status, body) if status >= 400 else self._send(status, body)

    do_POST = do_HEAD = do_PUT = do_PATCH = do_DELETE = do_GET  # noqa: N815 - the server looks for these names

    def _refuse(self, host: str) -> None:
        self.server.note(f"the bot asked for {host[:100]}, and was refused. {_INSTEAD}")
        # A refused tunnel shows nothing but its status line.
        self._fail(403, _INSTEAD, phrase=_INSTEAD)

    def _fail(self, status: int, message: str, phrase: str | None = None) -> None:
        self.close_connection = True
        self._send(
            status, {"type": "error", "error": {"type": "invalid_request_error", "message": message}}, phrase
        )

    def _send(self, status: int, body: Any, phrase: str | None = None) -> None:
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response_only(status, phrase)
        self.send_header("Content-Type", "text/event-stream" if isinstance(body, str) else "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.send_header("Connection", "close" if self.close_connection else "keep-alive")
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, format: str, *args: Any) -> None:
        """Print nothing: the trace has each call."""
