import json
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from foresay.domain.names import LENIENT, match_labels
from foresay.forecasters.panel.parse import parse_reply

BOTH = {"A": 0.7, "B": 0.3}
LABELS = st.lists(st.text(min_size=1, max_size=12).filter(str.strip), min_size=1, max_size=6, unique=True)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ('{"probabilities": [{"outcome": "A", "probability": 0.7}, {"market": "B", "p": 0.3}]}', BOTH),
        ('{"probabilities": [{"n": 2, "p": 0.3}, {"n": 1, "p": 0.7}, {"n": 3, "p": 1}]}', BOTH),
        ('{"probabilities": [{"n": 1, "p": 0.7}], "each_other": 0.3}', BOTH),
        ('{"probabilities": [0.7, 0.3]}', BOTH),
        ('[["A", 0.7], ["B", 0.3]]', BOTH),
        ('```json\n{"A": 0.7, "B": 0.3}\n```', BOTH),
        ('See [1] and {this}. {"A": 0.7, "B": 0.3} Hope that helps :-]', BOTH),
        ('An open [ bracket. {"A": 0.7, "B": 0.3}', BOTH),
        ('First {"A": 0.1, "B": 0.9}. No, rather {"A": 0.7, "B": 0.3}', BOTH),
        ('{"probabilities": {"A": 0.7, "B": 0.3,},}', BOTH),
        ("{“probabilities”: {“A”: 0.7, “B”: 0.3}}", BOTH),
        ("{'A': 0.7, 'B': 0.3}", BOTH),
        ('{"result": {"forecast": {"A": {"probability": 0.7}, "B": {"probability": 0.3}}}}', BOTH),
        ('{"market": {"A": 0.5, "B": 0.5}, "probabilities": {"A": 0.7, "B": 0.3}}', BOTH),
        ('{"final_odds": {"A": 0.7, "B": 0.3}, "market_prices": {"A": 0.5, "B": 0.5}}', BOTH),
        ('{"draft": {"A": 0.5, "B": 0.5}, "revised": {"A": 0.7, "B": 0.3}}', BOTH),
        ('{"market_prices": {"A": 0.5, "B": 0.5}, "probabilities": {"A": 0.7, "B": 0.', {"A": 0.7}),
        ('{"probabilities": [{"outcome": "Zed", "p": 0.3}, {"outcome": "A", "p": 0.7}]}', {"A": 0.7}),
        ('[{"outcome": "B", "p_yes": 0.3}, {"outcome": "A", "p_yes": 0.7}]', BOTH),
        ('{"A": {"p_yes": 0.7}, "B": {"p_yes": 0.3}}', BOTH),
        ('[{"p_yes": 0.7}]', {"A": 0.7}),
        ('{"label": "likely", "p_yes": 0.7}', {"A": 0.7}),
        ('{"probabilities": {"A": 0.7, "B": 0.3}, "reach_final": {"A": 0.9, "B": 0.8}}', BOTH),
        ('{"mine": {"A": 0.7, "B": 0.3}, "market": {"A": 0.5, "B": 0.5}}', BOTH),
        ('{"rationale": "x", "price_probabilities": {"A": 0.7, "B": 0.3}}', BOTH),
        ('[{"n": 1, "p": 0.7}, {"n": 2, "p": 0.3}, {"n": 0, "p": 0.1}]', BOTH),
        ('{"probabilities": [{"team": "B", "probability": 0.3}, {"team": "A", "probability": 0.7}]}', BOTH),
        ('{"probabilities": [{"p": 0.7}, {"p": 0.3}]}', BOTH),
        ('[{"n": 0, "p": 0.7}, {"n": 1, "p": 0.3}]', BOTH),
        ('{"outcomes": ["B", "A"], "probabilities": [0.3, 0.7]}', BOTH),
        ('{"A": "0.9%", "B": "99.1%"}', {"A": 0.009, "B": 0.991}),
        ('{"A": 0.9%, "B": 99.1%}', {"A": 0.009, "B": 0.991}),
        ('{"A": 70, "B": 30}', BOTH),
        ('{"A": 99.5, "B": 0.5}', {"A": 0.995, "B": 0.005}),
        ("My forecast:\n- **A**: 70%\n- B: 0.3", BOTH),
        ('{"A": 1.7, "B": 0.3}', {"B": 0.3}),
        ('{"A": NaN, "B": true}', {}),
        ('{"A": -0.1, "B": null}', {}),
        ('{"A": 0.7, "B": 0.3', {"A": 0.7}),
        ('{"A": 0.7, "B": "0.3', {"A": 0.7}),
        ('{"A": 0.7, "B": 0.3\n', BOTH),
        ('[{"outcome": "A", "probability": 0.7}, {"outcome": "B", "probability": 0.', {"A": 0.7}),
        ('{"probabilities": {"A": 0.7, "B": 0.3}, "rationale": "It {is', BOTH),
        ('<think>The market has {"A": 0.2, "B": 0.8}.</think>{"p_yes": 0.7}', {"A": 0.7}),
        ('Maybe {"A": 0.2, "B": 0.8}.</think>\nA: 0.7', {"A": 0.7}),
        ('{"A": 0.7, "B": 0.3} <Thinking>or {"A": 0.2, "B": 0.8}</Thinking>', BOTH),
        ('[THINK]A: 0.2\nB: 0.8\n[/THINK]{"A": 0.7}', {"A": 0.7}),
        ('{"rationale": "I <think> so", "probabilities": {"A": 0.7, "B": 0.3}}', BOTH),
        ('<think>{"A": 0.2, "B": 0.8} but', {}),
        ("", {}),
        ("I can't help with that.", {}),
        ("[" * 5000, {}),
    ],
)
def test_replies_in_many_forms_are_parsed(reply, expected):
    assert parse_reply(reply, ["A", "B"]).probabilities == expected


@pytest.mark.parametrize(
    ("said", "shape"),
    [
        ({"several_can_be_true": False, "none_can_be_true": False}, "one_wins"),
        ({"several_can_be_true": False, "none_can_be_true": True}, "at_most"),
        ({"several_can_be_true": "False"}, "at_most"),
        ({"several_can_be_true": True, "none_can_be_true": False}, "independent"),
        ({"none_can_be_true": False, "shape": ["round"]}, None),
    ],
)
def test_a_reply_may_state_its_shape(said, shape):
    assert parse_reply(json.dumps(said | {"probabilities": BOTH}), ["A", "B"]).shape == shape


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ('{"horizons": [{"date": "2026-03-08", "p_yes": 0.1}, {"date": "2026-04-01", "p_yes": 0.7}]}', 0.7),
        (
            '[{"resolution_date": "2026-04-01T00:00", "p": 70}, {"resolution_date": "2026-05-01", "p": 9}]',
            0.7,
        ),
        ('{"2026-03-08": {"Yes": 0.1, "No": 0.9}, "2026-04-01": {"Yes": 0.7, "No": 0.3}}', 0.7),
        ('{"probabilities": {"2026-04-01": 0.7, "2026-05-01": 0.9}}', 0.7),
        ("2026-04-01: 0.7\n2026-05-01: 0.9", 0.7),
        ('{"p_yes": 0.7}', 0.7),
        ('{"horizons": [{"date": "2026-03-08", "p_yes": 0.1}, {"date": "2026-04-01", "p_yes": 0.', None),
        ('{"horizons": [{"date": "2026-03-08", "p_yes": 0.1}]}', None),
        ("March\nYes: 0.1\nMay\nYes: 0.9", None),
    ],
)
def test_each_horizon_takes_its_own_answer_and_never_anothers(reply, expected):
    assert parse_reply(reply, ["Yes", "No"], day=date(2026, 4, 1)).probabilities.get("Yes") == expected


def test_a_line_of_confidence_is_not_an_invented_outcome():
    assert parse_reply("A: 0.7\nB: 0.3\nConfidence: 0.9", ["A", "B"]).labels == ()


def test_a_fraction_among_percentages_is_a_percentage():
    assert parse_reply('{"A": 95, "B": 60, "C": 0.5}', "ABC").probabilities == {
        "A": 0.95,
        "B": 0.6,
        "C": 0.005,
    }


def test_every_repair_is_recorded():
    parsed = parse_reply('Here:\n```json\n{"a ": "70%", "Zed": 0.1,}\n```', ["A", "B"])
    assert parsed.repairs == (
        "removed a code fence",
        "ignored prose around the JSON",
        "mended the syntax",
        "read percent signs",
    )
    assert [(d.written, d.matched, d.how) for d in parsed.labels] == [
        ("a ", "A", "ignoring case and spacing"),
        ("Zed", None, "no such outcome"),
    ]


def test_smart_quotes_inside_a_label_survive():
    label = "Benjamin “Coach” Wade"
    assert parse_reply(f'{{"{label}": 0.2, "B": 0.8,}}', [label, "B"]).probabilities == {label: 0.2, "B": 0.8}


@pytest.mark.parametrize(
    ("written", "labels", "matched"),
    [
        ("peter magyar", ["Péter Magyar", "X"], "Péter Magyar"),
        ("Simone Biles", ["\u202dSimone Biles"], "\u202dSimone Biles"),
        ("Bodo/Glimt", ["Bodø/Glimt"], "Bodø/Glimt"),
        ("St Louis", ["St. Louis"], "St. Louis"),
        ("above 0.1", ["Above -0.1%", "Above -0.0%", "Above 0.1%"], "Above 0.1%"),
        ("Above −0.1", ["Above -0.1%", "Above 0.1%"], "Above -0.1%"),
        ("Above -0.1%", ["Above 0.1%"], None),
        ("Above 15", ["Above 1.5"], None),
        ("Cut >25bps", ["Cut 25bps"], None),
        ("us", ["US", "Us"], None),
        ("Jose", ["José", "Josè"], None),
        ("!!", ["??"], None),
    ],
)
def test_labels_match_only_where_unique(written, labels, matched):
    assert match_labels([written], labels, LENIENT)[0].matched == matched


@given(LABELS, st.lists(st.text(max_size=12), max_size=6))
def test_exact_names_always_win_and_no_outcome_is_matched_twice(labels, noise):
    decisions = match_labels([*noise, *labels], labels, LENIENT)
    assert {d.written: d.matched for d in decisions if d.matched} == {label: label for label in labels}


@given(LABELS, st.data())
def test_a_reply_cut_anywhere_never_gives_a_half_written_number(labels, data):
    truth = {label: data.draw(st.integers(1, 999)) / 1000 for label in labels}
    pairs = [{"outcome": label, "probability": p} for label, p in truth.items()]
    whole = json.dumps(
        {"probabilities": data.draw(st.sampled_from([truth, pairs]))},
        indent=data.draw(st.sampled_from([None, 2])),
    )

    assert parse_reply(whole, labels).probabilities == truth
    cut = whole[: data.draw(st.integers(0, len(whole)))]
    assert parse_reply(cut, labels, cut_off=True).probabilities.items() <= truth.items()


@given(
    st.lists(
        st.sampled_from(
            [*'{}[]:,"“”\\\n%-', '"A"', '"B"', "0.5", "1e999", "7", '"probabilities"', '"n"', '"p_yes"', "x"]
        ),
        max_size=30,
    )
)
def test_any_reply_gives_only_probabilities(pieces):
    parsed = parse_reply("".join(pieces), ["A", "B"])
    assert all(label in "AB" and 0 <= p <= 1 for label, p in parsed.probabilities.items())


@pytest.mark.parametrize(("again", "repairs"), [(0.7, 0), (0.2, 1)])
def test_an_outcome_given_two_different_numbers_is_noted(again, repairs):
    parsed = parse_reply(json.dumps([["A", 0.7], ["B", 0.3], ["A", again]]), ["A", "B"])

    assert (parsed.probabilities["A"], len(parsed.repairs)) == (again, repairs)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("The market says\nYes: 20%\nNo: 80%\nBut the polls moved, so I put it at 65%.", None),
        ("Yes: 20%, No: 80%\nI would say 65 percent.", None),
        ('It trades at {"Yes": 0.2, "No": 0.8}, but my own chance is 0.65.', None),
        ("I put it at 65%.\nCurrent market prices:\n- Yes: 20%\n- No: 80%", None),
        ("Yes: 20%\nNo: 80%\nMy probability: 65%", None),
        ('{"market_prices": {"Yes": 0.2, "No": 0.8}, "rationale": "I say 65%"}', None),
        ("Market:\nYes: 20%\nNo: 80%\n\nMy forecast, above the market:\nYes: 65%\nNo: 35%", 0.65),
        ("Inflation is 3.1% and the market says 20%.\nYes: 65%\nNo: 35%\nConfidence: 0.5", 0.65),
        ("Yes: 0.65\nSo there is a 35% chance that it fails, by 2026.", 0.65),
        ('{"probabilities": {"Yes": 0.65, "No": 0.35}} The market is lower, at 20%.', 0.65),
    ],
)
def test_numbers_that_a_reply_only_quotes_are_never_its_answer(reply, expected):
    assert parse_reply(reply, ["Yes", "No"]).probabilities.get("Yes") == expected
