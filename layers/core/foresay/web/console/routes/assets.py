"""The route that serves the console's stylesheet."""

from fastapi import APIRouter, Response

from foresay.web.console.headers import STYLESHEET_PATH
from foresay.web.console.rendering import stylesheet

router = APIRouter()


@router.get(STYLESHEET_PATH)
def styles() -> Response:
    """Serve the stylesheet."""
    # Pages ask for it by its hash, so a browser may keep it.
    return Response(stylesheet(), media_type="text/css", headers={"Cache-Control": "public, max-age=86400"})
