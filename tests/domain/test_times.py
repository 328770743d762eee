from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from foresay.domain.errors import InputError, StoreError
from foresay.domain.question import Quote
from foresay.domain.records import decode, encode
from foresay.domain.times import iso, read_time


@pytest.mark.parametrize(
    ("text", "first", "date_only"),
    [
        ("2026-03-02", "2026-03-02T00:00:00Z", True),
        ("2026-03-02T09:15:00", "2026-03-02T09:15:00Z", False),
        ("2026-03-01T23:30:00-08:00", "2026-03-02T07:30:00Z", False),
        ("Mon, 02 Mar 2026 09:15:00 GMT", "2026-03-02T09:15:00Z", False),
        ("March 2, 2026", "2026-03-02T00:00:00Z", True),
        ("2 Mar 2026 7pm EST", "2026-03-03T00:00:00Z", False),
        ("2 Mar 2026 09:00 GMT+2", "2026-03-02T07:00:00Z", False),
        ("2026/03/02", "2026-03-02T00:00:00Z", True),
        ("25/03/2026", "2026-03-25T00:00:00Z", True),
    ],
)
def test_common_date_spellings_are_read(text, first, date_only):
    when = read_time(text)
    assert (iso(when.first), when.date_only) == (first, date_only)


@pytest.mark.parametrize(
    "text", ["03/04/2026", "2026-02-30", "2026-13-01", "March 2026", "2026", "", "soon", "2 Mar 2026 9am IST"]
)
def test_an_ambiguous_date_is_an_error_that_names_the_field(text):
    with pytest.raises(InputError, match="close_time"):
        read_time(text, "close_time")


@given(st.datetimes(datetime(1990, 1, 1), datetime(2100, 1, 1), timezones=st.just(UTC)))  # noqa: DTZ001
def test_every_spelling_of_a_moment_reads_back(moment):
    assert read_time(moment.isoformat()).first == moment
    assert read_time(f"{moment:%a, %d %b %Y %H:%M:%S} GMT").first == moment.replace(microsecond=0)
    day = read_time(f"{moment:%B %d, %Y}")
    assert day.first <= moment <= day.last


def test_a_record_from_a_later_release_is_refused_by_name():
    stored = encode(Quote({"Yes": 0.5}, None))
    assert decode(Quote, stored) == Quote({"Yes": 0.5}, None)
    with pytest.raises(StoreError, match="upgrade"):
        decode(Quote, stored.replace(b'"format":1', b'"format":2'))
    with pytest.raises(StoreError, match="damaged"):
        decode(Quote, stored[:-5])
