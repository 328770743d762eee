"""Content negotiation, and the security headers that every page carries."""

import base64
import hashlib

from fastapi import Request

STYLESHEET_PATH = "/console.css"


def content_policy(*, style: bytes | None = None, script: bytes | None = None) -> str:
    """Build a content security policy that allows this site's stylesheet, and no script.

    A page that carries its own `style` or `script` is allowed exactly that text, by its hash.
    `data:` images are allowed for the icon, which is written into the page.
    """
    styles = "'self'" if style is None else _by_hash(style)
    sources = f"default-src 'none'; style-src {styles}; img-src 'self' data:"
    if script:
        sources += f"; script-src {_by_hash(script)}; connect-src 'self'"
    return f"{sources}; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"


def _by_hash(text: bytes) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text).digest()).decode()}'"


HEADERS = {
    "Content-Security-Policy": content_policy(),
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def from_browser(request: Request) -> bool:
    """Return whether the request accepts HTML, as a browser's does."""
    return "text/html" in request.headers.get("accept", "").lower()


def sends_json(request: Request) -> bool:
    """Return whether the request's body is declared as JSON."""
    return request.headers.get("content-type", "").lower().startswith("application/json")


def wants_json(request: Request) -> bool:
    """Return whether to reply in JSON: the request accepts or sends it, and is not a browser's."""
    asked = "application/json" in request.headers.get("accept", "").lower()
    return (asked or sends_json(request)) and not from_browser(request)
