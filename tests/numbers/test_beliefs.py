"""Distributions, scales and the rules that score them, against outside oracles."""

import json
import math
import random
from datetime import UTC, date, datetime

import numpy as np
import pytest
import scoringrules
from scipy import stats

from foresay import Distribution, InputError
from foresay.datasets.cells import read_truth
from foresay.domain.distribution import LEVELS
from foresay.domain.event import read_event
from foresay.domain.forecast import Forecast, Status
from foresay.domain.question import Case, Resolution
from foresay.domain.scale import Scale, read_number
from foresay.forecasting.extrapolation import extrapolate
from foresay.scoring.compare import compare
from foresay.scoring.grading import grade
from foresay.scoring.metaculus import bucket_of
from foresay.scoring.scores import score


def number(name, value, **keys):
    question = read_event({"title": "How many?", "event_id": name} | keys).question
    return Case(question, resolution=Resolution({}, None, value=value))


def scored(beliefs, cases):
    made = zip(beliefs, cases, strict=True)
    return grade(
        [
            Forecast(c.question.id, {}, quantiles=b, status=Status.OK if b else Status.FALLBACK)
            for b, c in made
        ],
        cases,
    )


def normal(mean, spread):
    return Distribution.from_ppf(stats.norm(mean, spread))


def test_a_distribution_passes_through_its_quantiles_and_has_tails():
    belief = Distribution({0.1: 3.0, "0.5": 3.3, 0.9: 3.8})
    assert [belief.quantile(level) for level in (0.1, 0.5, 0.9)] == [3.0, 3.3, 3.8]
    assert [belief.cdf(value) for value in (3, 3.3, 3.8)] == [0.1, 0.5, 0.9]
    assert 0 < belief.cdf(2) < 1e-3 < 0.999 < belief.cdf(6) < 1
    assert all(belief.cdf(belief.quantile(q)) == pytest.approx(q) for q in (0.001, 0.2, 0.77, 0.9999))


def test_dates_samples_and_crossed_quantiles_make_distributions():
    dates = Distribution({0.1: "2027-01-01", 0.9: date(2027, 1, 11)})
    assert dates.quantile(0.5) == datetime(2027, 1, 6, tzinfo=UTC)
    assert dates.cdf("2027-01-06") == pytest.approx(0.5)
    assert Distribution.from_samples(np.arange(101)).quantile(0.9) == pytest.approx(90)
    assert (Distribution.from_samples([4]).cdf(3.9), Distribution.from_samples([4]).cdf(4)) == (0, 1)
    assert Distribution({0.1: 9, 0.9: 1}).values == (1, 9)


@pytest.mark.parametrize(
    "given", [{0.5: 1}, {0.1: math.nan, 0.9: 1}, {5: 1, 95: 2}, {0.1: 1, 0.9: math.inf}, {0.1: None, 0.9: 1}]
)
def test_what_is_no_distribution_is_refused(given):
    with pytest.raises(ValueError, match=r"level|quantiles"):
        Distribution(given)


def test_pooling_takes_the_median_of_the_cdfs():
    close, wild = [normal(10, 1), normal(12, 2)], normal(1e6, 1)
    assert Distribution.pooled([*close, wild]).quantile(0.5) == pytest.approx(12)
    assert Distribution.pooled(close).cdf(11) == pytest.approx(np.mean([b.cdf(11) for b in close]), abs=0.003)


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("1,200", 1200),
        ("1.200,5", 1200.5),
        ("3,1", 3.1),
        ("0,125", 0.125),
        ("1.200", 1.2),
        ("1 200 000", 1.2e6),
        ("$2.5 million", 2.5e6),
        ("−4%", -4),
        ("1e-3", 0.001),
        (".5", 0.5),
    ],
)
def test_numbers_are_read_as_people_type_them(typed, value):
    assert read_number(typed, "value") == value


@pytest.mark.parametrize(
    ("event", "kind"),
    [
        ({"title": "What will US CPI be in March?"}, "numeric"),
        ({"title": "By how much will it rise?"}, "numeric"),
        ({"title": "When will it launch?"}, "date"),
        ({"title": "Launch", "min": "2027-01-01", "max": "2028-01-01"}, "date"),
        ({"title": "Goals", "Type": "Discrete", "min": 0}, "discrete"),
        ({"title": "When the vote is held, will it pass?"}, None),
        ({"title": "Will it pass 5?", "unit": "USD"}, None),
        ({"title": "Who will win?", "type": "binary"}, None),
    ],
)
def test_a_question_with_no_outcomes_is_taken_for_what_it_asks(event, kind):
    question = read_event(event).question
    assert (question.scale and question.scale.kind, question.labels) == (kind, () if kind else ("Yes", "No"))


@pytest.mark.parametrize(
    ("labels", "value", "winners"),
    [
        (["under 10", "10 to 19", "20 or more"], "10", ("10 to 19",)),
        (["under 10", "10 to 19", "20 or more"], "1", ("under 10",)),
        (["Above 3%", "Above 4%", "Above 5%"], "4%", ("Above 3%",)),
    ],
)
def test_a_value_finds_its_range(labels, value, winners):
    assert (
        read_truth([value], read_event({"title": "How many?", "outcomes": labels}).question).winners
        == winners
    )


def test_a_value_between_ranges_is_refused():
    with pytest.raises(InputError, match="between them"):
        read_truth(
            ["19.5"], read_event({"title": "How many?", "outcomes": ["10 to 19", "20 to 29"]}).question
        )


def test_wis_and_crps_agree_with_scoringrules():
    draw = random.Random(1)
    drawn = [(draw.uniform(-5, 5), draw.uniform(0.5, 3), draw.gauss(0, 3)) for _ in range(40)]
    means, spreads, truths = map(np.array, zip(*drawn, strict=True))
    scores = score(scored(map(normal, means, spreads), [number(f"q{n}", y) for n, y in enumerate(truths)]))
    values = stats.norm(means[:, None], spreads[:, None]).ppf(LEVELS)
    assert scores.wis == pytest.approx(scoringrules.crps_quantile(truths, values, np.array(LEVELS)).mean())
    assert scores.crps == pytest.approx(scoringrules.crps_normal(truths, means, spreads).mean(), rel=1e-3)
    assert scores.coverage["90"] == np.mean((values[:, 2] <= truths) & (truths <= values[:, -3]))


def test_the_interval_of_a_mean_wis_holds_its_rate_on_skewed_losses():
    draw, held = random.Random(2), 0
    for _ in range(200):
        cases = [number(f"q{n}", draw.lognormvariate(0, 1.3)) for n in range(20)]
        low, high = score(scored([Distribution.from_samples([0])] * 20, cases)).wis_ci
        held += low <= math.exp(1.3**2 / 2) <= high
    assert held >= 188


def test_every_accepted_metaculus_case_gets_its_bucket_and_its_score(shared):
    lines = map(json.loads, (shared / "metaculus/cdf-cases.jsonl").read_text().splitlines())
    accepted = [line for line in lines if line["accepted"]]
    for line in accepted:
        question = read_event({"title": "Q"} | line).question
        scale, truth = question.scale, read_truth([line["resolution"]], question)
        edges = [scale.value_at(n / scale.buckets) for n in range(scale.buckets + 1)]
        belief = Distribution({min(1, p): edge for p, edge in zip(line["cdf"], edges, strict=True)}).within(
            scale
        )
        assert bucket_of(truth, scale) == line["bucket"]
        scores = score(scored([belief], [Case(question, resolution=truth)]))
        assert scores.metaculus_baseline == pytest.approx(line["spot_baseline"], abs=1e-3)
    assert len(accepted) == 194


def test_different_units_get_no_plain_mean_and_are_compared_relatively():
    cases = [number(f"s{n}", 1 + n / 100, unit="%") for n in range(30)] + [number("big", 1e9, unit="USD")]
    vague = scored([*[normal(3, 2)] * 30, normal(1e9, 1e6)], cases)
    sharp = scored([*[normal(1.1, 0.2)] * 30, normal(1e9, 2e6)], cases)
    scores, result = score(sharp), compare(vague, sharp)
    assert (scores.wis, [unit.unit for unit in scores.by_unit]) == (None, ["%", "usd"])
    assert any("different units" in warning for warning in scores.warnings)
    assert (result.rule, result.relative, result.verdict) == ("wis", True, "promote")


def test_failing_the_hardest_question_never_helps():
    cases = [number(f"q{n}", 1000 if n == 0 else 10) for n in range(40)]
    steady, failing = [normal(10, 1)] * 40, [None, *[normal(10, 1)] * 39]
    assert score(scored(failing, cases)).n_failed == 1
    assert compare(scored(steady, cases), scored(failing, cases)).delta > 20


def test_a_result_past_a_bound_is_scored_as_far_as_the_bound():
    question = read_event({"title": "Q", "min": 0, "max": 10, "open_high": True}).question
    case = Case(question, resolution=read_truth(["above_upper_bound"], question))
    assert score(scored([normal(50, 1)], [case])).wis == 0
    with pytest.raises(InputError, match="out of bounds"):
        read_truth(["-3"], question)
    assert Scale(low=0, high=10).limits == (0, 10)


@pytest.mark.parametrize("start", [300, -2])
def test_the_keyless_model_is_as_sharp_and_as_calibrated_as_a_monthly_walk_allows(start):
    draw, covered, widths = random.Random(3), 0, []
    days = [str(date(2018 + month // 12, month % 12 + 1, 1)) for month in range(73)]
    for _ in range(150):
        values = np.cumsum([start, *(draw.gauss(0, 1) for _ in range(72))]).tolist()
        belief = extrapolate(dict(zip(days[:-2], values, strict=False)), date.fromisoformat(days[-1]))
        covered += belief.ppf(0.05) <= values[-1] <= belief.ppf(0.95)
        widths.append(belief.ppf(0.95) - belief.ppf(0.05))
    assert covered / 150 > 0.85
    assert np.median(widths) < 3 * 3.29 * math.sqrt(2)
