"""Prophet Arena through its own SDK, bounded by our deadlines and raising our errors."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from foresay.domain.errors import FatalError, KeyRejected, ServiceError
from foresay.domain.matching import by_label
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
    code = "quota_exceeded"


class AlreadySettled(ServiceError):
    pass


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
    event: ArenaEvent
    round: int
    closes_at: datetime
    seen_at: datetime

    @property
    def name(self) -> str:
        return f"{self.event.slug}#{self.round}"


@dataclass
class Arena:
    """What is not given here, the SDK takes from `prophet login`."""

    http: Http
    clock: Clock
    key: str | None = field(repr=False)
    url: str | None

    @property
    def has_key(self) -> bool:
        return bool(self._client.api_key)

    def register(self, agent: str, deadline: Deadline) -> str:
        """The name to submit under: a weekly key is bound to an agent of its own."""
        import arena

        def enter() -> str:
            try:
                # With a description to update, the SDK would print to stdout.
                arena.submit(agent, self._client, track=TRACK)
            except arena.ArenaAPIError as error:
                if error.status != 403 or "agents:manage" not in error.message:
                    raise
                return self._client.weekly_entry().agent
            return agent

        # The SDK sends these once, but takes a conflict as success, so repeating them is safe.
        return retrying(lambda: self._call(enter, deadline), deadline)

    def open_windows(self, agent: str | None, deadline: Deadline) -> list[Window]:
        """At most `POLL_LIMIT`. With an agent, only those that it has not answered."""
        found = self._call(lambda: self._client.open_windows(agent, POLL_LIMIT), deadline)
        return [
            Window(
                replace(from_sdk_event(each.to_event()), exclusive=_flag(each)),
                each.round,
                as_utc(each.closes_at),
                self.clock.now(),
            )
            for each in found
        ]

    def weekly_windows(self, deadline: Deadline) -> list[Window]:
        release, now = self._unless_absent(self._client.current_release, deadline), self.clock.now()
        if not release or not release.is_open(now):
            return []
        return [
            Window(
                replace(
                    from_sdk_event(each.to_event()), ticker=each.ticker if each.source == "kalshi" else None
                ),
                each.window,
                as_utc(release.closes_at),
                now,
            )
            for each in release.events
            if each.is_pending() and all(outcome.get("name") for outcome in each.outcomes)
        ]

    def event(self, slug: str, deadline: Deadline) -> ArenaEvent:
        return from_sdk_event(self._call(lambda: self._client.get_event(slug), deadline))

    def submit(
        self, agent: str, window: Window, probabilities: dict[str, float], rationale: str, deadline: Deadline
    ) -> dict[str, Any]:
        """The arena's record of the forecast, which holds its receipt."""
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
        """None until every outcome has a verdict."""
        if not (event := self._unless_absent(lambda: self._client.get_event(slug), deadline)):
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

    def _unless_absent(self, call: Callable[[], T], deadline: Deadline) -> T | None:
        try:
            return self._call(call, deadline)
        except ServiceError as error:
            if error.status == 404:
                return None
            raise

    def _call(self, call: Callable[[], T], deadline: Deadline) -> T:
        import httpx
        from arena import ArenaAPIError

        if not (key := self._client.api_key):
            raise KeyRejected(NO_KEY)
        try:
            with checking_reply_form(SERVICE):
                return deadline.run(call, SERVICE)
        except httpx.HTTPError as error:
            raise ServiceError(f"arena could not be read: {type(error).__name__}", transient=True) from None
        except ArenaAPIError as error:
            detail = clip(self.http.redact(str(error)).replace(key, "[secret]"), 600)
            if error.status == 401:
                raise KeyRejected(f"the arena rejected ARENA_API_KEY: {detail}") from None
            if error.code == QuotaSpent.code:
                raise QuotaSpent(f"the arena's daily quota is spent until 00:00 UTC: {detail}") from None
            kind = AlreadySettled if error.code == "question_settled" else ServiceError
            transient = error.status is None or error.status == 429 or error.status >= 500
            raise kind(f"arena: {detail}", status=error.status, transient=transient) from None


def from_sdk_event(event: "arena.Event") -> ArenaEvent:
    # The weekly set gives rules outcome by outcome, and repeats those that outcomes share.
    own = {o.name: o.criteria for o in event.outcomes if o.criteria and o.criteria != event.criteria}
    shared = set(own.values())
    rules = (
        [*shared] if len(shared) == 1 and len(own) > 1 else [f"{name}: {text}" for name, text in own.items()]
    )
    return ArenaEvent(
        slug=event.slug,
        title=event.title,
        labels=tuple(event.outcome_names),
        close_at=as_utc(event.close_at),
        category=event.category,
        rules="\n".join(filter(None, [event.criteria, *rules])),
        exclusive=_flag(event),
        crowd={name: price for name, price in event.crowd.items() if 0 <= price <= 1},
        context=tuple(source.model_dump() for source in event.context),
    )


def _flag(sent: "arena.Event | arena.client.OpenWindow") -> bool | None:
    """The SDK fills in False where the arena said nothing, which would overrule the wording."""
    return sent.mutually_exclusive if "mutually_exclusive" in sent.model_fields_set else None
