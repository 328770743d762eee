"""Renders the console's templates, which share the report's macros and filters."""

import re
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode, urlsplit

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader
from markupsafe import Markup, escape

from foresay.domain.forecast import MICROS_PER_USD
from foresay.domain.records import digest
from foresay.domain.scale import Scale
from foresay.domain.text import clip, well_formed
from foresay.scoring import figures, report
from foresay.scoring.filters import FIELDS
from foresay.web.console.headers import HEADERS, STYLESHEET_PATH, content_policy
from foresay.web.console.wording import LABELS, in_form_words, run_note, step_name

# The gateway takes 10 KB for the address and the headers together.
LONGEST_ADDRESS = 6000
_WEB_URL = re.compile(r"https?://[^\s\x00-\x1f\\]+", re.IGNORECASE)


def render(
    request: Request, name: str, values: Mapping[str, Any], status: int = 200, *, address: str = ""
) -> HTMLResponse:
    """Render the named template as a page with the security headers.

    A page that answers a POST goes into the browser's history as `address`, so that Back and Reload fetch
    that and do not send the form again.
    """
    operator = getattr(request.state, "operator", None)

    def here(**changes: object) -> str:
        """Return this page's address with some query parameters changed."""
        query = {key: value for key, value in {**request.query_params, **changes}.items() if value}
        return f"{request.scope['path']}?{urlencode(query)}".removesuffix("?")

    script = asset("history.js") if request.method == "POST" else ""
    # A long form does not fit in an address, and comes back empty.
    address = address if len(address) <= LONGEST_ADDRESS else address.partition("?")[0]
    template = _environment().get_template(f"{name}.html")
    html = template.render(values, operator=operator, here=here, history_script=script, address=address)
    policy = {"Content-Security-Policy": content_policy(script=script.encode())}
    return HTMLResponse(well_formed(html), status, HEADERS | policy)


@cache
def stylesheet() -> str:
    """Return the report's stylesheet followed by the console's own."""
    return report.stylesheet() + asset("console.css")


@cache
def asset(name: str) -> str:
    """Return the text of a file that is kept beside the templates."""
    return (files("foresay.web.console") / "templates" / name).read_text(encoding="utf-8")


def host(url: str) -> str:
    """Return the host of an http(s) URL, or "" for any address that is unsafe to link to."""
    try:
        return (urlsplit(url).hostname or "") if _WEB_URL.fullmatch(url) else ""
    except ValueError:
        return ""


def dollars(micros: int) -> str:
    """Format millionths of a dollar as dollars."""
    return figures.usd(micros / MICROS_PER_USD)


def duration(seconds: float | None) -> str:
    """Format seconds as "250 ms" or "1.5 s"."""
    if seconds is None:
        return figures.UNKNOWN
    return f"{seconds * 1000:.0f} ms" if seconds < 0.9995 else f"{seconds:,.1f} s"


def quantity(value: float | str) -> str:
    """Format a value as a person reads it. Text is a date in ISO 8601, of which the day is kept."""
    return value.partition("T")[0] if isinstance(value, str) else Scale().shown(value)


def prose(message: str) -> Markup:
    """Escape a message, word it for the forms, and show the commands that it puts in backticks as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(in_form_words(message)))))


_FILTERS = (clip, dollars, duration, host, in_form_words, prose, quantity, run_note, step_name)


@cache
def _environment() -> Environment:
    built = report.environment(PackageLoader("foresay.web.console"))
    built.filters.update({function.__name__: function for function in _FILTERS})
    built.globals.update(LABELS=LABELS, FILTER_FIELDS=FIELDS, reworded=run_note)
    built.globals["stylesheet_url"] = f"{STYLESHEET_PATH}?v={digest(stylesheet())[:8]}"
    return built
