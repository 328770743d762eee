"""A cutoff is the moment at which a forecast is made: it may use nothing that came later."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from foresay.domain.errors import InputError
from foresay.domain.times import is_span, iso, read_span, read_time


class Policy(StrEnum):
    """How much proof a replay needs that a page existed before the cutoff.

    `strict` needs an archived copy, `dated` trusts the page's own date, and `hindsight` needs none.
    """

    STRICT = "strict"
    DATED = "dated"
    HINDSIGHT = "hindsight"


class CutoffOrigin(StrEnum):
    """Where a cutoff came from: the dataset's snapshot, `--as-of`, `--lead`, or nowhere (live)."""

    LIVE = "live"
    SNAPSHOT = "snapshot"
    AS_OF = "as_of"
    LEAD = "lead"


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


def read_as_of(text: str, now: datetime, field: str = "as_of_date") -> datetime:
    """Parse an as-of date, refusing one in the future. A date with no time means the start of that day."""
    moment = read_time(text, field).first
    if moment > now:
        raise InputError(f"{field}: {iso(moment)} is in the future", field=field)
    return moment


def read_since(text: str, today: datetime) -> datetime:
    """Parse a `since` setting: a date, or a span such as 180d counted back from `today`."""
    return today - read_span(text, "since") if is_span(text) else read_time(text, "since").first
