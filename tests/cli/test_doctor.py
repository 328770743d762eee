"""What `foresay doctor` finds, with and without --live."""

import socket
from datetime import UTC, datetime
from pathlib import Path

import pytest

from foresay.cli import live_checks
from foresay.cli.checks import check_machine
from tests.fakes.models import by_the_schema
from tests.fakes.server import Response


def by_name(ran):
    return {check["name"]: check for check in ran.json["checks"]}


def use_local_model(home, configure, url):
    home.mkdir()
    (home / "models.toml").write_text(f'[llama]\nprovider = "local"\nprice = [0, 0]\nbase_url = "{url}"')
    configure(FORESAY_VARIANT="panel:model=llama")


def test_a_variant_whose_model_server_is_down_is_broken(foresay, home, configure):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        use_local_model(home, configure, f"http://127.0.0.1:{not_listening.getsockname()[1]}/v1")
        ran = foresay("doctor")

    assert (ran.code, by_name(ran)["variant"]["state"]) == (1, "broken")
    assert "llama: local could not be reached" in by_name(ran)["variant"]["advice"]


def test_a_server_that_lists_no_models_is_up(foresay, home, configure, world):
    use_local_model(home, configure, f"{world.url}/local/v1")
    world.fail("local", Response("no such route", 404))

    assert by_name(foresay("doctor"))["variant"]["state"] == "ok"


def test_bedrock_without_credentials_is_broken(foresay, keys, configure, monkeypatch):
    keys("bedrock")
    assert by_name(foresay("doctor"))["variant"]["state"] == "ok"

    monkeypatch.setattr("boto3.Session.get_credentials", lambda session: None)
    assert "needs AWS credentials" in by_name(foresay("doctor"))["variant"]["advice"]


def test_misspelt_settings_are_named_and_other_vendors_keys_are_not(foresay, configure):
    configure(FORESAY_MONTHLY_US=5, XAI_API_KEY="theirs", FORESAY_DAILY_USD=1)
    Path(".env").write_text("anthropic_apikey=sk-0123456789\n")
    ran = foresay("doctor")
    warnings = {name: c["advice"] for name, c in by_name(ran).items() if c["state"] == "warning"}

    assert warnings.keys() == {"FORESAY_MONTHLY_US", "ANTHROPIC_APIKEY"}
    assert "FORESAY_MONTHLY_USD?" in warnings["FORESAY_MONTHLY_US"]
    assert "sk-0123456789" not in ran.out


@pytest.mark.parametrize(("day", "warned"), [(14, False), (15, True)])
def test_it_warns_60_days_before_a_models_promised_date(make_app, keys, clock, monkeypatch, day, warned):
    keys("anthropic")
    monkeypatch.setattr(clock, "now", lambda: datetime(2027, 2, day, tzinfo=UTC))

    advice = [check.advice for check in check_machine(make_app(clock)) if check.name == "claude-opus-4-7"]

    assert ["2027-04-16" in each for each in advice] == [True] * warned


def test_only_live_spends_and_it_tries_each_service_and_each_kind_of_call(foresay, keys, world, make_app):
    keys("anthropic", "openai", "tavily", "arena")
    assert foresay("doctor").code == 0
    assert (world.models.asked, world.searches()) == ([], [])

    ran = foresay("doctor", "--live")

    live = {name: check["state"] for name, check in by_name(ran).items() if name.startswith("live")}
    called = ("claude-opus-4-7", "gpt-5.6-luna", "panel", "tavily", "arena", "wayback")
    called += ("fred", "alfred", "dbnomics", "yahoo", "coinbase", "kalshi", "polymarket", "espn")
    assert live == {f"live: {name}": "ok" for name in called}
    roles = sorted(asked.role for asked in world.models.asked if asked.schema)
    assert roles == ["critic", "planner", "trial", "trial", "trial"]
    app = make_app()
    assert (
        app.ledger.balance(app.public_budget()).spent
        == world.models.bill + 8000 * len(world.searches())
        < 150_000
    )


@pytest.mark.parametrize("flags", [(), ("--live",)])
def test_it_says_to_set_the_workspace(foresay, keys, world, configure, flags):
    keys("anthropic")
    world.models.workspace = "wrkspc_1"
    ran = foresay("doctor", *flags)
    assert ran.code == 1
    assert all("ANTHROPIC_WORKSPACE_ID" in c["advice"] for c in ran.json["checks"] if c["state"] == "broken")

    configure(ANTHROPIC_WORKSPACE_ID="wrkspc_1")
    assert foresay("doctor", *flags).code == 0


def test_live_quotes_a_refusal_that_only_a_real_call_meets(foresay, keys, world):
    keys("anthropic")
    world.models.answer = lambda asked: Response({"error": {"message": "Not in your region."}}, 400)
    ran = foresay("doctor", "--live")

    assert (ran.code, by_name(ran)["ANTHROPIC_API_KEY"]["state"]) == (1, "ok")
    assert "Not in your region." in by_name(ran)["live: claude-opus-4-7"]["advice"]


def test_live_makes_the_variants_own_calls_with_its_tools(foresay, keys, world, configure):
    keys("openai", "tavily")
    configure(FORESAY_VARIANT="agent:model=gpt-5.5")
    refusal = Response({"error": {"message": "No tools here."}}, 400)
    world.models.answer = lambda asked: refusal if asked.tools else by_the_schema(asked)
    ran = foresay("doctor", "--live")

    assert ran.code == 1 and "No tools here." in ran.out


def test_live_makes_the_calls_of_a_users_forecaster_once(foresay, keys, world, configure):
    keys("anthropic")
    Path("mine.py").write_text(
        "def f(question, ctx): return {'Yes': float(ctx.generate('Odd request').text)}"
    )
    configure(FORESAY_VARIANT="mine.py:f:model=claude-opus-4-7")
    refusal = Response({"error": {"message": "Not that."}}, 400)
    world.models.answer = lambda asked: by_the_schema(asked) if asked.schema else refusal
    ran = foresay("doctor", "--live")

    assert ran.code == 1 and ran.out.count("Not that.") == 1


def test_live_warns_of_a_keyless_service_that_stalls(foresay, world, monkeypatch):
    monkeypatch.setattr(live_checks, "_KEYLESS_TIMEOUT_S", 0.5)
    world.fail("fred", "hang")

    assert by_name(foresay("doctor", "--live"))["live: fred"]["state"] == "warning"


def test_live_keeps_to_the_cap(foresay, keys, world, configure):
    keys("anthropic", "tavily")
    configure(FORESAY_DAILY_USD=0)
    ran = foresay("doctor", "--live")

    assert (ran.code, world.models.asked, world.searches()) == (1, [], [])
    assert "FORESAY_DAILY_USD" in by_name(ran)["live: tavily"]["advice"]
