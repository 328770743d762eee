"""Tests `foresay forecast`, which forecasts open questions live."""

import json
from pathlib import Path

import pytest

from foresay import wiring
from tests.datasets.samples import question_set
from tests.samples import past_events


def lines():
    return [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]


def test_open_questions_are_forecast_once_and_live_under_a_cap(foresay, keys, world):
    keys("anthropic")
    still_open = {"resolved_outcome": None, "close_time": "2099-01-01"}
    snapshots = past_events(2, **still_open) + past_events(2, **still_open, snapshot_time="2026-06-02")
    Path("open.json").write_text(json.dumps([*snapshots, past_events(3)[2]]))
    order = ("forecast", "open.json", "--variant", "opus_47", "--run-id", "r", "--out", "out.jsonl")
    capped, resumed = foresay(*order, "--max-usd", 0), foresay(*order).ok

    assert capped.code == 1
    assert "To resume: foresay forecast open.json" in capped.err
    assert (resumed["n_forecasts"], len(world.models.asked)) == (2, 2)
    assert resumed["spent_usd"] == pytest.approx(world.models.bill / 1e6)
    trace = foresay("traces", "show", lines()[0]["trace_id"]).ok
    assert (trace["origin"], trace["cutoff"]["at"]) == ("forecast", None)
    assert foresay("export", "r", "--format", "csv", "--out", "rows.csv").code == 0
    assert "foresay forecast" in foresay("replay", *order[1:], "--include-open").json["error"]["message"]


def test_a_resolved_dataset_is_refused(foresay):
    Path("past.json").write_text(json.dumps(past_events(2)))
    ran = foresay("forecast", "past.json")

    assert ran.code == 2
    assert "foresay replay" in ran.json["error"]["message"]


@pytest.mark.parametrize(("now", "late"), [("2026-03-15T23:00:00Z", False), ("2026-03-16T00:00:00Z", True)])
def test_a_rounds_horizons_share_one_call_and_a_late_round_is_hindsight(
    foresay, keys, world, clock, monkeypatch, now, late
):
    keys("anthropic")
    clock.set(now)
    monkeypatch.setattr(wiring, "SystemClock", lambda: clock)
    Path("round.json").write_text(json.dumps(question_set()))
    ran = foresay("forecast", "round.json", "--variant", "opus_47", "--out", "out.jsonl")
    traces = [foresay("traces", "show", line["trace_id"]).ok for line in lines()]

    assert ran.ok["n_forecasts"] == 4
    assert sum("horizons" in asked.schema["properties"] for asked in world.models.asked) == 1
    assert ("doubt: late" in ran.err) == late and "loose_evidence" not in ran.err
    assert [trace["forecast"]["tier"] == "hindsight" for trace in traces] == [late] * 4
