import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from foresay.datasets.forecasts.exports import (
    forecast_lines,
    forecastbench_submission,
    prophet_submission,
    submission_warnings,
)
from foresay.domain.errors import InputError
from foresay.domain.forecast import Forecast, Status
from tests.datasets.samples import question_set, read, utc
from tests.samples import add_clean_pages

CASES = read(question_set()).cases
WHOLE = [
    Forecast(case.question.id, {"No": 0.75, "Yes": 0.25}, as_of=utc("2026-03-15T23:00")) for case in CASES
]


def test_a_file_has_the_name_and_the_keys_that_forecastbench_needs():
    ((name, content),) = forecastbench_submission(WHOLE, "../Acme Labs.", "panel", number=2).items()
    document = json.loads(content)
    assert name == "2026-03-15.Acme-Labs.2.json"
    assert (document["model_organization"], document["question_set"]) == (
        "../Acme Labs.",
        "2026-03-15-llm.json",
    )
    assert [row["forecast"] for row in document["forecasts"]] == [0.25] * 4
    assert submission_warnings(WHOLE, CASES) == []


@pytest.mark.parametrize(("organization", "number", "field"), [("..", 1, "organization"), ("A", 4, "number")])
def test_a_name_that_forecastbench_would_not_take_is_refused(organization, number, field):
    with pytest.raises(InputError, match=f"^{field}:"):
        forecastbench_submission(WHOLE, organization, "panel", number=number)


def test_an_open_round_with_a_missing_row_is_refused_unless_that_is_allowed():
    gap = "1 of 4 rows are missing, such as 2026-03-15:fred:RATE:2026-04-14"
    with pytest.raises(InputError, match=gap):
        submission_warnings(WHOLE[:3], CASES)
    assert gap in submission_warnings(WHOLE[:3], CASES, allow_missing=True)[0]
    # The other horizon is missed even if the dataset has lost its case.
    with pytest.raises(InputError, match=gap):
        submission_warnings(WHOLE[:3], CASES[:3])


def test_a_round_with_no_forecast_fallbacks_and_late_rows_are_named():
    rows = [replace(WHOLE[0], status=Status.FALLBACK), replace(WHOLE[1], as_of=utc("2026-03-16")), *WHOLE[2:]]
    fallbacks, late, absent = submission_warnings(rows, CASES + read(question_set("2026-03-29")).cases)
    assert "fallbacks, made by the baseline: 1" in fallbacks
    assert "after the due day" in late
    assert absent == "round 2026-03-29: none of its 4 rows was forecast, so it gets no file"


def test_other_exports_take_yes_as_the_first_outcome_and_keep_the_mark_of_contamination():
    assert json.loads(prophet_submission(WHOLE, utc("2026-03-16")))["predictions"][0]["p_yes"] == 0.25
    assert json.loads(forecast_lines([replace(WHOLE[0], contaminated=True)]))["contaminated"] is True


@pytest.fixture
def on_day(clock, monkeypatch):
    """Set the clock that commands see to noon on a day."""
    monkeypatch.setattr("foresay.wiring.SystemClock", lambda: clock)
    return lambda day: clock.set(f"{day}T12:00:00Z")


def export(foresay, *options):
    return foresay(
        "export", "r", "--format", "forecastbench", "--organization", "Acme", "--out", "out", *options
    )


@pytest.mark.parametrize(("due", "variant"), [("2026-11-08", "panel"), ("2026-11-22", "baseline")])
def test_a_real_round_goes_from_forecast_to_a_whole_submission(
    foresay, keys, world, shared, on_day, due, variant
):
    add_clean_pages(world.web, 1)
    keys("anthropic", "tavily")
    on_day(due)
    path = shared / "forecastbench-current" / f"{due}-llm.json"
    assert foresay("forecast", path, "--variant", variant, "--run-id", "r").ok
    assert export(foresay).ok["warnings"] == []
    document = json.loads(Path(f"out/{due}.Acme.1.json").read_text())
    assert document.keys() >= {"organization", "model", "model_organization", "question_set", "forecasts"}
    rows = [(row["source"], row["id"], row["resolution_date"]) for row in document["forecasts"]]
    asked = [
        (row["source"], row["id"], day)
        for row in json.loads(path.read_text())["questions"]
        for day in ([None] if row["resolution_dates"] == "N/A" else row["resolution_dates"])
    ]
    assert Counter(rows) == Counter(asked)


def test_export_refuses_a_round_that_was_cut_short_and_names_a_late_one(foresay, on_day):
    Path("set.json").write_text(json.dumps(question_set()))
    on_day("2026-03-17")
    assert foresay("forecast", "set.json", "--variant", "baseline", "--run-id", "r", "--limit", 1).ok
    refused = export(foresay)
    assert (refused.code, Path("out").exists()) == (2, False)
    assert "3 of 4 rows are missing" in refused.err
    warnings = export(foresay, "--allow-missing").ok["warnings"]
    for words in ("3 of 4 rows are missing", "late", "no room for doubts"):
        assert any(words in warning for warning in warnings)
