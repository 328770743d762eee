"""What every provider's client is built from, and the reading of a refused request."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from foresay.domain.errors import KeyRejected, ServiceError
from foresay.llm.chat import ChatRequest, SchemaRefused
from foresay.services.http import Http, HttpResponse

Variables = Callable[[str], str | None]
"""Returns the value of a setting, such as `ANTHROPIC_API_KEY`, or None if it is not set."""

SCHEMA_RATE_LIMIT = "compilation rate limit"
"""Anthropic's words for too many new schemas. It sends them with a 400, though waiting helps."""
_ABOUT_THE_SCHEMA = re.compile(
    rb"schema|response.format|output_config\.format|output.format|structured.output|grammar", re.IGNORECASE
)


@dataclass(frozen=True, slots=True)
class Connection:
    """A provider's address and key."""

    http: Http
    service: str
    url: str
    key: str | None = field(default=None, repr=False)
    key_variable: str | None = None
    variables: Variables = lambda name: None

    def rejected(self, response: HttpResponse, model: str = "", advice: str = "") -> KeyRejected:
        """Return the error for a refusal that every later call would meet too."""
        what = self.key_variable if self.key else "the call"
        purpose = f" for {model}" if model else ""
        said = f"{self.service} refused {what}{purpose} ({response.status}): {response.excerpt()}"
        if model and response.status == 404:
            advice = "Check the model's name and the service's address."
        return KeyRejected(f"{said} {advice}".strip(), setting=self.key_variable or "")


def check_schema(chat: ChatRequest | None, response: HttpResponse) -> None:
    """Raise `SchemaRefused` if the response says that the request's schema is why it failed."""
    if response.status == 400 and SCHEMA_RATE_LIMIT.encode() in response.body:
        raise ServiceError(
            f"{response.service} answered 400: {response.excerpt()}", status=429, transient=True
        )
    if chat and chat.schema and response.status in (400, 422) and _ABOUT_THE_SCHEMA.search(response.body):
        message = f"{response.service} answered {response.status}: {response.excerpt()}"
        raise SchemaRefused(message, status=response.status)
