"""A cutoff is the moment at which a forecast is made: it may use nothing that came later."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from foresay.domain.errors import FieldError
from foresay.domain.forecast import Doubt
from foresay.domain.times import is_span, iso, read_span, read_time


class Policy(StrEnum):
    """How much proof a replay needs that a page existed before the cutoff.

    `strict` needs an archived copy, `dated` trusts the page's own date, and `hindsight` needs none.
    """

    STRICT = "strict"
    DATED = "dated"
    HINDSIGHT = "hindsight"


class CutoffOrigin(StrEnum):
    """Where a cutoff came from. After `LIVE`, which has none, they are in order of preference."""

    LIVE = "live"
    SNAPSHOT = "snapshot"
    AS_OF = "as_of"
    SCHEDULED_CLOSE = "scheduled_close"
    OPENING = "opening"
    LEAD = "lead"
    """Counted back from the actual close, which moves when a question settles early."""

    @property
    def doubts(self) -> tuple[Doubt, ...]:
        """The doubts that such a cutoff puts on a forecast."""
        return (Doubt.CUTOFF_FROM_RESULT,) if self is CutoffOrigin.LEAD else ()


@dataclass(frozen=True, slots=True)
class Cutoff:
    """The limits in time on the evidence that one forecast may use."""

    at: datetime | None = None
    """The latest moment that evidence may come from. None means a live forecast, with no limit."""
    origin: CutoffOrigin = CutoffOrigin.LIVE
    policy: Policy = Policy.STRICT
    since: datetime | None = None
    """Sources published before this are dropped."""

    @property
    def live(self) -> bool:
        return self.at is None

    def covers(self, moment: datetime | None) -> bool:
        """Return whether something observed at `moment` was known by the cutoff.

        An unknown moment passes only in a live forecast.
        """
        return self.at is None or (moment is not None and moment <= self.at)


def choose_cutoff(
    lead: timedelta,
    *,
    snapshot: datetime | None = None,
    as_of: datetime | None = None,
    scheduled_close: datetime | None = None,
    opened_at: datetime | None = None,
    ended_at: datetime | None = None,
) -> tuple[datetime, CutoffOrigin] | None:
    """Choose a past question's cutoff from the first of these times that is known, if any is.

    `ended_at`, when it actually closed or resolved, comes last. A "by 30 June" question ends early only
    on Yes, so a date that is counted back from there gives the result away.
    """
    if snapshot:
        return snapshot, CutoffOrigin.SNAPSHOT
    if as_of:
        return as_of, CutoffOrigin.AS_OF
    if scheduled_close:
        before_close = scheduled_close - lead
        return max(before_close, opened_at or before_close), CutoffOrigin.SCHEDULED_CLOSE
    if opened_at:
        return opened_at + timedelta(days=1), CutoffOrigin.OPENING
    return (ended_at - lead, CutoffOrigin.LEAD) if ended_at else None


def read_as_of(text: str, now: datetime, field: str = "as_of_date") -> datetime:
    """Parse an as-of date, refusing one in the future. A date with no time means the start of that day."""
    moment = read_time(text, field).first
    if moment > now:
        raise FieldError(field, f"{iso(moment)} is in the future")
    return moment


def read_since(text: str, today: datetime) -> datetime:
    """Parse a `since` setting: a date, or a span such as 180d counted back from `today`."""
    return today - read_span(text, "since") if is_span(text) else read_time(text, "since").first
