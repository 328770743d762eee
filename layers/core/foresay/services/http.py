"""HTTP calls to outside services, limited in time and size. Redirects are not followed, nor cookies kept."""

import json
import threading
import time
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from foresay.domain.errors import InputError, OutOfTime, ServiceError
from foresay.domain.text import Secrets, clip
from foresay.runtime.deadline import Deadline
from foresay.runtime.retry import ATTEMPTS, failure, retrying
from foresay.version import __version__

if TYPE_CHECKING:
    import httpx

MAX_BYTES = 8_000_000
USER_AGENT = f"foresay/{__version__}"
"""A shorter secret, such as a local server's "none", is not redacted: it would match ordinary text."""
_GZIP = b"\x1f\x8b"
# By name, because httpx and the Anthropic SDK's fork of it share no classes.
_NEVER_SENT = (
    *("ConnectError", "ConnectTimeout", "ProxyError", "WriteError"),
    *("InvalidURL", "UnsupportedProtocol", "LocalProtocolError", "UnicodeError", "UnicodeEncodeError"),
)
_DROPPED = ("ReadError", "RemoteProtocolError")
_TURNED_AWAY_S = 1.0


class ResponseTooLarge(ServiceError):
    """A response was larger than the caller allows."""


@dataclass(frozen=True, slots=True)
class HttpResponse:
    """A whole, decompressed response, with the name of the service that sent it."""

    service: str
    status: int
    headers: Mapping[str, str]
    """Names are lower-case."""
    body: bytes
    seconds: float = 0
    """How long it took to arrive."""
    redact: Callable[[str], str] = str
    """Removes the secrets from a part of the body that is to be quoted."""
    set_cookies: tuple[str, ...] = ()
    """Each Set-Cookie header. `headers` joins them with commas, which their dates hold too."""

    def ok(self) -> "HttpResponse":
        """Return this response, or raise `ServiceError` if its status is not 2xx."""
        if not 200 <= self.status < 300:
            raise failure(self.service, self.status, self.headers, self.excerpt(), self.seconds)
        return self

    def json(self) -> Any:
        """Parse the body as JSON. A failed status or any other body raises `ServiceError`."""
        try:
            return json.loads(self.ok().body)
        except (ValueError, RecursionError):
            message = f"{self.service} did not answer with JSON: {self.excerpt() or 'its reply was empty'}"
            raise ServiceError(message, transient=True, may_be_billed=True) from None

    def excerpt(self) -> str:
        """Return the start of the body on one line, for an error message."""
        text = self.redact(self.body.decode(errors="replace"))
        return clip(" ".join(text[:2000].split()), 300)


class Http:
    """The HTTP client that all services share.

    If `services_url` is set, every call goes to `URL/<service>/<its usual path>`. The `secrets` are removed
    from error messages and from the bodies of failed responses.
    """

    def __init__(self, services_url: str | None = None, secrets: Secrets | None = None) -> None:
        self.services_url = services_url.rstrip("/") if services_url else None
        self.secrets = secrets or Secrets()
        self._lock = threading.Lock()
        self._client: httpx.Client | None = None

    def url(self, service: str, origin: str, path: str) -> str:
        """Build a service's address. `origin` is its usual scheme and host."""
        return f"{self.services_url}/{service}{path}" if self.services_url else origin + path

    def warm_up(self) -> None:
        """Load the HTTP library now, so that the first call does not spend its deadline on that."""
        self._shared_client()

    def get_json(
        self, service: str, url: str, deadline: Deadline, *, attempts: int = ATTEMPTS, **options: Any
    ) -> Any:
        """GET a JSON document, with retries. Use it only for free calls, since nothing is metered."""
        return retrying(
            lambda: self.send(service, "GET", url, deadline, **options).json(), deadline, attempts
        )

    def send(
        self,
        service: str,
        method: str,
        url: str,
        deadline: Deadline,
        *,
        max_bytes: int = MAX_BYTES,
        **options: Any,
    ) -> HttpResponse:
        """Send one request, with no retry. `options` go to httpx: params, headers, json and extensions."""
        seconds = deadline.remaining
        if seconds <= 0:
            raise OutOfTime(f"no time left to call {service}")
        return deadline.run(
            lambda: self._exchange(service, method, url, seconds, max_bytes, options), service
        )

    def _exchange(
        self, service: str, method: str, url: str, seconds: float, max_bytes: int, options: dict[str, Any]
    ) -> HttpResponse:
        import httpx

        timeout = httpx.Timeout(seconds, connect=min(seconds, 5))
        client = self._shared_client()
        sent_at, answered = time.monotonic(), False
        try:
            with client.stream(method, url, timeout=timeout, **options) as response:
                answered = True
                body = read_bounded(service, response.iter_raw(), max_bytes, seconds)
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            # A refused header is quoted in its error, and headers hold keys.
            detail = "" if isinstance(error, httpx.LocalProtocolError) else self.secrets.redact(str(error))
            elapsed = time.monotonic() - sent_at
            raise connection_failure(service, error, elapsed, answered=answered, detail=detail) from None
        content = _decompress(service, body, response.headers.get("content-encoding", ""), max_bytes)
        if response.status_code >= 400:
            content = self.secrets.redact(content.decode(errors="replace")).encode()
        elapsed = time.monotonic() - sent_at
        headers, cookies = dict(response.headers), tuple(response.headers.get_list("set-cookie"))
        return HttpResponse(
            service, response.status_code, headers, content, elapsed, self.secrets.redact, cookies
        )

    def _shared_client(self) -> "httpx.Client":
        from http.cookiejar import CookieJar, DefaultCookiePolicy

        import httpx

        with self._lock:
            self._client = self._client or httpx.Client(
                headers={"User-Agent": USER_AGENT, "Accept-Encoding": "gzip"},
                # Kept cookies would make a page depend on those read before it, and pile up for good.
                cookies=CookieJar(DefaultCookiePolicy(allowed_domains=())),
                limits=httpx.Limits(max_connections=None, max_keepalive_connections=32),
            )
            return self._client


def connection_failure(
    service: str, error: BaseException, seconds: float, *, answered: bool = False, detail: str = ""
) -> ServiceError:
    """Build the error for a connection that failed `seconds` after the request began.

    It cannot have been billed if the request was never sent, or if the service hung up at once without
    beginning to answer.
    """
    kind = type(error).__name__
    if kind == "ReadTimeout":
        # The read was given the whole deadline, so this is the deadline passing.
        return OutOfTime(f"{service} did not finish in time", may_be_billed=True)
    turned_away = kind in _DROPPED and not answered and seconds < _TURNED_AWAY_S
    message = f"{service} could not be reached: {kind} {detail}".strip()
    return ServiceError(message, transient=True, may_be_billed=not (kind in _NEVER_SENT or turned_away))


def library_agent() -> dict[str, str]:
    """Return the HTTP library's own User-Agent header, for services that stall on one they do not know."""
    import httpx

    return {"User-Agent": f"python-httpx/{httpx.__version__}"}


@contextmanager
def checking_reply_form(service: str) -> Iterator[None]:
    """Turn the errors that come from reading a malformed reply into a `ServiceError`."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, InputError) as error:
        message = f"{service} answered in an unexpected form ({type(error).__name__})"
        raise ServiceError(message, transient=True, may_be_billed=True) from error


def read_bounded(service: str, chunks: Iterator[bytes], max_bytes: int, seconds: float) -> bytes:
    """Join the chunks of a body, and raise once it is too large or too slow.

    The time limit ends a thread that its caller has abandoned, however slowly the bytes arrive.
    """
    give_up = time.monotonic() + seconds
    body = bytearray()
    for chunk in chunks:
        body += chunk
        if len(body) > max_bytes:
            raise _oversize(service, max_bytes)
        if time.monotonic() > give_up:
            raise OutOfTime(f"{service} did not finish in time", may_be_billed=True)
    return bytes(body)


def _oversize(service: str, max_bytes: int) -> ResponseTooLarge:
    return ResponseTooLarge(f"{service} sent more than {max_bytes:,} bytes", may_be_billed=True)


def _decompress(service: str, body: bytes, encoding: str, max_bytes: int) -> bytes:
    """Decompress a body, up to `max_bytes`.

    The Wayback Machine sends Brotli unasked, and conflicting headers, so gzip is told by its first bytes.
    """
    import brotli

    try:
        if encoding and body.startswith(_GZIP):
            body = zlib.decompressobj(wbits=31).decompress(body, max_bytes + 1)
        elif body and "br" in encoding:
            body = brotli.Decompressor().process(body, output_buffer_limit=max_bytes + 1)
    except (zlib.error, brotli.error):
        raise ServiceError(f"{service} sent a damaged body", transient=True, may_be_billed=True) from None
    if len(body) > max_bytes:
        raise _oversize(service, max_bytes)
    return body
