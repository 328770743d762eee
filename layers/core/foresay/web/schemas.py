"""The bodies that `/openapi.json` describes.

Routes read their own bodies, to check the token and the size first and to accept any content type. So
these models only describe, and each route names its body with `takes_json` or `takes_form`.
"""

from typing import Annotated, Any, Literal

from fastapi.openapi.constants import REF_PREFIX
from pydantic import BaseModel, ConfigDict, Field

Probability = Annotated[float, Field(ge=0, le=1)]


class _Described(BaseModel):
    # Only `/openapi.json` needs these built, and a cold start should not wait for that.
    model_config = ConfigDict(defer_build=True)


class ChatMessage(_Described):
    """One message of a chat request."""

    role: str = "user"
    content: str


class ChatRequest(_Described):
    """An OpenAI chat request that describes a question.

    Its text has a title after "outcome of the event:" and "- label" lines after "possible outcomes:".
    """

    messages: list[ChatMessage]
    stream: bool = False


class OutcomeProbability(_Described):
    """The probability of one outcome, which the arena calls a market."""

    market: str
    probability: Probability


class Reply(_Described):
    """A forecast, in each of the forms that the arena's clients read."""

    probabilities: list[OutcomeProbability] = []
    prediction: dict[str, Probability] = {}
    p_yes: Probability | None = None
    quantiles: dict[str, float | str] | None = Field(
        None, description="For a number or a date, in their place."
    )
    is_guess: bool = Field(False, description="True if the quantiles follow only from the bounds.")
    status: Literal["ok", "degraded", "fallback"]
    reasons: list[str]
    contaminated: bool
    doubts: list[str] = Field(description="The codes of the reasons why it may not be believed.")
    event_id: str
    rationale: str
    trace_id: str
    unread_keys: list[str] = Field([], description="The first keys of the request that were not read.")


def takes_json(model: str) -> dict[str, Any]:
    """Return the `openapi_extra` of a route whose body is the named JSON schema."""
    return _request_body("application/json", {"$ref": REF_PREFIX + model})


def gives_json(model: str) -> dict[str, Any]:
    """Return the `openapi_extra` of a route that answers with the named JSON schema."""
    content = {"application/json": {"schema": {"$ref": REF_PREFIX + model}}}
    return {"responses": {"200": {"content": content}}}


def takes_form(*names: str, file: str | None = None) -> dict[str, Any]:
    """Return the `openapi_extra` of a route whose body is a form with these text fields."""
    fields = {name: {"type": "string"} for name in names}
    if file:
        fields[file] = {"type": "string", "format": "binary"}
    media_type = "multipart/form-data" if file else "application/x-www-form-urlencoded"
    return _request_body(media_type, {"type": "object", "properties": fields})


def _request_body(media_type: str, schema: dict[str, Any]) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": {media_type: {"schema": schema}}}}
