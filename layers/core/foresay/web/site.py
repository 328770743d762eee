"""The whole site: the public API, the landing page and the operator's console."""

from fastapi import FastAPI

from foresay.web.api import GetApp, create_api
from foresay.web.console.auth.access import Access
from foresay.web.console.auth.guard import OPERATOR_ONLY, Guard
from foresay.web.console.replies import show_errors_to_browsers
from foresay.web.console.routes import (
    assets,
    compare,
    dashboard,
    datasets,
    downloads,
    events,
    login,
    new_runs,
    openapi,
    runs,
    studies,
    traces,
)
from foresay.web.landing import add_landing


def create_site(
    get_app: GetApp, *, login_code: str | None = None, predict_token: str | None = None
) -> FastAPI:
    """Build the site.

    While no console token is set, `login_code` signs one browser in, at `/login?code=`.
    `predict_token` is given where others can reach the site, and guards its spending unless another is set.
    """
    site = create_api(get_app, exposed=bool(predict_token), made_token=predict_token)
    site.state.get_app, site.state.access = get_app, Access(login_code)
    add_landing(site, get_app)
    for public in (login, assets):
        site.include_router(public.router)
    for private in (
        dashboard,
        traces,
        datasets,
        new_runs,
        runs,
        downloads,
        studies,
        compare,
        events,
        openapi,
    ):
        site.include_router(private.router, dependencies=[OPERATOR_ONLY])
    show_errors_to_browsers(site)
    site.add_middleware(Guard)
    return site
