"""The client for DBnomics, which gives a series only as it is today."""

import math
from datetime import date, timedelta
from urllib.parse import quote

from foresay.domain.series import Point
from foresay.domain.times import midnight
from foresay.runtime.deadline import Deadline
from foresay.services.http import Http, checking_reply_form

_SERVICE = "dbnomics"
_MONTHS_IN = {"Q": 3, "S": 6}


def dbnomics_today(http: Http, series: str, since: date, deadline: Deadline) -> list[Point]:
    """Return the series `PROVIDER/DATASET/SERIES` with all its revisions so far."""
    url = http.url(_SERVICE, "https://api.db.nomics.world", f"/v22/series/{quote(series)}")
    reply = http.get_json(_SERVICE, url, deadline, params={"observations": 1})
    points = []
    with checking_reply_form(_SERVICE):
        for document in reply["series"]["docs"][:1]:
            for period, value in zip(document["period"], document["value"], strict=True):
                first, after = _span_of(period)
                # A missing value is null, or a word such as "NA".
                if first >= since and isinstance(value, int | float) and math.isfinite(value):
                    points.append(Point(first, float(value), midnight(after)))
    return sorted(points)


def _span_of(period: str) -> tuple[date, date]:
    """Return a period's first day and the day after its last: 2026, 2026-Q1, 2026-03, 2026-W09 or a date."""
    year, _, part = period.partition("-")
    if "-" in part or part.startswith("W"):
        first = date.fromisoformat(period)
        return first, first + timedelta(days=7 if part.startswith("W") else 1)
    months = _MONTHS_IN.get(part[:1], 1) if part else 12
    start = 12 * int(year) + months * (int(part.lstrip("QS") or 1) - 1)
    return _month(start), _month(start + months)


def _month(count: int) -> date:
    return date(count // 12, count % 12 + 1, 1)
