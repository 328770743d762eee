"""A program as a forecaster, behind the gateway."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import psutil
import pytest

from foresay.command import process
from foresay.command.dates import at_the_cutoff
from tests.backtest.conftest import AT_A_TERMINAL
from tests.fakes.models import KEY, calling
from tests.samples import CUTOFF, mixed_events, write_news, yes_no_events

BOTS = Path(__file__).with_name("bots")
TODAY = f"{datetime.now(UTC):%Y-%m-%d}"
QUESTION = {"title": "Will the Otters win?"}
HEAD = """
import datetime, json, os, subprocess, sys, time, urllib.request
question, env = json.load(sys.stdin), os.environ
def post(url, body=None, token=env["OPENAI_API_KEY"]):
    data = body and json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Authorization": f"Bearer {token}"})
    return json.load(urllib.request.urlopen(request))
def ask(text, model="gpt-4o"):
    body = {"model": model, "messages": [{"role": "user", "content": text}]}
    reply = post(env["OPENAI_BASE_URL"] + "/chat/completions", body)
    return reply["choices"][0]["message"]["content"]
def answer(p=0.6, why=""):
    print(json.dumps({"probabilities": {"Yes": p}, "rationale": str(why)}))
"""


def bot(code="", command=f"{sys.executable} main.py", **settings):
    Path("bot").mkdir(exist_ok=True)
    Path("bot/main.py").write_text(HEAD + code)
    lines = [
        f"{name} = {json.dumps(value)}"
        for name, value in ({"command": command, "model": "claude-sonnet-5"} | settings).items()
    ]
    Path("bot/bot.toml").write_text("\n".join(lines))
    return "bot/bot.toml"


def written(events):
    Path("events.json").write_text(json.dumps(events))
    return "events.json"


@pytest.fixture(autouse=True)
def keyed(keys, configure):
    keys("anthropic")
    configure(FORESAY_DEADLINE_S=120)


@pytest.mark.parametrize("options", [(), ("--batch",)])
def test_a_bot_lives_at_the_cutoff_is_capped_and_is_free_the_second_time(options, foresay, world):
    foresay("corpus", "add", "news", write_news(3)).ok
    code = """
now = f"{datetime.datetime.now()} {datetime.date.today()} {time.strftime('%F')} {question['today']}"
news = ask(question["title"], "perplexity/sonar")
answer(float(ask(f"{now} {news} {question['title']}")))
"""
    order = ("replay", written(yes_no_events(4)), "--variant", bot(code, search="corpus:news"), *options)
    assert foresay(*order, "--estimate").ok["estimate_usd"] > 0
    assert not world.models.asked
    assert foresay(*order, "--max-usd", 0.001).json["status"] == "incomplete"
    first = foresay(*order).ok
    [scores], prompts = first["variants"].values(), "\n".join(world.models.prompts())

    assert (scores["n_failed"], scores["doubts"], scores["evidence"], len(world.models.asked)) == (
        0,
        {},
        "frozen",
        8,
    )
    assert "CLEAN" in prompts and "LEAK" not in prompts
    assert prompts.count(CUTOFF) == 16 and TODAY not in prompts
    assert "perplexity/sonar by a search and claude-sonnet-5" in " ".join(scores["warnings"])
    assert round(first["spent_usd"] * 1e6) >= world.models.bill > 0
    assert foresay(*order).ok["spent_usd"] == 0


def test_the_vendors_sdks_pass_through_streaming_or_not(forecast, world):
    def answer(asked):
        return (
            ("Seen." if "FOUND" in asked.prompt else calling(("look", {"p_yes": 1})))
            if asked.tools
            else {"p_yes": 0.5}
        )

    world.models.answer = answer
    trace = forecast(QUESTION, bot(command=f"{sys.executable} {BOTS / 'sdks.py'}"), as_of=CUTOFF)
    assert (trace.forecast.cause, trace.forecast.probabilities["Yes"], len(trace.calls)) == ("", 0.25, 18)


def test_a_bot_gets_no_key_no_result_and_no_other_host(forecast, foresay, world, configure):
    configure(MY_OWN_API_KEY="a-private-value")
    variant = bot(f"""
def status(*arguments):
    try:
        post(*arguments)
    except urllib.error.HTTPError as error:
        return error.code
gateway = env["FORESAY_GATEWAY_URL"]
assert status(gateway + "/search", {{"query": "x"}}, "wrong") == 401
assert status("{world.url}/web") == 403
assert env["ASKNEWS_SECRET"] == env["NEWS_API_KEY"] == ""
assert not {{"{KEY}", "a-private-value"}} & set(env.values()) and "resolved_outcome" not in question
answer()
""")
    Path("bot/.env").write_text("NEWS_API_KEY=abc\n")
    trace = forecast(QUESTION, variant, as_of=CUTOFF)
    assert (trace.forecast.cause, trace.forecast.doubts, world.calls("web")) == ("", (), [])
    assert any("was refused" in warning and "FORESAY_GATEWAY_URL" in warning for warning in trace.warnings)
    assert ".env holds NEWS_API_KEY" in foresay("replay", written(yes_no_events(1)), "--variant", variant).err


@pytest.mark.parametrize("isolated", [True, False])
def test_a_connection_past_the_gateway_is_prevented_or_else_a_doubt(isolated, forecast, world, monkeypatch):
    if isolated and not process.can_isolate():
        pytest.skip("this system gives a program no private network")
    monkeypatch.setattr(process, "can_isolate", lambda: isolated)
    code = f"import socket\nanswer(why=socket.socket().connect_ex(('127.0.0.1', {world.server_port})) == 0)"
    trace = forecast(QUESTION, bot(code), as_of=CUTOFF)
    assert (trace.forecast.rationale, trace.forecast.doubts) == (
        ("False", ()) if isolated else ("True", ("outside_calls",))
    )
    assert ("prevented" if isolated else "watched") in trace.steps[-1].subject


def test_a_bot_whose_clock_cannot_be_set_has_its_prompts_rewritten(forecast, world):
    variant = bot(
        "answer(float(ask(f'Today is {datetime.datetime.now(datetime.UTC)}')))",
        f"{sys.executable} -I main.py",
    )
    trace = forecast(QUESTION, variant, as_of=CUTOFF)
    assert f"Today is {CUTOFF} 00:00:00+00:00" in world.models.prompts()[0]
    assert "rewritten" in trace.steps[-2].subject
    title = f"Will it end by {datetime.now(UTC):%B %d, %Y}?"
    assert (
        at_the_cutoff(f"{title} It is {TODAY}.", datetime(2020, 2, 3, tzinfo=UTC), [title])
        == f"{title} It is 2020-02-03."
    )


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("print('Yes, I think')", "posted no forecast"),
        ("while True: print('x' * 100_000)", "wrote more than"),
        ("print('STUCK', file=sys.stderr, flush=True); time.sleep(99)", "STUCK"),
        ("answer(7)", "not a probability"),
    ],
)
def test_a_bot_that_fails_is_counted_and_leaves_no_process(code, cause, forecast):
    child = "open('pid', 'w').write(str(subprocess.Popen(['sleep', '99']).pid))\n"
    made = forecast(
        QUESTION, bot(child + code, timeout_s=3 if "sleep" in code else 60), as_of=CUTOFF
    ).forecast
    assert (made.status, made.reasons) == ("fallback", ("forecaster_failed",))
    assert cause in made.cause
    assert has_ended(int(Path("bot/pid").read_text()))


def test_a_script_that_starts_python_for_something_else_still_has_its_prompts_rewritten(forecast, world):
    variant = bot("answer(float(ask(f'Today is {datetime.date.today()}')))", "sh run.sh")
    Path("bot/run.sh").write_text(f"{sys.executable} -c pass\n{sys.executable} -I main.py")
    trace = forecast(QUESTION, variant, as_of=CUTOFF)

    assert f"Today is {CUTOFF}" in world.models.prompts()[0] and "rewritten" in trace.steps[-2].subject


def test_a_run_is_not_resumed_once_the_bots_settings_give_other_forecasts(foresay):
    order = ("replay", written(yes_no_events(1)), "--variant", bot("answer(json.load(open('my.json')))"))
    Path("bot/my.json").write_text("0.2")
    foresay(*order, "--run-id", "r").ok
    Path("bot/my.json").write_text("0.9")

    assert "gives 0.9 for 'Yes', not 0.2" in foresay(*order, "--run-id", "r").json["error"]["message"]


def test_a_pack_leaves_out_the_files_in_which_a_bot_keeps_its_keys(foresay):
    variant, key = bot("answer(why=open('.env').read())"), "a-key-of-the-bots-own"
    for name in ("secrets.yaml", ".env.yaml", ".env"):
        Path("bot", name).write_text(f"NEWS_API_KEY={key}")
    foresay("replay", written(yes_no_events(1)), "--variant", variant, "--run-id", "r").ok
    made = foresay("runs", "pack", "r").ok

    with zipfile.ZipFile("r.zip") as packed:
        assert not [name for name in packed.namelist() if key.encode() in packed.read(name)]
    assert made["code"] == ["code/0/main.py"] and "secrets.yaml" in " ".join(made["warnings"])


def has_ended(pid):
    for _ in range(500):
        try:
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.01)
    return False


def test_ctrl_c_ends_the_bots_whole_group():
    variant = bot("open('pid', 'w').write(str(subprocess.Popen(['sleep', '99']).pid)); time.sleep(99)")
    run = subprocess.Popen(
        [sys.executable, "-c", AT_A_TERMINAL, "replay", written(yes_no_events(1)), "--variant", variant]
    )
    while run.poll() is None and not (Path("bot/pid").exists() and Path("bot/pid").read_text()):
        time.sleep(0.02)
    run.send_signal(signal.SIGINT)
    run.wait(30)
    assert has_ended(int(Path("bot/pid").read_text()))


def test_what_a_bot_posts_to_the_stand_in_for_metaculus_is_its_forecast(foresay):
    code = """
site = env["METACULUS_API_BASE_URL"]
[listed] = post(site + "/posts/?tournaments=a")["results"]
assert post(site + "/posts/?tournaments=b")["results"] == [] and listed["question"]["resolution"] is None
asked = listed["question"]
count = asked.get("inbound_outcome_count")
belief = {"continuous_cdf": [(n / count) ** 2 for n in range(count + 1)]} if count else {
    "probability_yes_per_category": dict(zip(asked["options"], (0.2, 0.8)))}
post(site + "/questions/forecast/", [{"question": asked["id"], **belief}])
post(site + "/comments/create/", {"on_post": listed["id"], "text": "Because."})
"""
    report = foresay("replay", written(mixed_events(4)), "--variant", bot(code)).ok["report"]
    lines = list(map(json.loads, Path(report).with_name("forecasts.jsonl").read_text().splitlines()))
    assert [line["rationale"] for line in lines] == ["Because."] * 4
    assert [line["probabilities"] or line["quantiles"]["0.25"] for line in lines] == [
        {"Otters": 0.2, "Kites": 0.8},
        50,
        4.5,
        "2026-07-02T12:00:00Z",
    ]


def test_no_request_can_name_a_command_and_a_stack_refuses_one(make_app, foresay, stack):
    for typed in (
        "baseline:command=touch x",
        {"name": "v", "command": "touch x"},
        {"name": "v", "forecaster": "<command>:/"},
    ):
        with pytest.raises(Exception, match="a request cannot"):
            make_app().stored_names.variant(typed)
    assert (
        "only on this machine"
        in foresay("replay", written(yes_no_events(1)), "--variant", bot(), "--stack", stack.name).err
    )


def test_async_forecasters_share_one_loop_and_repeat_their_draws(foresay, world, home):
    Path("mine.py").write_text("""
import asyncio
one_at_a_time = asyncio.Semaphore(1)
async def forecast(question, ctx):
    async with one_at_a_time:
        drafts = await asyncio.gather(*(ctx.agenerate(question.title, temperature=0.4) for _ in range(4)))
        await ctx.agenerate(" ".join(draft.text for draft in drafts), temperature=0.4)
    return {"Yes": 0.5}
""")
    home.mkdir(exist_ok=True)
    (home / "models.toml").write_text(
        f'["gpt-5.2"]\nprovider = "local"\nbase_url = "{world.url}/local/v1"\ntrained_through ='
        f" 2024-01-01\nprice = [0, 0]\n"
    )
    draws = iter(range(1000))
    world.models.answer = lambda asked: str(next(draws))
    for _ in range(2):
        [scores] = (
            foresay("replay", written(yes_no_events(6)), "--variant", "mine.py:forecast:model=gpt-5.2")
            .ok["variants"]
            .values()
        )
        assert (scores["n_failed"], scores["doubts"], len(world.models.asked)) == (0, {}, 30)
    assert {call.json["temperature"] for call in world.calls("local")} == {0.4}


@pytest.mark.opt_in
def test_metaculuss_template_bot_is_replayed_unchanged(foresay, world):
    """FORECASTING_TOOLS_PYTHON has forecasting-tools 0.3.5 installed."""
    if not os.environ.get("FORECASTING_TOOLS_PYTHON"):
        pytest.skip("set FORECASTING_TOOLS_PYTHON")

    def answer(asked):
        for marker, reply in (
            ("prediction_in_decimal", {"prediction_in_decimal": 0.3}),
            (
                "predicted_options",
                {
                    "predicted_options": [
                        {"option_name": name, "probability": 0.5} for name in ("Otters", "Kites")
                    ]
                },
            ),
            ('"percentile"', [{"percentile": q, "value": 100 * q} for q in (0.1, 0.2, 0.4, 0.6, 0.8, 0.9)]),
        ):
            if marker in asked.prompt:
                return json.dumps(reply)
        return " ".join(["Some reasoning.", *re.findall(r"CLEAN\d", asked.system + asked.prompt)])

    world.models.answer = answer
    foresay("corpus", "add", "news", write_news(3)).ok
    variant = bot(command=f"{os.environ['FORECASTING_TOOLS_PYTHON']} main.py", search="corpus:news")
    shutil.copy(BOTS / "on_forecasting_tools.py", "bot/main.py")
    order = ("replay", written([*mixed_events(2), yes_no_events(3)[2]]), "--variant", variant)

    assert foresay(*order, "--max-usd", 0.01).json["status"] == "incomplete"
    first = foresay(*order).ok
    [scores], prompts = first["variants"].values(), "\n".join(world.models.prompts())
    assert (scores["n_forecasts"], scores["n_failed"], scores["doubts"]) == (3, 0, {})
    assert "CLEAN" in prompts and "LEAK" not in prompts and CUTOFF in prompts and TODAY not in prompts
    assert round(first["spent_usd"] * 1e6) >= world.models.bill > 0
    assert foresay(*order).ok["spent_usd"] == 0
