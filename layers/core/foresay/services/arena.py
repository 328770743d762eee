"""The client for Prophet Arena. It wraps the arena's SDK in our deadlines and our errors."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from foresay.domain.errors import FatalError, KeyRejected, ServiceError
from foresay.domain.names import by_label
from foresay.domain.question import Resolution, Result
from foresay.domain.text import clip
from foresay.domain.times import Clock, as_utc
from foresay.runtime.deadline import Deadline
from foresay.runtime.retry import retrying
from foresay.services.http import Http, checking_reply_form

if TYPE_CHECKING:
    import arena

SERVICE = "arena"
TRACK = "agentic"
POLL_LIMIT = 500
NO_KEY = "the arena needs a key: set ARENA_API_KEY, or run `prophet login`"
_ATTEMPT_S = 15

T = TypeVar("T")


class QuotaSpent(FatalError):
    """The arena's daily quota of submissions is used up."""

    code = "quota_exceeded"


class AlreadySettled(ServiceError):
    """The arena refused a forecast because its event has already settled."""


@dataclass(frozen=True, slots=True)
class ArenaEvent:
    """An event as the arena shows it, without its results."""

    slug: str
    title: str
    labels: tuple[str, ...]
    close_at: datetime
    category: str = ""
    rules: str = ""
    exclusive: bool | None = None
    crowd: dict[str, float] = field(default_factory=dict)
    context: tuple[dict[str, str | None], ...] = ()
    ticker: str | None = None


@dataclass(frozen=True, slots=True)
class Window:
    """One round of an event, during which the arena accepts a forecast for it."""

    event: ArenaEvent
    round: int
    closes_at: datetime
    seen_at: datetime

    @property
    def name(self) -> str:
        """The event's slug and the round, such as `cup-final#2`."""
        return f"{self.event.slug}#{self.round}"


@dataclass
class Arena:
    """Reads events from Prophet Arena and submits forecasts to it.

    If `key` or `url` is None, the SDK uses the one that `prophet login` saved.
    """

    http: Http
    clock: Clock
    key: str | None = field(repr=False)
    url: str | None

    @property
    def has_key(self) -> bool:
        """Whether a key was given, or saved by `prophet login`."""
        return bool(self._client.api_key)

    def register(self, agent: str, deadline: Deadline) -> str:
        """Register the agent, and return the name to submit under.

        A weekly key is bound to an agent of its own, whose name is returned instead.
        """
        import arena

        def register_once() -> str:
            try:
                # With a description to update, the SDK would print to stdout.
                arena.submit(agent, self._client, track=TRACK)
            except arena.ArenaAPIError as error:
                if error.status != 403 or "agents:manage" not in error.message:
                    raise
                return self._client.weekly_entry().agent
            return agent

        # The SDK sends these once, but takes a conflict as success, so repeating them is safe.
        return retrying(lambda: self._call(register_once, deadline), deadline)

    def open_windows(self, agent: str | None, deadline: Deadline) -> list[Window]:
        """List up to `POLL_LIMIT` open windows. Given an agent, leave out those that it has answered."""
        found = self._call(lambda: self._client.open_windows(agent, POLL_LIMIT), deadline)
        windows = []
        for each in found:
            event = replace(from_sdk_event(each.to_event()), exclusive=_stated_exclusive(each))
            windows.append(Window(event, each.round, as_utc(each.closes_at), self.clock.now()))
        return windows

    def weekly_windows(self, deadline: Deadline) -> list[Window]:
        """List the pending events of this week's release, or none if no release is open."""
        release, now = self._call_or_none(self._client.current_release, deadline), self.clock.now()
        if not release or not release.is_open(now):
            return []
        windows = []
        for each in release.events:
            if each.is_pending() and all(outcome.get("name") for outcome in each.outcomes):
                ticker = each.ticker if each.source == "kalshi" else None
                event = replace(from_sdk_event(each.to_event()), ticker=ticker)
                windows.append(Window(event, each.window, as_utc(release.closes_at), now))
        return windows

    def event(self, slug: str, deadline: Deadline) -> ArenaEvent:
        """Fetch one event with its rules, which an open window lacks."""
        return from_sdk_event(self._call(lambda: self._client.get_event(slug), deadline))

    def submit(
        self, agent: str, window: Window, probabilities: dict[str, float], rationale: str, deadline: Deadline
    ) -> dict[str, Any]:
        """Submit a forecast, and return the arena's record of it, which holds the receipt."""
        import arena

        event = window.event
        forecast = arena.Forecast(probabilities=probabilities, rationale=clip(rationale, 2000))
        outcomes = [arena.Outcome(name=label) for label in event.labels]
        try:
            forecast.validate_for(arena.Event(slug=event.slug, close_at=event.close_at, outcomes=outcomes))
        except arena.ForecastValidationError as error:
            raise ServiceError(f"the arena would refuse this forecast: {error}") from None
        try:
            sent = self._call(
                lambda: self._client.submit_forecast(agent, event.slug, forecast, window.round), deadline
            )
        except ServiceError as error:
            if error.status == 403 and "scope" in str(error):
                raise KeyRejected(f"ARENA_API_KEY may not submit forecasts: {error}") from None
            raise
        return sent.model_dump(mode="json")

    def resolution(self, slug: str, labels: tuple[str, ...], deadline: Deadline) -> Resolution | None:
        """Fetch an event's results, or None until every outcome has one."""
        event = self._call_or_none(lambda: self._client.get_event(slug), deadline)
        if not event:
            return None
        verdicts = by_label(labels, [(outcome.name, outcome.resolution) for outcome in event.outcomes])
        if not all(verdicts.get(label) in list(Result) for label in labels):
            return None
        known_at = as_utc(event.resolved_at or self.clock.now())
        results = {label: Result(verdicts[label]) for label in labels}
        return Resolution(results, known_at, min(known_at, as_utc(event.close_at)), SERVICE)

    @cached_property
    def _client(self) -> "arena.Client":
        import arena

        return arena.Client(self.key, self.url, timeout=_ATTEMPT_S)

    def _call_or_none(self, call: Callable[[], T], deadline: Deadline) -> T | None:
        try:
            return self._call(call, deadline)
        except ServiceError as error:
            if error.status == 404:
                return None
            raise

    def _call(self, call: Callable[[], T], deadline: Deadline) -> T:
        """Make one SDK call within the deadline, and translate its errors into ours."""
        import httpx
        from arena import ArenaAPIError

        key = self._client.api_key
        if not key:
            raise KeyRejected(NO_KEY)
        try:
            with checking_reply_form(SERVICE):
                return deadline.run(call, SERVICE)
        except httpx.HTTPError as error:
            raise ServiceError(f"arena could not be read: {type(error).__name__}", transient=True) from None
        except ArenaAPIError as error:
            detail = clip(self.http.secrets.redact(str(error)).replace(key, "[secret]"), 600)
            if error.status == 401:
                raise KeyRejected(f"the arena rejected ARENA_API_KEY: {detail}") from None
            if error.code == QuotaSpent.code:
                raise QuotaSpent(f"the arena's daily quota is spent until 00:00 UTC: {detail}") from None
            kind = AlreadySettled if error.code == "question_settled" else ServiceError
            transient = error.status is None or error.status == 429 or error.status >= 500
            raise kind(f"arena: {detail}", status=error.status, transient=transient) from None


def from_sdk_event(event: "arena.Event") -> ArenaEvent:
    """Convert the SDK's event to ours, leaving out its results.

    The weekly set gives rules outcome by outcome. A rule that all of those outcomes repeat is kept once.
    """
    own = {o.name: o.criteria for o in event.outcomes if o.criteria and o.criteria != event.criteria}
    rules = [f"{name}: {text}" for name, text in own.items()]
    if len(own) > 1 and len(set(own.values())) == 1:
        rules = list(set(own.values()))
    return ArenaEvent(
        slug=event.slug,
        title=event.title,
        labels=tuple(event.outcome_names),
        close_at=as_utc(event.close_at),
        category=event.category,
        rules="\n".join(filter(None, [event.criteria, *rules])),
        exclusive=_stated_exclusive(event),
        crowd={name: price for name, price in event.crowd.items() if 0 <= price <= 1},
        context=tuple(source.model_dump() for source in event.context),
    )


def _stated_exclusive(sent: "arena.Event | arena.client.OpenWindow") -> bool | None:
    """Return whether the outcomes are mutually exclusive, or None if the arena did not say.

    The SDK's default of False would overrule what the question's wording shows.
    """
    return sent.mutually_exclusive if "mutually_exclusive" in sent.model_fields_set else None
