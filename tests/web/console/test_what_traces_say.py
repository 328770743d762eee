"""A trace's page shows its question, evidence, steps and result for what they are."""

from dataclasses import replace

from foresay.domain.trace import Step, StepKind
from tests.samples import MATCH, past_events
from tests.web.console.driving import FREE, copies, forecast, past_counts, replayed, store, words


def first_trace(console, api, browser, events):
    store(console.app, events)
    replayed(api, FREE | {"variants": ["baseline"]})
    return words(browser.get("/observatory"))


def test_a_replayed_forecast_is_shown_with_its_result(console, api, browser):
    assert "Result: Otters" in first_trace(console, api, browser, past_events(1))


def test_the_values_of_a_series_are_not_percentages(console, api, browser):
    text = first_trace(console, api, browser, past_counts(1))
    assert "2026-05-19 246" in text and "24600%" not in text
    assert "Result: 260" in text


def test_a_long_question_can_be_read_to_its_end(console, browser):
    forecast(console.app, MATCH | {"title": "Will the Otters win? " + "Extra time counts. " * 20 + "Fin."})
    assert "Extra time counts. Fin." in words(browser.get("/observatory"))


def test_a_note_with_no_probabilities_is_not_called_a_belief(console, browser):
    [trace] = copies(forecast(console.app, MATCH), [1])
    console.app.traces.save(replace(trace, steps=(Step(StepKind.BELIEF, "The clock was set", "", 0, 0),)))
    text = words(browser.get(f"/observatory/{trace.trace_id}"))
    assert "Note: The clock was set" in text and "Belief" not in text
