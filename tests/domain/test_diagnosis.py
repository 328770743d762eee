import pytest

from foresay.domain.diagnosis import diagnose, explain
from foresay.domain.errors import CapSpent, Stopped
from foresay.domain.forecast import Forecast, Reason, Status, favourites, knows_nothing


def test_the_gravest_reason_is_explained_with_the_setting_that_mends_it():
    cause = "a search failed; anthropic refused ANTHROPIC_API_KEY (401): INVALID_REQUEST"
    found = diagnose([Reason.SEARCH_FAILED, Reason.KEY_REJECTED], cause, "ANTHROPIC_API_KEY")
    assert found.reason is Reason.KEY_REJECTED
    assert found.remedy.startswith("Set ANTHROPIC_API_KEY to a key")
    assert explain(CapSpent("no room", setting="FORESAY_MONTHLY_USD")).endswith(
        "Raise FORESAY_MONTHLY_USD, and restart any server."
    )
    assert explain(Stopped()) == "it was stopped"
    assert diagnose([]) is None


def test_a_missing_model_key_is_not_mended_by_a_search_key(foresay):
    asked = foresay("predict", "--title", "Rain?", "--variant", "lean")
    assert "Set ANTHROPIC_API_KEY to a key that works" in asked.err


@pytest.mark.parametrize("reason", Reason)
def test_every_reason_has_its_own_words(reason):
    assert diagnose([reason], "{keys}").problem != reason.replace("_", " ")


@pytest.mark.parametrize(
    ("probability", "fields", "expected"),
    [
        (0.5, {}, True),
        (0.5, {"status": Status.FALLBACK, "model_calls": 3}, True),
        (0.5, {"model_calls": 1}, False),
        (0.5, {"price": {"A": 0.5}}, False),
        (0.9, {}, False),
    ],
)
def test_an_even_spread_knows_nothing_only_if_nothing_went_into_it(probability, fields, expected):
    assert knows_nothing(Forecast("q", dict.fromkeys("ABC", probability), **fields)) is expected


def test_a_tie_has_several_favourites():
    assert favourites({"A": 0.1 + 0.2, "B": 0.3, "C": 0.29}) == ["A", "B"]


def test_the_commands_give_the_remedy(foresay, keys, configure):
    keys("anthropic")
    configure(ANTHROPIC_API_KEY="wrong-key-0123456789")
    remedy = "Set ANTHROPIC_API_KEY to a key that works"
    asked = foresay("predict", "--title", "Rain?", "--variant", "opus_47")
    assert remedy in asked.err
    assert remedy in foresay("traces", "show", asked.json["trace_id"], as_json=False).out
    assert "missing" in foresay("traces", "list", as_json=False).out
