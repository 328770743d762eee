"""Who is believed about an event's shape, from the request to the final probabilities."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import foresay as package
from foresay.api.predicting import answer_event

PRIZE = {"title": "Who will win the Turner Prize?", "outcomes": ["A", "B", "C"]}
FLAGGED = PRIZE | {"mutually_exclusive": True}
ONE = {"several_can_be_true": False, "none_can_be_true": False}
AT_MOST = {"several_can_be_true": False, "none_can_be_true": True}
SEVERAL = {"several_can_be_true": True, "none_can_be_true": True}
LOW, HIGH = [0.1, 0.1, 0.2], [0.9, 0.8, 0.6]
RAISED, LOWERED = [0.3, 0.3, 0.4], [7 / 15, 5.5 / 15, 2.5 / 15]
TITLES = [
    "Who will win?",
    "A vs B",
    "Top 2 finishers",
    "Nominee?",
    "Which teams will qualify?",
    "Wer gewinnt?",
]
# This forecaster gives back the numbers and the shape that the event's rules hold.
ECHO = """
import foresay
def forecast(question, ctx):
    shape, *numbers = question.rules.split()
    return foresay.Prediction(dict(zip(question.labels, map(float, numbers))), shape=shape.strip("-") or None)
"""


def by_label(values):
    return dict(zip("ABC", values, strict=False))


def numbers(trace):
    return list(trace.forecast.probabilities.values())


@st.composite
def consistent_forecasts(draw):
    """Draw an event, and a forecast that fits both what is certain about it and its own stated shape."""
    extra, certain = draw(
        st.sampled_from(
            [
                ({}, None),
                ({"outcomes": ["A", "B"]}, None),
                ({"outcomes": ["A", "Draw", "B"]}, None),
                ({"mutually_exclusive": False}, None),
                ({"mutually_exclusive": True}, "at_most"),
                ({"outcomes": ["No", "Yes"]}, "one_wins"),
                ({"outcomes": ["Under 3", "3 to 5", "Over 5"]}, "one_wins"),
                ({"outcomes": ["1 to 2", "3 to 5"]}, "at_most"),
                ({"outcomes": ["Above 1", "Above 2", "Above 3"]}, "ladder"),
                *(({"shape": shape}, shape) for shape in ("one_wins", "at_most", "independent")),
            ]
        )
    )
    event = {"title": draw(st.sampled_from(TITLES)), "outcomes": list("ABCD")} | extra
    stated = draw(st.sampled_from([None, "one_wins", "at_most", "independent"]))
    values = [draw(st.integers(1, 100)) / 100 for _ in event["outcomes"]]
    if "one_wins" in (certain, stated) or ("at_most" in (certain, stated) and sum(values) > 1):
        values = [value / sum(values) for value in values]
    return event, stated, sorted(values, reverse=True) if certain == "ladder" else values


def test_a_consistent_forecast_comes_back_unchanged(make_app, tmp_path):
    (tmp_path / "echo.py").write_text(ECHO)
    (tmp_path / "echo.toml").write_text('forecaster = "echo.py:forecast"')
    app = make_app()

    @settings(max_examples=120)
    @given(consistent_forecasts(), st.booleans())
    def check(drawn, priced):
        event, stated, values = drawn
        body = event | {"rules": " ".join(map(str, [stated or "-", *values]))}
        body["crowd"] = dict.fromkeys(event["outcomes"], 0.3) if priced else None
        made = answer_event(app, body, "echo.toml", None, None).forecast
        assert (made.status, list(made.probabilities.values())) == ("ok", pytest.approx(values, abs=1e-9))

    check()


@pytest.mark.parametrize(
    ("event", "said", "values", "expected", "basis"),
    [
        (PRIZE, {}, LOW, LOW, "wording"),
        (PRIZE, {}, HIGH, HIGH, "wording"),
        (PRIZE, SEVERAL, HIGH, HIGH, "model"),
        (PRIZE, AT_MOST, LOW, LOW, "model"),
        (PRIZE, AT_MOST, HIGH, LOWERED, "model"),
        (PRIZE, ONE, LOW, RAISED, "model"),
        (FLAGGED, {}, LOW, LOW, "flag"),
        (FLAGGED, SEVERAL, HIGH, LOWERED, "flag"),
        (FLAGGED, ONE, LOW, RAISED, "model"),
        (PRIZE | {"shape": "one_wins"}, SEVERAL, LOW, RAISED, "caller"),
        (PRIZE | {"shape": "at_most"}, ONE, LOW, LOW, "caller"),
        (FLAGGED | {"shape": "independent"}, ONE, HIGH, HIGH, "caller"),
    ],
)
def test_the_order_of_belief(forecast, keys, world, event, said, values, expected, basis):
    keys("anthropic")
    world.models.answer = lambda asked: said | {"probabilities": by_label(values)}
    trace = forecast(event, "panel:search=none")
    assert (numbers(trace), trace.forecast.shape.basis) == (pytest.approx(expected), basis)


def test_one_trial_that_doubts_the_field_is_enough_to_keep_the_numbers(forecast, keys, world):
    keys("anthropic")
    beliefs = iter([ONE, AT_MOST, ONE])
    world.models.answer = lambda asked: next(beliefs) | {"probabilities": by_label(LOW)}
    assert numbers(forecast(PRIZE, "panel:search=none")) == LOW


def test_calibration_does_not_impose_a_guess_or_the_models_word_on_the_price(forecast, keys, world):
    keys("anthropic")
    world.models.answer = lambda asked: {"probabilities": by_label(HIGH)}
    assert min(numbers(forecast(PRIZE, "opus_47:extremize=1.1"))) > 0.6
    world.models.answer = lambda asked: ONE | {"probabilities": by_label(RAISED)}
    assert numbers(forecast(PRIZE | {"crowd": by_label(LOW)}, "opus_47:price_weight=1")) == LOW


def test_an_omitted_outcomes_price_does_not_lower_the_models_numbers(forecast, keys, world):
    keys("anthropic")
    world.models.answer = lambda asked: {"probabilities": {"A": 0.7, "B": 0.2}}
    assert numbers(forecast(FLAGGED | {"crowd": {"C": 0.5}}, "opus_47")) == [0.7, 0.2, 0.1]


def test_the_prompt_states_what_is_certain_and_asks_the_rest(forecast, keys, world):
    keys("anthropic")
    for event in (PRIZE, FLAGGED, {"title": "Rain?"}):
        forecast(event, "opus_47")
    told = [("Exactly one" in a.prompt, "At most one" in a.prompt) for a in world.models.asked]
    assert told == [(False, False), (False, True), (True, False)]
    assert ["none_can_be_true" in a.schema["properties"] for a in world.models.asked] == [True, True, False]


@pytest.mark.parametrize(
    ("event", "prices", "expected"),
    [
        (FLAGGED, LOW, LOW),
        (FLAGGED, HIGH, LOWERED),
        (PRIZE, LOW, LOW),
        (PRIZE, HIGH, HIGH),
        (PRIZE, [0.1, 0.1], [0.1, 0.1, 1 / 3]),
        (PRIZE | {"shape": "one_wins"}, LOW, RAISED),
        ({"title": "A vs B", "outcomes": ["A", "B"]}, [0.45, 0.3], [0.45, 0.3]),
        ({"title": "A vs B", "outcomes": ["A", "B"], "mutually_exclusive": True}, [0.3], [0.3, 0.7]),
    ],
)
def test_the_baseline_raises_prices_only_for_a_certain_winner(forecast, event, prices, expected):
    assert numbers(forecast(event | {"crowd": by_label(prices)}, "baseline")) == pytest.approx(expected)


def test_a_wide_book_gives_its_last_trade_to_all_but_the_crowd(forecast, keys, world):
    keys("anthropic")
    event = {"title": "Rain?", "market_stats": {"Yes": {"yes_bid": 0, "yes_ask": 0.9, "last_price": 0.04}}}
    baseline = forecast(event, "baseline").forecast
    forecast(event, "opus_47")

    assert (baseline.probabilities, baseline.price) == ({"Yes": 0.04, "No": 0.96}, {"Yes": 0.45})
    assert forecast(event, "market").forecast.probabilities["Yes"] == 0.45
    assert "market price 0.04" in world.models.prompts()[0]


def test_a_forecast_that_knows_nothing_says_so_and_how_to_give_a_shape(foresay):
    event = ["predict", "--title", "Wer gewinnt?", *(f"--outcome={label}" for label in "ABCD")]
    unshaped, shaped = foresay(*event), foresay(*event, "--shape", "One_Wins")

    assert set(unshaped.ok["prediction"].values()) == {0.5}
    assert all(words in unshaped.err for words in ("no price, history or model", "knows nothing", "--shape"))
    assert set(shaped.ok["prediction"].values()) == {0.25}
    assert "--shape" not in shaped.err
    assert "one_wins, at_most, independent" in foresay(*event, "--shape", "round").json["error"]["message"]


def test_python_callers_give_a_shape_too(world):
    assert set(package.predict(PRIZE, shape="independent")["prediction"].values()) == {0.5}


def test_the_baseline_on_real_events(foresay, shared):
    def scores(name):
        replayed = foresay("replay", shared / name, "--variant", "baseline:price_lookup=false").ok
        return next(iter(package.load_run(replayed["run_id"]).scores.values()))

    assert scores("arena/subset-100.csv")["skill"] >= 0.001
    assert scores("unpriced.csv")["brier"]["arena"] <= 0.208


def test_no_chance_for_either_side_is_a_failure_and_not_an_even_chance(forecast, keys, world, tmp_path):
    keys("anthropic")
    world.models.answer = lambda asked: '{"probabilities": {"Yes": 0, "No": 0}}'
    (tmp_path / "echo.py").write_text(ECHO)

    for variant in ("opus_47:search=none", "echo.py:forecast"):
        assert forecast({"title": "Will it rain?", "rules": "- 0 0"}, variant).forecast.status == "fallback"


def test_one_side_of_two_exclusive_outcomes_scores_alike_in_a_run_and_from_a_file(tmp_path):
    event = {"event_id": "e", "title": "Which colour is drawn?", "outcomes": ["Red", "Blue"]}
    event |= {"mutually_exclusive": True, "snapshot_time": "2026-03-01", "resolved_outcome": "Blue"}
    (tmp_path / "past.json").write_text(json.dumps([event]))
    (tmp_path / "mine.json").write_text(json.dumps([{"id": "e", "probabilities": {"Red": 0.1}}]))

    run = package.replay("past.json", lambda question, ctx: {"Red": 0.1})

    scores = [package.score(run), package.score("mine.json", "past.json")]
    assert [each["brier"]["arena"] for each in scores] == [pytest.approx(0.01)] * 2
