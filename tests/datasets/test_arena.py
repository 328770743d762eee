import pytest
from arena.datasets import build_tarball

from foresay.datasets.cases import UNDATED
from foresay.datasets.formats import arena, subset
from foresay.domain.errors import InputError
from foresay.domain.order_book import OrderBook
from foresay.domain.question import Quote, Resolution, Source, Supplied
from foresay.domain.records import encode
from foresay.domain.shape import ShapeKind
from tests.datasets import samples
from tests.datasets.samples import event, lines, read, subset_row, task, utc, windowed


def test_a_resolved_task_keeps_its_close_and_result_out_of_the_question():
    (case,) = read(lines(task())).cases
    assert case.resolution == Resolution(
        {"Ash": "no", "Elm": "yes"}, utc("2026-03-21T08:00"), utc("2026-03-20T10:00")
    )
    question = case.question
    assert (question.id, question.market.kalshi, question.category) == (
        "KXCUP-26MAR",
        "KXCUP-26MAR",
        "Sports",
    )
    assert (question.rules, question.background, question.horizon) == ("If Ash wins, then Yes.", "", None)
    assert (
        read(lines(task(resolved_outcome={"value": ["Ash"]}, predict_by="2026-01-01"))).cases[0].question
        == question
    )


@pytest.mark.parametrize("nothing", [None, "", [], {"value": None}])
def test_an_open_task_has_its_close_as_horizon(nothing):
    (case,) = read(lines(task(resolved_outcome=nothing))).cases
    assert (case.resolution, case.question.horizon) == (None, utc("2026-03-20T10:00"))


def test_a_result_dated_by_the_day_is_known_at_its_end():
    resolution = read(event(close_time="2026-03-20")).cases[0].resolution
    assert (resolution.closed_at, resolution.known_at) == (
        utc("2026-03-20"),
        utc("2026-03-20T23:59:59.999999"),
    )


def test_events_come_alone_in_a_list_in_lines_or_wrapped():
    cases = read(event()).cases
    assert cases == read([event()]).cases == read({"events": [event()]}).cases == read(lines(event())).cases


def test_a_polymarket_link_in_a_task_is_found():
    link = "https://polymarket.com/event/cup"
    assert read(task(task_id="7", context=f"See {link}.")).cases[0].question.market.polymarket == link


def test_an_events_prices_take_its_date_or_a_warning():
    dated = read(event(crowd={"Ash": 0.4}, snapshot_time="2026-03-01"))
    assert (dated.cases[0].supplied.quote, dated.warnings) == (Quote({"Ash": 0.4}, utc("2026-03-01")), ())
    undated = read(event(crowd={"Ash": 0.4}))
    assert (undated.cases[0].supplied.quote.at, undated.warnings) == (None, (f"{UNDATED}: KXCUP-26MAR",))


def test_an_unlisted_winner_is_a_warning_in_a_field_and_an_error_between_yes_and_no():
    dataset = read(event(resolved_outcome="Oak"))
    assert dataset.cases[0].resolution.results == {"Ash": "no", "Elm": "no"}
    assert dataset.warnings == (f"{arena.UNLISTED_WINNER}: KXCUP-26MAR (Oak)",)
    with pytest.raises(InputError, match=r"file: line 1: resolved_outcome: .*must name one of Yes and No"):
        read(event(outcomes=None, resolved_outcome="Oak"))


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (task(), "line 2: id: 'KXCUP-26MAR' is a duplicate of line 1"),
        (task(task_id="b", predict_by="03/04/2026"), "line 2: predict_by: .* day-first or month-first"),
        (task(task_id="b", title=None), "line 2: title:"),
        (task(task_id="b", outcomes=["A", "A"]), "line 2: outcomes: 'A' appears twice"),
        (7, "line 2: expected an event"),
    ],
)
def test_a_bad_task_is_named_by_file_line_and_field(second, message):
    with pytest.raises(InputError, match=f"^file: {message}"):
        read(lines(task(), second))


def test_each_window_of_the_sdks_tarball_is_a_case_at_its_own_time():
    first, second = read(build_tarball([windowed()])[0]).cases
    assert first.question == second.question
    assert (first.question.id, first.question.shape.kind) == ("ash-elm", ShapeKind.AT_MOST)
    assert first.supplied == Supplied(Quote({}, utc("2026-03-10T09:00")), ())
    at = utc("2026-03-17T09:00")
    source = Source("https://news.example/a", "Preview", "Elm is in form.", at)
    assert (second.snapshot_at, second.supplied) == (at, Supplied(Quote({"Elm": 0.7}, at), (source,)))
    assert second.resolution.results == {"Ash": "no", "Elm": "yes"}


def test_pending_outcomes_are_open_together_and_void_alone():
    pending = {"name": "Elm", "resolution": "pending"}
    assert read(windowed(outcomes=[{"name": "Ash"}, pending])).cases[0].resolution is None
    dataset = read(windowed(outcomes=[{"name": "Ash", "resolution": "no"}, pending]))
    assert dataset.cases[0].resolution.results == {"Ash": "no", "Elm": "void"}
    assert dataset.warnings == (f"{arena.PENDING}: ash-elm",)


def test_a_crowd_price_finds_its_outcome_in_any_case_or_is_reported():
    dataset = read(windowed(windows=[{"closes_at": "2026-03-10", "crowd": {" ASH": 0.3, "Elm.": 0.7}}]))
    assert dataset.cases[0].supplied.quote == Quote({"Ash": 0.3}, utc("2026-03-10"))
    assert dataset.warnings == (f"{arena.STRAY_PRICE}: ash-elm",)


def test_a_subset_row_freezes_prices_and_ranked_sources_and_leaks_nothing():
    (case,) = read(samples.subset(subset_row())).cases
    at = utc("2026-03-19T12:00")
    books = {"Ash": OrderBook(0, 1), "Elm": OrderBook(0.56, 0.6)}
    assert case.supplied.quote == Quote({"Elm": 0.58}, at, books=books)
    assert [(source.text, source.at) for source in case.supplied.sources] == [("a", at), ("b", at)]
    assert case.question.rules.endswith("Ash: If Ash wins, then Yes.")
    shown = encode(case.question) + encode(case.supplied)
    assert not any(hint in shown for hint in (b"LEAK", b"2026-03-20", b"If Elm"))


def test_rules_that_really_differ_are_all_shown_in_the_order_of_the_labels():
    info = {"Elm": {"rules_primary": "Elm must score."}, "Ash": {"rules_primary": "Ash must not lose."}}
    (case,) = read(samples.subset(subset_row(market_info=repr(info)))).cases
    assert case.question.rules == "Ash must not lose.\nElm must score."
    assert case.supplied.quote.prices == {}


def test_the_larger_subset_has_market_data_and_several_snapshots():
    row = subset_row(market_data='{"Ash": {"yes_ask": 44, "no_ask": 60}}')
    del row["market_info"]
    dataset = read(samples.subset(row, row | {"snapshot_time": "2026-03-18"}, row))
    assert [case.supplied.quote.prices for case in dataset.cases] == [{"Ash": 0.42}] * 2
    assert dataset.left_out == {"repeated snapshot": 1}


def test_an_outcome_with_no_result_is_void_and_an_extra_result_is_ignored():
    dataset = read(samples.subset(subset_row(market_outcome="{'Ash': 0.0, 'Elm FC': 1}")))
    assert dataset.cases[0].resolution.results == {"Ash": "no", "Elm": "void"}
    assert dataset.warnings == (f"{subset.VOID}: KXCUP-26MAR", f"{subset.EXTRA}: KXCUP-26MAR")


def test_a_cell_is_never_run(tmp_path):
    with pytest.raises(InputError, match=r"row 2: sources: .* neither JSON nor a Python literal"):
        read(samples.subset(subset_row(sources="[open('touched', 'w')]")))
    assert not (tmp_path / "touched").exists()


@pytest.mark.parametrize(
    ("book", "price"),
    [({"yes_ask": 0.44, "no_ask": 0.6}, 0.42), ({"yes_ask": 1, "no_ask": 100}, 0.005)],
)
def test_a_subset_book_is_in_dollars_only_where_cents_are_impossible(book, price):
    (case,) = read(samples.subset(subset_row(market_info=repr({"Ash": book})))).cases
    assert case.supplied.quote.prices == {"Ash": price}


def test_a_repeated_snapshot_may_list_more_markets_but_not_other_results():
    wider = subset_row(markets='["Ash", "Elm", "Oak"]', market_outcome="{'Elm': 1, 'Ash': 0, 'Oak': 0}")
    assert read(samples.subset(subset_row(), wider)).left_out == {"repeated snapshot": 1}
    with pytest.raises(InputError, match="duplicate"):
        read(samples.subset(subset_row(), subset_row(market_outcome="{'Elm': 0, 'Ash': 1}")))
