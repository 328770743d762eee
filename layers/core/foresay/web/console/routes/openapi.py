"""The route that serves the site's OpenAPI description."""

from fastapi import APIRouter, Request, Response
from fastapi.openapi.constants import REF_TEMPLATE
from fastapi.responses import JSONResponse

from foresay.backtest.config import ReplayConfig
from foresay.domain.event import EventBody
from foresay.web.schemas import ChatRequest, Reply

router = APIRouter()


class Order(ReplayConfig):
    """The datasets, variants and limits of a run."""


@router.get("/openapi.json")
def describe(request: Request) -> Response:
    """Describe every route of the site."""
    document = request.app.openapi()
    # FastAPI collects only the bodies that it parses itself.
    for model in (EventBody, ChatRequest, Order, Reply):
        schema = model.model_json_schema(ref_template=REF_TEMPLATE)
        document["components"]["schemas"] |= schema.pop("$defs", {}) | {model.__name__: schema}
    return JSONResponse(document)
