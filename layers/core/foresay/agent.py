"""Foresay as an agent for Prophet Arena's SDK, to use with `prophet eval` and `prophet run`."""

import logging
import uuid
from datetime import datetime, timedelta
from pathlib import Path

import arena

from foresay.backtest.config import DEFAULT_MAX_USD
from foresay.backtest.work import FORECAST_TIMEOUT_S
from foresay.domain.cutoff import CutoffOrigin, choose_cutoff
from foresay.domain.errors import InputError
from foresay.domain.forecast import Forecast, Status
from foresay.domain.times import as_utc, read_time
from foresay.domain.trace import Origin
from foresay.forecasting.harness import ForecastRequest
from foresay.live.arena.windows import read_arena_event
from foresay.runtime.deadline import Deadline
from foresay.services.arena import TRACK, Window, from_sdk_event
from foresay.settings import read_settings
from foresay.storage.ledger import Budget, micros
from foresay.wiring import App

# Shorter than a replay's, since the sources of an event's last window are from just before its close.
_LEAD = timedelta(days=1)

log = logging.getLogger(__name__)


class ForesayAgent(arena.Agent):
    """An `arena.Agent` that forecasts with Foresay's pipeline.

    An open window is forecast live. A past event is forecast from only its recorded sources and prices.

    `variant` defaults to the served one, and `max_usd` caps one evaluation. The SDK hides when a snapshot
    was taken: pass the `dataset` being evaluated, and that time is read from its records. An event
    that the variant's model may have been trained on is refused, unless `allow_contaminated` is set.
    """

    track = TRACK

    def __init__(
        self,
        variant: str | None = None,
        *,
        name: str | None = None,
        max_usd: float = DEFAULT_MAX_USD,
        dataset: arena.datasets.Dataset | None = None,
        allow_contaminated: bool = False,
    ) -> None:
        self._app = app = App(read_settings(Path(".env")), own_files=True)
        super().__init__(name or app.settings.foresay_arena_agent)
        self._variant = app.variant(variant) if variant else app.served.get(Deadline(FORECAST_TIMEOUT_S))
        self._max_usd = max_usd
        self._allow_contaminated = allow_contaminated
        self._taken_at = {
            (event.slug, window["round"]): read_time(window["taken_at"], "taken_at").first
            for event in dataset or ()
            for window in event.raw.get("windows", ())
            if window.get("taken_at")
        }
        self.setup()

    def setup(self) -> None:
        """Start an evaluation with a new budget and no warnings."""
        self._budget = Budget(f"eval/{uuid.uuid4().hex}", micros(self._max_usd), "max_usd")
        self._warnings: list[str] = []

    def teardown(self) -> None:
        """Log the evaluation's warnings, since the SDK's report has no place for them."""
        for note in dict.fromkeys(self._warnings):
            log.warning("warning: %s (%d forecasts)", note, self._warnings.count(note))

    def forecast(self, event: arena.Event) -> arena.Forecast:
        """Forecast one event. If the models fail, the baseline answers and a warning is kept."""
        closes_at = as_utc(event.window_closes_at or event.close_at)
        is_open = event.state in (None, "open") and closes_at > self._app.clock.now()
        forecast = self._forecast_live(event, closes_at) if is_open else self._forecast_past(event)
        # The SDK leaves an event that raises out of the score, which would flatter it.
        if forecast.status is Status.FALLBACK:
            self._warnings.append(f"the baseline answered: {', '.join(forecast.reasons)}")
        return arena.Forecast(probabilities=forecast.probabilities, rationale=forecast.rationale)

    def _forecast_live(self, event: arena.Event, closes_at: datetime) -> Forecast:
        app, loop = self._app, self._app.scheduled_jobs.poller.loop
        window = Window(from_sdk_event(event), event.window or 0, closes_at, app.clock.now())
        with loop.leases.hold(loop.venue.lease_name(window)) as lease:
            return loop.forecast(window, lease, self._variant)

    def _forecast_past(self, event: arena.Event) -> Forecast:
        as_of, origin = self._cutoff(event)
        search = "none" if self._variant.search == "none" else "frozen"
        variant = self._variant.model_copy(update={"search": search, "history": ()})
        training = self._app.harness.training_cutoff(variant)
        if training and training.contaminates(as_of) and not self._allow_contaminated:
            raise InputError(
                f"{event.slug}: is contaminated, since {training.why}; choose an older model, or pass"
                " allow_contaminated=True to forecast it with that doubt",
                field="variant",
            )
        # The quote is never None, even when it is empty, so no price is looked up.
        question, supplied = read_arena_event(from_sdk_event(event), as_of)
        request = ForecastRequest(question, supplied, variant, Origin.REPLAY, as_of, origin)
        forecast = self._app.service.run_and_save(
            request, self._budget, Deadline(FORECAST_TIMEOUT_S)
        ).forecast
        self._warnings += [f"the doubt {doubt}" for doubt in forecast.doubts]
        return forecast

    def _cutoff(self, event: arena.Event) -> tuple[datetime, CutoffOrigin]:
        """Return a past event's cutoff, and where it came from.

        The SDK hides when a snapshot was taken, so without the dataset it is dated at its window's close.
        An event's `close_at` is its actual close, and so is that of a window which lasts until then.
        """
        closed_at, snapshot = as_utc(event.close_at), self._taken_at.get((event.slug, event.window))
        if not snapshot and event.window_closes_at and as_utc(event.window_closes_at) < closed_at:
            snapshot = as_utc(event.window_closes_at)
        chosen = choose_cutoff(_LEAD, snapshot=snapshot, ended_at=closed_at)
        assert chosen
        return chosen
