import pytest

from foresay.domain import records
from foresay.domain.cutoff import Policy
from foresay.domain.errors import InputError, notice
from foresay.domain.forecast import Forecast, Status
from foresay.scoring.graded import Graded
from foresay.scoring.grading import grade
from foresay.scoring.report import Entrant, Report, build_report, compare_entrants
from tests.scoring.builders import NOW, case, make_forecast, side

POOR, GOOD = side([0.5, 0.6] * 12, price=0.7), side([0.8, 0.9] * 12, price=0.7)


def report_of(*entrants, status="complete"):
    return build_report("A run", entrants, status=status, created_at=NOW)


def test_later_variants_are_compared_with_the_first_and_the_market_is_there():
    report = report_of(Entrant("poor", POOR), Entrant("good", GOOD), Entrant("cut", GOOD, n_not_run=1))
    assert {name: each.verdict for name, each in report.comparisons.items()} == {
        "good": "promote",
        "cut": "inconclusive",
    }
    assert (report.market.brier, report.market.n_events) == pytest.approx((0.09, 24))
    assert records.decode(Report, records.encode(report)) == report


def test_an_incomplete_run_promotes_nothing():
    report = report_of(Entrant("poor", POOR), Entrant("good", GOOD), status="incomplete")
    assert report.comparisons["good"].verdict == "inconclusive"


def test_with_no_prices_the_market_row_says_so():
    market = report_of(Entrant("only", side([0.5]))).market
    assert market.brier is None
    assert "no market prices" in market.note


@pytest.mark.parametrize("step", [1, -1])
def test_hindsight_is_measured_within_a_policy_group(step):
    entrants = [
        Entrant("honest", POOR, policy=Policy.STRICT, policy_group="g"),
        Entrant("other", GOOD, policy=Policy.DATED, policy_group="h"),
        Entrant("leaky", GOOD, policy=Policy.HINDSIGHT, policy_group="g"),
    ]
    [found] = report_of(*entrants[::step]).hindsight
    assert (found.strict, found.loose, found.inflation) == ("honest", "leaky", pytest.approx(0.18))
    assert 0 < found.ci[0] < found.inflation < found.ci[1]


def test_an_entrant_with_no_forecasts():
    report = report_of(Entrant("none", Graded(), n_excluded=8), Entrant("good", GOOD))
    assert (report.variants["none"].brier.arena, report.comparisons["good"].delta) == (None, None)
    assert [cell is None for cell in report.grid.rows[0].cells] == [True, False]


def test_a_side_with_only_p_yes_puts_the_report_under_single_binary():
    lone = grade([Forecast("q0", {}, p_yes=0.7)], [case("q0")])
    report = report_of(Entrant("good", GOOD), Entrant("lone", lone))
    assert {report.rule, report.grid.rule, report.market.rule} == {"single_binary"}


def test_cells_and_misses_lead_to_the_worst_trace():
    cases = [case("a", event="e"), case("b", event="e"), case("c", "No"), case("right")]
    forecasts = [
        make_forecast("a", 0.6, trace_id="t-a", status=Status.FALLBACK),
        make_forecast("b", 0.2, trace_id="t-b"),
        make_forecast("c", 0.3, trace_id="t-c"),
        make_forecast("right", 1.0),
    ]
    report = report_of(Entrant("v", grade(forecasts, cases)))
    [cell] = report.grid.rows[0].cells
    assert (cell.brier, cell.n_forecasts, cell.trace_id, cell.failed) == (pytest.approx(0.4), 2, "t-b", True)
    found = [(miss.trace_id, miss.label, miss.probability, miss.happened) for miss in report.misses]
    assert found == [("t-b", "Yes", 0.2, True), ("t-c", "No", 0.7, True)]


def test_a_weak_variant_does_not_crowd_out_the_others_misses():
    report = report_of(Entrant("weak", side([0.1] * 20)), Entrant("good", GOOD))
    assert [miss.variant for miss in report.misses] == ["weak"] * 6 + ["good"] * 6


def test_the_size_of_a_report_does_not_grow_with_the_run():
    count = 5001
    cases = [case(f"q{n}", title="long " * 40 + "?", category=f"kind {n}") for n in range(count)]
    graded = grade([make_forecast(f"q{n}", n / count, trace_id="t" * 32) for n in range(count)], cases)
    report = report_of(Entrant("v", graded))
    assert (report.grid.n_events, len(report.grid.rows), report.grid.rows[0].event_id) == (count, 200, "q0")
    assert len(records.encode(report)) < 100_000


def test_two_entrants_with_one_name_are_refused():
    with pytest.raises(InputError, match="same name"):
        report_of(Entrant("v", POOR), Entrant("v", GOOD))


def test_a_warning_about_both_sides_is_given_once():
    old, few = notice("old", "old file"), notice("few", "few rows")
    a, b = Entrant("a", POOR, warnings=[old, few]), Entrant("b", GOOD, warnings=[old])
    assert compare_entrants(a, b).warnings[:2] == ("A and B: old file", "A: few rows")
