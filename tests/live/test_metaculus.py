"""`foresay metaculus run`, against a fake that applies the site's checks."""

import json
import random
import shutil
import subprocess
import sys
import time

import pytest

from foresay import Distribution
from foresay.domain.forecast import Forecast
from foresay.live.metaculus.posts import Asked, forecast_item
from tests.fakes.metaculus import KINDS, cdf_is_accepted, is_accepted, scaled
from tests.fakes.server import Response

RUN = ("metaculus", "run", "--tournament", "cup", "--variant", "opus_47:search=none", "--once")


@pytest.fixture
def site(world, keys, configure):
    keys("metaculus", "anthropic")
    configure(FORESAY_SCHEDULED_USD=50)
    return world.metaculus


def test_the_fake_agrees_with_the_sites_own_validator(shared):
    cases = list(map(json.loads, (shared / "metaculus/cdf-cases.jsonl").read_text().splitlines()))
    keys = ("cdf", "inbound_outcome_count", "open_lower_bound", "open_upper_bound")
    assert [cdf_is_accepted(*map(case.get, keys)) for case in cases] == [case["accepted"] for case in cases]
    assert len(cases) == 300


def test_no_belief_is_refused_once_it_is_repaired():
    draw = random.Random(0)
    for _ in range(600):
        count, bounds = (
            draw.choice([1, 2, 11, 40, 41, 199]),
            {"open_low": draw.random() < 0.5, "open_high": draw.random() < 0.5},
        )
        kind = draw.choice(
            [
                scaled("numeric", -5, 5, **bounds),
                scaled("numeric", 1, 1e6, zero=0, **bounds),
                scaled("numeric", 1, 9, zero=10, **bounds),
                scaled("discrete", -0.5, count - 0.5, count=count, **bounds),
                scaled("date", 1.8e9, 1.9e9, **bounds),
                *KINDS[:2],
            ]
        )
        asked = Asked(1, {"id": 1, "title": "Q"} | kind)
        question, belief = asked.question(), None
        if question.scale:
            low, high = question.scale.ends
            centre = low + (high - low) * draw.choice([0, 1, draw.random(), draw.uniform(-1e3, 1e3)])
            spread = (high - low) * draw.choice([0, 1e-12, 1e-4, 0.05, 1e4])
            belief = Distribution({level: centre + spread * draw.gauss(0, 1) for level in (0.1, 0.5, 0.9)})
        chances = {label: draw.choice([0, 1, 1e-9, draw.random()]) for label in question.labels}
        assert is_accepted(forecast_item(Forecast("q", chances, quantiles=belief), asked), kind), (
            kind,
            belief,
            chances,
        )


def test_300_questions_get_one_forecast_and_one_comment_through_trouble(site, world, foresay, home):
    site.add_mixed(300)
    site.lose_replies, calls = 2, iter(range(10**6))
    troubles = {
        3: Response("<html>Slow down</html>", 429, {"retry-after": "0"}),
        9: Response("<html>Blocked</html>", 403),
    }
    world.chaos = lambda request: troubles.get(next(calls) % 90) if request.service == "metaculus" else None

    killed = subprocess.Popen([sys.executable, "-m", "foresay", *RUN], stdout=subprocess.DEVNULL)
    while len(site.order) < 40 and killed.poll() is None:
        time.sleep(0.01)
    killed.kill()
    killed.wait()
    time.sleep(0.2)
    assert foresay(*RUN, "--limit", 100).ok["counts"] == {"submitted": 100}
    bought = len(world.models.asked)
    assert bought <= len(site.order) + 16
    shutil.rmtree(home)
    left = 300 - len(site.order)

    assert foresay(*RUN).ok["counts"] == {"submitted": left}
    assert foresay(*RUN).ok["counts"] == {}
    assert (site.counts(), len(site.comments), len(world.models.asked)) == ([1] * 300, 300, bought + left)
    prompts = "\n".join(world.models.prompts())
    assert all(
        words in prompts
        for words in ("Post 1 (June)", "Shared text.", 'Assume that "Will it rain?" resolves No')
    )


def test_the_soonest_to_close_goes_first_and_the_cap_ends_a_pass(site, world, foresay, configure):
    configure(FORESAY_SCHEDULED_USD=0.15)
    for year in range(2099, 2060, -1):
        site.add(question=site.question(closes=f"{year}-01-01T00:00:00Z"))
    report = foresay(*RUN, "--workers", 1).json
    assert report["error"]["code"] == "cap_spent"
    assert site.order == sorted(site.questions, reverse=True)[: len(site.order)] != []
    assert world.models.bill <= 150_000


def test_a_fallback_or_a_guess_is_not_sent_but_is_tried_again(site, world, foresay):
    site.add_mixed(10)
    assert foresay(*RUN[:5], "baseline", "--once").json["counts"] == {"not_run": 10}
    answer, world.models.answer = world.models.answer, lambda asked: "No idea."
    assert "not sent" in foresay(*RUN).json["items"][0]["detail"]
    assert not site.order
    world.models.answer = answer
    assert foresay(*RUN, "--dry-run").ok["counts"] == {"forecast": 10}
    bought = len(world.models.asked)
    assert not site.order
    assert foresay(*RUN).ok["counts"] == {"submitted": 10}
    assert len(world.models.asked) == bought


def test_options_that_change_and_forecasting_again(site, foresay):
    site.add(question=(question := site.question(**KINDS[1])))
    foresay(*RUN, "--dry-run").ok
    question["options"] = ["Ash", "Oak", "Other"]
    assert foresay(*RUN).ok["counts"] == {"submitted": 1}
    assert foresay(*RUN, "--again-after-days", 2).ok["counts"] == {}
    question["my_forecasts"]["latest"]["start_time"] -= 3 * 86_400
    assert foresay(*RUN).ok["counts"] == {}
    assert foresay(*RUN, "--again-after-days", 2).ok["counts"] == {"submitted": 1}


def test_results_and_the_sites_scores_are_collected(site, foresay, make_app):
    results = ("yes", "Oak", "below_lower_bound", "250.0", "annulled", "2028-07-04 12:00:00+00:00")
    for kind in KINDS:
        site.add(question=site.question(**kind))
    foresay(*RUN).ok
    for post, result in zip(site.posts, results, strict=True):
        post["status"] = "resolved"
        post["question"] |= {
            "status": "resolved",
            "resolution": result,
            "all_options_ever": ["Ash", "Elm", "Oak", "Other"],
        }
        post["question"]["my_forecasts"]["score_data"] = {"spot_peer_score": 12.5}
    assert foresay(*RUN).ok["counts"] == {"resolved": 5, "void": 1}
    scores, shown = foresay("score", "live").ok, make_app().live_history.skill().results
    assert (scores["n_forecasts"], scores["n_numbers"]) == (5, 3)
    assert {result.winners[0] for result in shown} == {"Yes", "Other", "below 0", "250", "2028-07-04"}
    assert shown[0].site_scores == {"spot_peer_score": 12.5}


def test_a_wrong_token_or_tournament_is_named_and_doctor_only_reads(site, world, foresay, configure):
    assert "knows no 'cups'" in foresay("metaculus", "run", "--tournament", "cups", "--once").err
    assert "our-bot" in foresay("doctor", "--live").out
    assert {call.method for call in world.calls("metaculus")} == {"GET"}
    configure(METACULUS_TOKEN="not-the-right-token")
    assert foresay(*RUN).json["error"]["code"] == "key_rejected"
