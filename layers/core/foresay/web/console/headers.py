"""Content negotiation, and the security headers that every page carries."""

from fastapi import Request

STYLESHEET_PATH = "/console.css"


def content_policy(style: str = "'self'") -> str:
    """Build a content security policy that allows no script, and styles only from `style`.

    `data:` images are allowed for the icon, which is written into the page.
    """
    sources = f"default-src 'none'; style-src {style}; img-src 'self' data:"
    return f"{sources}; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"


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
