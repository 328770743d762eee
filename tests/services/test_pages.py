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
