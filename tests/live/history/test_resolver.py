import pytest

from foresay.api.predicting import answer_event
from foresay.live.history import resolver
from foresay.live.job_report import JobReport
from tests.fakes.feeds import SettledMarket
from tests.fakes.server import FAULTS

RAIN = {"market_ticker": "KXRAIN-26-A", "title": "Will it rain in Oslo?", "crowd": {"Yes": 0.8, "No": 0.2}}
RACE = {"event_ticker": "KXRACE-26", "title": "Who will win the race?", "outcomes": ["Ann", "Bo", "Cy"]}


@pytest.fixture
def app(make_app, injected_clock, keys):
    keys("arena")
    return make_app()


@pytest.fixture
def ask(app):
    return lambda body: answer_event(app, body, "market:price_lookup=false", None, None)


@pytest.fixture
def resolve(foresay, clock):
    def command(*arguments):
        clock.set("2026-06-20")
        return foresay("shadow", "resolve", *arguments)

    return command


def results(app):
    return [
        {label: str(r) for label, r in each.results.items()} for each in app.live_history.results().values()
    ]


@pytest.mark.parametrize(
    ("market", "expected"),
    [
        ({"result": "no"}, [{"Yes": "no", "No": "yes"}]),
        ({"historical": True}, [{"Yes": "yes", "No": "no"}]),
        ({"result": "scalar"}, [{"Yes": "void", "No": "void"}]),
        ({"title": "Rain in Oslo on June 17"}, [{"Yes": "yes", "No": "no"}]),
        ({"title": "Will the Fed cut rates?"}, []),
        ({"status": "determined"}, []),
        ({"status": "active", "result": ""}, []),
    ],
)
def test_kalshi_settles_a_posted_question_by_its_ticker(app, world, ask, resolve, market, expected):
    ask(RAIN)
    world.kalshi.markets.append(SettledMarket("KXRAIN-26-A", "Rain", **market))
    assert (resolve().code, results(app)) == (0, expected)


def test_an_events_markets_are_matched_by_label_and_the_winners_close_is_the_end(
    app, world, ask, resolve, foresay, clock
):
    for day in ("2026-06-17", "2026-06-18T01:00Z"):
        clock.set(day)
        ask(RACE)
    world.kalshi.markets += [
        SettledMarket("KXRACE-26-A", "ann", result="no", closed="2026-06-01", historical=True),
        SettledMarket("KXRACE-26-B", "Bo"),
    ]
    resolve()
    assert results(app) == [{"Ann": "no", "Bo": "yes", "Cy": "void"}]
    scores = foresay("score", "live").ok
    assert (scores["n_forecasts"], scores["n_excluded"]) == (1, 1)


def test_the_arena_resolves_its_questions_and_the_skill_is_stored(app, world, foresay, resolve):
    events = [world.arena.add(slug, crowd={"Yes": 0.8, "No": 0.2}) for slug in ("done", "half", "gone")]
    foresay("arena", "run", "--once", "--variant", "uniform_prior")
    events[0].results, events[1].results = {"Yes": "yes", "No": "no"}, {"No": "no"}
    del world.arena.events["gone"]
    assert app.live_history.skill() is None

    assert resolve().ok["counts"] == {"resolved": 1, "open": 2}

    scores, [stored] = foresay("score", "live").ok, app.live_history.skill().variants
    assert (scores["brier"]["arena"], scores["crowd_brier"]) == pytest.approx((0.25, 0.04))
    assert stored.skill == scores["skill"] == pytest.approx(-0.21)


def test_a_rejected_arena_key_leaves_the_other_sources_working(app, world, foresay, ask, resolve, configure):
    world.arena.add("a")
    foresay("arena", "run", "--once")
    ask(RAIN)
    world.kalshi.markets.append(SettledMarket("KXRAIN-26-A", "Rain"))
    configure(ARENA_API_KEY="pa_live_wrong_0123456789")
    ran = resolve()
    assert (ran.json["error"]["code"], ran.json["counts"]) == ("key_rejected", {"failed": 1, "resolved": 1})


def test_a_result_entered_by_hand_is_never_overwritten(app, world, ask, resolve):
    ask(RAIN)
    world.kalshi.markets.append(SettledMarket("KXRAIN-26-A", "Rain"))
    report = JobReport()
    listed_before = app.scheduled_jobs.resolver.due(report)

    assert resolve("KXRAIN-26-A", "--winner", "no").ok["counts"] == {"resolved": 1}
    app.scheduled_jobs.resolver.resolve(listed_before, report)

    assert (report.counts, resolve().ok["counts"]) == ({"skipped": 1}, {})
    assert resolve("KXRAIN-26-A", "--void").code == 2
    assert results(app) == [{"Yes": "no", "No": "yes"}]
    assert resolve("KXRAIN-26-A", "--void", "--replace").ok["counts"] == {"void": 1}
    assert app.live_history.skill() is None


def test_by_hand_needs_a_key_where_an_id_is_shared_and_checks_the_winner(app, ask, resolve, foresay):
    ask({"event_id": "E1", "title": "Rain?"})
    ask({"event_id": "E1", "title": "Snow?"})
    assert "by hand" in resolve().err
    key = foresay("shadow", "list").ok["events"][0]["key"]
    assert key in resolve("E1", "--winner", "Yes").err
    for wrong in (("--winner", "Maybe"), ("--winner", "Yes", "--winner", "No"), ("--no-winner",)):
        assert resolve(key, *wrong).code == 2
    assert resolve(key, "--void", "--known-at", "2030-01-01").code == 2

    resolve(key, "--winner", "Yes", "--known-at", "2026-06-14")

    assert foresay("score", "live").ok["n_excluded"] == len(app.live_history.open_events().events) == 1


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failing_kalshi_settles_nothing_and_is_skipped_after_three_failures(
    app, world, ask, resolve, monkeypatch, fault
):
    for number in range(4):
        ask(RAIN | {"market_ticker": f"KXRAIN-26-{number}"})
    if fault == "hang":
        monkeypatch.setattr(resolver, "CALL_S", 0.1)
    world.chaos = lambda request: fault
    ran = resolve()
    assert (ran.code, ran.json["counts"], results(app)) == (1, {"failed": 3, "not_run": 1}, [])
