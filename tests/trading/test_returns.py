"""`score --returns`, and the decision that it shares with paper trading."""

import json
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest

import foresay as library
from foresay.domain.forecast import Forecast, Status
from foresay.domain.order_book import OrderBook
from foresay.domain.question import Quote, Supplied
from foresay.scoring.grading import grade
from foresay.scoring.returns import compute_returns
from foresay.trading.decision import Side, Skip, Strategy, TradeOrder, decide
from tests.scoring.builders import NOW, case, make_forecast

PAGE = Path(__file__).parents[2] / "docs/trading.md"
BOOK = OrderBook(0.48, 0.5)
CUTOFF = NOW - timedelta(days=5)


@pytest.mark.parametrize(
    ("probability", "book", "options", "expected"),
    [
        (0.6, BOOK, {"stake": 50}, TradeOrder(Side.YES, 0.5, 100, 1.75, 0.1)),
        (0.3, BOOK, {}, TradeOrder(Side.NO, 0.52, 192, 3.36, 0.18)),
        (0.3, OrderBook(0.48, 0.5, no_ask=0.6), {"fee_rate": 0}, TradeOrder(Side.NO, 0.6, 166, 0, 0.1)),
        (0.6, BOOK, {"fee_rate": 0.25, "fee_exponent": 2}, TradeOrder(Side.YES, 0.5, 200, 3.13, 0.1)),
        (0.6, BOOK, {"fee_rate": 0, "kelly": 0.25}, TradeOrder(Side.YES, 0.5, 1000, 0, 0.1)),
        (0.5375, BOOK, {}, Skip.SMALL_EDGE),
        (0.538, BOOK, {"stake": 0.5}, Skip.SMALL_STAKE),
        (0.9, BOOK, {"stake": 0.4}, Skip.SMALL_STAKE),
        (0.0, OrderBook(0, 0.04, no_ask=1), {}, Skip.SMALL_EDGE),
        (0.9, OrderBook(0, 0, last=0.2), {}, Skip.NO_ASK),
        (0.9, OrderBook(0, 1), {}, Skip.NO_ASK),
        (0.9, OrderBook(0.6, 0.4), {}, Skip.CROSSED_BOOK),
    ],
)
def test_the_decision(probability, book, options, expected):
    assert decide(probability, book, Strategy(**options)) == expected


def returns_of(forecast, quote, strategy=None, **more):
    asked = replace(case("q", at=CUTOFF, **more), supplied=Supplied(quote))
    return compute_returns(grade([forecast], [asked]), strategy or Strategy())


@pytest.mark.parametrize(("at", "trades"), [(CUTOFF, 1), (CUTOFF + timedelta(seconds=1), 0), (None, 0)])
def test_only_a_book_dated_by_the_cutoff_is_traded(at, trades):
    assert returns_of(make_forecast("q", 0.9), Quote({}, at, books={"Yes": BOOK})).trades == trades
    assert returns_of(make_forecast("q", 0.9, books={"Yes": BOOK}, price_at=at), None).trades == trades


@pytest.mark.parametrize("labels", [("Yes",), ("No",), ("Yes", "No")])
def test_yes_and_no_are_one_market(labels):
    books = {"Yes": BOOK, "No": OrderBook(0.5, 0.52)}
    made = returns_of(
        make_forecast("q", 0.9), Quote({}, CUTOFF, books={each: books[each] for each in labels})
    )
    assert (made.trades, made.profit_usd, made.not_traded) == (1, 96.5, {})


def test_a_midpoint_is_traded_only_with_a_stated_spread():
    forecast, quote = make_forecast("q", 0.9), Quote({"Yes": 0.48, "No": 0.52}, CUTOFF)
    unstated = returns_of(forecast, quote)
    assert (unstated.trades, unstated.roi) == (0, None) and "--spread" in unstated.warnings[0]
    assert returns_of(forecast, quote, Strategy(spread=0.04)).profit_usd == 96.5


def test_what_nobody_forecast_is_not_traded():
    labels = ("Ash", "Elm", "Oak")
    quote = Quote({}, CUTOFF, books=dict.fromkeys(labels, OrderBook(0.1, 0.12)))
    partial = returns_of(Forecast("q", {"ash": 0.9}), quote, labels=labels, won="Ash")
    assert (partial.trades, partial.not_traded) == (1, {Skip.NO_FORECAST: 2})
    fallback = returns_of(
        Forecast("q", {"Ash": 0.9}, status=Status.FALLBACK), quote, labels=labels, won="Ash"
    )
    assert fallback.not_traded == {Skip.FAILED_FORECAST: 3}


def test_the_interval_counts_events_and_not_trades():
    quote = Supplied(Quote({}, CUTOFF, books={"Yes": BOOK}))
    cases = [case(f"q{n}", "Yes" if n < 20 else "No", event=f"e{n // 20}", at=CUTOFF) for n in range(40)]
    graded = grade(
        [make_forecast(f"q{n}", 0.9) for n in range(40)], [replace(c, supplied=quote) for c in cases]
    )
    assert compute_returns(graded, Strategy()).roi_ci == pytest.approx((-1.035, 0.965), abs=0.01)


QUESTIONS = """id,title,as_of_date,bid,ask,resolved_outcome
ferry,Will the ferry run?,2026-03-01,0.48,0.50,Yes
bridge,Will the bridge reopen?,2026-03-02,0.75,0.78,Yes
snow,Will it snow?,2026-03-03,0.30,0.36,Yes
choir,Will the choir win?,2026-03-04,0.58,0.60,void
fair,Will the fair be held?,2026-03-05,0,1,No
"""


def test_a_worked_example(foresay):
    """200 Yes at 0.50 win $96.50 after fees, and 400 No at 0.25 lose $105.25."""
    Path("questions.csv").write_text(QUESTIONS)
    Path("forecasts.csv").write_text("id,p_yes\nferry,0.60\nbridge,0.55\nsnow,0.39\nchoir,0.80\nfair,0.10\n")
    stated = {"trades": 2, "staked_usd": 200, "fees_usd": 8.75, "profit_usd": -8.75, "roi": -0.04375}
    stated |= {"won": 1, "refunded": 1, "not_traded": {"no_ask": 1, "small_edge": 1}}
    command = ("score", "forecasts.csv", "--against", "questions.csv")

    made = foresay(*command, "--returns", "--report", "r.html").ok["returns"]

    assert {key: made[key] for key in stated} == stated | {"roi": pytest.approx(stated["roi"], abs=5e-5)}
    assert Path("r.html").read_text().count('class="chart-line"') == made["trades"]
    assert "ignores depth" in foresay(*command, "--returns", as_json=False).out
    assert library.score("forecasts.csv", "questions.csv", returns=True)["returns"] == made
    assert library.score("forecasts.csv", "questions.csv", returns={"margin": 0.5})["returns"]["trades"] == 0
    assert "returns" not in foresay(*command).ok
    for wrong in (
        ["--spread", 0.04],
        ["--returns", "--spread", 4],
        ["--returns", "--kelly", 1, "--stake", 5],
    ):
        assert foresay(*command, *wrong).code == 2


def test_returns_on_real_books(foresay, shared):
    dataset = shared / "arena/subset-100.csv"
    run = library.replay(dataset, ["market", "baseline"], run_id="real")
    assert foresay("score", "real:market", "--returns").ok["returns"]["trades"] == 0

    baseline = foresay("score", "real:baseline", "--returns").ok["returns"]
    figures = [f"{share:+.1%}".replace("-", "−") for share in (baseline["roi"], *baseline["roi_ci"])]
    assert "{} | {} to {} |".format(*figures) in PAGE.read_text()

    known = {}
    for row in run.rows():
        if row["result"] is not None:
            known.setdefault(row["id"], {})[row["outcome"]] = row["result"]

    def trading(believed):
        lines = [
            {"id": id, "probabilities": {k: believed(v) for k, v in won.items()}} for id, won in known.items()
        ]
        Path("f.jsonl").write_text("\n".join(map(json.dumps, lines)))
        return foresay("score", "f.jsonl", "--against", dataset, "--returns").ok["returns"]

    knowing, opposite = trading(lambda result: result), trading(lambda result: 1 - result)
    assert knowing["won"] == knowing["trades"] > 100 and knowing["fees_usd"] > 0 and knowing["roi_ci"][0] > 0
    assert opposite["profit_usd"] == pytest.approx(-opposite["staked_usd"] - opposite["fees_usd"]) != 0
