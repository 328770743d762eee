"""What a released version stored must open whole. Never change a `format-N` folder to pass these."""

import json
import shutil
from pathlib import Path

import pytest

from foresay.backtest.batches import dispatch
from foresay.domain.records import FORMAT, to_jsonable
from foresay.forecasters.panel.settings import PanelSettings
from foresay.runtime.deadline import Deadline
from foresay.studies.archive import open_pack
from foresay.studies.reproducing import reproduce
from tests.fakes.model_batches import Batch
from tests.stored.write import VARIANT, app_for_studies, start_study

OTHER_KINDS = sorted(Path(__file__).parent.glob("format-*-kinds"))
DELETED = sorted(Path(__file__).parent.glob("format-*-deleted"))
STORES = sorted({*Path(__file__).parent.glob("format-*")} - {*OTHER_KINDS, *DELETED})
# Samples after the first also hold two studies, with a journal and an open batch.
STUDIES = {"direct": "complete", "batched": "incomplete"}
WITH_STUDIES = [path for path in STORES if path.name != "format-1"]


@pytest.fixture(params=STORES, ids=lambda path: path.name)
def stored(request, home, keys):
    keys("anthropic", "tavily")
    shutil.copytree(request.param, home)
    return request.param


def load(path):
    return json.loads(path.read_text())


def assert_kept(old, new):
    """A later version may add keys."""
    if isinstance(old, dict):
        for key in old.keys() - {"format"}:
            assert_kept(old[key], new[key])
    elif isinstance(old, list):
        for pair in zip(old, new, strict=True):
            assert_kept(*pair)
    else:
        assert new == old


def assert_same_variant(old, variant):
    """Check a variant against its first format, which had `method` and held the settings of `panel`."""
    method, forecaster = old.pop("method"), old.pop("forecaster", None)
    assert variant.forecaster == (forecaster or {"model": "panel"}.get(method, method))
    assert_kept(old, to_jsonable(PanelSettings.model_construct(**dict(variant)).model_dump(mode="json")))


def test_this_format_has_its_sample():
    assert f"format-{FORMAT}" in [path.name for path in STORES]


def test_every_trace_is_listed_and_opens_whole(stored, foresay):
    files = {path.stem: load(path) for path in stored.glob("traces/*.json")}

    assert len(files) == (11 if stored in WITH_STUDIES else 9)
    assert {trace["trace_id"] for trace in foresay("traces", "list").ok["traces"]} == set(files)
    for trace_id, trace in files.items():
        assert_kept(trace, foresay("traces", "show", trace_id).ok)


def test_runs_open_whole_and_score_the_same(stored, foresay, make_app):
    runs = make_app().runs
    listed = {run["run_id"]: run["status"] for run in foresay("runs").ok["runs"]}

    assert listed == {"whole": "complete", "capped": "incomplete"} | (
        STUDIES if stored in WITH_STUDIES else {}
    )
    before, run = load(stored / "runs/whole/run.json"), runs.get("whole")
    for old, entry in zip(before["entries"], run.entries, strict=True):
        assert_same_variant(old.pop("variant"), entry.variant)
        assert entry.variant.source_hash or entry.variant.hash() == old["variant_hash"]
    assert_kept(before, to_jsonable(run))
    assert_kept(load(stored / "runs/whole/answers.json"), to_jsonable(runs.answers("whole")))
    assert_kept(load(stored / "runs/whole/batches/0.json"), to_jsonable(runs.chunk("whole", 0)))
    for variant, scores in load(stored / "runs/whole/report.json")["variants"].items():
        assert foresay("score", f"whole:{variant}").ok["brier"] == pytest.approx(scores["brier"])
        assert_kept(scores["brier"], foresay("runs", "show", "whole").ok["variants"][variant]["brier"])


def test_a_stored_run_is_scored_with_its_doubts_and_can_be_packed(stored, foresay):
    shown = foresay("runs", "show", "whole")

    assert "damaged" not in shown.err
    for name, scores in shown.ok["variants"].items():
        assert scores["doubts"] == foresay("score", f"whole:{name}").ok["doubts"]
    assert foresay("runs", "pack", "whole", "--without-text", "--out", "study.zip").ok
    assert foresay("reproduce", "study.zip").ok["same"]


def test_the_dataset_and_an_exported_run_open(stored, foresay, make_app):
    assert_kept(
        load(stored / "datasets/past.json")["cases"], to_jsonable(make_app().catalog.load("past").cases)
    )
    scores = foresay("score", stored / "runs/capped/forecasts.jsonl", "--against", "past").ok
    assert (scores["n_forecasts"], scores["n_missing"]) == (3, 2)


def test_a_capped_run_remembers_its_spending_and_resumes_on_the_cached_evidence(stored, foresay, world):
    fresh = ["--fresh"] if stored in WITH_STUDIES else []
    order = ("replay", "past", "--variant", VARIANT, "--run-id", "capped", *fresh, "--max-usd")

    estimate = foresay(*order, 1, "--estimate").ok["variants"][VARIANT]
    # The searches for the two remaining questions are in the journal.
    left = estimate["alone_usd"] * 2 / 3 - 2 * 0.008
    assert 0 < estimate["added_usd"] <= left
    assert foresay(*order, 0.02).code == 1
    assert foresay(*order, 1).ok["variants"][VARIANT]["n_forecasts"] == 3
    assert len(world.models.asked) == 2
    assert world.calls("tavily", "wayback") == []


def test_the_ledger_and_the_served_variant_are_kept(stored, make_app, clock):
    app = make_app(clock)
    live = [trace for trace in map(load, stored.glob("traces/*.json")) if trace["origin"] == "predict"]
    spent = sum(trace["forecast"]["cost_micros"] for trace in live)

    assert (
        app.ledger.balance(app.public_budget()).spent
        == app.ledger.balance(app.ledger.month()).spent
        == spent
        > 0
    )
    assert app.served.get(Deadline(10)).prompt_text == "Think like an actuary. $today"


def test_the_live_record_scores_and_replays(stored, foresay, world):
    assert [event["question"]["id"] for event in foresay("shadow", "list").ok["events"]] == ["open"]
    assert foresay("score", "live").ok["crowd_brier"] == pytest.approx(0.09)
    assert foresay("replay", "live", "--variant", VARIANT).ok["variants"][VARIANT]["evidence"] == "frozen"
    assert world.searches() == []


@pytest.mark.parametrize("stored", WITH_STUDIES, ids=lambda path: path.name, indirect=True)
def test_the_journal_still_serves_its_replies(stored, world):
    with app_for_studies(world) as app:
        report = start_study(app, "again", limit=1).result()

    assert (report.status, report.variants["own"].cost_usd > 0, world.requests) == ("complete", True, [])


@pytest.mark.parametrize("stored", WITH_STUDIES, ids=lambda path: path.name, indirect=True)
def test_an_open_batch_is_collected_and_not_sent_again(stored, world, monkeypatch):
    monkeypatch.setattr(dispatch, "FIRST_POLL_S", 0.01)
    with app_for_studies(world) as app:
        (batch,) = app.runs.open_batches("batched")
        at_the_vendor = Batch(
            batch.batch_id, "anthropic", load(stored / "at-the-vendor.json"), batch.submitted_at
        )
        world.models.batches.submitted.append(at_the_vendor)
        report = start_study(app, "batched", batch=True).result()
        balance = app.ledger.balance(app.runs.get("batched").budget)

    assert (report.status, report.variants["own"].n_forecasts) == ("complete", 3)
    assert (world.models.batches.submitted, len(world.models.asked)) == ([at_the_vendor], 2)
    assert (balance.spent, balance.held) == (world.models.bill, 0)


@pytest.mark.parametrize("stored", OTHER_KINDS, ids=lambda path: path.name, indirect=True)
def test_numbers_a_corpus_a_command_and_a_tournament_open_whole(stored, foresay):
    traces = list(map(load, stored.glob("traces/*.json")))
    assert len(traces) == 6
    for trace in traces:
        assert_kept(trace, foresay("traces", "show", trace["trace_id"]).ok)
    for run in ("numbers", "command"):
        [before], now = (
            load(stored / f"runs/{run}/report.json")["variants"].values(),
            foresay("score", run).ok,
        )
        assert now["brier"] == pytest.approx(before["brier"])
        assert [unit["wis"] for unit in now["by_unit"]] == pytest.approx(
            [unit["wis"] for unit in before["by_unit"]]
        )
    assert foresay("score", "live").ok["n_numbers"] == 1
    found = foresay("corpus", "search", "news", "Otters", "--as-of", "2026-03-01").out
    assert ("CLEAN" in found, "LEAK" in found) == (True, False)


@pytest.mark.parametrize("stored", OTHER_KINDS, ids=lambda path: path.name, indirect=True)
def test_a_pack_still_opens(stored):
    with open_pack(stored / "numbers.zip") as packed:
        assert reproduce(packed, trust_code=False).n_forecasts == 4


@pytest.mark.parametrize("stored", DELETED, ids=lambda path: path.name, indirect=True)
def test_a_deleted_runs_try_still_counts_and_its_spending_is_not_its_successors(stored, foresay, make_app):
    assert_kept(load(stored / "runs/again/run.json"), to_jsonable(make_app().runs.get("again")))
    assert foresay("compare", "again:market", "again:baseline").ok["n_tried_on_test"] == 3
    assert foresay("runs", "show", "again").ok["spent_usd"] == 0
