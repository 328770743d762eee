import json

import pytest

from foresay.domain.event import read_event
from foresay.domain.order_book import OrderBook
from foresay.domain.question import Quote
from foresay.domain.records import digest
from foresay.storage.cache import Cache
from tests.fakes.clock import at
from tests.fakes.server import Response
from tests.samples import CUTOFF, MATCH, past_events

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


SETTLED = {"status": "finalized", "close_time": "2026-05-31T23:00:00Z"}
OPEN = {"status": "active", "close_time": "2026-05-31T23:00:00Z"}
LATER = {"status": "finalized", "close_time": "2026-06-09T00:00:00Z"}


@pytest.mark.parametrize(
    ("otters", "kites", "one_wins", "closed"),
    [
        (SETTLED | {"result": "yes"}, SETTLED, True, True),
        (LATER | {"result": "yes", "settlement_ts": "2026-05-31T23:00:00Z"}, LATER, True, True),
        (SETTLED | {"result": "yes"}, OPEN, False, False),
        (SETTLED | {"result": "no"}, LATER | {"result": "yes"}, True, False),
        (OPEN, OPEN, True, False),
    ],
)
def test_a_market_that_had_closed_by_the_cutoff_gives_no_price(
    forecast, world, otters, kites, one_wins, closed
):
    world.kalshi.mutually_exclusive = one_wins
    world.kalshi.add("KXGAME-26JUN09-OTT", "Otters", candles=CANDLES, fields=otters)
    world.kalshi.add("KXGAME-26JUN09-KIT", "Kites", candles=CANDLES, fields=kites)
    # The second forecast reads the stored lookup.
    for variant in ("market", "baseline"):
        made = forecast(GAME, variant, as_of=CUTOFF).forecast
        assert (made.reasons, bool(made.price)) == (("market_closed",) * closed, not closed)


def test_a_replay_excludes_a_question_whose_market_had_closed(foresay, world, tmp_path):
    settled, still_open = past_events(2)
    world.kalshi.add("KXGAME-26JUN09-OTT", "Otters", candles=CANDLES, fields=SETTLED | {"result": "yes"})
    (tmp_path / "past.json").write_text(json.dumps([settled | GAME, still_open]))
    # The second variant looks up no price, and must not be scored on a question that the first is spared.
    variants = foresay("replay", "past.json", "--variant=market", "--variant=uniform_prior").ok["variants"]
    assert [(scores["n_forecasts"], scores["n_excluded"]) for scores in variants.values()] == [(1, 1)] * 2


def test_a_closed_polymarket_gives_no_price(forecast, world):
    history = {"2026-05-20": 0.4, "2026-05-30": 1}
    world.polymarket.add("rain", 1, history, closed=True, closedTime="2026-05-30 20:00:00+00")
    rain = {"title": "Rain?", "url": f"{LINK}/weather/rain"}
    assert forecast(rain, "market", as_of=CUTOFF).forecast.reasons == ("market_closed",)
    assert price(forecast, rain, as_of="2026-05-25") == {"Yes": 0.4, "No": 0.6}


@pytest.mark.parametrize(
    ("market", "as_of"),
    [
        ({"market_ticker": "KXRAIN-26-A"}, None),
        ({"market_ticker": "KXRAIN-26-A"}, CUTOFF),
        ({"url": f"{LINK}/a/rain"}, None),
    ],
)
def test_a_looked_up_price_has_its_order_book(forecast, world, market, as_of):
    world.kalshi.add("KXRAIN-26-A", "Rain", (0, 0.9), {"2026-05-31": (0, 0.9)}, last=0.03)
    world.polymarket.add("rain", 0.45, bestAsk=0.9, lastTradePrice=0.03)
    made = forecast({"title": "Rain?", **market}, "baseline", as_of=as_of).forecast

    assert made.price == {"Yes": 0.45, "No": 0.55}
    assert made.books == {"Yes": OrderBook(0, 0.9, 0.03), "No": OrderBook(0.1, 1, 0.97)}
    assert made.probabilities["Yes"] == pytest.approx(0.03, abs=0.01)


@pytest.mark.parametrize(("stored", "used"), [(0.4, {"Otters": 0.4}), (0.995, {})])
def test_a_price_stored_with_no_closing_time_is_used_unless_it_looks_settled(
    forecast, make_app, stored, used
):
    question = read_event(GAME).question
    key = f"price#{CUTOFF}T00:00:00Z#{digest(question.market, question.labels)}"
    Cache(make_app().store).put(key, Quote({"Otters": stored}, at("2026-05-31"), "kalshi"))
    assert forecast(GAME, "market", as_of=CUTOFF).forecast.price == used
