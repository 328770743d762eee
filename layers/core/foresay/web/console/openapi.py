"""The site's description. Routes read their own bounded bodies, so FastAPI has to be told their shapes."""

from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from foresay.backtest.config import ReplayConfig
from foresay.domain.event import EventBody
from foresay.web.api import PUBLIC_API_PATHS
from foresay.web.console.guard import PUBLIC_PAGES

_REF = "#/components/schemas/{model}"
_TEXT = {"type": "string"}
_MESSAGE = {"type": "object", "properties": {"role": _TEXT, "content": _TEXT}, "required": ["content"]}
_CHAT = {
    "type": "object",
    "description": 'An OpenAI chat request whose text has a title after "outcome of the event:"'
    ' and "- label" lines after "possible outcomes:".',
    "properties": {"messages": {"type": "array", "items": _MESSAGE}, "stream": {"type": "boolean"}},
    "required": ["messages"],
}
_PROBABILITY = {"type": "number", "minimum": 0, "maximum": 1}
_OUTCOME = {"type": "object", "properties": {"market": _TEXT, "probability": _PROBABILITY}}
_REPLY = {
    "type": "object",
    "properties": {
        "probabilities": {"type": "array", "items": _OUTCOME},
        "prediction": {"type": "object", "additionalProperties": _PROBABILITY},
        "p_yes": _PROBABILITY,
        "status": {"enum": ["ok", "degraded", "fallback"]},
        "reasons": {"type": "array", "items": _TEXT},
        **dict.fromkeys(("event_id", "rationale", "trace_id"), _TEXT),
    },
}

router = APIRouter()


def takes_json(model: str) -> dict[str, Any]:
    return _body("application/json", {"$ref": _REF.format(model=model)})


def takes_form(*names: str, file: str | None = None) -> dict[str, Any]:
    fields = dict.fromkeys(names, _TEXT) | ({file: {"type": "string", "format": "binary"}} if file else {})
    kind = "multipart/form-data" if file else "application/x-www-form-urlencoded"
    return _body(kind, {"type": "object", "properties": fields})


@router.get("/openapi.json")
def describe(request: Request) -> Response:
    """This description."""
    built = request.app.openapi()
    schemas = {**built["components"]["schemas"], "ChatRequest": _CHAT, "Reply": _REPLY}
    for model in (EventBody, ReplayConfig):
        schema = model.model_json_schema(ref_template=_REF)
        schemas |= schema.pop("$defs", {}) | {model.__name__: schema}
    paths = {
        path: {method: operation | _extras(path, method) for method, operation in operations.items()}
        for path, operations in built["paths"].items()
    }
    components = {"schemas": schemas, "securitySchemes": {"operator": {"type": "http", "scheme": "bearer"}}}
    return JSONResponse(built | {"paths": paths, "components": components})


def _extras(path: str, method: str) -> dict[str, Any]:
    if path == "/predict":
        content = {"application/json": {"schema": {"$ref": _REF.format(model="Reply")}}}
        return takes_json("EventBody") | {
            "responses": {"200": {"description": "The forecast", "content": content}}
        }
    if path in PUBLIC_API_PATHS:
        return takes_json("ChatRequest") if method == "post" else {}
    return {} if path in PUBLIC_PAGES else {"security": [{"operator": []}]}


def _body(kind: str, schema: dict[str, Any]) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": {kind: {"schema": schema}}}}
