"""Dumps of Kalshi, Polymarket and Manifold, in the shapes that their APIs return."""

import pytest

from foresay.domain.errors import InputError
from foresay.domain.order_book import OrderBook
from tests.datasets.samples import lines, read, text_of, utc


def kalshi(label="Ash", **changes):
    return {
        "ticker": f"KXCUP-26-{label.upper()}", "event_ticker": "KXCUP-26", "title": "Who will win the cup?",
        "yes_sub_title": label, "rules_primary": f"If {label} wins, then Yes.", "status": "active",
        "result": "", "yes_bid_dollars": "0.4100", "yes_ask_dollars": "0.4300", "no_ask_dollars": "0.5900",
        "last_price_dollars": "0.4400", "close_time": "2026-05-09T20:00:00Z",
        "updated_time": "2026-01-01T00:00:00Z",
    } | changes  # fmt: skip


def settled(label, result):
    return kalshi(label, status="finalized", result=result, settlement_ts="2026-05-10T00:00:00Z")


def polymarket(**changes):
    return {
        "id": "71", "slug": "rain-in-may", "question": "Will it rain?", "description": "Any rain counts.",
        "outcomes": '["Yes", "No"]', "outcomePrices": '["0.62", "0.38"]', "closed": False, "active": True,
        "endDate": "2026-05-31T00:00:00Z", "updatedAt": "2026-04-15T08:00:00Z",
    } | changes  # fmt: skip


def manifold(**changes):
    return {
        "id": "x9", "question": "Will it rain?", "outcomeType": "BINARY", "probability": 0.62,
        "isResolved": False, "closeTime": 1780185600000, "lastUpdatedTime": 1776240000000,
    } | changes  # fmt: skip


def only(content):
    (case,) = read(content).cases
    return case


def results(case):
    return case.resolution and list(case.resolution.results.values())


CUP = {"event_ticker": "KXCUP-26", "series_ticker": "KXCUP", "title": "Who will win the cup?"}
SETTLED = [settled("Ash", "no"), settled("Elm", "yes"), settled("Oak", "scalar")]


@pytest.mark.parametrize(
    "dump",
    [
        {"events": [CUP | {"markets": SETTLED}], "cursor": ""},
        {"event": CUP, "markets": SETTLED},
        [CUP | {"markets": SETTLED}],
        CUP | {"markets": SETTLED},
    ],
)
def test_a_settled_kalshi_event_has_results_and_no_price(dump):
    case = only(dump)
    assert case.resolution.results == {"Ash": "no", "Elm": "yes", "Oak": "void"}
    assert (case.supplied.quote, case.resolution.known_at) == (None, utc("2026-05-10"))
    assert "If Ash wins" in case.question.rules


def test_flat_kalshi_markets_are_questions_of_one_event_across_pages():
    pages = lines({"markets": SETTLED[:2], "cursor": "a"}, {"markets": SETTLED[1:], "cursor": ""})
    ash, elm, _ = read(pages).cases
    assert (ash.question.title, ash.question.event_id) == ("Who will win the cup? (Ash)", "KXCUP-26")
    assert (elm.question.id, results(elm), results(ash)) == ("KXCUP-26-ELM", ["yes", "no"], ["no", "yes"])


def test_a_kalshi_price_is_dated_only_by_a_snapshot_time():
    assert only({"market": kalshi()}).supplied.quote.at is None
    quote = only({"markets": [kalshi()], "snapshot_time": "2026-04-15T08:00:00Z"}).supplied.quote
    assert (quote.prices, quote.at) == ({"Yes": 0.42, "No": 0.58}, utc("2026-04-15T08:00"))
    assert quote.books == {"Yes": OrderBook(0.41, 0.43, 0.44, 0.59)}


def test_older_kalshi_dumps_are_in_cents():
    old = {key: value for key, value in kalshi(yes_bid=1, yes_ask=3).items() if "dollars" not in key}
    assert only([old]).supplied.quote.prices["Yes"] == 0.02


@pytest.mark.parametrize("event", [CUP, {"title": "Who will be chair?", "mutually_exclusive": True}])
def test_an_event_without_its_markets_says_that_it_has_no_outcomes(event):
    with pytest.raises(InputError, match="no outcomes"):
        read({"events": [event]})


@pytest.mark.parametrize("market", [polymarket(), manifold(), polymarket(bestBid=0.61, bestAsk=0.63)])
def test_an_open_market_has_a_dated_price(market):
    case = only([market])
    quote = case.supplied.quote
    assert (quote.prices, quote.at) == ({"Yes": 0.62, "No": 0.38}, utc("2026-04-15T08:00"))
    assert (case.question.title, case.question.horizon) == ("Will it rain?", utc("2026-05-31"))


@pytest.mark.parametrize(
    ("market", "expected"),
    [
        (polymarket(closed=True, outcomePrices='["0", "1"]', closedTime="2026-03-09 20:00:00+00"), "no yes"),
        (polymarket(closed=True, outcomePrices='["0.9999995", "0.0000005"]'), "yes no"),
        (polymarket(closed=True, outcomePrices='["0.5", "0.5"]'), "void void"),
        (polymarket(closed=True, outcomePrices='["0.97", "0.03"]'), ""),
        (polymarket(umaResolutionStatus="proposed", outcomePrices='["1", "0"]'), ""),
        (manifold(isResolved=True, resolution="NO"), "no yes"),
        (manifold(isResolved=True, resolution="MKT"), "void void"),
        (kalshi(status="closed"), ""),
    ],
)
def test_a_closed_markets_price_is_its_answer_or_nothing(market, expected):
    cases = read([market | {"snapshot_time": "2026-04-01"}, manifold(id="other")]).cases[:-1]
    assert [(results(case), case.supplied.quote) for case in cases] == [(expected.split(), None)] * bool(
        expected
    )


def test_a_polymarket_event_has_its_markets_as_outcomes_without_placeholders():
    markets = [
        polymarket(groupItemTitle="Ash"),
        polymarket(groupItemTitle="Elm", outcomePrices=["0.2", "0.8"]),
        polymarket(groupItemTitle="Team C", outcomePrices=None, active=False),
    ]
    case = only([{"id": 5, "slug": "cup", "title": "Cup winner", "negRisk": True, "markets": markets}])
    assert (case.question.labels, case.supplied.quote.prices) == (("Ash", "Elm"), {"Ash": 0.62, "Elm": 0.2})


def test_one_polymarket_market_that_lists_its_event_is_a_question_of_that_event():
    question = only(polymarket(events=[{"id": "5", "title": "Weather"}])).question
    assert (question.id, question.event_id, question.title) == ("71", "5", "Will it rain?")


def test_manifolds_chosen_answer_wins_and_other_types_are_counted():
    answers = [{"id": "a", "text": "Ash", "probability": 0.1}, {"id": "e", "text": "Elm", "probability": 0.9}]
    chosen = manifold(outcomeType="MULTIPLE_CHOICE", answers=answers, isResolved=True, resolution="e")
    dataset = read([chosen, manifold(id="p", outcomeType="POLL")])
    assert dataset.cases[0].resolution.results == {"Ash": "no", "Elm": "yes"}
    assert dataset.left_out == {"a POLL question cannot be answered": 1}


def test_settled_markets_saved_as_a_table_do_not_give_their_last_price():
    case = only(text_of([SETTLED[1].keys(), SETTLED[1].values()]).encode())
    assert (results(case), case.supplied.quote) == (["yes", "no"], None)


def winners(dataset):
    return [
        [label for label, result in case.resolution.results.items() if result == "yes"]
        for case in dataset.cases
    ]


@pytest.mark.parametrize(
    "markets",
    [
        [
            settled("Ash", "yes") | {"yes_bid": 0, "yes_ask": 100},
            settled("Elm", "no") | {"yes_bid": 0, "yes_ask": 1},
        ],
        [polymarket(closed=True, outcomePrices='["1", "0"]'), polymarket(id="72")],
        [
            {
                "id": "m",
                "question": "Rain?",
                "outcomeType": "BINARY",
                "probability": 0.4,
                "lastBetTime": 1772442000000,
            }
        ],
    ],
)
def test_markets_saved_as_a_table_are_read_as_their_json_is(markets):
    table = text_of([markets[0].keys(), *(market.values() for market in markets)], ";")
    assert read(table.encode()).cases == read(markets).cases


def test_one_odd_event_does_not_cost_the_rest_of_a_dump():
    huge = {"event_ticker": "KXBTC-26", "title": "Price?", "markets": [kalshi(f"P{n}") for n in range(501)]}
    twice = {"id": "9", "title": "Who?", "markets": [polymarket(groupItemTitle="Ash")] * 2}
    dataset = read([huge, twice])
    assert [case.question.labels for case in dataset.cases] == [("Ash", "Ash (2)")]
    assert dataset.left_out == {"it has more than the limit of 500 outcomes": 1}


def test_a_closed_placeholder_does_not_keep_a_polymarket_event_open():
    markets = [
        polymarket(groupItemTitle="Ash", closed=True, outcomePrices='["1", "0"]'),
        polymarket(groupItemTitle="Person F", closed=True, active=False, outcomePrices=None),
    ]
    assert winners(read([{"id": "9", "title": "Who?", "markets": markets}])) == [["Ash"]]


def test_a_market_of_polymarkets_order_book_api_has_its_tokens_as_outcomes():
    tokens = [{"outcome": "Ash", "price": 0, "winner": False}, {"outcome": "Elm", "price": 1, "winner": True}]
    market = {"condition_id": "0x1", "question": "Ash vs Elm", "closed": True, "tokens": tokens}
    assert winners(read({"data": [market]})) == [["Elm"]]


@pytest.mark.parametrize("told", [{"resolution": "2"}, {"resolution": "MKT", "resolutions": {"y": 100}}])
def test_manifolds_winner_may_be_told_by_its_number_or_its_payout(told):
    answers = [{"id": "x", "number": 1, "text": "Ash"}, {"id": "y", "number": 2, "text": "Elm"}]
    market = {"question": "Who?", "outcomeType": "MULTIPLE_CHOICE", "isResolved": True, "answers": answers}
    assert winners(read([market | told])) == [["Elm"]]


def test_is_resolved_alone_does_not_make_a_row_manifolds():
    row = {"question": "Who?", "isResolved": True, "options": ["Ash", "Elm"], "winner": "Elm"}
    assert winners(read([row])) == [["Elm"]]


def test_a_metaculus_post_that_is_not_one_question_is_left_out():
    dataset = read([{"title": "Rain?"}, {"title": "Seats by party", "group_of_questions": {"questions": []}}])
    assert dataset.left_out == {"a group_of_questions question cannot be answered": 1}


def test_a_table_of_markets_may_have_decimal_commas():
    table = b"ticker;title;yes_sub_title;yes_bid_dollars;yes_ask_dollars\nK-1;How many?;1,000;0,41;0,43\n"
    [case] = read(table).cases
    assert (case.question.title, case.supplied.quote.prices["Yes"]) == ("How many? (1,000)", 0.42)
