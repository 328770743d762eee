"""The cookies of one page fetch. Some sites set one and redirect, to check that it comes back."""

from email.message import Message
from http.cookiejar import CookieJar
from io import BytesIO
from typing import Any
from urllib.request import Request
from urllib.response import addinfourl

from foresay.services.http import HttpResponse


class Cookies:
    """Keeps cookies by a page's own address, since the request itself goes to an IP that sites may share."""

    def __init__(self) -> None:
        self._jar = CookieJar()

    def keep(self, url: str, reply: HttpResponse) -> None:
        """Keep the cookies that `url` set in its reply. One that is not ASCII could not be sent back."""
        headers = Message()
        for cookie in filter(str.isascii, reply.set_cookies):
            headers["Set-Cookie"] = cookie
        response: Any = addinfourl(BytesIO(), headers, url)
        self._jar.extract_cookies(response, Request(url))

    def headers_for(self, url: str) -> dict[str, str]:
        """Return the Cookie header to send to `url`, if it has any cookies."""
        request = Request(url)
        self._jar.add_cookie_header(request)
        return dict(request.header_items())
