import pytest

from foresay.api.predicting import answer_event
from foresay.domain.errors import InputError
from foresay.domain.question import Quote, Resolution, Result
from foresay.live.history.scores import refresh_skill
from tests.fakes.clock import at

RAIN = {"event_id": "E1", "title": "Will it rain in Oslo?", "close_time": "2026-06-20T00:00:00Z"}
PRICED = RAIN | {"crowd": {"Yes": 0.8, "No": 0.2}}
YES = {"Yes": Result.YES, "No": Result.NO}


@pytest.fixture
def app(make_app, clock, keys):
    keys("anthropic", "tavily")
    return make_app(clock)


def ask(app, body, variant="market", as_of=None):
    app.clock.sleep(1)
    return answer_event(app, body, variant, as_of, None).forecast


def settle_all(app, known_at="2026-06-20T01:00:00Z"):
    events = app.live_history.sweep()
    for event in events:
        app.live_history.settle(event, Resolution(YES, at(known_at), origin="kalshi"))
    return events


def test_an_open_event_shows_the_latest_price_and_each_variants_latest_forecast(app):
    ask(app, PRICED)
    newer = ask(app, RAIN | {"crowd": {"Yes": 0.6, "No": 0.4}})
    uniform = ask(app, RAIN | {"outcomes": ["No", "Yes"]}, "uniform_prior")

    [event] = app.live_history.open_events().events

    assert (event.title, event.horizon) == (RAIN["title"], at(RAIN["close_time"]))
    assert (event.price, event.price_at) == ({"Yes": 0.6, "No": 0.4}, newer.price_at)
    assert {name: (v.probabilities["Yes"], v.trace_id) for name, v in event.variants.items()} == {
        "market": (0.6, newer.trace_id),
        "uniform_prior": (0.5, uniform.trace_id),
    }


def test_a_request_with_a_cutoff_is_left_out(app):
    ask(app, PRICED, as_of="2026-06-01")
    assert app.live_history.entries() == []


def test_different_questions_under_one_id_stay_apart(app, foresay):
    changes = [{}, {"title": "Snow?"}, {"rules": "At noon."}, {"close_time": "2026-06-19"}]
    for change in changes * 2:
        ask(app, PRICED | change)
    assert len(settle_all(app)) == 4
    scores = foresay("score", "live").ok
    assert (scores["n_forecasts"], scores["n_events"]) == (8, 4)


def test_pages_come_soonest_first_and_read_only_their_own_rows(app, monkeypatch):
    for day in range(30, 0, -1):
        for variant in ("market", "baseline", "uniform_prior"):
            ask(app, RAIN | {"close_time": f"2026-07-{day:02}"}, variant)
    read, rows = [], app.store.table.rows

    def counted_rows(*args, **options):
        found = rows(*args, **options)
        read.extend(found)
        return found

    monkeypatch.setattr(app.store.table, "rows", counted_rows)

    page = app.live_history.open_events(4)
    assert len(read) <= 20
    events = page.events
    while page.after:
        page = app.live_history.open_events(4, page.after)
        events += page.events

    assert [(event.horizon.day, len(event.variants)) for event in events] == [(d, 3) for d in range(1, 31)]
    with pytest.raises(InputError, match="after"):
        app.live_history.open_events(4, "nonsense")


def test_a_forecast_made_after_the_result_neither_counts_nor_reopens_the_question(app, foresay):
    ask(app, PRICED)
    app.clock.set("2026-06-17")
    ask(app, RAIN | {"crowd": {"Yes": 1.0, "No": 0.0}})
    settle_all(app, known_at="2026-06-16")
    ask(app, RAIN | {"crowd": {"Yes": 1.0, "No": 0.0}})

    assert app.live_history.open_events().events == app.live_history.sweep() == []
    scores = foresay("score", "live").ok
    assert (scores["n_forecasts"], scores["n_excluded"]) == (1, 2)
    assert scores["brier"]["arena"] == pytest.approx(0.04)
    assert len(app.names.dataset("live").cases) == 1


def test_skill_is_per_variant_and_none_before_any_result(app):
    ask(app, PRICED, "uniform_prior")
    ask(app, RAIN | {"title": "Unpriced?"}, "market")
    assert refresh_skill(app.live_history, app.clock.now()) is app.live_history.skill() is None
    settle_all(app)
    refresh_skill(app.live_history, app.clock.now())

    market, uniform = app.live_history.skill().variants

    assert (market.brier, market.crowd_brier, market.skill) == (0.25, None, None)
    assert (uniform.priced_brier, uniform.crowd_brier, uniform.skill) == pytest.approx((0.25, 0.04, -0.21))


def test_variants_are_paired_round_by_round_and_with_a_replay(app, foresay):
    for day in (15, 16):
        app.clock.set(f"2026-06-{day}T13:00Z")
        for title in ("A?", "B?", "C?"):
            for variant in ("uniform_prior", "market"):
                ask(app, PRICED | {"title": title}, variant)
    settle_all(app)

    paired = foresay("compare", "live:uniform_prior", "live:market").ok
    foresay("replay", "live", "--variant", "market", "--run-id", "again", "--out", "again.jsonl")
    replayed = foresay("compare", "live:market", "again").ok

    assert (paired["n_events"], paired["n_forecasts"], paired["delta"]) == (3, 6, pytest.approx(-0.21))
    assert (replayed["n_forecasts"], replayed["delta"]) == (6, 0)
    assert foresay("score", "again.jsonl", "--against", "live").ok["n_forecasts"] == 6
    unknown = foresay("score", "live:panel")
    assert unknown.code == 2 and "live:market, live:uniform_prior" in unknown.err


def test_a_request_with_no_evidence_gives_a_live_dataset_case_with_none(app):
    forecast = ask(app, RAIN)
    settle_all(app)
    [case] = app.stored_names.dataset("live").cases
    assert (case.snapshot_at, case.supplied.sources) == (forecast.as_of, ())
    assert case.supplied.quote == Quote({}, forecast.as_of)
    assert app.names.dataset("live").cases == (case,)


def test_evidence_dated_in_the_future_by_a_request_is_still_used_in_a_replay(app, world, foresay):
    sources = [{"url": "https://met.example/oslo", "summary": "Clouds are gathering."}]
    ask(app, PRICED | {"sources": sources, "snapshot_time": "2026-06-19"}, "opus_47:search=frozen")
    settle_all(app)

    scores = foresay("replay", "live", "--variant", "opus_46:search=auto").ok["variants"].popitem()[1]

    assert "Clouds are gathering." in world.models.prompts()[-1]
    assert (scores["evidence"], scores["crowd_brier"]) == ("frozen", pytest.approx(0.04))


def test_text_withheld_under_braves_terms_is_left_out_with_a_warning(make_app, clock, keys, world):
    keys("anthropic", "brave")
    app = make_app(clock)
    world.web.add("https://met.example/oslo", "Clouds are gathering.")
    ask(app, RAIN, "multi_outcome_retrieval")
    settle_all(app)

    dataset = app.names.dataset("live")

    assert dataset.cases[0].supplied.sources == ()
    assert dataset.warnings[0].startswith("1 sources are left out")


def test_a_question_too_large_for_a_row_is_still_listed(app):
    labels = [f"{number} " + "é" * 490 for number in range(500)]
    ask(app, RAIN | {"outcomes": labels}, "uniform_prior")
    assert list(app.live_history.open_events().events[0].labels) == labels


def test_scoring_before_any_live_forecast_says_how_to_make_one(foresay):
    ran = foresay("score", "live")
    assert ran.code == 2 and "foresay shadow forecast" in ran.json["error"]["message"]
