"""Talks to the arena's trading track through its own client, and turns its errors into ours."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any, Protocol

from ai_prophet_core import APIClientError, APIError, MarketData, ServerAPIClient, TradeIntentRequest, ruleset

from foresay.domain.errors import FieldError, KeyRejected, ServiceError
from foresay.domain.order_book import OrderBook
from foresay.domain.records import digest
from foresay.domain.text import clip, well_formed
from foresay.domain.times import as_utc
from foresay.runtime import retry
from foresay.trading.decision import TradeOrder
from foresay.trading.paper.records import Fill, OfferedMarket, RejectedOrder
from foresay.trading.paper.risk import Portfolio

RETRY_S = 15
NEW_PORTFOLIO = Portfolio(ruleset.INITIAL_CASH, ruleset.INITIAL_CASH, {})
_TICKS = ruleset.EVALUATION_DAYS * 24 * 3600 // ruleset.TICK_INTERVAL_SECONDS


@dataclass(frozen=True, slots=True)
class TickLease:
    """The right to trade in one tick, until `submit_by`."""

    tick_id: str
    at: datetime
    submit_by: datetime
    candidate_set_id: str | None = None


@dataclass(frozen=True, slots=True)
class NoTick:
    """The track's answer when it has no tick to give."""

    reason: str
    retry_after_s: float

    @property
    def experiment_ended(self) -> bool:
        return self.reason == "experiment_completed"


class Track(Protocol):
    """One participant's view of an experiment on the track."""

    experiment_id: str

    def claim(self) -> TickLease | NoTick:
        """Take the lease on the next tick."""

    def candidates(self, lease: TickLease) -> tuple[TickLease, list[OfferedMarket]]:
        """Return the tick's markets, and the lease bound to that set of markets."""

    def portfolio(self) -> Portfolio:
        """Return what the participant owns now."""

    def submit(
        self, lease: TickLease, orders: Mapping[str, TradeOrder]
    ) -> tuple[list[Fill], list[RejectedOrder]]:
        """Place the orders, by market. Sending one twice in a tick fills it once."""

    def finish(self, lease: TickLease, failure: str | None) -> None:
        """End the tick, as failed if there is a `failure` to report."""


class ArenaTrack:
    """Implements `Track` on the arena. It creates the experiment, or joins it if the slug is known."""

    def __init__(self, url: str, key: str, slug: str, config: dict[str, Any], owner: str) -> None:
        self._client = ServerAPIClient(url, key, retry_backoff=retry.FIRST_BACKOFF_S)
        self._key, self._owner = key, owner
        try:
            with self._calling("joining the experiment"):
                experiment = self._client.create_or_get_experiment(slug, digest(config), config, _TICKS)
                self.experiment_id = experiment.experiment_id
                joined = self._client.upsert_participant(
                    self.experiment_id, f"foresay:{config['variant']}", starting_cash=ruleset.INITIAL_CASH
                )
        except ServiceError as error:
            if error.status != 409:
                raise
            advice = "it was started with another variant or strategy; use those, or a new slug"
            raise FieldError("slug", f"{advice} ({error})") from None
        self._participant = joined.participant_idx

    def claim(self) -> TickLease | NoTick:
        with self._calling("claiming a tick"):
            claim = self._client.claim_tick(self.experiment_id, self._owner)
            if claim.no_tick_available or not (claim.tick_id and claim.tick_ts):
                wait_s = min(max(1, claim.retry_after_sec or RETRY_S), ruleset.TICK_INTERVAL_SECONDS)
                return NoTick(claim.reason or "no_tick_available", wait_s)
            at = as_utc(claim.tick_ts)
            submit_by = at + timedelta(seconds=ruleset.TICK_SUBMISSION_DEADLINE_SECS)
            expires = as_utc(claim.lease_expires_at_ts or submit_by)
            return TickLease(claim.tick_id, at, min(submit_by, expires), claim.candidate_set_id)

    def candidates(self, lease: TickLease) -> tuple[TickLease, list[OfferedMarket]]:
        with self._calling("reading the candidates"):
            found = self._client.get_candidates(lease.at, lease.candidate_set_id)
        by_id = {market.market_id: _candidate(market) for market in found.markets}
        return replace(lease, candidate_set_id=found.candidate_set_id), list(by_id.values())

    def portfolio(self) -> Portfolio:
        with self._calling("reading the portfolio"):
            found = self._client.get_portfolio(self.experiment_id, self._participant)
            if found is None:
                return NEW_PORTFOLIO
            positions: dict[str, float] = {}
            for held in found.positions:
                usd = _number(held.shares) * max(_number(held.avg_entry_price), _number(held.current_price))
                if usd:
                    positions[held.market_id] = positions.get(held.market_id, 0) + usd
            return Portfolio(_number(found.cash), _number(found.equity), positions)

    def submit(
        self, lease: TickLease, orders: Mapping[str, TradeOrder]
    ) -> tuple[list[Fill], list[RejectedOrder]]:
        intents = [
            TradeIntentRequest(
                market_id=market_id,
                action="BUY",
                side=order.side.value,
                shares=str(order.contracts),
                # By market and not by place in the list, so that a shorter list repeats the same keys.
                idempotency_key=digest(self.experiment_id, self._participant, lease.tick_id, market_id),
            )
            for market_id, order in orders.items()
        ]
        with self._calling("submitting the orders"):
            reply = self._client.submit_trade_intents(
                self.experiment_id, self._participant, lease.tick_id, lease.candidate_set_id or "", intents
            )
            fills = [
                Fill(fill.market_id, fill.side, _number(fill.shares), _number(fill.price), fill.fill_id)
                for fill in reply.fills
            ]
        return fills, [RejectedOrder(each.intent_id, _text(each.reason, 1_000)) for each in reply.rejections]

    def finish(self, lease: TickLease, failure: str | None) -> None:
        status, code = ("FAILED", "NOT_SUBMITTED") if failure else ("COMPLETED", None)
        with self._calling("finishing the tick"):
            self._client.finalize_participant(
                self.experiment_id, self._participant, lease.tick_id, status, code, failure
            )
            self._client.complete_tick(self.experiment_id, lease.tick_id)

    @contextmanager
    def _calling(self, doing: str) -> Iterator[None]:
        """Raise a failed call, or a reply whose numbers or times cannot be read, as a `ServiceError`."""
        try:
            yield
        except (APIError, ValueError) as error:
            words = clip(" ".join(str(error).replace(self._key, "[key]").split()), 300)
            status = error.status_code if isinstance(error, APIClientError) else None
            if status == 401:
                raise KeyRejected(f"the trading track refused PA_SERVER_API_KEY: {words}") from None
            message = f"the trading track failed while {doing}: {words}"
            raise ServiceError(message, status=status, transient=status in (None, 429)) from None


def _candidate(market: MarketData) -> OfferedMarket:
    title = market.question
    # Markets of one event can share a question, and differ only in this label.
    if market.short_label and market.short_label.casefold() not in title.casefold():
        title = f"{title} ({market.short_label})"
    try:
        book = OrderBook(_price(market.quote.best_bid), _price(market.quote.best_ask))
    except ValueError:
        book = OrderBook()
    return OfferedMarket(
        market_id=market.market_id,
        title=_text(title, 10_000),
        book=book,
        quoted_at=as_utc(market.quote.ts),
        resolves_at=as_utc(market.resolution_time),
        rules=_text(market.description, 200_000),
        category=_text(market.topic, 1_000),
        volume_24h=market.quote.volume_24h if math.isfinite(market.quote.volume_24h) else 0,
    )


def _text(text: str | None, max_chars: int) -> str:
    return well_formed(clip(text or "", max_chars))


def _number(text: str) -> float:
    if not math.isfinite(float(text)):
        raise ValueError(f"{text!r} is not an amount")
    return float(text)


def _price(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise ValueError(f"{text!r} is not a price")
    return float(text)
