"""The public front page. It shares a function with `/predict`, so it loads its templates only when asked."""

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse

from foresay.runtime.deadline import Deadline
from foresay.version import __version__
from foresay.web.api import GetApp
from foresay.web.console.headers import HEADERS, wants_json


def add_landing(api: FastAPI, get_app: GetApp) -> None:
    @api.get("/")
    def landing(request: Request) -> Response:
        """What this is, and how to call it."""
        app = get_app()
        variant = app.served.get(Deadline(app.settings.foresay_deadline_s))
        facts = {"name": "Foresay", "variant": variant.name, "commit": app.commit, "version": __version__}
        if wants_json(request):
            return JSONResponse(facts, headers=HEADERS)
        from foresay.web.console.rendering import render

        needs_token = app.settings.foresay_predict_token is not None
        return render(request, "landing", facts | {"url": str(request.base_url), "needs_token": needs_token})
