"""Nothing that a forecaster is given depends on the result, and what cannot be ruled out is a doubt."""

import json
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import foresay as library
from foresay.forecasting.variants import built_in
from tests.datasets import samples
from tests.fakes.server import Response
from tests.samples import CUTOFF, MATCH, add_clean_pages, past_events, story, yes_no_events

OPENED, DEADLINE = datetime(2026, 6, 1, tzinfo=UTC), datetime(2026, 9, 30, tzinfo=UTC)


def save(rows, name="past.json"):
    Path(name).write_text(json.dumps(rows))
    return name


def ms(moment):
    return int(moment.timestamp() * 1000)


def manifold(n, yes, ended, **more):
    return {
        "id": f"m{n}",
        "question": f"Will bridge {n} open by 30 September?",
        "outcomeType": "BINARY",
        "isResolved": True,
        "resolution": "YES" if yes else "NO",
        "createdTime": ms(OPENED),
        **dict.fromkeys(("closeTime", "resolutionTime", "lastUpdatedTime"), ms(ended)),
        "textDescription": f"Update: I am resolving {yes}.",
    } | more


def polymarket(n, yes, ended):
    return {
        "id": str(n),
        "conditionId": f"0x{n}",
        "question": f"Will bridge {n} open by 30 September?",
        "outcomes": '["Yes", "No"]',
        "outcomePrices": '["1", "0"]' if yes else '["0", "1"]',
        "closed": True,
        "umaResolutionStatus": "resolved",
        "createdAt": OPENED.isoformat(),
        "endDate": DEADLINE.isoformat(),
        **dict.fromkeys(("closedTime", "updatedAt"), ended.isoformat()),
        "description": f"Update: I am resolving {yes}.",
    }


def kalshi(n, yes, ended):
    return {
        "ticker": f"KXBRIDGE{n}-26SEP",
        "event_ticker": f"KXBRIDGE{n}-26",
        "title": f"Will bridge {n} open by 30 September?",
        "yes_sub_title": "Yes",
        "rules_primary": "If it opens, then Yes.",
        "status": "finalized",
        "result": "yes" if yes else "no",
        "open_time": OPENED.isoformat(),
        "expected_expiration_time": DEADLINE.isoformat(),
        **dict.fromkeys(("close_time", "settlement_ts"), ended.isoformat()),
    }


def own(n, yes, ended):
    asked = {"id": str(n), "title": f"Will bridge {n} open?", "close_time": DEADLINE.isoformat()}
    return asked | {"resolved_outcome": "Yes" if yes else "No", "resolved_at": ended.isoformat()}


def task(n, yes, ended):
    result = {"value": ["Ash" if yes else "Elm"], "resolved_at": ended.isoformat()}
    return samples.task(task_id=f"KXCUP{n}-26SEP", predict_by=ended.isoformat(), resolved_outcome=result)


def windowed(n, yes, ended):
    outcomes = [
        {"name": name, "resolution": "yes" if won else "no"} for name, won in (("Ash", yes), ("Elm", not yes))
    ]
    windows = [{"round": 1, "taken_at": "2026-06-10T09:00:00Z", "crowd": {"Ash": 0.4}, "context": []}]
    return samples.windowed(slug=f"cup-{n}", close_at=ended.isoformat(), outcomes=outcomes, windows=windows)


def subset(n, yes, ended):
    won = repr({"Ash": int(yes), "Elm": int(not yes)})
    times = {"close_time": str(ended), "snapshot_time": "2026-06-10 12:00:00+00:00"}
    return samples.subset_row(event_ticker=f"KXCUP{n}-26SEP", market_outcome=won, **times)


def write_round(n, yes, ended):
    questions, results = samples.question_set("2026-06-07"), samples.resolution_set("2026-06-07")
    questions["questions"] = questions["questions"][:1]
    results["resolutions"] = [
        results["resolutions"][0] | {"resolved_to": yes, "resolution_date": f"{ended:%F}"}
    ]
    Path("round").mkdir(exist_ok=True)
    save(questions, "round/questions.json"), save(results, "round/results.json")
    return "round"


def as_json(row):
    return lambda *facts: save([row(*facts)])


def as_table(row):
    return lambda *facts: Path("past.csv").write_bytes(samples.subset(row(*facts))) and "past.csv"


READERS = {
    **{row.__name__: as_json(row) for row in (manifold, polymarket, kalshi, own, task, windowed)},
    **{f"{row.__name__} table": as_table(row) for row in (own, subset, manifold, kalshi)},
    "forecastbench": write_round,
}


@pytest.mark.parametrize("reader", READERS)
def test_no_result_changes_a_prompt_a_search_or_a_cutoff(foresay, keys, world, configure, tmp_path, reader):
    keys("anthropic", "openai", "tavily")
    draw, variants = random.Random(reader), [f"--variant={name}" for name in built_in()]

    def given(yes):
        configure(FORESAY_HOME=tmp_path / f"home-{yes}")
        world.requests.clear(), world.models.asked.clear()
        path = READERS[reader](1, yes, DEADLINE - timedelta(hours=draw.randrange(1, 160)))
        doubts = [
            each["doubts"] for each in foresay("replay", path, *variants, "--out=o").json["variants"].values()
        ]
        cutoffs = {json.loads(line)["as_of"] for line in Path("o").read_text().splitlines()}
        searches = sorted(request.json["query"] for request in world.searches())
        return (
            all("cutoff_from_result" in each for each in doubts),
            cutoffs,
            set(world.models.prompts()),
            searches,
        )

    one, other = given(True), given(False)

    assert one[2] and one[0] == other[0] == (reader == "task")
    assert one[0] or one == other


def test_a_forecaster_that_reads_only_the_date_learns_nothing(world):
    ends = [DEADLINE - timedelta(days=2 * n + 1) if n % 2 else DEADLINE for n in range(40)]
    save([kalshi(n, n % 2, ended) for n, ended in enumerate(ends)])
    dates = set()

    def reads_the_date(question, ctx):
        dates.add(ctx.today)
        return {"Yes": 0.5}

    scores = library.replay("past.json", reads_the_date).scores["reads_the_date"]
    (excluded,) = [warning for warning in scores["warnings"] if "excluded" in warning]

    assert (dates, scores["n_excluded"], scores["doubts"]) == ({DEADLINE - timedelta(days=7)}, 19, {})
    assert "19 Yes" in excluded and "an earlier cutoff" in excluded


def test_a_cutoff_counted_back_from_the_result_uses_the_earlier_end_and_rules_out_a_verdict(foresay):
    result = {"value": ["Elm"], "resolved_at": "2026-03-12T00:00:00Z"}
    save([samples.task(task_id=f"KXCUP{n}-26MAR", resolved_outcome=result) for n in range(12)])
    ran = foresay("replay", "past.json", "--variant=uniform_prior", "--variant=baseline", "--out=o").ok

    assert json.loads(Path("o").read_text().splitlines()[0])["as_of"] == "2026-03-05T00:00:00Z"
    assert ran["comparisons"]["baseline"]["doubts_b"] == {"cutoff_from_result": 12}


@pytest.mark.parametrize(("updated", "shown"), [(DEADLINE, False), (OPENED, True)])
def test_an_editable_description_is_given_only_if_it_predates_the_cutoff(
    foresay, keys, world, updated, shown
):
    keys("anthropic")
    save([manifold(1, True, DEADLINE, lastUpdatedTime=ms(updated))])
    scores = foresay("replay", "past.json", "--variant", "opus_47", "--as-of", "2026-07-01").ok["variants"][
        "opus_47"
    ]

    assert ("I am resolving" in world.models.prompts()[0]) == shown
    assert scores["audit"]["dropped"] == ({} if shown else {"recorded_after_cutoff": 1})


def test_a_question_that_opened_after_the_cutoff_is_excluded(foresay):
    save(
        [
            manifold(1, True, DEADLINE),
            manifold(2, True, DEADLINE, createdTime=ms(OPENED + timedelta(days=45))),
        ]
    )
    scores = foresay("replay", "past.json", "--as-of", "2026-07-01").ok["variants"]["baseline"]

    assert (scores["n_forecasts"], scores["n_excluded"]) == (1, 1)


@pytest.mark.parametrize("key", ["published_at", "published_date", "date"])
def test_a_supplied_source_that_is_dated_after_the_snapshot_is_dropped(foresay, keys, world, key):
    keys("anthropic")
    sources = [
        {"url": f"https://{day}.example", "summary": f"DAY{day}", key: f"2026-{day}"}
        for day in ("05-30", "06-05")
    ]
    assert foresay("replay", save(past_events(1, sources=sources)), "--variant", "multi_outcome_retrieval").ok

    (prompt,) = world.models.prompts()
    assert "DAY05-30" in prompt and "DAY06-05" not in prompt


@pytest.mark.parametrize(("down", "status"), [("", "incomplete"), ("paper0", "complete")])
def test_losing_all_research_is_a_failure_and_losing_one_page_is_not(foresay, keys, world, down, status):
    keys("anthropic", "tavily")
    add_clean_pages(world.web, 2)
    world.chaos = lambda asked: (
        Response("", 503) if asked.service == "wayback" and down in asked.target else None
    )
    ran = foresay("replay", save(past_events(2)), "--variant", "multi_outcome_retrieval")

    assert (ran.json["status"], ran.code) == (status, int(status != "complete"))
    assert ran.json["variants"]["multi_outcome_retrieval"]["n_degraded"] == 2


def test_a_variant_whose_hits_are_all_dropped_has_no_evidence(foresay, keys, world):
    keys("anthropic", "tavily")
    world.web.add("https://unarchived.example/a", story("News."), date="2026-05-20")
    ran = foresay(
        "replay", save(past_events(2)), "--variant", "multi_outcome_retrieval", "--variant", "opus_47"
    )

    assert [scores["doubts"] for scores in ran.ok["variants"].values()] == [{"no_evidence": 2}, {}]


@pytest.mark.parametrize("policy", ["hindsight", "dated"])
def test_loose_evidence_rules_out_a_verdict_in_the_run_and_in_every_export(foresay, keys, world, policy):
    keys("anthropic", "tavily")
    world.web.add("https://unarchived.example/a", story("News."), date="2026-05-20")
    world.models.answer = lambda asked: {"p_yes": 0.99}
    loose = f"multi_outcome_retrieval:evidence={policy}"
    ran = foresay(
        "replay", save(yes_no_events(25)), "--variant=uniform_prior", "--variant", loose, "--run-id=r"
    )
    results = [ran.ok["comparisons"][loose]]
    for form, name in (("jsonl", "f.jsonl"), ("csv", "f.csv"), ("prophet", "f.json")):
        assert foresay("export", f"r:{loose}", "--format", form, "--out", name).ok
        results.append(foresay("compare", "r:uniform_prior", name).ok)

    for result in results:
        assert (result["verdict"], result["doubts_b"]) == ("inconclusive", {"loose_evidence": 25})
        assert result["ci"][1] < 0
    assert "Replay with evidence=strict" in Path(ran.ok["report"]).read_text()


def test_a_vintage_counts_from_midnight_in_st_louis_and_keeps_its_projections(world):
    world.fred.publish("GDPPOT", "2026-05-29", {"2026-04-01": 1.0, "2027-01-01": 2.0})
    world.fred.publish("GDPPOT", "2026-05-31", {"2026-04-01": 9.0})
    seen = {}

    def mine(question, ctx):
        seen.update(ctx.series("fred:GDPPOT").values)
        return {"Yes": 0.5}

    library.replay(save(yes_no_events(1)), mine)

    assert seen == {"2026-04-01": 1.0, "2027-01-01": 2.0}


def test_a_wide_book_in_a_table_gives_the_last_trade_on_both_sides(world):
    Path("q.csv").write_text(
        f"id,title,close_time,result,as_of_date,bid,ask,last_price\n1,Rain?,2026-07-01,No,{CUTOFF},0,0.90,0.04"
    )
    seen = {}

    def mine(question, ctx):
        seen.update(ctx.price)
        return ctx.prior

    rows = library.replay("q.csv", [mine, "baseline"]).rows()

    assert seen == {"Yes": 0.04, "No": 0.96}
    assert [row["probability"] for row in rows] == [0.04, 0.96] * 2


def test_prices_with_no_date_score_no_market(foresay):
    Path("q.csv").write_text("id,title,close_time,result,price\n1,Rain?,2026-07-01,No,0.01\n")
    ran = foresay("replay", "q.csv").ok

    assert (ran["variants"]["baseline"]["skill"], ran["market"]["brier"]) == (None, None)


def test_a_question_for_the_forecaster_holds_no_trace_of_a_later_edit(forecast):
    event = MATCH | {"description": "Kites won.", "updated_at": "2026-06-20"}
    question = forecast(event, "baseline", as_of=CUTOFF).question

    assert (question.background, question.text_at) == ("", None)
