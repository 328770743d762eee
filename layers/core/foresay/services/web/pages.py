"""Fetches web pages as they are today, from public hosts only: their addresses come from strangers."""

import ipaddress
import socket
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import SplitResult, urljoin, urlsplit

from foresay.domain.errors import ServiceError
from foresay.runtime.deadline import Deadline
from foresay.services.http import Http, HttpResponse

MAX_PAGE_BYTES = 3_000_000
_PAGE_S = 10
_MAX_HOPS = 5
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_IPV6_UNICAST = ipaddress.ip_network("2000::/3")


def resolve(host: str) -> list[str]:
    """Look up a host's IP addresses."""
    return [str(entry[4][0]) for entry in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]


@dataclass
class Pages:
    """Fetches live web pages, and refuses private and local addresses."""

    http: Http
    resolver: Callable[[str], list[str]] = resolve

    def fetch(self, url: str, deadline: Deadline, method: str = "GET") -> HttpResponse:
        """Fetch a page within ten seconds, checking the address again at each redirect."""
        # Imported here, since a start with no research has no use for it.
        from foresay.services.web.cookies import Cookies

        deadline = deadline.within(_PAGE_S)
        cookies, headers = Cookies(), dict[str, str]()
        for _ in range(_MAX_HOPS):
            try:
                reply = self._send(method, urlsplit(url), headers, deadline)
                if not (300 <= reply.status < 400 and "location" in reply.headers):
                    return reply.ok()
                cookies.keep(url, reply)
                url = urljoin(url, reply.headers["location"])
                headers = cookies.headers_for(url)
            except (ValueError, OSError) as error:
                raise ServiceError(f"{url[:200]} cannot be fetched: {error}") from error
        raise ServiceError("the page redirects too many times")

    def _send(
        self, method: str, parts: SplitResult, headers: dict[str, str], deadline: Deadline
    ) -> HttpResponse:
        host = (parts.hostname or "").rstrip(".")
        is_web = parts.scheme in ("http", "https") and parts.port in (None, 80, 443)
        if not is_web or not _may_be_public(host):
            raise ValueError("it is not a public web address")
        target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        if self.http.services_url:
            url = self.http.url("web", "", f"/{host}{target}")
            return self.http.send(
                "the page", method, url, deadline, max_bytes=MAX_PAGE_BYTES, headers=headers
            )
        addresses = deadline.run(lambda: self.resolver(host), "the name lookup")
        if not addresses or not all(map(_is_public, addresses)):
            raise ValueError("it is not a public web address")
        # Connect to the address just checked, since a second lookup could give another.
        address = min(addresses, key=lambda candidate: ":" in candidate)
        url = f"{parts.scheme}://{f'[{address}]' if ':' in address else address}{target}"
        name = host.encode("idna").decode()
        # A kept connection would be reused for another name on the same address.
        headers = headers | {"Host": name, "Connection": "close"}
        options = {"headers": headers, "extensions": {"sni_hostname": name}}
        return self.http.send("the page", method, url, deadline, max_bytes=MAX_PAGE_BYTES, **options)


def _may_be_public(host: str) -> bool:
    """Tell whether a host could be public, from its spelling alone."""
    try:
        return _is_public(host)
    except ValueError:
        suffix = host.rpartition(".")[2]
        return "." in host and suffix[:1].isalpha() and suffix not in ("localhost", "local", "internal")


def _is_public(text: str) -> bool:
    address = ipaddress.ip_address(text)
    if isinstance(address, ipaddress.IPv6Address) and (address.ipv4_mapped or address in _NAT64):
        address = ipaddress.IPv4Address(int(address) & 0xFFFFFFFF)
    # Other IPv6 addresses can wrap a private IPv4 one or be local to a site, and still count as global.
    if isinstance(address, ipaddress.IPv6Address) and (address not in _IPV6_UNICAST or address.sixtofour):
        return False
    return address.is_global and not address.is_multicast
