import numpy as np
import pytest

from foresay.scoring import bootstrap
from foresay.scoring.bootstrap import by_event, interval, intervals
from foresay.scoring.grading import grade
from foresay.scoring.scores import score
from tests.scoring.builders import case, make_forecast

TRUE_BRIER = 0.25 - 0.9**2 / 12 + 0.1**2 / 12
"""In `world`: a quarter, less the variance of the chances, plus that of the noise."""


def world(random):
    """300 events, each asked 1 to 8 times. Repeats share the result and differ a little in the forecast."""
    events = np.repeat(np.arange(300), random.integers(1, 9, 300))
    chance = random.uniform(0.05, 0.95, 300)
    happened = random.random(300) < chance
    return events, chance[events] + random.uniform(-0.05, 0.05, len(events)), happened[events]


@pytest.mark.parametrize("equal_events", [True, False])
def test_the_interval_covers_the_truth_95_times_in_100(equal_events):
    random, samples, by_rows, trials = np.random.default_rng(1), [], 0, 2500
    for _ in range(trials):
        events, p, happened = world(random)
        losses = (p - happened) ** 2
        samples.append(by_event(losses, events, equal_events=equal_events))
        by_rows += abs(losses.mean() - TRUE_BRIER) <= 1.96 * losses.std() / len(losses) ** 0.5
    # Taken together, samples share their random draws. Each still gets the interval that it would alone.
    found = intervals(samples, resamples=1000)
    assert found[::250] == [sample.interval(resamples=1000) for sample in samples[::250]]
    covered = sum(low <= TRUE_BRIER <= high for low, high in found)
    assert 0.93 <= covered / trials <= 0.97
    assert by_rows / trials < 0.8, "this world should punish an interval that treats rows as independent"


def test_scores_report_the_bootstrap_interval():
    events, p, happened = world(np.random.default_rng(2))
    cases = [case(f"q{n}", "Yes" if won else "No", event=f"e{events[n]}") for n, won in enumerate(happened)]
    scores = score(grade([make_forecast(f"q{n}", float(value)) for n, value in enumerate(p)], cases))
    losses = (p - happened) ** 2
    assert scores.brier_ci.arena == pytest.approx(by_event(losses, events, equal_events=True).interval())
    assert scores.brier_ci.single_binary == pytest.approx(
        by_event(losses, events, equal_events=False).interval()
    )


def test_the_normal_approximation_agrees_with_resampling(monkeypatch):
    random = np.random.default_rng(3)
    events = np.repeat(np.arange(5001), random.integers(1, 9, 5001))
    sample = by_event(random.random(5001)[events] ** 4, events, equal_events=False)
    low, high = sample.interval()
    monkeypatch.setattr(bootstrap, "MAX_RESAMPLED_EVENTS", 6000)
    assert sample.interval(resamples=4000) == pytest.approx((low, high), abs=(high - low) * 0.04)


def test_the_order_of_events_does_not_move_the_interval():
    values = [0.3, -0.1, 0.25, 0.9, 0.02, 0.4, 0.11]
    low, high = interval(values)
    assert low < np.mean(values) < high
    assert interval(values[::-1]) == (low, high)


@pytest.mark.parametrize("values", [[], [0.2]])
def test_an_interval_needs_two_events(values):
    assert interval(values) is None
