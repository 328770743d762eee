"""The FastAPI dependencies and parameter types that the console's routes share."""

from typing import Annotated, cast

from fastapi import Depends, Query, Request

from foresay.web.console.auth.access import Access
from foresay.web.console.forms import Posted
from foresay.wiring import App


def app_of(request: Request) -> App:
    """Return the application that serves this request."""
    return cast(App, request.app.state.get_app())


def access_of(request: Request) -> Access:
    """Return the site's session handling."""
    return cast(Access, request.app.state.access)


async def _posted(request: Request) -> Posted:
    """Return the POST body, which the guard has already read for its CSRF check."""
    return cast(Posted, request.state.posted)


async def _queried(request: Request) -> Posted:
    """Return the query string as a form, for a page that shows a form as it was filled in."""
    return Posted(request.query_params)


AppDep = Annotated[App, Depends(app_of)]
PostedDep = Annotated[Posted, Depends(_posted)]
QueriedDep = Annotated[Posted, Depends(_queried)]
# The length fits a key of the table. A filter that is left blank arrives as "".
ShortText = Annotated[str, Query(max_length=200)]
LongText = Annotated[str, Query(max_length=2000)]
PageSize = Annotated[int, Query(ge=1, le=200)]
