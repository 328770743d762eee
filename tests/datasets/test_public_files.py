"""The files that other people made."""

from statistics import fmean

import pytest

from foresay.datasets.cases import merge
from foresay.datasets.catalog import Catalog, describe
from foresay.datasets.forecasts.reading import read_answers, read_forecasts
from foresay.datasets.reading import read_dataset


def test_the_arena_samples_read_the_same_in_both_formats(shared):
    tasks, events = (
        read_dataset(shared / "arena" / f"sample-resolved{end}") for end in (".jsonl", "-events.json")
    )
    assert len(tasks.cases) == 26
    assert tasks.cases == events.cases == merge([tasks, events]).cases


def test_the_arena_folder(shared):
    info = describe(read_dataset(shared / "arena"))
    assert (info.resolved, info.open) == (126, 29)


def test_subset_100_gives_the_published_crowd_brier(shared):
    briers = []
    for case in read_dataset(shared / "arena" / "subset-100.csv").cases:
        results, prices = case.resolution.results, case.supplied.quote.prices
        errors = [(p - (results[k] == "yes")) ** 2 for k, p in prices.items() if results[k] != "void"]
        if errors:
            briers.append(fmean(errors))
    assert fmean(briers) == pytest.approx(0.156187, abs=1e-6)


def test_forecastbench_gives_the_published_market_brier(shared):
    cases = read_dataset(shared / "forecastbench").cases
    assert (len(cases), len({case.question.event_id for case in cases})) == (12_865, 2_290)
    prices = [case.supplied.quote.prices["Yes"] if case.supplied.quote else 0.5 for case in cases]
    errors = [
        (p - (case.resolution.results["Yes"] == "yes")) ** 2 for p, case in zip(prices, cases, strict=True)
    ]
    assert fmean(errors) == pytest.approx(0.232563, abs=1e-6)
    assert not any("_date}" in case.question.title for case in cases)


def test_the_2024_human_questions(shared):
    dataset = read_dataset(shared / "forecastbench-2024")
    assert (len(dataset.cases), dataset.left_out["combination"]) == (578, 5_992)


@pytest.mark.parametrize(
    ("run", "brier", "urls"),
    [
        ("sonnet-4-6", 0.063939, 0),
        ("search-unfiltered", 0.037696, 108),
        ("search-date-capped", 0.117875, 113),
    ],
)
def test_the_published_runs(shared, store, run, brier, urls):
    forecasts = read_forecasts(shared / "published-runs" / f"{run}.json")
    actuals = read_answers(str(shared / "published-runs" / "actuals.json"), Catalog(store))
    assert fmean((f.p_yes - actuals[f.id]) ** 2 for f in forecasts) == pytest.approx(brier, abs=1e-6)
    assert sum(len(forecast.evidence_urls) for forecast in forecasts) == urls
