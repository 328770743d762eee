import pytest

from foresay.live.history import resolver
from foresay.live.shadow import generator
from foresay.live.shadow.forecaster import split_variants
from tests.fakes.models import by_the_schema
from tests.fakes.server import FAULTS

GAME = "20260615-mlb-1"
TONIGHT = "2026-06-16T02:10Z"


@pytest.fixture(autouse=True)
def prices(world, injected_clock):
    """The clock starts on Monday 2026-06-15 at 12:00 UTC, before New York opens."""
    world.yahoo.bars = [("2026-06-11", 4000), ("2026-06-12", 5000.004)]
    world.coinbase.closes = {"2026-06-15T11:00Z": 60_000, "2026-06-15T12:00Z": 99_999}


@pytest.fixture
def shadow(foresay):
    return lambda *arguments: foresay("shadow", *arguments)


def states(ran):
    return {item["name"].partition("~")[0]: item["state"] for item in ran.json["items"]}


def forecast_all(shadow, source):
    shadow("generate", "--source", source)
    assert shadow("forecast", "--variant", "baseline").ok["counts"]["forecast"]


def test_from_generating_to_a_frozen_replay_that_makes_no_search(world, keys, shadow, foresay, clock):
    keys("anthropic", "tavily")
    game = world.espn.add("1", TONIGHT)
    world.web.add("https://news.example/preview", "Known beforehand.")
    assert shadow("generate").ok["counts"] == {"generated": 6}
    assert shadow("generate").ok["counts"] == {}
    forecasting = ("forecast", "--variant", "multi_outcome_retrieval", "--variant", "baseline")
    assert shadow(*forecasting).ok["counts"] == {"forecast": 12}
    assert shadow(*forecasting).ok["counts"] == {}
    assert shadow("resolve").ok["counts"] == {"open": 6}

    clock.set("2026-06-17T06:00Z")
    game.end(3, 5)
    world.yahoo.bars.append(("2026-06-15", 5000.001))
    world.coinbase.closes |= {"2026-06-16T23:00Z": 70_000, "2026-06-17T00:00Z": 1}
    world.web.pages[0].text = "Known only afterwards."
    resolved = {item["name"].partition("~")[0]: item["detail"] for item in shadow("resolve").ok["items"]}
    world.requests.clear()
    world.models.asked.clear()
    [replayed] = foresay("replay", "live", "--variant", "panel:trials=1").ok["variants"].values()

    assert (resolved[GAME], resolved["20260615-gspc"]) == ("B City", "Above 4,965")
    assert resolved["20260616-btc-usd"] == "Above 58,500, Above 60,000, Above 61,500"
    assert (replayed["n_forecasts"], replayed["n_failed"], replayed["evidence"]) == (6, 0, "frozen")
    assert {request.service for request in world.requests} == {"anthropic"}
    assert all("Known beforehand." in p and "afterwards" not in p for p in world.models.prompts())
    scores = shadow("score").ok["variants"]
    assert scores["baseline"]["brier"] == foresay("score", "live:baseline").ok["brier"]
    assert foresay("compare", "live:baseline", "live:multi_outcome_retrieval").ok["n_events"] == 6
    assert shadow("list").ok["events"] == []
    for command in ("score", "list", "resolve"):
        assert foresay("shadow", command, as_json=False).out.strip()


def test_only_games_that_are_fixed_and_yet_to_start_are_generated(world, shadow, make_app):
    world.espn.add("1", TONIGHT, "Montréal Canadiens", "St. Louis Blues", "nhl")
    world.espn.add("started", "2026-06-15T11:59Z", "C", "D")
    world.espn.add("far", "2026-06-16T12:01Z", "E", "F")
    world.espn.add("off", TONIGHT, "G", "H", status="STATUS_POSTPONED")
    world.espn.add("unknown", TONIGHT, "TBD", "I", "nba")
    world.espn.add("first", "2026-06-15T17:00Z")
    world.espn.add("second", TONIGHT)

    made = states(shadow("generate", *(f"--source={league}" for league in ("mlb", "nba", "nhl", "wnba"))))

    assert made == {"20260615-nhl-1": "generated"} | {
        f"20260615-mlb-{n}": "skipped" for n in ("first", "second")
    }
    question = make_app().scheduled_jobs.shadow.questions.get("20260615-nhl-1").question
    assert (question.labels, question.shape.kind) == (("Montréal Canadiens", "St. Louis Blues"), "one_wins")
    assert "2026-06-16 02:10 UTC" in question.rules


def test_a_price_question_has_thresholds_for_a_session_that_has_not_opened(world, shadow, make_app, clock):
    clock.set("2026-06-12T15:00Z")
    shadow("generate", "--source", "yahoo")
    question = make_app().scheduled_jobs.shadow.questions.get("20260615-gspc").question
    assert (question.labels[1], question.shape.kind) == ("Above 4,000", "ladder")


def test_a_late_forecast_is_refused_even_if_it_began_in_time(world, keys, shadow, clock):
    keys("anthropic")
    world.espn.add("1", TONIGHT)
    shadow("generate", "--source", "mlb")
    world.models.answer = lambda asked: clock.set(TONIGHT) or by_the_schema(asked)

    assert shadow("forecast", "--variant", "opus_47").json["counts"] == {"late": 1}
    assert shadow("forecast", GAME, "--variant", "opus_47").json["counts"] == {"late": 1}
    assert shadow("forecast", "--variant", "opus_47").ok["counts"] == {}
    assert (shadow("list").ok["events"], len(world.models.asked)) == ([], 1)


def test_a_game_brought_forward_does_not_count_a_forecast_made_during_it(world, shadow, foresay, clock):
    game = world.espn.add("1", TONIGHT)
    forecast_all(shadow, "mlb")
    clock.set("2026-06-17")
    game.starts = "2026-06-15T11:00Z"
    game.end(1, 0)
    shadow("resolve")
    scores = foresay("score", "live").ok
    assert (scores["n_forecasts"], scores["n_excluded"]) == (0, 1)


def test_a_spent_cap_stops_only_the_paid_variant_and_records_no_fallback(world, keys, shadow, configure):
    keys("anthropic")
    configure(FORESAY_SCHEDULED_USD=0, FORESAY_SHADOW_VARIANTS="opus_47:trials=1,floor=0.01,baseline")
    shadow("generate", "--source", "coinbase")
    ran = shadow("forecast")
    assert (ran.code, ran.json["counts"]) == (1, {"not_run": 2, "forecast": 2})
    assert [list(event["variants"]) for event in shadow("list").ok["events"]] == [["baseline"]] * 2
    configure(FORESAY_SCHEDULED_USD=5)
    assert shadow("forecast", "--limit", 1).ok["counts"] == {"forecast": 1}


def test_a_fallback_fails_the_pass_and_is_replaced_before_the_start(world, keys, shadow, make_app):
    keys("anthropic")
    shadow("generate", "--source", "coinbase")
    healthy, world.models.answer = world.models.answer, lambda asked: "No idea."
    ran = shadow("forecast", "--variant", "opus_47")
    assert (ran.code, ran.json["counts"]) == (1, {"failed": 2})

    world.models.answer = healthy
    assert shadow("forecast", "--variant", "opus_47").ok["counts"] == {"forecast": 2}
    assert shadow("forecast", "--variant", "opus_47").ok["counts"] == {}
    assert [entry.forecast.status for entry in make_app().live_history.entries()] == ["ok"] * 2


def test_games_in_doubt_stay_open_or_become_void(world, shadow, clock):
    changes = {
        "postponed": ({"status": "STATUS_POSTPONED"}, "void"),
        "cancelled": ({"status": "STATUS_CANCELED"}, "void"),
        "tied": ({"status": "STATUS_FINAL", "score": (2, 2)}, "void"),
        "doubled": ({"status": "STATUS_FINAL", "score": (2, 1), "note": "Doubleheader - Game 2"}, "void"),
        "suspended": ({"status": "STATUS_SUSPENDED", "score": (5, 0)}, "open"),
        "unflagged": ({"status": "STATUS_FINAL", "score": (5, 0), "flagged": False}, "open"),
        "renamed": ({"status": "STATUS_FINAL", "score": (5, 0), "home": "Others"}, "open"),
        "vanished": ({"starts": "2026-08-01"}, "open"),
        "won": ({"status": "STATUS_FINAL", "score": (10, 9)}, "resolved"),
    }
    games = {name: world.espn.add(name, TONIGHT, f"{name} home", f"{name} away") for name in changes}
    forecast_all(shadow, "mlb")
    for name, (change, _) in changes.items():
        vars(games[name]).update(change)
    clock.set("2026-06-17")
    world.requests.clear()

    assert states(shadow("resolve")) == {
        f"20260615-mlb-{name}": state for name, (_, state) in changes.items()
    }
    assert len(world.calls("espn")) == 1
    clock.set("2026-07-01")
    assert shadow("resolve").ok["counts"] == {"void": 4}


@pytest.mark.parametrize(
    ("now", "bars", "state"),
    [
        ("2026-06-15T20:30Z", [("2026-06-15", 5100)], "open"),
        ("2026-06-16T12:00Z", [], "open"),
        ("2026-06-17T12:00Z", [("2026-06-16", 5100)], "void"),
        ("2026-06-17T12:00Z", [("2026-06-15", None), ("2026-06-16", 5100)], "open"),
        ("2026-06-16T12:00Z", [("2026-06-15", 5100), ("2026-06-15", 4900)], "open"),
        ("2026-06-16T12:00Z", [("2026-06-15", 5100), ("2026-06-15", None)], "resolved"),
    ],
    ids=["just closed", "no bar yet", "holiday", "null close", "rows disagree", "repeated row"],
)
def test_a_close_is_never_guessed(world, shadow, clock, now, bars, state):
    forecast_all(shadow, "yahoo")
    world.yahoo.bars += bars
    clock.set(now)
    assert shadow("resolve").ok["counts"] == {state: 3}


def test_a_missing_candle_is_not_replaced_by_its_neighbours(world, shadow, clock):
    forecast_all(shadow, "coinbase")
    world.coinbase.closes |= {"2026-06-16T22:00Z": 70_000, "2026-06-17T00:00Z": 70_000}
    clock.set("2026-06-18")
    assert shadow("resolve").ok["counts"] == {"open": 2}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failing_source_adds_and_settles_nothing(world, shadow, clock, monkeypatch, fault):
    world.espn.add("1", TONIGHT)
    shadow("generate")
    shadow("forecast", "--variant", "baseline")
    if fault == "hang":
        for module in (generator, resolver):
            monkeypatch.setattr(module, "CALL_S", 0.1)
    world.chaos = lambda request: fault
    clock.set("2026-08-03")

    generated, resolved = shadow("generate"), shadow("resolve")

    assert (generated.code, generated.json["counts"]) == (1, {"failed": 5}) and "Yahoo" in generated.err
    assert (resolved.code, resolved.json["counts"]) == (1, {"failed": 6})
    assert len(shadow("list").ok["events"]) == 6


def test_yahoo_is_optional(world, shadow):
    world.chaos = lambda request: "429" if request.service == "yahoo" else None
    assert shadow("generate").ok["counts"] == {"generated": 2}
    assert shadow("generate", "--source", "yahoo").code == 1


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (("generate", "--source", "nfl"), "source"),
        (("forecast", "nothing"), "id"),
        (("forecast", "--variant", "panel"), "ANTHROPIC_API_KEY"),
        (("resolve", "--void"), "key"),
        (("resolve", "some-key"), "winner"),
        (("resolve", "some-key", "--void"), "names no live question"),
        (("score",), "no shadow forecast"),
    ],
)
def test_bad_input_is_named_before_anything_is_called(world, shadow, arguments, named):
    ran = shadow(*arguments)
    assert (ran.code, world.requests) == (2, []) and named in ran.json["error"]["message"]


def test_a_list_of_variants_is_split_between_variants_and_not_between_settings():
    assert split_variants("panel:trials=5, floor=0,baseline; a.toml ,") == [
        "panel:trials=5, floor=0",
        "baseline",
        "a.toml",
    ]
