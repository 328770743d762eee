"""The guard on live fetches. No request here leaves the process: sending is recorded instead."""

import pytest

from foresay.domain.errors import ServiceError
from foresay.runtime.deadline import Deadline
from foresay.services.http import Http, HttpResponse
from foresay.services.web.pages import MAX_PAGE_BYTES, Pages
from tests.fakes.server import Response

PUBLIC = "93.184.215.14"


class Recording(Http):
    def __init__(self, *replies):
        super().__init__()
        self.replies, self.sent = iter(replies), []

    def send(self, service, method, url, deadline, **options):
        self.sent.append((url, options["headers"]["Host"], options["extensions"]["sni_hostname"]))
        return next(self.replies)


@pytest.mark.parametrize(
    "url",
    [
        "http://127.0.0.1/",
        "http://[::1]/",
        "http://localhost/",
        "http://2130706433/",
        "http://0x7f.1/",
        "http://a.example:22/",
        "file:///a",
        "http://[::ffff:127.0.0.1]/",
    ],
)
def test_an_address_that_is_not_public_is_refused(url):
    http = Recording()
    with pytest.raises(ServiceError, match="not a public"):
        Pages(http, lambda host: [PUBLIC]).fetch(url, Deadline(5))
    assert http.sent == []


def test_each_hop_is_checked_and_pinned_to_the_address_checked():
    addresses = {"a.example": [PUBLIC], "inside.example": [PUBLIC, "127.0.0.2"]}
    http = Recording(HttpResponse("page", 302, {"location": "https://inside.example/"}, b""))
    with pytest.raises(ServiceError, match="not a public"):
        Pages(http, addresses.get).fetch("https://a.example/x?y=1", Deadline(5))
    assert http.sent == [(f"https://{PUBLIC}/x?y=1", "a.example", "a.example")]


@pytest.mark.parametrize(
    ("fault", "cause"), [(Response(b"x" * (MAX_PAGE_BYTES + 1)), "more than"), ("hang", "in time|Timeout")]
)
def test_a_page_is_bounded_in_size_and_time(server, fault, cause):
    server.fail("web", fault)
    with pytest.raises(ServiceError, match=cause):
        Pages(Http(server.url)).fetch("https://a.example/", Deadline(0.8))


def cookies_sent(server):
    return [request.headers.get("cookie") for request in server.calls("web")]


def test_a_page_does_not_depend_on_the_pages_read_before_it(server):
    server.services["web"] = lambda request: Response("text", headers={"set-cookie": "read=1; Path=/"})
    pages = Pages(Http(server.url))
    for url in ("https://a.example/", "https://a.example/", "https://b.example/"):
        pages.fetch(url, Deadline(30))
    assert cookies_sent(server) == [None, None, None]


@pytest.mark.parametrize(
    ("location", "cookie", "sent"),
    [
        ("/story", "pass=1; Path=/; Expires=Fri, 01 Jan 2100 00:00:00 GMT", "pass=1"),
        ("https://www.a.example/story", "pass=1; Path=/; Domain=a.example", "pass=1"),
        ("https://b.example/story", "pass=1; Path=/", None),
        ("https://b.example/story", "pass=1; Path=/; Domain=b.example", None),
    ],
)
def test_a_redirect_carries_its_cookies_to_the_same_site_only(server, location, cookie, sent):
    server.fail("web", Response(b"", 302, {"location": location, "set-cookie": cookie}))
    server.fail("web", Response("text"))
    assert Pages(Http(server.url)).fetch("https://a.example/", Deadline(30)).body == b"text"
    assert cookies_sent(server) == [None, sent]


@pytest.mark.parametrize("cookie", ["", "=", "pass=\xe9", "pass=1; Expires=never; Max-Age=x", "pass=1; Port"])
def test_an_odd_cookie_does_not_cost_the_page(server, cookie):
    server.fail("web", Response(b"", 302, {"location": "/story", "set-cookie": cookie}))
    server.fail("web", Response("text"))
    assert Pages(Http(server.url)).fetch("https://a.example/", Deadline(30)).body == b"text"
