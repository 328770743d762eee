import pytest

from foresay.domain.event import read_event
from tests.fakes.server import Response
from tests.samples import CUTOFF, MATCH

GAME = MATCH | {"event_id": "KXGAME-26JUN09"}
CANDLES = {
    "2026-05-31T22:00:00Z": (0.2, 0.3),
    "2026-06-01T00:00:00Z": (0.4, 0.44),
    "2026-06-01T00:30:00Z": (0.98, 1),
}
LINK = "https://polymarket.com/event"


def price(forecast, event, **options):
    made = forecast(event, "market", **options).forecast
    assert made.status == "ok"
    return made.price


def test_a_live_price_is_the_midpoint_and_an_empty_book_is_none(forecast, world):
    world.kalshi.add("KXGAME-26JUN09-OTT", "otters", (0.6, 0.64))
    world.kalshi.add("KXGAME-26JUN09-KIT", "Kites", (0, 1))
    assert price(forecast, GAME) == {"Otters": 0.62}
    assert price(forecast, GAME | {"market_ticker": "KXGAME-26JUN09-KIT"}) == {"Otters": 0.62}


@pytest.mark.parametrize("historical", [False, True])
def test_a_past_price_is_the_last_candle_that_had_ended(forecast, world, historical):
    world.kalshi.add("KXGAME-26JUN09-OTT", "Otters", (0.98, 1), CANDLES, historical)
    world.kalshi.add("KXGAME-26JUN09-KIT", "Kites", (0, 0.02), {"2026-03-01": (0.5, 0.6)})
    assert price(forecast, GAME, as_of=CUTOFF) == {"Otters": 0.42, "Kites": 0.55}
    assert price(forecast, GAME, as_of="2026-02-01") == {}


def test_one_market_prices_yes_and_no(forecast, world):
    world.kalshi.add("KXRAIN-26-A", "Above 3", (0.2, 0.3))
    world.kalshi.add("KXRAIN-26-B", "Above 4", (0.1, 0.2))
    assert price(forecast, {"title": "Rain?", "market_ticker": "KXRAIN-26-A"}) == {"Yes": 0.25, "No": 0.75}
    assert price(forecast, {"title": "Rain?", "market_ticker": "KXRAIN-26"}) == {}


def test_a_similar_title_is_never_a_match_and_a_given_price_is_not_looked_up(forecast, world):
    world.kalshi.add("KXGAME-26JUN09-OTT", "Otters", (0.6, 0.64))
    assert price(forecast, MATCH) == {}
    assert price(forecast, GAME | {"crowd": {"Otters": 0.3}}) == {"Otters": 0.3}
    assert world.requests == []
    assert price(forecast, GAME | {"event_id": "KXGAME-26JUN10"}) == {}


def test_polymarket_prices_are_looked_up_live_and_in_a_replay(forecast, world):
    history = {"2026-05-31T23:50:00Z": 0.4, "2026-05-31T23:58:00Z": 0.97}
    world.polymarket.add("rain", 1, history, closed=True)
    world.polymarket.add("otters", 0.7, event="game", label="Otters")
    world.polymarket.add("kites", 0.31, event="game", label="Kites")
    rain = {"title": "Rain?", "rules": f"Resolves as {LINK}/weather/rain."}

    assert price(forecast, MATCH | {"url": f"{LINK}/game"}) == {"Otters": 0.7, "Kites": 0.31}
    assert price(forecast, rain, as_of=CUTOFF) == {"Yes": 0.4, "No": 0.6}
    assert price(forecast, rain) == {}


@pytest.mark.parametrize(
    "rules", ["Yes if the price at {} drops under 50%.", "Yes if {} has a volume over $1m."]
)
def test_a_question_about_a_market_does_not_take_its_price(forecast, world, rules):
    world.polymarket.add("rain", 0.9)
    assert (
        price(forecast, {"title": "Rain?", "rules": f"By the closing price, as in {LINK}/weather/rain"})[
            "Yes"
        ]
        == 0.9
    )
    assert price(forecast, {"title": "A fall?", "rules": rules.format(f"{LINK}/weather/rain")}) == {}


@pytest.mark.parametrize("other", ["event_id", "market_ticker", "slug"])
def test_a_ticker_is_found_whatever_other_id_is_given(other):
    event = read_event({"title": "Rain?", "event_ticker": "KXRAIN-26", other: "task-7"})
    assert event.question.market.kalshi == "KXRAIN-26"


@pytest.mark.parametrize("fault", ["529", Response("{}"), Response("null"), Response("[]")])
def test_a_failed_price_lookup_is_reported_and_not_cached(forecast, world, fault):
    world.kalshi.add("KXGAME-26JUN09-OTT", "Otters", candles=CANDLES)
    world.fail("kalshi", fault, 3 if fault == "529" else 1)
    assert forecast(GAME, "baseline", as_of=CUTOFF).forecast.reasons == ("price_lookup_failed",)
    assert price(forecast, GAME, as_of=CUTOFF) == {"Otters": 0.42}
