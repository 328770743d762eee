"""What every Lambda function shares: the logger, metrics and an `App` with secrets from SSM."""

import gc
import logging
import os
import time
from typing import Any

from aws_lambda_powertools.logging import Logger
from aws_lambda_powertools.logging.utils import copy_config_to_registered_loggers
from aws_lambda_powertools.metrics import MetricUnit, single_metric

from foresay.domain.errors import ForesayError
from foresay.domain.forecast import Status
from foresay.domain.trace import Trace
from foresay.runtime.deadline import Deadline
from foresay.settings import Settings, read_settings
from foresay.storage.text_files import USER_TABLES
from foresay.wiring import App

SECRETS_MAX_AGE_S = 300
# How long to wait for SSM. A request must fit a cold start and a forecast into the gateway's 30 s too.
_REQUEST_WAIT_S, _TASK_WAIT_S = 4, 45

logger = Logger()
logging.getLogger("foresay")
copy_config_to_registered_loggers(logger, include={"foresay"})


class _AppCache:
    """Keeps one `App` between invocations, and rebuilds it when the secrets change."""

    def __init__(self) -> None:
        self._app: App | None = None
        self._fresh_until = 0.0
        self._tables: list[bytes | None] = [None] * len(USER_TABLES)

    def __call__(self) -> App:
        """Return the app for a state machine's step. Unreadable secrets raise, so the step is retried."""
        return self._with_secrets(_TASK_WAIT_S)

    def with_current_tables(self) -> App:
        """Return the app for a step of a run, rebuilt if `models.toml` or another table has been edited."""
        app = self()
        tables = [app.store.blobs.get(name) for name in USER_TABLES]
        if tables != self._tables:
            app = self._app = _build(app.settings)
            self._tables = tables
        return app

    def for_request(self) -> App:
        """Return the app for an HTTP request. If the secrets cannot be read, it has no keys."""
        try:
            return self._with_secrets(_REQUEST_WAIT_S)
        except ForesayError:
            # With no keys the answer is a fallback that says so, never a quiet change of variant.
            app = _build(read_settings(foresay_variant=os.environ.get("FORESAY_VARIANT") or "panel"))
            # No token could be checked, so the caller may be a stranger.
            app.service.scored = app.has_its_secrets = False
            return app

    def _with_secrets(self, wait_s: float) -> App:
        """Return the app, rereading the secrets when they are stale. If SSM fails, the last app is kept."""
        if self._app and time.monotonic() < self._fresh_until:
            return self._app
        try:
            settings = read_settings(**Deadline(wait_s).run(_secrets, "reading the secrets"))
        except ForesayError as error:
            logger.error("the secrets could not be read", cause=str(error))
            if not self._app:
                raise
            return self._app
        if not self._app:
            self._app = _build(settings)
            # What a cold start made lives as long as the process, so no collection need go through it.
            gc.freeze()
        elif settings != self._app.settings:
            self._app = _build(settings)
        self._fresh_until = time.monotonic() + SECRETS_MAX_AGE_S
        return self._app


current_app = _AppCache()


def count(metric: str) -> None:
    """Add one to a CloudWatch metric."""
    with single_metric(name=metric, unit=MetricUnit.Count, value=1, namespace="Foresay"):
        pass


def _build(settings: Settings) -> App:
    app = App(settings)
    app.service.on_trace = _log_forecast
    return app


def _secrets() -> dict[str, Any]:
    """Read the secrets under the SSM paths that FORESAY_SECRETS lists."""
    paths = os.environ.get("FORESAY_SECRETS")
    if not paths:
        return {}
    from aws_lambda_powertools.utilities.parameters import SSMProvider
    from aws_lambda_powertools.utilities.parameters.exceptions import GetParameterError

    from foresay.storage.aws import aws_client

    provider = SSMProvider(boto3_client=aws_client("ssm"))
    try:
        found = [provider.get_multiple(path, decrypt=True, force_fetch=True) for path in paths.split(",")]
    except GetParameterError as error:
        raise ForesayError(str(error)) from None
    return {name.lower(): value for each in found for name, value in each.items()}


def _log_forecast(trace: Trace) -> None:
    forecast = trace.forecast
    logger.info(
        "forecast",
        trace_id=trace.trace_id,
        origin=trace.origin,
        status=forecast.status,
        reasons=forecast.reasons,
        seconds=round(trace.seconds, 3),
        cost_micros=forecast.cost_micros,
    )
    count("Forecasts")
    if forecast.status is Status.FALLBACK:
        count("Fallbacks")
