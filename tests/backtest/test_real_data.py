"""Tests that the command line reproduces the published scores of real datasets."""

from dataclasses import replace

import pytest

from foresay.backtest.config import read_config
from foresay.datasets.reading import read_dataset
from foresay.domain.question import Result
from tests.samples import story


def close(value):
    return pytest.approx(value, abs=1e-6)


@pytest.mark.parametrize("name", ["sample-resolved.jsonl", "sample-resolved-events.json"])
def test_uniform_prior_on_the_resolved_sample(foresay, shared, world, name):
    scores = foresay("replay", shared / "arena" / name, "--variant", "uniform_prior").ok["variants"][
        "uniform_prior"
    ]

    assert (scores["brier"]["single_binary"], scores["brier"]["arena"]) == (close(0.219219), close(0.168066))
    assert (scores["n_forecasts"], scores["skill"], scores["crowd_brier"]) == (26, None, None)
    assert any("past tense" in warning for warning in scores["warnings"])
    assert scores["doubts"] == {"cutoff_from_result": 26}
    assert world.requests == []


def test_the_free_variants_on_subset_100(foresay, shared, world):
    variants = ("--variant", "uniform_prior", "--variant", "market", "--variant", "baseline")
    uniform, market, baseline = (
        foresay("replay", shared / "arena/subset-100.csv", *variants).ok["variants"].values()
    )

    assert (uniform["brier"]["arena"], uniform["skill"]) == (close(0.255573), close(-0.099757))
    assert (market["brier"]["arena"], market["skill"], market["crowd_brier"]) == (
        close(0.156794),
        0,
        close(0.156187),
    )
    assert baseline["skill"] > 0.0007
    assert world.requests == []


def test_market_and_baseline_on_forecastbench(foresay, shared):
    ran = foresay("replay", shared / "forecastbench", "--variant", "market", "--variant", "baseline")
    market, baseline = ran.ok["variants"].values()

    assert (market["n_forecasts"], market["n_events"]) == (12865, 2290)
    assert market["brier"]["single_binary"] == close(0.232563)
    assert baseline["brier"]["single_binary"] <= 0.142


def test_changing_later_results_changes_nothing_that_a_forecast_is_given(shared, make_app):
    app, dataset = make_app(), read_dataset(shared / "forecastbench")
    cutoff = sorted({case.snapshot_at for case in dataset.cases})[6]
    opposite = {Result.YES: Result.NO, Result.NO: Result.YES}

    def flipped(case):
        results = {label: opposite[result] for label, result in case.resolution.results.items()}
        return replace(case, resolution=replace(case.resolution, results=results))

    def tasks(cases):
        names = replace(app.names, dataset=lambda name: replace(dataset, cases=tuple(cases)))
        chunks = app.planner.plan(read_config({"dataset": "d", "variants": "baseline"}), names).chunks
        return [task for chunk in chunks for task in chunk.tasks]

    rewritten = tasks(flipped(case) if case.resolution.known_at > cutoff else case for case in dataset.cases)
    changed = {
        task.as_of for task, again in zip(tasks(dataset.cases), rewritten, strict=True) if task != again
    }
    assert min(changed) > cutoff


def test_a_model_replays_all_126_through_the_real_client(foresay, shared, keys, world):
    keys("anthropic", "tavily")
    world.web.add("https://a.example/", date="2026-04-01", captures={"2026-04-02": story("Quiet week.")})
    datasets = (shared / "arena/sample-resolved.jsonl", shared / "arena/subset-100.csv")
    variant = "multi_outcome_retrieval"
    ran = foresay("replay", *datasets, "--variant", variant, "--allow-contaminated", "--max-usd", 20)
    scores = ran.ok["variants"][variant]

    assert (scores["n_forecasts"], scores["n_failed"], scores["n_degraded"]) == (126, 0, 0)
    assert scores["cost_usd"] == pytest.approx(world.models.bill / 1e6 + 0.008 * len(world.searches()))
    assert "contaminated" in scores["doubts"]


def test_published_runs_score_and_compare(foresay, shared):
    runs, against = shared / "published-runs", ("--against", shared / "arena/sample-resolved.jsonl")
    assert foresay("score", runs / "opus-4-7.json", *against).ok["brier"]["arena"] == close(0.037104)
    by_actuals = foresay("score", runs / "sonnet-4-6.json", "--against", runs / "actuals.json").ok
    assert by_actuals["brier"] == {"arena": None, "single_binary": close(0.063939), "multiclass": None}
    compared = foresay("compare", runs / "sonnet-4-6.json", runs / "opus-4-7.json", *against).ok
    assert (compared["rule"], compared["n_events"]) == ("single_binary", 26)
    assert compared["delta"] == close(-0.026120)
