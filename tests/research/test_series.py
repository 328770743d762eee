"""`ctx.series`: a series as it stood at the cutoff."""

from datetime import date, timedelta

import pytest

from foresay.domain.series import Point
from foresay.research.series_summary import summarize
from tests.fakes.clock import at
from tests.fakes.server import Response
from tests.samples import CUTOFF


def reading(name):
    return lambda ctx: ctx.series(name)


@pytest.fixture
def cpi(world):
    world.fred.publish("CPI", "2026-05-12", {"2026-02-01": None, "2026-03-01": 300.5, "2026-04-01": 301})
    world.fred.publish("CPI", CUTOFF, {"2026-04-01": 777, "2026-05-01": 888, "2026-06-01": 999})


@pytest.mark.parametrize("name", ["fred:CPI", " FRED: cpi", "CPI"])
def test_a_replay_gets_the_vintage_of_the_day_before_and_a_live_forecast_todays(ask, cpi, name):
    past, trace = ask(reading(name), as_of=CUTOFF)
    live, _ = ask(reading(name))

    assert (past.values, past.tier) == ({"2026-03-01": 300.5, "2026-04-01": 301}, "archived")
    assert "777" not in past.text
    assert (live.values["2026-04-01"], live.tier) == (777, "live")
    assert [(item.text, item.values) for item in trace.evidence] == [(past.text, {})]
    assert [(step.kind, step.subject, step.outcome) for step in trace.steps] == [
        ("series", "fred:CPI", "kept")
    ]


def test_a_later_vintage_served_in_place_is_refused(ask, cpi):
    found, trace = ask(reading("fred:CPI"), as_of="2026-04-20")
    assert (found, [each.reason for each in trace.rejections]) == (None, ["recorded_after_cutoff"])


@pytest.mark.parametrize(
    ("name", "known"),
    [
        ("fred:CPI", {"2026-03-01": 300.5, "2026-04-01": 777, "2026-05-01": 888}),
        ("yahoo:EURUSD=X", {"2026-05-29": 1.0845}),
        ("dbnomics:ECB/EXR/D.USD", {"2026-05-31": 2}),
        ("dbnomics:ECB/GDP/Q", {"2026-01-01": 5}),
    ],
)
def test_a_source_that_revises_its_past_needs_dated_or_hindsight(ask, world, cpi, name, known):
    world.fred.not_in_alfred.add("CPI")
    world.yahoo.bars = [("2026-05-29", 1.0845), ("2026-06-01", 9)]
    world.dbnomics.series["ECB/EXR/D.USD"] = {"2026-05-30": "NA", "2026-05-31": 2, "2026-06-01": 9}
    world.dbnomics.series["ECB/GDP/Q"] = {"2026-Q1": 5, "2026-Q2": 9}
    for policy in ("dated", "hindsight"):
        found, trace = ask(reading(name), f'evidence = "{policy}"', as_of=CUTOFF)
        assert (found.values, trace.forecast.tier) == (known, policy)

    found, trace = ask(reading(name), as_of=CUTOFF)
    assert (found, trace.forecast.status, len(trace.rejections)) == (None, "ok", 1)


@pytest.mark.parametrize("name", ["coinbase:BTC-USD", "kalshi:KXRAIN-26-A", "polymarket:rain"])
def test_a_candle_counts_from_its_end(ask, world, name):
    world.coinbase.closes = {"2026-05-31": 0.4, "2026-06-01": 0.9}
    world.kalshi.add("KXRAIN-26-A", "Rain", candles={"2026-06-01": (0.3, 0.5), "2026-06-02": (0.9, 0.9)})
    world.polymarket.add("rain", 1, {"2026-05-31T23:00Z": 0.4, "2026-06-01T11:58Z": 0.9})
    found, _ = ask(reading(name), as_of="2026-06-01T12:00Z")
    assert (found.values, found.tier) == ({"2026-05-31": 0.4}, "archived")


@pytest.mark.parametrize("fault", ["529", "garbage", Response("<html>Maintenance</html>")])
def test_an_outage_degrades_the_forecast_and_only_an_answer_is_stored(ask, world, cpi, fault):
    world.fail("alfred", fault, 50)
    found, trace = ask(reading("fred:CPI"), as_of=CUTOFF)
    assert (found, trace.forecast.reasons) == (None, ("series_failed",))

    world.heal()
    first, _ = ask(reading("fred:CPI"), as_of=CUTOFF)
    world.requests.clear()
    assert ask(reading("fred:CPI"), as_of=CUTOFF)[0] == first
    assert (first.provider, world.requests) == ("alfred", [])


@pytest.mark.parametrize("name", ["imf:GDP", "fred:", "dbnomics:a/../b", "kalshi:a/b", None])
def test_a_name_that_is_no_series_is_refused_with_an_example(ask, world, name):
    _, trace = ask(reading(name))
    assert any('such as "fred:DGS10"' in warning for warning in trace.warnings)
    assert world.requests == []


def test_the_summary_gives_the_last_values_the_seasons_and_the_rises():
    days = [date(2023, 1, 1) + timedelta(days=number) for number in range(3 * 365 + 1)]
    # It rises by one each day of the year, and falls back in January.
    points = [Point(day, day.timetuple().tm_yday, at(CUTOFF)) for day in days]
    horizons = [date(2026, 1, 31), date(2036, 1, 1)]
    last, _, month, decade = summarize(points, date(2026, 1, 1), horizons).split("\n")

    assert last.endswith("2025-12-30: 364; 2025-12-31: 365.")
    assert "30 days ahead: over that long it rose 94% of the time and was unchanged 0% (1,066 spans" in month
    assert month.endswith("2025: 31; 2024: 32; 2023: 32.")
    assert decade.endswith("too short to say how often it rises over that long.")
