"""Builds the paper trader that `foresay trade` runs. It needs the extra `foresay[trade]`."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ai_prophet_core import DEFAULT_API_URL
from filelock import FileLock, Timeout

from foresay.domain.errors import FieldError
from foresay.domain.records import digest
from foresay.domain.variant import Variant
from foresay.live.leases import Busy, Leases
from foresay.trading.decision import Strategy
from foresay.trading.paper.dry_run import InventedTrack, invented_forecasts
from foresay.trading.paper.forecasts import MarketForecaster
from foresay.trading.paper.records import TickLog
from foresay.trading.paper.risk import Caps
from foresay.trading.paper.track import ArenaTrack
from foresay.trading.paper.trader import Trader
from foresay.wiring import App

# No slug starts with an underscore, so a dry run cannot touch an experiment's files.
_DRY_RUN = "_dry-run"


@contextmanager
def arena_trader(
    app: App, slug: str, variant: Variant, strategy: Strategy, caps: Caps, limit: int | None, workers: int
) -> Iterator[Trader]:
    """Join an experiment on the arena's track, and keep other processes off it for a `with` block."""
    key = app.settings.secret("PA_SERVER_API_KEY")
    if not key:
        raise FieldError(
            "PA_SERVER_API_KEY", "is not set; the trading track needs it, and --dry-run does not"
        )
    app.models.require_keys(variant)
    stand_in = app.http.services_url and f"{app.http.services_url}/trading"
    url = app.settings.pa_server_url or stand_in or DEFAULT_API_URL
    config = {"variant": variant.name, "variant_hash": variant.hash(), "strategy": strategy.model_dump()}
    # The owner is the same after a restart, so that the track can give back a lease that is still open.
    owner = digest(socket.gethostname(), str(app.home), slug)
    # The track's markets cannot be looked up later, so their forecasts stay out of the live history.
    service, leases = replace(app.service, scored=False), Leases(app.store, app.clock)
    forecaster = MarketForecaster(
        service, leases, app.scheduled_budget, variant, slug, strategy.margin, workers
    )
    try:
        lock = FileLock(app.home / "locks" / "trading" / f"{slug}.lock", timeout=0).acquire()
    except Timeout:
        raise Busy(f"another process is trading {slug}") from None
    with lock:
        track = ArenaTrack(url, key, slug, config, owner)
        log = TickLog(app.store.blobs, slug, track.experiment_id)
        yield Trader(track, forecaster, log, strategy, caps, app.clock, limit)


def dry_run_trader(app: App, strategy: Strategy, caps: Caps, limit: int | None) -> Trader:
    """Build a trader on invented markets and forecasts, which makes no call."""
    track = InventedTrack(app.clock.now())
    log = TickLog(app.store.blobs, _DRY_RUN, track.experiment_id)
    return Trader(track, invented_forecasts, log, strategy, caps, app.clock, limit)
