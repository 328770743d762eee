"""The clients for FRED, which gives a series as it is today, and ALFRED, which gives it as it was."""

import csv
import math
from datetime import date, datetime, timedelta

from foresay.domain.series import Point
from foresay.domain.times import midnight
from foresay.runtime.deadline import Deadline
from foresay.runtime.retry import retrying
from foresay.services.http import Http, checking_reply_form, library_agent

_DAY = timedelta(days=1)
# A vintage holds all that was posted until midnight in St. Louis, which is 05:00 or 06:00 UTC.
_VINTAGE_LASTS = _DAY + timedelta(hours=6)


def fred_today(http: Http, series: str, since: date, deadline: Deadline) -> list[Point]:
    """Return a series with all its revisions so far."""
    _, values = _download(http, "fred", {"id": series, "cosd": str(since)}, deadline)
    days = sorted(values)
    # A row is dated by the start of its period, which ends where the next begins.
    last_period = days[-1] - days[-2] if len(days) > 1 else _DAY
    ends = [*days[1:], days[-1] + last_period] if days else []
    points = (Point(day, values[day], midnight(end)) for day, end in zip(days, ends, strict=True))
    return [point for point in points if math.isfinite(point.value)]


def alfred_vintage(http: Http, series: str, since: date, at: datetime, deadline: Deadline) -> list[Point]:
    """Return a series as it stood in the last vintage that had ended by `at`, with any projections."""
    vintage = (at - _VINTAGE_LASTS).date()
    query = {"id": series, "vintage_date": str(vintage), "cosd": str(since)}
    column, values = _download(http, "alfred", query, deadline)
    # The column names the vintage that was served, as in DGS10_20260228. It may not be the one asked for.
    served = column.removeprefix(f"{series}_")
    if served != column:
        with checking_reply_form("alfred"):
            vintage = date.fromisoformat(served)
    else:
        # With no vintage named, a later row may be an observation and not a projection.
        values = {day: value for day, value in values.items() if day <= vintage}
    points = (Point(day, values[day], midnight(vintage) + _VINTAGE_LASTS) for day in sorted(values))
    return [point for point in points if math.isfinite(point.value)]


def _download(
    http: Http, service: str, query: dict[str, str], deadline: Deadline
) -> tuple[str, dict[date, float]]:
    """Return the name of a CSV file's value column, and its values by day. A missing value is NaN."""
    url = http.url(service, f"https://{service}.stlouisfed.org", f"/graph/{service}graph.csv")
    reply = retrying(
        lambda: http.send(service, "GET", url, deadline, params=query, headers=library_agent()).ok(), deadline
    )
    with checking_reply_form(service):
        try:
            header, *rows = filter(None, csv.reader(reply.body.decode("utf-8-sig").splitlines()))
        except csv.Error as error:
            raise ValueError from error
        if header[0].lower() not in ("observation_date", "date"):
            raise ValueError
        return header[1], {date.fromisoformat(day): _number(value) for day, value in rows}


def _number(cell: str) -> float:
    return math.nan if cell.strip() in ("", ".") else float(cell)
