"""The public front page."""

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse

from foresay.web.api import GetApp, deployment_info
from foresay.web.console.headers import HEADERS, wants_json


def add_landing(api: FastAPI, get_app: GetApp) -> None:
    """Add the front page to `api`, at `/`."""

    @api.get("/")
    def landing(request: Request) -> Response:
        """Show what Foresay is and how to call it."""
        app = get_app()
        facts = {"name": "Foresay"} | deployment_info(app)
        if wants_json(request):
            return JSONResponse(facts, headers=HEADERS)
        # Imported late: this module loads with `/predict`, whose cold start should not pay for Jinja.
        from foresay.web.console.rendering import render

        needs_token = app.settings.foresay_predict_token is not None
        return render(request, "landing", facts | {"url": str(request.base_url), "needs_token": needs_token})
