"""Forecasts one event from Python."""

from collections.abc import Mapping
from typing import Any

from foresay.domain.event import read_event
from foresay.domain.shape import read_shape
from foresay.forecasting.variants import resolve_settings
from foresay.live.reply import reply_body
from foresay.live.service import Answer
from foresay.runtime.deadline import Deadline
from foresay.wiring import App, open_app


def predict(
    event: Mapping[str, Any],
    *,
    variant: str | None = None,
    as_of: str | None = None,
    since: str | None = None,
    shape: str | None = None,
) -> dict[str, Any]:
    """Forecast one event, given and answered as at `POST /predict`.

    `shape` is `one_wins`, `at_most` or `independent`, and is imposed. Settings come from the environment.
    """
    return reply_body(answer_event(open_app(), event, variant, as_of, since, shape))


def answer_event(
    app: App, body: Any, typed: str | None, as_of: str | None, since: str | None, shape: str | None = None
) -> Answer:
    """Forecast the event in a request's body. `as_of` and `shape` replace any that the body gives."""
    variant = app.variant(typed)
    if since is not None:
        variant = resolve_settings(variant.model_dump() | {"since": since}, app.names.files)
    if as_of is not None and isinstance(body, Mapping):
        body = {**body, "as_of_date": as_of}
    if shape is not None and isinstance(body, Mapping):
        body = {**body, "shape": read_shape(shape).value}
    event = read_event(body)
    app.service.history(variant.history)
    return app.service.predict(event, variant, app.public_budget(), Deadline(app.settings.foresay_deadline_s))
