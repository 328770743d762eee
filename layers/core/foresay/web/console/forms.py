"""Reads the body of a POST to the console."""

from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from fastapi import Request
from starlette.datastructures import ImmutableMultiDict, UploadFile
from starlette.exceptions import HTTPException
from starlette.types import Message

from foresay.domain.text import well_formed
from foresay.web.console.headers import sends_json
from foresay.web.http import bounded_body, json_body

MAX_UPLOAD_BYTES = 4_000_000
"""Lambda takes 6 MB a request, and the gateway's base64 adds a third."""
TOO_LARGE = (
    f"file: is larger than {MAX_UPLOAD_BYTES // 1_000_000} MB. Compress it with gzip or zip,"
    " or store it with `foresay datasets add`"
)
MAX_FIELDS = 300
_FORM_OVERHEAD_BYTES = 50_000


@dataclass(frozen=True, slots=True)
class Posted:
    """The body of a POST: a form's text fields and its file, or a JSON object."""

    fields: ImmutableMultiDict[str, str] = field(default_factory=ImmutableMultiDict)
    filename: str | None = None
    file: bytes = b""
    json: dict[str, Any] | None = None

    def query(self, *without: str, **changes: str) -> str:
        """Return the fields that were filled in as a query string, for the page that shows them again.

        A browser can go back to such a page, and reload it, without being asked to send a form again.
        """
        dropped = {"csrf", *without, *changes}
        kept = [(name, value) for name, value in self.fields.multi_items() if name not in dropped]
        return urlencode([(name, value) for name, value in [*kept, *changes.items()] if value.strip()])

    def all(self, name: str) -> list[str]:
        """Return every value of a field that is not blank."""
        return [value.strip() for value in self.fields.getlist(name) if value.strip()]

    def text(self, name: str) -> str:
        """Return a field's first value, or "" if it has none."""
        return next(iter(self.all(name)), "")

    def lines(self, name: str) -> list[str]:
        """Return the lines of a field that are not blank."""
        return [line.strip() for line in self.text(name).split("\n") if line.strip()]

    def filled(self, *names: str) -> dict[str, Any]:
        """Return those of the named fields that were filled in, with their values."""
        return {name: self.text(name) for name in names if self.text(name)}


async def read_posted(request: Request) -> Posted:
    """Read a POST's body as JSON or as a form. A malformed one raises a 400, and too large a one a 413."""
    if sends_json(request):
        body = await json_body(request)
        if not isinstance(body, dict):
            raise HTTPException(400, "body: expected a JSON object")
        return Posted(json=body)
    body = await bounded_body(request, MAX_UPLOAD_BYTES + _FORM_OVERHEAD_BYTES, TOO_LARGE)

    async def receive() -> Message:
        return {"type": "http.request", "body": body}

    try:
        async with Request(request.scope, receive).form(max_files=1, max_fields=MAX_FIELDS) as form:
            texts = [(name, well_formed(text)) for name, text in form.multi_items() if isinstance(text, str)]
            upload = next((part for _, part in form.multi_items() if isinstance(part, UploadFile)), None)
            filename, file = (upload.filename, await upload.read()) if upload else (None, b"")
    except ValueError:
        raise HTTPException(400, "body: is not a valid form") from None
    if len(file) > MAX_UPLOAD_BYTES:
        raise HTTPException(413, TOO_LARGE)
    return Posted(ImmutableMultiDict(texts), filename, file)
