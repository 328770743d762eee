"""Tests what a replay refuses, excludes or warns about before it spends anything."""

import json
from dataclasses import replace

import pytest

from foresay.backtest.config import read_config
from foresay.datasets.reading import read_dataset_bytes
from tests.samples import DEMO, add_clean_pages, past_events, story


@pytest.fixture
def replay(foresay, tmp_path, keys):
    keys("anthropic")

    def run(events, *options):
        (tmp_path / "past.json").write_text(json.dumps(events))
        return foresay("replay", "past.json", *options)

    return run


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize(
    ("snapshot", "options", "cutoff", "warning"),
    [
        ("2026-06-01", [], "2026-06-01T00:00:00Z", None),
        ("2026-06-01", ["--as-of", "2026-05-01"], "2026-06-01T00:00:00Z", "overrides"),
        (None, ["--as-of", "2026-05-01"], "2026-05-01T00:00:00Z", None),
        (None, [], "2026-06-02T21:17:43Z", None),
        (None, ["--lead", "36h"], "2026-06-08T09:17:43Z", None),
    ],
)
def test_the_cutoff_comes_from_the_snapshot_the_date_or_the_lead(
    replay, tmp_path, snapshot, options, cutoff, warning
):
    ran = replay(
        past_events(1, snapshot_time=snapshot), "--variant", "market", "--out", "out.jsonl", *options
    )

    (line,) = lines(tmp_path / "out.jsonl")
    assert line["as_of"] == cutoff
    assert set(line) >= {
        "format",
        "id",
        "event_id",
        "variant",
        "as_of",
        "status",
        "trace_id",
        "probabilities",
    }
    assert [warning in each for each in ran.ok["variants"]["market"]["warnings"]] == [True] * bool(warning)


@pytest.mark.parametrize(
    ("fields", "options", "causes"),
    [
        ({}, ["--as-of", "2026-02-30"], ["as_of", "2026-02-30"]),
        ({}, ["--as-of", ""], ["as_of"]),
        ({}, ["--as-of", "2099-01-01"], ["future"]),
        ({}, ["--as-of", "2026-05-01", "--lead", "1d"], ["not both"]),
        ({}, ["--lead", "-3d"], ["lead"]),
        ({"snapshot_time": "2099-01-01"}, [], ["match-0", "future"]),
        ({"snapshot_time": "2026-06-10"}, [], ["resolved by their cutoff"]),
        ({"resolved_outcome": None}, [], ["nothing to score"]),
        ({}, ["--max-usd", "nan"], ["max_usd"]),
        ({}, ["--run-id", "../x"], ["run_id"]),
        ({}, ["--out", "no/such/folder.jsonl"], ["out"]),
        ({}, ["--variant", "gpt55"], ["OPENAI_API_KEY"]),
        ({}, ["--variant", "opus_47:model=mystery"], ["no known price"]),
        (
            {},
            ["--variant", "opus_47:model=claude-opus-5-6"],
            ["contaminated", "would be clean", "--allow-contaminated"],
        ),
        ({}, ["--variant", "opus_47:fallback_model=claude-opus-5-6"], ["contaminated"]),
        ({}, ["--variant", "baseline:fitted_through=2026-06-01"], ["calibrated through"]),
        ({}, ["--variant", "panel"], ["TAVILY_API_KEY", "FORESAY_BRAVE_STORAGE", "search=none"]),
    ],
)
def test_bad_input_exits_2_before_spending(replay, world, keys, fields, options, causes):
    keys("brave")
    ran = replay(
        past_events(2, **fields), *options, *([] if "--variant" in options else ["--variant", "opus_47"])
    )

    assert ran.code == 2
    assert all(cause in ran.json["error"]["message"] for cause in causes), ran.json
    assert world.requests == []


def test_exclusions_are_counted_for_each_variant(replay, world):
    events = past_events(4)
    events[0]["snapshot_time"] = "2026-01-31T23:00:00Z"
    events[1]["snapshot_time"] = "2026-06-10"
    events[2]["snapshot_time"] = "2026-02-01"
    variants = replay(events, "--variant", "market", "--variant", "opus_47").ok["variants"].values()

    assert [(scores["n_forecasts"], scores["n_excluded"]) for scores in variants] == [(3, 1), (2, 2)]
    assert sorted(asked.title[-1] for asked in world.models.asked) == ["2", "3"]


@pytest.mark.parametrize(("options", "asked"), [([], ["2", "3"]), (["--allow-contaminated"], ["0", "2"])])
def test_a_limit_counts_only_questions_that_every_variant_may_try(replay, world, options, asked):
    events = past_events(5)
    events[0]["snapshot_time"] = "2026-01-01"
    events[1]["snapshot_time"] = "2026-06-10"
    variants = replay(events, "--variant", "market", "--variant", "opus_47", "--limit", 2, *options).ok[
        "variants"
    ]

    assert [scores["n_forecasts"] for scores in variants.values()] == [2, 2]
    assert sorted(each.title[-1] for each in world.models.asked) == asked


def test_repeating_a_price_of_many_digits_has_no_skill(replay):
    events = past_events(2, crowd={"Otters": 1 / 3, "Kites": 2 / 3})
    assert replay(events, "--variant", "market").ok["variants"]["market"]["skill"] == 0


def test_100_000_forecasts_make_a_small_manifest_and_small_batches(make_app):
    app = make_app()
    sample = read_dataset_bytes("past.json", json.dumps(past_events(1)).encode())
    [case] = sample.cases
    cases = tuple(replace(case, question=replace(case.question, id=f"q{n}")) for n in range(25_000))
    names = replace(app.names, dataset=lambda name: replace(sample, cases=cases))
    order = read_config({"dataset": "d", "variants": ["market", "uniform_prior", "opus_47", "gpt55"]})
    plan = app.planner.plan(order, names, check_keys=False)

    assert plan.run.planned == 100_000
    assert len(plan.chunks) <= 900
    assert max(len(chunk.tasks) for chunk in plan.chunks) == 28


def test_a_users_model_with_no_training_cutoff_is_priced_but_counts_as_contaminated(replay, home, world):
    home.mkdir()
    (home / "models.toml").write_text(
        f'[llama]\nprovider = "local"\nprice = [0, 0]\nbase_url = "{world.url}/local/v1"'
    )
    variant = ("--variant", "opus_47:model=llama")

    assert "cutoff of llama is unknown" in replay(past_events(1), *variant).json["error"]["message"]
    assert "doubt: contaminated" in replay(past_events(1), *variant, "--allow-contaminated").err


def test_search_none_is_retrieval_free_and_frozen_sources_need_no_search(replay, world):
    events = past_events(1, sources=[{"url": "https://a.example/", "summary": "FROZENTEXT"}])
    result = replay(events, "--variant", "panel:search=none,trials=1", "--variant", "panel:trials=1").ok

    assert sorted("FROZENTEXT" in prompt for prompt in world.models.prompts()) == [False, True]
    assert [scores["evidence"] for scores in result["variants"].values()] == [None, "frozen"]


def test_the_report_measures_how_much_hindsight_improves_the_score(replay, keys, world):
    keys("tavily")
    add_clean_pages(world.web, 3)
    world.web.add("https://late.example/", story("KITESWON"), date="2026-06-10")
    certain, unsure = {"Otters": 0.0, "Kites": 1.0}, {"Otters": 0.5, "Kites": 0.5}
    world.models.answer = lambda asked: certain if "KITESWON" in asked.prompt else unsure
    variant = "multi_outcome_retrieval:floor=0"
    events = past_events(3, resolved_outcome="Kites")
    result = replay(events, "--variant", variant, "--variant", f"{variant},evidence=hindsight").ok

    assert result["hindsight"][0]["inflation"] == pytest.approx(0.25)
    assert [s["audit"]["contamination_lower_bound"] for s in result["variants"].values()] == [0, None]


def test_a_named_history_gives_base_rates_through_the_gate(replay, tmp_path, world):
    def asked(number, **fields):
        return {"event_id": f"q{number}", "title": f"Will ferry {number} sail?", **fields}

    early = [asked(n, close_time="2026-05-01", resolved_outcome="No") for n in range(20)]
    late = [asked(n, close_time="2026-06-05", resolved_outcome="Yes") for n in range(20, 99)]
    (tmp_path / "history.json").write_text(json.dumps(early + late))
    event = asked(99, snapshot_time="2026-06-01", close_time="2026-06-09", resolved_outcome="No")
    variants = [f"{name}:history=history.json,search=none" for name in ("baseline", "panel")]
    result = replay([event], "--variant", variants[0], "--variant", variants[1]).ok

    assert result["variants"][variants[0]]["brier"]["arena"] < 0.001
    assert "20 similar questions" in world.models.prompts("trial")[0]


def test_an_estimate_spends_and_stores_nothing(foresay, world, keys):
    estimate = foresay("replay", DEMO, "--variant", "panel", "--estimate", "--max-usd", 0.5)
    assert "exceeds the cap" in estimate.err
    assert (world.requests, foresay("runs").ok["runs"]) == ([], [])

    keys("anthropic")
    spent = foresay("replay", DEMO, "--variant", "panel").ok["variants"]["panel"]["cost_usd"]
    assert 0.5 < estimate.ok["estimate_usd"] / spent < 2


def test_an_estimate_warns_of_leaks(replay):
    events = past_events(2, title="Who won the final?", snapshot_time=None)
    estimate = replay(events, "--variant", "market", "--estimate").ok

    assert any("past tense" in warning for warning in estimate["warnings"])
